package jsonfunc

import (
	"bytes"
	"fmt"
	"strconv"

	"tidemark/internal/function"
	"tidemark/internal/function/pattern"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/types/document"
)

var searchingFunctions = []function.Definition{
	function.Define("json_contains", "(json, candidate [, path])",
		"Whether the value has the candidate, which is JSON: an equal scalar, all its members, or all its elements in any order.",
		`json_contains('{"a": [1, 2, 3], "b": 0}', '{"a": [3, 1.0]}')`, "1",
		takes(source, whole).andPerhaps(definitePath).with(function.MakesNulls|function.CanFail).gives(booleanType, contains)),
	function.Define("json_search", "(json, 'one' or 'all', pattern)", "The path of the first string that is LIKE the pattern, or an array of all if there are several.",
		`json_search('{"ports": ["Cork", "Cobh"]}', 'all', 'Co%')`, `["$.ports[0]","$.ports[1]"]`,
		takes(whole, text, text).with(function.MakesNulls|function.CanFail).gives(jsonType, search)),
}

// maxComparisons bounds the work on one row, which for two arrays is the product of their lengths.
const maxComparisons = 1 << 24

var errComparisons = fmt.Errorf("json_contains would compare more than the limit of %d pairs of values in one row", maxComparisons)

func contains(c *call) function.Kernel {
	return function.ToBool(func(f *function.Frame) bool {
		target := c.find(f, 2)
		if target == nil {
			f.Null()
			return false
		}
		left := budget(maxComparisons)
		found := left.contains(target, f.Text(1))
		if left < 0 {
			f.Fail(errComparisons)
		}
		return found
	})
}

// budget counts down the comparisons that may still be made.
type budget int

func (b *budget) contains(target, candidate document.Value) bool {
	if *b--; *b < 0 {
		return false
	}
	switch kind := target.Kind(); {
	case kind == document.Array && candidate.Kind() == document.Array:
		for _, wanted := range candidate.Elements() {
			if !b.inElement(target, wanted) {
				return false
			}
		}
		return true
	case kind == document.Array:
		return b.inElement(target, candidate)
	case kind == document.Object && candidate.Kind() == document.Object:
		for key, wanted := range candidate.Members() {
			if !b.contains(target.Get(document.KeyOf(string(key))), wanted) {
				return false
			}
		}
		return true
	case kind.IsNumber() && candidate.Kind().IsNumber():
		return document.EqualNumbers(target, candidate)
	default:
		return bytes.Equal(target, candidate)
	}
}

func (b *budget) inElement(array, candidate document.Value) bool {
	for _, element := range array.Elements() {
		if b.contains(element, candidate) || *b < 0 {
			return *b >= 0
		}
	}
	return false
}

// searcher writes the paths of the strings that match.
type searcher struct {
	*call
	pattern []byte
	test    *pattern.Test
	path    []byte
	wantAll bool
	found   int
}

func search(c *call) function.Kernel {
	s := &searcher{call: c}
	return function.ToSlice(func(f *function.Frame) []byte {
		mode := f.Text(1)
		if s.wantAll = bytes.EqualFold(mode, []byte("all")); !s.wantAll && !bytes.EqualFold(mode, []byte("one")) {
			f.Fail(sqlerr.New(sqlerr.General, "json_search takes 'one' or 'all', not %s", types.Quote(string(mode))))
			return nil
		}
		if s.test == nil || !bytes.Equal(s.pattern, f.Text(2)) {
			s.pattern = bytes.Clone(f.Text(2))
			s.test = pattern.Like(s.pattern, []byte{'\\'})
		}
		s.path, s.found = append(s.path[:0], '$'), 0
		c.builder.Start(c.scratch[:0])
		c.builder.BeginArray()
		s.visit(f.Text(0))
		if c.scratch = c.finish(f); s.found > 1 {
			return c.scratch
		}
		return unlessNull(f, document.Value(c.scratch).Element(0))
	})
}

// visit reports whether the search goes on.
func (s *searcher) visit(v document.Value) bool {
	if v.Kind() == document.String && s.test.Matches(v.Bytes()) {
		s.builder.String(s.path)
		s.found++
		return s.wantAll && s.builder.Err() == nil
	}
	parent := len(s.path)
	for i, element := range v.Elements() {
		if s.path = append(strconv.AppendInt(append(s.path[:parent], '['), int64(i), 10), ']'); !s.visit(element) {
			return false
		}
	}
	for key, value := range v.Members() {
		if s.path = document.AppendStep(s.path[:parent], key); !s.visit(value) {
			return false
		}
	}
	return true
}
