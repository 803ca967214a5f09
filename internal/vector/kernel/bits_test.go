package kernel

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func testPacking[T Unsigned](t *testing.T) {
	sameAtEveryLevel(t, func(random *rand.Rand) []T {
		bits, base := random.IntN(8*widthOf[T]()+1), edgy[T](random)
		if bits > MaxPackedBits {
			bits = 64
		}
		values := make([]T, random.IntN(100))
		for i := range values {
			values[i] = base + T(random.Uint64()>>(64-bits))
		}
		packed := make([]byte, (len(values)*bits+7)/8+PackedPadding)
		Pack(packed, values, base, bits)
		got, buffer := column[T](random, len(values))
		if Unpack(got, packed, base, bits); !slices.Equal(got, values) {
			t.Fatalf("%d bits at %s: got %v, want %v", bits, CurrentLevel(), got, values)
		}
		return buffer
	})
}

func TestPacking(t *testing.T) {
	testPacking[uint8](t)
	testPacking[uint16](t)
	testPacking[uint32](t)
	testPacking[uint64](t)
}
