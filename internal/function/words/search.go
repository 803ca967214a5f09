package words

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"tidemark/internal/function/pattern"
	"tidemark/internal/types/nested"
	"tidemark/internal/vector"
)

// Operator is one of the MATCH operators.
type Operator uint8

// The operators.
const (
	Any Operator = iota
	All
	Phrase
	PhrasePrefix
	Regexp
)

// Operators has the name of the function that stands for each operator.
var Operators = map[string]Operator{
	"match_any": Any, "match_all": All, "match_phrase": Phrase, "match_phrase_prefix": PhrasePrefix, "match_regexp": Regexp,
}

// MaxPhraseTerms bounds a phrase, since testing one may take its length times the text's.
const MaxPhraseTerms = 256

// Search is an operator and its right side. It serves one goroutine.
type Search struct {
	Operator Operator
	// Terms is the right side split, and empty for Regexp. Without any, the other operators match nothing.
	Terms [][]byte

	splitter Splitter
	regexp   *pattern.Regexp
	// slop is how many other terms may stand within a phrase.
	slop      int
	unordered bool

	// distinct numbers the terms, and needed counts how often a match has each.
	distinct vector.StringSet
	needed   []int
	lengths  uint64 // a bit for the length of each term, modulo 64
	// pieces find the texts that may match: each match passes one of them.
	pieces []*pattern.Test

	counts      []int
	hits        []hit
	row, joined []byte
	column      vector.Vector
	candidates  vector.Mask
}

// hit is one of the distinct terms at a position of a text.
type hit struct{ term, position int }

var slopSuffix = regexp.MustCompile(` ~([0-9]+)(\+?)$`)

// NewSearch prepares the test of `text operator query`.
func NewSearch(operator Operator, splitter Splitter, query []byte) (s *Search, err error) {
	s = &Search{Operator: operator, splitter: splitter}
	if operator == Regexp {
		if s.regexp, err = pattern.CompileRegexp(query); err != nil {
			return nil, err
		}
		if piece := s.regexp.Piece(); len(piece) > 0 {
			s.pieces = []*pattern.Test{pattern.Literal(piece, pattern.Anywhere)}
		}
		return s, nil
	}
	if operator == Phrase && splitter.Parser != Whole {
		query = s.cutSlop(query)
	}
	splitter.Terms(splitter.Fold(nil, query), func(term []byte) bool {
		if operator > All || !splitter.ignores(term) {
			s.add(term)
		}
		return true
	})
	if operator > All && len(s.Terms) > MaxPhraseTerms {
		return nil, fmt.Errorf("a phrase of %d terms exceeds the limit of %d", len(s.Terms), MaxPhraseTerms)
	}
	s.choosePieces()
	return s, nil
}

func (s *Search) cutSlop(query []byte) []byte {
	suffix := slopSuffix.FindSubmatch(query)
	if suffix == nil {
		return query
	}
	slop, _ := strconv.Atoi(string(suffix[1])) // too many digits give the greatest int
	s.slop, s.unordered = min(slop, math.MaxInt32), slop > 0 && len(suffix[2]) == 0
	return query[:len(query)-len(suffix[0])]
}

func (s *Search) add(term []byte) {
	number := int(s.distinct.Add(term))
	if number == len(s.needed) {
		s.needed = append(s.needed, 0)
	} else if s.Operator <= All {
		return
	}
	s.needed[number]++
	s.Terms, s.lengths = append(s.Terms, term), s.lengths|1<<(len(term)&63)
}

func (s *Search) choosePieces() {
	const most = 8 // searching for more costs as much as splitting every text
	pieces := s.Terms
	if s.Operator != Any && len(pieces) > 0 {
		pieces = [][]byte{slices.MaxFunc(pieces, func(a, b []byte) int { return len(a) - len(b) })}
	}
	if len(pieces) <= most {
		for _, piece := range pieces {
			s.pieces = append(s.pieces, pattern.Literal(piece, pattern.Anywhere))
		}
	}
}

// Accepts reports whether a term satisfies Regexp.
func (s *Search) Accepts(term []byte) bool {
	return s.regexp.Matches(term) && !s.splitter.ignores(term)
}

// Matches tests one text.
func (s *Search) Matches(text []byte) bool {
	s.row = s.splitter.Fold(s.row, text)
	return s.matchesFolded(s.row)
}

