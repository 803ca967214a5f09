package types

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"tidemark/internal/types/document"
)

// VariantOf returns VARIANT<'path': TYPE, ..>. The name of each field is a dotted path, in which * stands for any
// characters, ? for one, and a backslash makes the next character plain.
func VariantOf(paths ...Field) Type { return Composite(Variant, paths...) }

func (t Type) variantName() string {
	var paths []string
	for _, field := range t.Fields() {
		paths = append(paths, "'"+strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(field.Name)+"':"+field.Type.String())
	}
	if paths == nil {
		return Variant.String()
	}
	return Variant.String() + "<" + strings.Join(paths, ",") + ">"
}

const (
	// maxTypedPathBytes bounds the paths of a document that are compared with those of its type.
	maxTypedPathBytes  = 1024
	maxRememberedPaths = 4096
)

// typedPaths converts the values at the paths to which a VARIANT gives types. The first path that matches decides.
type typedPaths struct {
	readers []DocumentReader
	// matched has the position in readers of the paths that were met, or -1.
	matched               map[string]int
	path, source, element []byte
}

func newTypedPaths(t Type, options ParseOptions) *typedPaths {
	fields := t.Fields()
	if len(fields) == 0 {
		return nil
	}
	p := &typedPaths{matched: map[string]int{}}
	for _, field := range fields {
		reader := NewDocumentReader(field.Type, options)
		reader.Name = field.Name
		p.readers = append(p.readers, *reader)
	}
	return p
}

// apply rewrites the object in out[start:].
func (p *typedPaths) apply(m *DocumentMaker, out []byte, start int) ([]byte, error) {
	p.source, p.path = append(p.source[:0], out[start:]...), p.path[:0]
	m.builder.Start(out[:start])
	if err := p.writeObject(m, p.source); err != nil {
		m.builder.Fail(err)
	}
	return m.builder.Finish()
}

func (p *typedPaths) writeObject(m *DocumentMaker, object document.Value) (err error) {
	m.builder.BeginObject()
	parent := len(p.path)
	for key, value := range object.Members() {
		if p.path = append(p.path[:parent], key...); len(p.path) > maxTypedPathBytes {
			return fmt.Errorf("the path %s is longer than the limit of %d bytes", Quote(string(p.path)), maxTypedPathBytes)
		}
		m.builder.Key(key)
		switch reader := p.readerFor(value); {
		case reader != nil:
			if p.element, err = reader.appendElement(p.element[:0], value); err == nil {
				m.writeElement(&reader.Type, p.element)
			}
		case value.Kind() == document.Object:
			p.path = append(p.path, '.')
			err = p.writeObject(m, value)
		default:
			m.builder.Value(value)
		}
		if err != nil {
			return withinMember(key, err)
		}
	}
	m.builder.End()
	return nil
}

// readerFor returns the reader for the value at the current path, or nil. A wildcard passes over an object, to its members.
func (p *typedPaths) readerFor(v document.Value) *DocumentReader {
	at, known := p.matched[string(p.path)]
	if !known {
		path := string(p.path)
		at = slices.IndexFunc(p.readers, func(r DocumentReader) bool { return matchesGlob(r.Name, path) })
		if len(p.matched) == maxRememberedPaths {
			clear(p.matched)
		}
		p.matched[path] = at
	}
	if at < 0 || (v.Kind() == document.Object && p.readers[at].Name != string(p.path)) {
		return nil
	}
	return &p.readers[at]
}

func matchesGlob(glob, text string) bool {
	// After a mismatch the latest star takes one more byte.
	afterStar, retry := -1, 0
	for g, t := 0, 0; g < len(glob) || t < len(text); {
		plain := g
		if g+1 < len(glob) && glob[g] == '\\' {
			plain++
		}
		switch both := g < len(glob) && t < len(text); {
		case g < len(glob) && glob[g] == '*':
			g, afterStar, retry = g+1, g+1, t
		case both && glob[g] == '?':
			_, size := utf8.DecodeRuneInString(text[t:])
			g, t = g+1, t+size
		case both && glob[plain] == text[t]:
			g, t = plain+1, t+1
		case afterStar >= 0 && retry < len(text):
			retry++
			g, t = afterStar, retry
		default:
			return false
		}
	}
	return true
}
