package kernel

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"unicode/utf8"
)

func TestValidUTF8(t *testing.T) {
	edges := []byte{0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0, 0xc1, 0xc2, 0xdf, 0xe0, 0xe1, 0xed, 0xef, 0xf0, 0xf1, 0xf4, 0xf5, 0xff}
	n := len(edges)
	for i := range n * n * n * n {
		for _, at := range []int{0, 14, 29, 30, 31, 60, 61, 62, 63} {
			text := bytes.Repeat([]byte{'a'}, max(64, at+4))
			copy(text[at:], []byte{edges[i%n], edges[i/n%n], edges[i/n/n%n], edges[i/n/n/n]})
			if got := ValidUTF8(text); got != utf8.Valid(text) {
				t.Fatalf("got %t for %q", got, text)
			}
		}
	}
	sameAtEveryLevel(t, func(random *rand.Rand) bool {
		var text []byte
		for range random.IntN(100) {
			text = utf8.AppendRune(text, random.Int32N(utf8.MaxRune>>random.IntN(16)))
		}
		return ValidUTF8(text[:max(len(text)-random.IntN(2), 0)])
	})
}
