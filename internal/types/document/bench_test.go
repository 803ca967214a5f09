package document

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func BenchmarkText(b *testing.B) {
	random, rows := rand.New(rand.NewPCG(1, 1)), make([][]byte, 4096)
	for i := range rows {
		word := func(most int) string { return strings.Repeat("x", 3+random.IntN(most)) }
		number := func() int { return random.IntN(1 << random.IntN(31)) }
		rows[i] = fmt.Appendf(nil, `{"order":%d,"state":%q,"buyer":{"town":%q,"age":%d,"credit":%d.%02d,"tags":[%d,%d,%d]},"note":%q,"paid":%t,"gift":null}`,
			i, word(6), word(10), number(), number(), random.IntN(100), number(), number(), number(), word(90), i%3 == 0)
	}
	var out []byte
	plain, variant, outline, checker := new(Builder), &Builder{Variant: true}, &Extractor{Shallow: true}, new(Extractor)
	for name, read := range map[string]func(text []byte){
		"json":    func(text []byte) { out, _ = plain.Parse(out[:0], text) },
		"variant": func(text []byte) { out, _ = variant.Parse(out[:0], text) },
		"outline": func(text []byte) { _, _, _ = outline.Extract(text, nil) },
		"check":   func(text []byte) { checker.IsValid(text) },
	} {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				read(rows[i%len(rows)])
			}
		})
	}
}
