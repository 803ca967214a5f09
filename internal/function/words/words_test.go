package words

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/vectortest"
)

func split(s Splitter, text string) (terms []string) {
	s.Terms(s.Fold(nil, []byte(text)), func(term []byte) bool {
		terms = append(terms, string(term))
		return true
	})
	return terms
}

func TestTerms(t *testing.T) {
	for _, c := range []struct{ splitter, text, want string }{
		{"none", "Low Tide!", "Low Tide!"},
		{"english", "@AZ[`az{ /09: LOW_tide,,", "az|az|09|low|tide"},
		{"english", "MARÉE Küste—МАЯК 潮汐表", "marée|küste|маяк|潮汐表"},
		{"unicode", "a潮汐。Bか", "a|潮|汐|b|か"},
		{"unicode", "\u212Aelvin\xffe\u0301", "\u212Aelvin|e\u0301"},
		{"english,keep_case", "Low ÉBB", "Low|ÉBB"},
		{"english,keep_stop_words,replace=,.X", "a.b,c d", "axbxc|d"},
		{"english", "", ""},
	} {
		s, err := ParseSplitter([]byte(c.splitter))
		if got := strings.Join(split(s, c.text), "|"); err != nil || got != c.want || s.String() != c.splitter {
			t.Errorf("%s splits %q into %q (%v), want %q", s, c.text, got, err, c.want)
		}
	}
	for _, bad := range []string{"", "dutch", "none,keep_case", "english,", "english,replace=x", "english,replace=éx"} {
		if _, err := ParseSplitter([]byte(bad)); err == nil {
			t.Errorf("%q is taken for a splitter", bad)
		}
	}
}

// placed tries every way to give each term of a phrase a position of its own.
func placed(text, phrase []string, chosen []int, slop int, ordered, prefix bool) bool {
	if len(chosen) == len(phrase) {
		return slices.Max(chosen)-slices.Min(chosen) < len(phrase)+slop && (!ordered || slices.IsSorted(chosen))
	}
	for at, term := range text {
		want := phrase[len(chosen)]
		fits := term == want || prefix && len(chosen) == len(phrase)-1 && strings.HasPrefix(term, want)
		if fits && !slices.Contains(chosen, at) && placed(text, phrase, append(chosen, at), slop, ordered, prefix) {
			return true
		}
	}
	return false
}

func naiveMatch(operator Operator, text, query []string, slop int, ordered bool) bool {
	if operator > All {
		return len(query) > 0 && placed(text, query, nil, slop, ordered || slop == 0, operator == PhrasePrefix)
	}
	query = slices.DeleteFunc(slices.Clone(query), func(term string) bool { return term == "the" })
	absent := slices.DeleteFunc(slices.Clone(query), func(term string) bool { return slices.Contains(text, term) })
	return len(absent) < len(query) && (operator == Any || len(absent) == 0)
}

func TestSearchAgreesWithModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	vocabulary := strings.Fields("ebb EBB ebbing web the Été été 潮")
	sentence := func(most int) (text string) {
		for range random.IntN(most + 1) {
			text += vocabulary[random.IntN(len(vocabulary))] + []string{" ", ", ", "-", ""}[random.IntN(4)]
		}
		return text
	}
	for range 1500 {
		operator, phrase, slop, ordered := Operator(random.IntN(int(Regexp))), sentence(3), 0, random.IntN(2) == 0
		query := phrase
		if operator == Phrase && random.IntN(3) > 0 {
			slop = random.IntN(4)
			query += fmt.Sprint(" ~", slop, map[bool]string{true: "+"}[ordered])
		}
		search, err := NewSearch(operator, Default, []byte(query))
		if err != nil {
			t.Fatal(err)
		}
		texts, rows, found := make([]types.Value, 20), vector.NewMask(20), vector.NewMask(20)
		for i := range texts {
			texts[i].Bytes = sentence(8)
		}
		rows.SetRange(random.IntN(20), 20)
		column := vectortest.Vector(random, types.Bytes, texts)
		if column.Layout != vector.Strings {
			continue
		}
		search.Find(column, rows, found)
		for i, text := range texts {
			want := naiveMatch(operator, split(Default, text.Bytes), split(Default, phrase), slop, ordered)
			if search.Matches([]byte(text.Bytes)) != want || found.Has(i) != (want && rows.Has(i)) {
				t.Fatalf("operator %d, %q in %q: want %v", operator, query, text.Bytes, want)
			}
		}
	}
}

func FuzzSearch(f *testing.F) {
	f.Add(uint8(Phrase), "unicode", "low tide ~99999999999999999999+", "Low \xc3", "\x89 tide")
	f.Add(uint8(Regexp), "unicode", "^har.*r$", "a HARBOUR wall", "charter har")
	f.Add(uint8(Regexp), "unicode", "(é|e)tale", "ÉTALE", "tale")
	f.Fuzz(func(t *testing.T, operator uint8, parser, query, first, second string) {
		splitter, _ := ParseSplitter([]byte(parser))
		search, err := NewSearch(Operator(operator)%(Regexp+1), splitter, []byte(query))
		if err != nil {
			return
		}
		column, found := new(vector.Vector), vector.NewMask(2)
		column.ResetStrings()
		column.AppendString([]byte(first))
		column.AppendString([]byte(second))
		search.Find(column, vector.Mask{3}, found)
		if found.Has(0) != search.Matches([]byte(first)) || found.Has(1) != search.Matches([]byte(second)) {
			t.Error("a column and its rows match differently")
		}
	})
}
