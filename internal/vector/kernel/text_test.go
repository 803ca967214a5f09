package kernel

import (
	"math/rand/v2"
	"testing"
)

func TestMatchBytes(t *testing.T) {
	sameAtEveryLevel(t, func(random *rand.Rand) []uint64 {
		src, _ := column[uint8](random, random.IntN(300))
		dst, buffer := column[uint64](random, (len(src)+63)/64)
		a, b := edgy[uint8](random), edgy[uint8](random)
		MatchBytes(dst, src, a, b)
		for i := range 64 * len(dst) {
			want := i < len(src) && (src[i] == a || src[i] == b)
			if got := dst[i/64]>>(i%64)&1 == 1; got != want {
				t.Fatalf("bit %d is %t for %d and %d in %v", i, got, a, b, src)
			}
		}
		return buffer
	})
}
