package kernel

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"unsafe"
)

// randomLanes returns n rows of any width. Small ones suit a division, and are not zero.
func randomLanes(random *rand.Rand, n int, small bool) Lanes {
	values, _ := column[int64](random, n)
	l := Lanes{Data: unsafe.Slice(address(values), 8*n), Width: 1 << random.IntN(5) >> 1, Base: edgy[int64](random)}
	if !small {
		return l
	}
	if l.Base = 1 + random.Int64N(9); l.Width == 8 {
		for i := range values {
			values[i] = int64(uint64(values[i]) % (MaxDivided - 10) >> random.IntN(50))
		}
	}
	if random.IntN(2) == 0 {
		l.Base = -1 << min(8*l.Width, 51)
		l.Base = max(l.Base, -MaxDivided)
	}
	return l
}

func TestCombine(t *testing.T) {
	for op := Add; op <= equal; op++ {
		sameAtEveryLevel(t, func(random *rand.Rand) []any {
			n, divides := random.IntN(200), op >= Quotient && op <= Ratio
			a, b := randomLanes(random, n, divides), randomLanes(random, n, divides)
			if op == equal {
				b.Base = a.Base
			}
			mask, maskBuffer := column[uint64](random, (n+63)/64)
			results, buffer := column[int64](random, n)
			combine(op, Lanes{Data: unsafe.Slice(address(results), 8*n), Width: 8 * int(Bit(op < less)), Base: 5}, a, b, mask, n)
			return []any{buffer, maskBuffer}
		})
	}
}

func TestCombineStoresEveryWidth(t *testing.T) {
	sameAtEveryLevel(t, func(random *rand.Rand) []byte {
		n := random.IntN(200)
		src := randomLanes(random, n, false)
		buffer := make([]byte, 8*n+64)
		Combine(Add, Lanes{Data: buffer, Width: src.Width, Base: src.Base + 3}, src, Constant(3), n)
		if size := n * src.Width; !bytes.Equal(buffer[:size], src.Data[:size]) {
			t.Fatalf("offsets of width %d change", src.Width)
		}
		return buffer
	})
}

func TestIndex(t *testing.T) {
	sameAtEveryLevel(t, func(random *rand.Rand) (positions []int) {
		letters := func(n, oneIn int) []byte {
			text := make([]byte, n)
			for i := range text {
				text[i] = 'a' + byte(Bit(random.IntN(oneIn) == 0))
			}
			return text
		}
		text := letters(random.IntN(900), 2+random.IntN(90))
		for range 30 {
			to := random.IntN(len(text) + 1)
			from, needle := random.IntN(to+1), letters(random.IntN(2<<random.IntN(6)), 2+random.IntN(9))
			at := Index(text[from:to], needle)
			if want := bytes.Index(text[from:to], needle); at != want {
				t.Fatalf("%s is at %d of %s, not %d", needle, want, text[from:to], at)
			}
			positions = append(positions, at)
		}
		return positions
	})
}

func TestFlipCase(t *testing.T) {
	sameAtEveryLevel(t, func(random *rand.Rand) []byte {
		text, buffer := column[uint8](random, random.IntN(200))
		FlipCase(text, "aA"[random.IntN(2)])
		return buffer
	})
}
