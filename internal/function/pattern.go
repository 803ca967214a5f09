package function

import (
	"bytes"
	"unicode/utf8"

	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// A matcher tests strings against one pattern.
type matcher func(text []byte) bool

// Like binds text LIKE pattern, with a third argument for ESCAPE.
func Like(args []Arg) (*Bound, error) {
	return resolve(Env{}, "LIKE", args, func(b *binding) error {
		b.CanFail = len(args) > 2
		return bindMatch(b, func(f *frame) (matcher, error) {
			escape := f.textOr(2, []byte{'\\'})
			if utf8.RuneCount(escape) > 1 {
				return nil, sqlerr.New(sqlerr.General, "ESCAPE takes one character, not %s", types.Quote(string(escape)))
			}
			return compileLike(f.text(1), escape), nil
		})
	})
}

// Regexp binds text REGEXP pattern.
func Regexp(args []Arg) (*Bound, error) {
	return resolve(Env{}, "REGEXP", args, func(b *binding) error {
		if err := checkConstant(b, 1, parseRegexp); err != nil {
			return err
		}
		return bindMatch(b, func(f *frame) (matcher, error) { return regexpMatcher(f.text(1)) })
	})
}

func bindMatch(b *binding, compile func(f *frame) (matcher, error)) error {
	b.Infix = true
	return takes(stringType, stringType, stringType).orOneFewer().givesWithState(booleanType, func() kernel {
		compiled := prepare(1, 3, compile)
		return toBool(func(f *frame) bool {
			match := compiled.at(f)
			return match != nil && match(f.text(0))
		})
	})(b)
}

// likePart is the piece of a LIKE pattern between two percent signs: literals, with any one
// character between each and the next.
type likePart [][]byte

func splitLike(pattern, escape []byte) []likePart {
	parts := []likePart{{nil}}
	for len(pattern) > 0 {
		part := &parts[len(parts)-1]
		escaped := len(escape) > 0 && len(pattern) > len(escape) && bytes.HasPrefix(pattern, escape)
		if escaped {
			pattern = pattern[len(escape):]
		}
		_, size := utf8.DecodeRune(pattern)
		switch {
		case !escaped && pattern[0] == '%':
			parts = append(parts, likePart{nil})
		case !escaped && pattern[0] == '_':
			*part = append(*part, nil)
		default:
			last := &(*part)[len(*part)-1]
			*last = append(*last, pattern[:size]...)
		}
		pattern = pattern[size:]
	}
	return parts
}

// compileLike anchors the first and last parts, and finds each of the others as early as it can.
// That never needs to backtrack, and plain parts are prefix, suffix and substring searches.
func compileLike(pattern, escape []byte) matcher {
	parts := splitLike(pattern, escape)
	first, last := parts[0], parts[len(parts)-1]
	if len(parts) == 1 {
		return func(text []byte) bool {
			rest, ok := first.cutPrefix(text)
			return ok && len(rest) == 0
		}
	}
	middle := parts[1 : len(parts)-1]
	return func(text []byte) bool {
		text, ok := first.cutPrefix(text)
		if ok {
			text, ok = last.cutSuffix(text)
		}
		for i := 0; ok && i < len(middle); i++ {
			text, ok = middle[i].cutThrough(text)
		}
		return ok
	}
}

func (p likePart) cutPrefix(text []byte) ([]byte, bool) {
	text, ok := bytes.CutPrefix(text, p[0])
	for i := 1; ok && i < len(p); i++ {
		_, size := utf8.DecodeRune(text)
		text, ok = bytes.CutPrefix(text[size:], p[i])
		ok = ok && size > 0
	}
	return text, ok
}

func (p likePart) cutSuffix(text []byte) ([]byte, bool) {
	text, ok := bytes.CutSuffix(text, p[len(p)-1])
	for i := len(p) - 2; ok && i >= 0; i-- {
		_, size := utf8.DecodeLastRune(text)
		text, ok = bytes.CutSuffix(text[:len(text)-size], p[i])
		ok = ok && size > 0
	}
	return text, ok
}

// cutThrough returns what follows the first match of p.
func (p likePart) cutThrough(text []byte) ([]byte, bool) {
	for {
		at := bytes.Index(text, p[0])
		if at < 0 {
			return nil, false
		}
		if rest, ok := p.cutPrefix(text[at:]); ok {
			return rest, true
		}
		_, size := utf8.DecodeRune(text[at:])
		if size == 0 {
			return nil, false
		}
		text = text[at+size:]
	}
}