// MatchesArray tests the strings of an encoded ARRAY. All may find its terms in different ones, and a
// phrase must lie within one.
func (s *Search) MatchesArray(array []byte) bool {
	const separator = 0xFF // no UTF-8 has it, so it ends a term and nothing replaces it
	together := s.Operator == All && s.splitter.Parser != Whole
	s.joined = s.joined[:0]
	for _, element := range nested.Elements(array) {
		switch {
		case element.IsNull():
		case together:
			s.joined = append(element.AppendText(s.joined), separator)
		case s.Matches(element.Text()):
			return true
		}
	}
	return together && s.Matches(s.joined)
}

// Find overwrites found with those of the rows of Strings that match. It splits only the texts that
// have a term somewhere in them.
func (s *Search) Find(v *vector.Vector, rows, found vector.Mask) {
	const sparseRows = 4
	clear(found)
	if s.pieces == nil || rows.Count()*sparseRows < v.Len {
		for row := range rows.All() {
			if s.Matches(v.Flat(row)) {
				found.Set(row)
			}
		}
		return
	}
	folded := s.foldColumn(v)
	s.candidates = vector.Resize(s.candidates, len(found))
	for _, piece := range s.pieces {
		piece.Find(folded, rows, s.candidates)
		found.Or(s.candidates)
	}
	for row := range found.All() {
		if !s.matchesFolded(folded.Flat(row)) {
			found.Unset(row)
		}
	}
}

func (s *Search) foldColumn(v *vector.Vector) *vector.Vector {
	folded, first := &s.column, v.Offsets[0]
	folded.Layout, folded.Len, folded.Offsets = vector.Strings, v.Len, vector.Resize(folded.Offsets, v.Len+1)
	for i := range folded.Offsets {
		folded.Offsets[i] = v.Offsets[i] - first
	}
	var wide bool
	if folded.Data, wide = s.splitter.foldASCII(folded.Data, v.Data[first:v.Offsets[v.Len]]); wide {
		for row := range v.Len {
			foldWide(folded.Flat(row))
		}
	}
	return folded
}

func (s *Search) matchesFolded(text []byte) (matches bool) {
	switch {
	case s.Operator == Regexp:
		s.splitter.Terms(text, func(term []byte) bool {
			matches = s.Accepts(term)
			return !matches
		})
		return matches
	case len(s.Terms) == 0:
		return false
	case s.Operator == Any:
		return s.hasWithin(text, 1, math.MaxInt)
	case s.Operator == All:
		return s.hasWithin(text, len(s.Terms), math.MaxInt)
	case s.unordered:
		return s.hasWithin(text, len(s.Terms), len(s.Terms)+s.slop)
	default:
		return s.hasInOrder(text)
	}
}

// hasWithin reports whether some window of the text's terms holds so many of the search's.
func (s *Search) hasWithin(text []byte, wanted, window int) bool {
	s.counts, s.hits = vector.Resize(s.counts, len(s.needed)), s.hits[:0]
	position, oldest := 0, 0
	s.splitter.Terms(text, func(term []byte) bool {
		if position++; s.lengths>>(len(term)&63)&1 == 0 {
			return true
		}
		number, found := s.distinct.Find(term)
		if !found {
			return true
		}
		for ; oldest < len(s.hits) && position-s.hits[oldest].position >= window; oldest++ {
			left := s.hits[oldest].term
			if s.counts[left]--; s.counts[left] < s.needed[left] {
				wanted++
			}
		}
		s.hits = append(s.hits, hit{int(number), position})
		if s.counts[number]++; s.counts[number] <= s.needed[number] {
			wanted--
		}
		return wanted > 0
	})
	for _, h := range s.hits {
		s.counts[h.term] = 0
	}
	return wanted == 0
}

// hasInOrder keeps, for each term of the phrase, the latest start of a match of the terms up to it.
func (s *Search) hasInOrder(text []byte) (matches bool) {
	s.counts = vector.Resize(s.counts, len(s.Terms))
	starts, last, position := s.counts, len(s.Terms)-1, 0
	clear(starts)
	s.splitter.Terms(text, func(term []byte) bool {
		position++
		for i := last; i >= 0; i-- {
			start := position
			if i > 0 {
				start = starts[i-1]
			}
			if start == 0 || position-start > i+s.slop {
				continue
			}
			if bytes.Equal(term, s.Terms[i]) || i == last && s.Operator == PhrasePrefix && bytes.HasPrefix(term, s.Terms[i]) {
				starts[i] = start
			}
		}
		matches = starts[last] != 0
		return !matches
	})
	return matches
}
