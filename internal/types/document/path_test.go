package document

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestPathForms(t *testing.T) {
	v := parse(t, `{"a": [{"b": 1}, {"b": {"b": 2}}, 3], "x y": 4, "q\".": 5, "": 6}`, false)
	for text, want := range map[string]string{
		` $.a[0].b `: "1", `$.a.[2]`: "3", `$.a[ last ]`: "3", `$.a[LAST - 2].b`: "1", `$.a[-1]`: "3", `$.a[last-3]`: "", `$.x y`: "4", `$['x y']`: "4",
		`$."q\"."`: "5", `$[""]`: "6", `$.a.b`: "", `$[0]`: "", `$.a[*].b`: `1 {"b":2}`, `$**.b`: `1 {"b":2} 2`, `$**.b**.b`: "2", `$.*[2]`: "3",
		`a`: "$ at byte 1", `$.`: "a key at byte 3", `$..a`: "a key at byte 3", `$a`: ". or [ at byte 2", `$[`: "a position at byte 3",
		`$[1`: "] at byte 4", `$[99999999999]`: "a position at byte 3", `$**`: "a step after ** at byte 4", `$."a`: "a JSON string at byte 3",
	} {
		var found []string
		path, err := ParsePath(text)
		if err != nil {
			_, expected, _ := strings.Cut(err.Error(), "expected ")
			found = append(found, expected)
		} else {
			path.Each(v, func(v Value) { found = append(found, string(v.AppendText(nil))) })
		}
		if got := strings.Join(found, " "); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

// matches follows a path in every way that it can be followed, and so may give a value twice.
func matches(v Value, path Path, found []Value) []Value {
	if len(path) == 0 {
		return append(found, v)
	}
	step, rest := path[0], path[1:]
	if step.Move == ToAnyDepth {
		found, rest = matches(v, rest, found), path
	}
	for key, value := range v.Members() {
		if step.Move == ToAnyDepth || step.Move == ToMembers || step.Move == ToMember && step.Key.name == string(key) {
			found = matches(value, rest, found)
		}
	}
	for i, element := range v.Elements() {
		if step.Move == ToAnyDepth || step.Move == ToElements || step.Move == ToElement && (step.Index == i || step.Index == i-v.Len()) {
			found = matches(element, rest, found)
		}
	}
	return found
}

// checkPath compares the ways of following a path: naively, in a document, and in its text.
func checkPath(t testing.TB, text string, path Path) {
	v := parse(t, text, false)
	want := matches(v, path, nil)
	slices.SortFunc(want, func(a, b Value) int { return cap(b) - cap(a) })
	want = slices.CompactFunc(want, func(a, b Value) bool { return cap(a) == cap(b) })
	part, rest, err := new(Extractor).Extract([]byte(text), path)
	var inDocument, inText []Value
	path.Each(v, func(v Value) { inDocument = append(inDocument, v) })
	rest.Each(part, func(v Value) { inText = append(inText, v) })
	same := func(a, b Value) bool { return bytes.Equal(a, b) }
	if err != nil || !slices.EqualFunc(inDocument, want, same) || !slices.EqualFunc(inText, want, same) {
		t.Fatalf("%v in %s: got %d and %d values, want %d: %v", path, text, len(inDocument), len(inText), len(want), err)
	}
	if !path.IsDefinite() || len(want) == 0 {
		return
	}
	part, rest, _ = (&Extractor{Shallow: true}).Extract([]byte(text), path)
	if outline := rest.Find(part); outline.Kind() != want[0].Kind() || outline.Len() != want[0].Len() {
		t.Fatalf("%v in %s: the outline is %s", path, text, outline.AppendText(nil))
	}
	var b Builder
	b.Start(nil)
	b.Edited(v, path, Replace, AppendInt(nil, -7))
	edited, _ := b.Finish()
	b.Start(nil)
	b.Edited(edited, path, Set, path.Find(v))
	if restored, _ := b.Finish(); path.Find(edited).Int() != -7 || !same(restored, v) {
		t.Fatalf("%v in %s: edited to %s and back to %s", path, text, Value(edited).AppendText(nil), Value(restored).AppendText(nil))
	}
}

func TestRandomPaths(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		text := randomText(r, 4)
		for range 8 {
			written := "$"
			for range r.IntN(4) {
				written += []string{fmt.Sprint(".", r.IntN(4)), fmt.Sprintf("[%d]", r.IntN(5)-2), ".*", "[*]", "**[0]", "**.1"}[r.IntN(6)]
			}
			path, err := ParsePath(written)
			if err != nil {
				continue // a wildcard runs into the next
			}
			checkPath(t, text, path)
		}
	}
}

func TestEqualNumbers(t *testing.T) {
	classes := [][]string{{"0", "-0", "0.00", "0e9"}, {"100", "1e2", "100.0", "0.1E+3"}, {"-100", "-1000e-1"}, {"0.5", "5e-1"}, {"1"}, {"1.0000000000000000000001"}}
	for i, class := range classes {
		for j, other := range classes {
			for _, a := range class {
				if b := other[len(other)-1]; EqualNumbers(parse(t, a, false), parse(t, b, false)) != (i == j) {
					t.Errorf("%s and %s", a, b)
				}
			}
		}
	}
}

func FuzzPath(f *testing.F) {
	for _, seed := range []string{`$.a[last-1]."b\u00e9"`, `$**.b[*]`, `$['a'].*`, `$[-2`} {
		f.Add(seed, `{"a":[{"bé":1},{"b":[2]}],"a":[{"b":[3]},4]}`)
	}
	f.Fuzz(func(t *testing.T, written, text string) {
		path, err := ParsePath(written)
		if err != nil || len(text) > 2*MaxDepth || strings.Count(written, "**") > 3 {
			return
		}
		_, malformed := new(Builder).Parse(nil, []byte(text))
		if _, _, err := new(Extractor).Extract([]byte(text), path); (err == nil) != (malformed == nil) {
			t.Fatalf("%q: parsing gives %v, and extracting %v", text, malformed, err)
		}
		if malformed == nil {
			checkPath(t, text, path)
		}
	})
}
