package document

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func parse(t testing.TB, text string, variant bool) Value {
	t.Helper()
	v, err := (&Builder{Variant: variant}).Parse(nil, []byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return v
}

func TestTextForms(t *testing.T) {
	for _, c := range []struct{ text, json, variant string }{
		{` { "b" : 1, "a" : [ null, {"z":null} ] } `, `{"b":1,"a":[null,{"z":null}]}`, `{"a":[null,{}],"b":1}`},
		{`{"k":1,"j":2,"k":3,"j":null}`, `{"k":3,"j":null}`, `{"k":3}`},
		{`"\u00e9\n\/\ud83d\ude00"`, `"é\n/😀"`, `"é\n/😀"`},
	} {
		if got := string(parse(t, c.text, false).AppendText(nil)); got != c.json {
			t.Errorf("JSON %s: got %s", c.text, got)
		}
		if got := string(parse(t, c.text, true).AppendText(nil)); got != c.variant {
			t.Errorf("VARIANT %s: got %s", c.text, got)
		}
	}
}

func TestNumbersPrintAsWritten(t *testing.T) {
	for text, kind := range map[string]Kind{
		"0": Integer, "-1": Integer, "128": Integer, "-129": Integer, "9223372036854775807": Integer, "-9223372036854775808": Integer,
		"9223372036854775808": Numeral, "-9223372036854775809": Numeral, "18446744073709551617": Numeral, "-0": Numeral, "-0.0": Numeral,
		"0.0": Decimal, "-0.050": Decimal, "0.123456789012345678": Decimal, "99999999999999999.9": Decimal,
		"1.123456789012345678": Numeral, "1E+2": Numeral, "0e0": Numeral, "1e999": Numeral,
	} {
		if v := parse(t, text, false); v.Kind() != kind || string(v.AppendText(nil)) != text {
			t.Errorf("%s: got %s of kind %d", text, v.AppendText(nil), v.Kind())
		}
	}
}

func TestRefusals(t *testing.T) {
	nest := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	var b Builder
	for text, want := range map[string]string{
		"": "empty", "[1,": "ends inside", "1 2": "more text", "{a:1}": "at byte 2", "[01]": "at byte 3", "\"\xff\"": "UTF-8",
		nest(MaxDepth + 1): "deeper", "[" + strings.Repeat("1,", MaxSize) + "1]": "larger",
	} {
		if got, err := b.Parse([]byte("kept"), []byte(text)); err == nil || !strings.Contains(err.Error(), want) || string(got) != "kept" {
			t.Errorf("%.20s: got %v, want %q", text, err, want)
		}
	}
	b.Start(nil)
	b.BeginArray()
	b.Value(parse(t, nest(MaxDepth), false))
	if _, err := b.Finish(); err == nil {
		t.Error("a copied value passed the limit on depth")
	}
}

func TestDottedPaths(t *testing.T) {
	v := parse(t, `{"a":{"b":1,"c.d":{"e":2}},"a.b":3,"a.x":4,"":{"":5},"l":[{"m":6}]}`, true)
	for path, want := range map[string]string{"a.b": "1", "a.c.d.e": "2", "a.x": "4", ".": "5", "a.c": "null", "l.m": "null", "a.b.c": "null"} {
		if got := string(DottedOf(path).Find(v).AppendText(nil)); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func randomText(r *rand.Rand, depth int) string {
	kind := r.IntN(8)
	if depth == 0 || kind < 4 {
		return []string{
			"null", "true", "false", fmt.Sprint(r.Int64() >> r.IntN(64)), fmt.Sprint(r.NormFloat64()), `"a\"\u0000é"`,
			`"` + strings.Repeat("x", r.IntN(300)) + `"`,
		}[r.IntN(7)]
	}
	parts := make([]string, r.IntN(5))
	if r.IntN(40) == 0 {
		parts, depth = make([]string, r.IntN(1500)), 1
	}
	for i := range parts {
		if parts[i] = randomText(r, depth-1); kind > 4 {
			parts[i] = fmt.Sprintf(`"%s%d" : %s`, strings.Repeat("k", r.IntN(3)*70), r.IntN(2*len(parts)), parts[i])
		}
	}
	if kind > 4 {
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "[" + strings.Join(parts, ",") + "]"
}

func model(t testing.TB, text []byte) (v any) {
	t.Helper()
	in := json.NewDecoder(bytes.NewReader(text))
	in.UseNumber()
	if err := in.Decode(&v); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return v
}

// check compares the document of well-formed text with the standard library's reading of it.
func check(t testing.TB, text string) {
	v, want := parse(t, text, false), model(t, []byte(text))
	if got := v.AppendText(nil); !reflect.DeepEqual(model(t, got), want) || !bytes.Equal(parse(t, string(got), false), v) {
		t.Fatalf("%s came back as %s", text, got)
	}
	members, _ := want.(map[string]any)
	for key, value := range members {
		if got := v.Get(KeyOf(key)); got == nil || !reflect.DeepEqual(model(t, got.AppendText(nil)), value) {
			t.Fatalf("%s: key %q has %s", text, key, got.AppendText(nil))
		}
	}
	variant, b := parse(t, text, true), Builder{Variant: true}
	b.Start(nil)
	b.Rebuild(v)
	if got, _ := b.Finish(); !bytes.Equal(got, variant) {
		t.Fatalf("%s was rebuilt as %s", text, Value(got).AppendText(nil))
	}
	for keys, leaf := range new(Walker).Leaves(variant) {
		found := variant
		for _, key := range keys {
			found = found.Get(KeyOf(string(key)))
		}
		if !bytes.Equal(found, leaf) {
			t.Fatalf("%s has no leaf %s at %q", text, leaf.AppendText(nil), keys)
		}
	}
}

func TestRandomDocuments(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 400 {
		check(t, randomText(r, 4))
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a":[1,2.50,{"b":null}],"a":"\u00e9"}`, `[1e5,-0]`, `{"a":`, `[}`, `1 ,`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := new(Builder).Parse(nil, []byte(text))
		valid := jsontext.Value(text).IsValid(tokenOptions...)
		if err == nil {
			check(t, text)
		}
		if new(Extractor).IsValid([]byte(text)) != valid {
			t.Fatalf("%q: valid is %v, unless it is only checked", text, valid)
		}
		if valid != (err == nil) && len(text) <= 2*MaxDepth {
			t.Fatalf("%q: valid is %v, and the error is %v", text, valid, err)
		}
	})
}

func TestTheScannerTakesWhatAnotherParserDoes(t *testing.T) {
	const sample = ` {"a": [0, -1.50e+3, 12, true, false, null, {}, []], "tide é": {"b": "x\n\u00e9\ud83c\udf0a"}, "c": 1234567890123456789} `
	const alphabet = "{}[]\",:\\ \t\x00\x1f\xff\xc30-+.eEu19d"
	path, _ := ParsePath(`$."tide é".b`)
	random := rand.New(rand.NewPCG(1, 2))
	var builder Builder
	var extractor Extractor
	for range 30000 {
		text := []byte(sample)
		for range 1 + random.IntN(2) {
			at, put := random.IntN(len(text)), random.IntN(len(alphabet))
			text = slices.Replace(text, at, at+random.IntN(2), []byte(alphabet[put:put+random.IntN(2)])...)
		}
		if random.IntN(10) == 0 {
			text = text[:random.IntN(len(text))]
		}
		valid := jsontext.Value(text).IsValid(tokenOptions...)
		whole, parseErr := builder.Parse(nil, text)
		part, _, extractErr := extractor.Extract(text, path)
		if (parseErr == nil) != valid || (extractErr == nil) != valid || !bytes.Equal(part, path.Find(whole)) || extractor.IsValid(text) != valid {
			t.Fatalf("%q: valid is %v; parsing gave %v, and extracting %q and %v", text, valid, parseErr, part, extractErr)
		}
	}
}
