package index

import (
	"slices"

	"github.com/zeebo/xxh3"

	"tidemark/internal/catalog"
	"tidemark/internal/function/words"
	"tidemark/internal/types"
)

// The methods in this file return the condition for a predicate on a form's column, or nil if that kind
// of index does not serve it. No value that they take is NULL.

func (f *Form) term(value types.Value) string { return string(appendTerm(nil, f.class, value)) }

// after returns the least term above another.
func after(term string) string { return term + "\x00" }

func only(term string) termRange { return termRange{low: term, high: after(term)} }

// beginningWith covers the terms that have a prefix, whose first byte is valueTag.
func beginningWith(prefix string) termRange {
	last := len(prefix) - 1
	for prefix[last] == 0xFF {
		last--
	}
	return termRange{low: prefix, high: prefix[:last] + string([]byte{prefix[last] + 1})}
}

// IsNull serves IS NULL.
func (f *Form) IsNull() Condition {
	if f.Kind != catalog.Inverted || f.Variant {
		return nil
	}
	return f.terms(only(""))
}

// In serves = and IN.
func (f *Form) In(values ...types.Value) Condition {
	switch {
	case f.Array || slices.ContainsFunc(values, f.mayBeObject):
		return nil
	case f.HoldsValues():
		return f.hasAny(values)
	case len(values) > maxAlternatives:
		return nil
	}
	alternatives := make([]Condition, len(values))
	for i, value := range values {
		if f.Kind == catalog.Ngram {
			alternatives[i] = f.HasPieces([]byte(value.Bytes))
			continue
		}
		var found [][]byte
		f.Splitter.Terms(f.Splitter.Fold(nil, []byte(value.Bytes)), func(word []byte) bool {
			found = append(found, word)
			return len(found) < maxGrams
		})
		alternatives[i] = And(f.eachWord(found)...)
	}
	return Loose(Or(alternatives...))
}

// HasElement serves array_contains.
func (f *Form) HasElement(value types.Value) Condition {
	if !f.Array || f.Splitter.Parser != words.Whole {
		return nil
	}
	return f.hasAny([]types.Value{value})
}

func (f *Form) hasAny(values []types.Value) Condition {
	if f.Kind == catalog.Inverted {
		ranges := make([]termRange, len(values))
		for i, value := range values {
			ranges[i] = only(f.term(value))
		}
		return f.terms(ranges...)
	}
	if len(values) > maxAlternatives {
		return nil
	}
	alternatives := make([][]uint64, len(values))
	for i, value := range values {
		alternatives[i] = []uint64{xxh3.HashString(f.term(value))}
	}
	return f.hashes(alternatives...)
}

func (f *Form) ordersValues() bool { return f.Kind == catalog.Inverted && f.HoldsValues() }

// NotIn serves !=, NOT IN with values in ascending order and, without any, IS NOT NULL.
func (f *Form) NotIn(values ...types.Value) Condition {
	if !f.ordersValues() {
		return nil
	}
	ranges := []termRange{everyValue}
	for _, value := range values {
		term := f.term(value)
		ranges[len(ranges)-1].high = term
		ranges = append(ranges, termRange{low: after(term), high: everyValue.high})
	}
	return f.terms(ranges...)
}

// Bound is an end of a range of values. A NULL one is no end.
type Bound struct {
	Value    types.Value
	Excluded bool
}

// Between serves the comparisons that order values.
func (f *Form) Between(low, high Bound) Condition {
	if !f.ordersValues() {
		return nil
	}
	terms := everyValue
	if !low.Value.Null {
		if terms.low = f.term(low.Value); low.Excluded {
			terms.low = after(terms.low)
		}
	}
	if !high.Value.Null {
		if terms.high = f.term(high.Value); !high.Excluded {
			terms.high = after(terms.high)
		}
	}
	return f.terms(terms)
}

// HasPrefix finds the strings that begin with some bytes.
func (f *Form) HasPrefix(prefix []byte) Condition {
	if !f.ordersValues() || len(prefix) == 0 {
		return nil
	}
	return f.terms(f.beginningWith(prefix))
}

func (f *Form) beginningWith(prefix []byte) termRange {
	return beginningWith(f.term(types.Value{Bytes: string(prefix)}))
}

// HasPieces finds the strings that may have all of the pieces somewhere.
func (f *Form) HasPieces(pieces ...[]byte) Condition {
	if f.Kind != catalog.Ngram {
		return nil
	}
	return f.hashes(f.grams(pieces...))
}

func (f *Form) eachWord(list [][]byte) []Condition {
	conditions := make([]Condition, len(list))
	for i, word := range list {
		conditions[i] = f.hasAny([]types.Value{{Bytes: string(word)}})
	}
	return conditions
}

// Match serves the MATCH operators. An index has no positions, so it leaves the order of a phrase's
// terms to be tested in the rows that have them all.
func (f *Form) Match(operator words.Operator, splitter words.Splitter, query []byte) Condition {
	switch {
	case !f.Variant:
		return f.match(operator, splitter, query)
	case f.Splitter.Parser == words.Whole && (operator >= words.PhrasePrefix || f.mayBeObject(types.Value{Bytes: string(query)})):
		return nil
	default:
		return Loose(f.match(operator, splitter, query))
	}
}

func (f *Form) match(operator words.Operator, splitter words.Splitter, query []byte) Condition {
	stored := splitter
	stored.KeepsStopWords = false
	if f.Kind != catalog.Inverted || stored != f.Splitter {
		return nil
	}
	search, err := words.NewSearch(operator, splitter, query)
	switch {
	case err != nil:
		return nil
	case operator == words.Regexp:
		return &termSet{form: f, ranges: []termRange{everyValue}, newAccept: func() func([]byte) bool {
			own, _ := words.NewSearch(operator, splitter, query) // it has compiled once
			return own.Accepts
		}}
	case operator == words.Any || len(search.Terms) == 0:
		values := make([]types.Value, len(search.Terms))
		for i, word := range search.Terms {
			values[i].Bytes = string(word)
		}
		return f.hasAny(values)
	}
	all := f.eachWord(search.Terms)
	if last := len(all) - 1; operator == words.PhrasePrefix {
		all[last] = f.terms(f.beginningWith(search.Terms[last]))
	}
	if operator != words.All && len(all) > 1 {
		return Loose(And(all...))
	}
	return And(all...)
}
