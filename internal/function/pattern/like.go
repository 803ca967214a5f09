package pattern

import (
	"bytes"
	"unicode/utf8"

	"tidemark/internal/vector/kernel"
)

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

// Like returns the test of a LIKE pattern. It anchors the first and last parts, and finds each of
// the others as early as it can, which never needs to backtrack.
func Like(pattern, escape []byte) *Test {
	parts := splitLike(pattern, escape)
	first, last := parts[0], parts[len(parts)-1]
	if len(parts) == 1 {
		if len(first) == 1 {
			return Literal(first[0], Whole)
		}
		return &Test{piece: first[0], place: Start, Matches: func(text []byte) bool {
			rest, ok := first.cutPrefix(text)
			return ok && len(rest) == 0
		}}
	}
	middle := parts[1 : len(parts)-1]
	t := &Test{Matches: func(text []byte) bool {
		text, ok := first.cutPrefix(text)
		if ok {
			text, ok = last.cutSuffix(text)
		}
		for i := 0; ok && i < len(middle); i++ {
			text, ok = middle[i].cutThrough(text)
		}
		return ok
	}}
	t.require(first[0], Start)
	t.require(last[len(last)-1], End)
	literals, plain := 0, true
	for i, part := range parts {
		for _, literal := range part {
			if i > 0 && i < len(parts)-1 || len(part) > 1 {
				t.require(literal, Anywhere)
			}
			literals += min(len(literal), 1)
		}
		plain = plain && len(part) == 1
	}
	t.suffices = plain && literals <= 1
	return t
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
		at := kernel.Index(text, p[0])
		if at < 0 {
			return nil, false
		}
		if len(p) == 1 {
			return text[at+len(p[0]):], true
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

// LikeLiterals returns the pieces that every match of a LIKE pattern has. The first, which may be empty, begins it.
func LikeLiterals(pattern, escape []byte) (literals [][]byte) {
	for _, part := range splitLike(pattern, escape) {
		literals = append(literals, part...)
	}
	return literals
}
