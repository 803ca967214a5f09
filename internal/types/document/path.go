package document

import (
	"bytes"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxSteps is the limit on the length of a path.
const MaxSteps = 32

// Move is what a step of a path does.
type Move uint8

// The moves. The last three may lead to several values.
const (
	ToMember   Move = iota // .key, ."key" or ['key']
	ToElement              // [2], [last], [last-2] or [-3]
	ToMembers              // .*
	ToElements             // [*]
	ToAnyDepth             // **
)

// Step leads from a value to some inside it.
type Step struct {
	Move Move
	Key  Key
	// Index counts from 0, or from the end if it is negative.
	Index int
}

// Path is a JSON path, less its $.
type Path []Step

// ParsePath reads a path such as $.a[0]."b.c".
func ParsePath(text string) (Path, error) {
	text = strings.TrimSpace(text)
	malformed := func(rest, expected string) error {
		return fmt.Errorf("%.80q is not a JSON path: expected %s at byte %d", text, expected, len(text)-len(rest)+1)
	}
	rest, ok := strings.CutPrefix(text, "$")
	if !ok {
		return nil, malformed(text, "$")
	}
	var path Path
	for rest != "" {
		step, after, expected := cutStep(rest)
		if expected != "" {
			return nil, malformed(after, expected)
		}
		if path, rest = append(path, step), after; len(path) > MaxSteps {
			return nil, fmt.Errorf("the JSON path %.80q has more than %w of %d steps", text, ErrLimit, MaxSteps)
		}
	}
	return path, nil
}

// cutStep says what it expected at the start of rest, if it finds no step.
func cutStep(text string) (step Step, rest, expected string) {
	rest, dotted := strings.CutPrefix(text, ".")
	switch {
	case strings.HasPrefix(rest, "**"):
		if rest = rest[2:]; rest == "" || rest[0] == '*' {
			return step, rest, "a step after **"
		}
		return Step{Move: ToAnyDepth}, rest, ""
	case strings.HasPrefix(rest, "["):
		if step, rest, expected = cutSubscript(strings.TrimLeft(rest[1:], " ")); expected != "" {
			return step, rest, expected
		}
		if rest, closed := strings.CutPrefix(strings.TrimLeft(rest, " "), "]"); closed {
			return step, rest, ""
		}
		return step, rest, "]"
	case !dotted:
		return step, rest, ". or ["
	case strings.HasPrefix(rest, "*"):
		return Step{Move: ToMembers}, rest[1:], ""
	case strings.HasPrefix(rest, `"`):
		return cutQuoted(rest)
	}
	end := strings.IndexAny(rest, `."[]*`)
	if end < 0 {
		end = len(rest)
	}
	if end == 0 {
		return step, rest, "a key"
	}
	return Step{Key: KeyOf(rest[:end])}, rest[end:], ""
}

func cutQuoted(text string) (step Step, rest, expected string) {
	for end := 1; end < len(text); end++ {
		if text[end] == '\\' {
			end++
		} else if text[end] == '"' {
			if key, err := jsontext.AppendUnquote(nil, text[:end+1]); err == nil {
				return Step{Key: KeyOf(string(key))}, text[end+1:], ""
			}
			break
		}
	}
	return step, text, "a JSON string"
}

func cutSubscript(text string) (step Step, rest, expected string) {
	switch {
	case strings.HasPrefix(text, "*"):
		return Step{Move: ToElements}, text[1:], ""
	case strings.HasPrefix(text, `"`):
		return cutQuoted(text)
	case strings.HasPrefix(text, "'"):
		if key, rest, closed := strings.Cut(text[1:], "'"); closed {
			return Step{Key: KeyOf(key)}, rest, ""
		}
		return step, "", "'"
	}
	rest, first := text, 0
	if fromLast := len(text) >= len("last") && strings.EqualFold(text[:len("last")], "last"); fromLast {
		if rest, first = strings.TrimLeft(text[len("last"):], " "), -1; !strings.HasPrefix(rest, "-") {
			return Step{Move: ToElement, Index: first}, rest, ""
		}
	}
	rest, backward := strings.CutPrefix(rest, "-")
	digits := strings.TrimLeft(rest, " ")
	rest = strings.TrimLeft(digits, "0123456789")
	n, err := strconv.ParseInt(digits[:len(digits)-len(rest)], 10, 32)
	if err != nil {
		return step, digits, "a position"
	}
	if backward {
		n = -n
	}
	return Step{Move: ToElement, Index: first + int(n)}, rest, ""
}

// AppendStep appends the text of the step to a member.
func AppendStep(dst, key []byte) []byte {
	if len(key) == 0 || bytes.ContainsFunc(key, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		return AppendQuoted(append(dst, '.'), key)
	}
	return append(append(dst, '.'), key...)
}

// IsDefinite reports whether the path leads to at most one value.
func (p Path) IsDefinite() bool {
	for i := range p {
		if p[i].Move > ToElement {
			return false
		}
	}
	return true
}

// position returns where a step ToElement leads in an array of some length. It may lie outside.
func (s *Step) position(length int) int {
	if s.Index < 0 {
		return length + s.Index
	}
	return s.Index
}

// Find returns the value that a definite path leads to, or Missing.
func (p Path) Find(v Value) Value {
	for i := range p {
		switch step := &p[i]; {
		case step.Move == ToMember:
			v = v.Get(step.Key)
		case step.Index >= 0:
			v = v.Element(step.Index)
		default:
			v = v.Element(v.Len() + step.Index)
		}
	}
	return v
}

// Each visits the values that any path leads to, each once, in the order of the document.
func (p Path) Each(v Value, visit func(Value)) {
	for len(p) > 0 && p[0].Move <= ToElement {
		v, p = p[:1].Find(v), p[1:]
	}
	if v != nil {
		p.follow(v, 1, visit)
	}
}

// follow takes all ways through the path at once, so that no value is met twice. Bit i of ways says that the first
// i steps lead to v.
func (p Path) follow(v Value, ways uint64, visit func(Value)) {
	for i := range p {
		if p[i].Move == ToAnyDepth {
			ways |= ways >> i & 1 << (i + 1)
		}
	}
	if arrived := uint64(1) << len(p); ways&arrived != 0 {
		visit(v)
		ways &^= arrived
	}
	if ways == 0 {
		return
	}
	for key, value := range v.Members() {
		next := p.advance(ways, func(s *Step) bool { return s.Move == ToMembers || s.Move == ToMember && s.Key.name == string(key) })
		if next != 0 {
			p.follow(value, next, visit)
		}
	}
	for i, element := range v.Elements() {
		next := p.advance(ways, func(s *Step) bool { return s.Move == ToElements || s.Move == ToElement && s.position(v.Len()) == i })
		if next != 0 {
			p.follow(element, next, visit)
		}
	}
}

func (p Path) advance(ways uint64, passes func(*Step) bool) (next uint64) {
	for ; ways != 0; ways &= ways - 1 {
		if i := bits.TrailingZeros64(ways); p[i].Move == ToAnyDepth {
			next |= 1 << i
		} else if passes(&p[i]) {
			next |= 2 << i
		}
	}
	return next
}
