package document

import (
	"iter"
	"strings"
)

// Dotted is a path into a VARIANT: names with dots between them. A key may have dots of its own, so a.b leads to
// the 1 both in {"a":{"b":1}} and in {"a.b":1}. Where a document has both, the shorter key wins.
type Dotted struct {
	text string
	// names are the parts between the dots.
	names []Key
}

// DottedOf returns the path that text spells. Any text is one.
func DottedOf(text string) Dotted {
	d := Dotted{text: text}
	for name := range strings.SplitSeq(text, ".") {
		d.names = append(d.names, KeyOf(name))
	}
	return d
}

// Find returns the value that the path leads to, or Missing. It does not look inside arrays.
func (d Dotted) Find(v Value) Value {
	if len(d.names) == 1 || v.Kind() != Object {
		return v.Get(d.names[0])
	}
	end := -1
	for i, key := range d.names {
		if end += 1 + len(key.name); i > 0 {
			key = KeyOf(d.text[:end])
		}
		found := v.Get(key)
		if i+1 < len(d.names) {
			found = Dotted{d.text[end+1:], d.names[i+1:]}.Find(found)
		}
		if found != nil {
			return found
		}
	}
	return nil
}

// Walker takes documents apart. It keeps its working memory from one to the next.
type Walker struct{ keys [][]byte }

// Leaves yields in order every value in v that is neither inside an array nor an object with members. With each
// come the keys that lead to it, which are valid until the next.
func (w *Walker) Leaves(v Value) iter.Seq2[[][]byte, Value] {
	return func(yield func([][]byte, Value) bool) { w.walk(v, 0, yield) }
}

func (w *Walker) walk(v Value, depth int, yield func([][]byte, Value) bool) bool {
	if v.Kind() != Object || v.Len() == 0 {
		return yield(w.keys[:depth], v)
	}
	for key, value := range v.Members() {
		if w.keys = append(w.keys[:depth], key); !w.walk(value, depth+1, yield) {
			return false
		}
	}
	return true
}
