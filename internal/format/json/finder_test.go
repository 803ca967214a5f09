package json

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"tidemark/internal/types/document"
)

// repetitiveValue has so few keys that they repeat, and that its layouts are soon learnt.
func repetitiveValue(r *rand.Rand, depth int, object bool) string {
	if !object && (depth == 0 || r.IntN(2) == 0) {
		return []string{"1", "-0.50", "1e9", "null", "true", `""`, `"é\n"`, `"a"`, "[]", "[2,[3]]", "01", `"`}[r.IntN(10+r.IntN(20)/19*2)]
	}
	members := make([]string, r.IntN(4))
	for i := range members {
		members[i] = []string{`"a":`, `"b":`, `"a":`, `"b": `, `"\u0061":`}[r.IntN(5)] + repetitiveValue(r, depth-1, false)
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestFindersAgreeWithExtractors(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	for _, written := range []string{"$.a", "$.a.b", "$.b.a", "$.a[1]", "$.a[1][0]"} {
		path, _ := document.ParsePath(written)
		finder, answered := NewFinder(path), 0
		for range 20 {
			var rows []byte
			ends := make([]int, 200)
			for i := range ends {
				row := repetitiveValue(r, 3, r.IntN(20) > 0)
				rows = append(rows, row[:len(row)-r.IntN(30)/29]...)
				ends[i] = len(rows)
			}
			finder.Reset(rows)
			start := 0
			for _, end := range ends {
				want, _, err := new(document.Extractor).Extract(rows[start:end], path)
				if got, sure := finder.Find(start, end); sure && (err != nil || !bytes.Equal(got, want)) {
					t.Fatalf("%s in %s: got %s, want %s and %v", written, rows[start:end], got.AppendText(nil), want.AppendText(nil), err)
				} else if sure && got != nil {
					answered++
				}
				start = end
			}
		}
		if answered == 0 {
			t.Errorf("%s was never found", written)
		}
	}
}
