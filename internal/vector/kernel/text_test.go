package kernel

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestMatchBytes(t *testing.T) {
	sameAtEveryLevel(t, func(random *rand.Rand) []uint64 {
		src, _ := column[uint8](random, random.IntN(300))
		dst, buffer := column[uint64](random, (len(src)+63)/64)
		a, b := edgy[uint8](random), edgy[uint8](random)
		below := uint8(random.IntN(2) * random.IntN(129))
		MatchBytesOrLess(dst, src, a, b, below)
		for i := range 64 * len(dst) {
			want := i < len(src) && (src[i] == a || src[i] == b || src[i] < below)
			if got := dst[i/64]>>(i%64)&1 == 1; got != want {
				t.Fatalf("bit %d is %t for %d and %d in %v", i, got, a, b, src)
			}
		}
		return buffer
	})
}

func TestGatherStrings(t *testing.T) {
	sameAtEveryLevel(t, func(random *rand.Rand) []uint32 {
		offsets := []uint32{0}
		for range 1 + random.IntN(200) {
			offsets = append(offsets, offsets[len(offsets)-1]+random.Uint32N(1<<random.IntN(10)))
		}
		src, _ := column[uint8](random, int(offsets[len(offsets)-1]))
		rows, want, wantEnds := make([]uint32, random.IntN(100)), []byte("kept"), []uint32{}
		for i := range rows {
			rows[i] = random.Uint32N(uint32(len(offsets) - 1))
			want = append(want, src[offsets[rows[i]]:offsets[rows[i]+1]]...)
			wantEnds = append(wantEnds, uint32(len(want)))
		}
		dst, ends := append([]byte("kept"), make([]byte, len(want)-4+StringSlack)...), make([]uint32, len(rows))
		if GatherStrings(dst, ends, 4, src, offsets, rows); !slices.Equal(dst[:len(want)], want) || !slices.Equal(ends, wantEnds) {
			t.Fatalf("rows %v of %v end at %v", rows, offsets, ends)
		}
		return ends
	})
}
