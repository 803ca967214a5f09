package types

import (
	"bytes"
	"encoding/gob"
	"slices"
	"testing"
)

var nestedSamples = []Type{
	ArrayOf(Of(Int)), ArrayOf(ArrayOf(VarcharOf(3))), MapOf(Of(Date), ArrayOf(Of(Double))),
	StructOf(Field{"a", DecimalOf(5, 2)}, Field{"b c", MapOf(Of(String), Of(Boolean))}),
}

func TestTypesSurviveGob(t *testing.T) {
	want := append([]Type{{}, DateTimeOf(3), CharOf(7)}, nestedSamples...)
	var stored bytes.Buffer
	if err := gob.NewEncoder(&stored).Encode(want); err != nil {
		t.Fatal(err)
	}
	var got []Type
	if err := gob.NewDecoder(&stored).Decode(&got); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}

func TestATypeCannotMultiplyItsParts(t *testing.T) {
	wide := Of(Int)
	for range 7 {
		wide = StructOf(Field{"a", wide}, Field{"b", wide}, Field{"c", wide})
	}
	if wide.Check() == nil {
		t.Error("a type of over 3,000 parts is accepted")
	}
}

func TestParseNested(t *testing.T) {
	strings := ArrayOf(Of(String))
	for text, want := range map[string]string{
		` [ a b , 'c,d' , "e\"" , NULL , "null" ] `: `["a b", "c,d", "e\"", null, "null"]`,
		`["\u00e9\ud83c\udf0a\t", it's, ]`:          "[\"é🌊\t\", \"it's\", \"\"]",
		`[[a, b], {c: d}]`:                          `["[a, b]", "{c: d}"]`,
		`["a]`:                                      "",
		`[a]]`:                                      "",
		`a`:                                         "",
	} {
		v, err := Parse(strings, []byte(text), ParseOptions{})
		if got := string(AppendText(nil, strings, v)); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%s reads as %s and %v, want %s", text, got, err, want)
		}
	}
}

// Whatever is accepted prints as a text that reads back as the same value.
func FuzzNestedParser(f *testing.F) {
	for _, seed := range []string{`[1, null, "2"]`, `[["a\"", b], []]`, `{"2031-05-17": [nan, 1e9]}`, `{1.25, {'k': yes}}`, `{"b c": {}}`, `["\ud83c\u`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, typ := range nestedSamples {
			first, err := Parse(typ, text, ParseOptions{NullElements: true})
			if err != nil {
				continue
			}
			printed := AppendText(nil, typ, first)
			if second, err := Parse(typ, printed, ParseOptions{}); err != nil || second != first {
				t.Fatalf("%q as %s prints as %q, which reads as %q and %v", text, typ, printed, AppendText(nil, typ, second), err)
			}
		}
	})
}
