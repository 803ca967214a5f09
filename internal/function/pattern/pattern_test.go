package pattern

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/vector"
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func joined(r *rand.Rand, most int, pieces ...string) []byte {
	var text []byte
	for range r.IntN(most + 1) {
		text = append(text, pick(r, pieces...)...)
	}
	return text
}

func randomText(r *rand.Rand) []byte {
	return joined(r, 14, "a", "a", "b", "ab", "K", "1", " ", "\n", "é", "\u212a", "\xa9", "\xff")
}

func randomRegexp(r *rand.Rand, depth int) string {
	if depth == 0 {
		return pick(r, "a", "b", "ab", "é", ".", ".", "[^a]", "[a-z]", "[^é]", `\d`, `\b`, `\B`, "^", "$", "(?m:$)", "(?m:^)", "(?i:k)", "(?-s:.)", "", `\x{fffd}`)
	}
	a, b := randomRegexp(r, r.IntN(depth)), randomRegexp(r, depth-1)
	return pick(r, a+b, a+b, b+a, "("+a+"|"+b+")", "("+b+")", pick(r, "(", "(?:", "(?:")+b+")"+pick(r, "*", "+", "?", "*?", "+?", "??", "{2}", "{0,2}"))
}

func checkRegexp(t *testing.T, re *Regexp, text []byte) {
	t.Helper()
	want := slices.Concat(re.standard.FindAllSubmatchIndex(text, 9)...)
	if got := re.FindAll(text, 9); !slices.Equal(got, want) || re.Matches(text) != (len(want) > 0) {
		t.Fatalf("%s in %q: got %v, want %v", re.standard, text, got, want)
	}
	if len(want) > 0 && !bytes.Contains(text, re.piece) {
		t.Fatalf("%s matches %q, which lacks %q", re.standard, text, re.piece)
	}
}

func TestRegexpsMatchTheStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 6000 {
		re, err := CompileRegexp([]byte(randomRegexp(r, 1+r.IntN(5))))
		if err != nil {
			t.Fatal(err)
		}
		for range 6 {
			checkRegexp(t, re, randomText(r))
		}
	}
}

func TestTheBacktrackerGivesUpOnHardTexts(t *testing.T) {
	for pattern, text := range map[string]string{
		"(a|aa)+c": strings.Repeat("a", 200) + "baac", ".*a$": strings.Repeat("a", 2*maxChoices), "(ab){400}": strings.Repeat("ab", 401),
	} {
		re, err := CompileRegexp([]byte(pattern))
		if err != nil || re.findQuickly([]byte(text), 1) {
			t.Fatalf("%s is not given up: %v", pattern, err)
		}
		checkRegexp(t, re, []byte(text))
	}
}

func FuzzRegexp(f *testing.F) {
	f.Add([]byte(`^\w+://(?:www\.)?([^/]+)/.*$`), []byte("https://www.example.com/tides"))
	f.Fuzz(func(t *testing.T, pattern, text []byte) {
		if re, err := CompileRegexp(pattern); err == nil {
			checkRegexp(t, re, text)
		}
	})
}

func TestColumnsMatchAsTheirRowsDo(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	var whole, column vector.Vector
	for range 3000 {
		whole.ResetStrings()
		for range 1 + r.IntN(150) {
			whole.AppendString(randomText(r))
		}
		column.Slice(&whole, r.IntN(2), whole.Len)
		rows, oneIn := vector.NewMask(column.Len), pick(r, 1, 2, 9)
		for row := range column.Len {
			if r.IntN(oneIn) == 0 {
				rows.Set(row)
			}
		}
		re, _ := CompileRegexp([]byte(randomRegexp(r, r.IntN(3))))
		piece := joined(r, 2, "a", "b", "é", string(whole.Flat(0)))
		test := pick(r, &re.Test, Literal(piece, Place(r.IntN(4))), Like(joined(r, 4, "%", "%", "_", "a", "ab", string(piece)), nil))
		found := vector.Mask(nil).Filled(column.Len)
		test.Find(&column, rows, found)
		for row := range column.Len {
			if found.Has(row) != (rows.Has(row) && test.Matches(column.Flat(row))) {
				t.Fatalf("%q at %d is wrong for %q", test.piece, test.place, column.Flat(row))
			}
		}
	}
}

func TestPartsMatchTheStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 5000 {
		text, separator := append(randomText(r), randomText(r)...), joined(r, 2, "K", "b", "é", "\xff")
		text = text[:r.IntN(len(text)+1)]
		if got, want := slices.Collect(Parts(text, separator)), bytes.Split(text, separator); !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("%q by %q gives %q, not %q", text, separator, got, want)
		}
	}
}
