package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// sameAtEveryLevel runs seeded trials of a kernel at each level, and requires the results of the
// Go twin. A trial returns whole buffers, so that a write out of bounds shows too.
func sameAtEveryLevel[R any](t *testing.T, trial func(random *rand.Rand) R) {
	t.Helper()
	defer SetLevel(CurrentLevel())
	for seed := range uint64(400) {
		SetLevel(Portable)
		want := trial(rand.New(rand.NewPCG(seed, 1)))
		for _, level := range Levels()[1:] {
			SetLevel(level)
			if got := trial(rand.New(rand.NewPCG(seed, 1))); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d at %s:\n got %v\nwant %v", seed, level, got, want)
			}
		}
	}
}

// edgy returns a value that is often next to zero or to a sign bit.
func edgy[T Unsigned | int64](random *rand.Rand) T {
	near := random.Uint64N(5) - 2
	switch random.IntN(4) {
	case 0:
		return T(near)
	case 1:
		return T(1<<(8*widthOf[T]()-1) + near)
	default:
		return T(random.Uint64())
	}
}

// column returns n random values, at a random alignment within a larger buffer.
func column[T Unsigned | int64](random *rand.Rand, n int) (values, buffer []T) {
	start := random.IntN(64)
	buffer = make([]T, start+n+64)
	for i := range buffer {
		buffer[i] = edgy[T](random)
	}
	return buffer[start : start+n : start+n], buffer
}

func checkWidth[T Unsigned](t *testing.T) {
	t.Run("Between", func(t *testing.T) {
		sameAtEveryLevel(t, func(random *rand.Rand) []uint64 {
			src, _ := column[T](random, random.IntN(300))
			dst, buffer := column[uint64](random, (len(src)+63)/64)
			Between(dst, src, edgy[T](random), edgy[T](random))
			return buffer
		})
	})
	t.Run("Widen", func(t *testing.T) {
		sameAtEveryLevel(t, func(random *rand.Rand) []int64 {
			src, _ := column[T](random, random.IntN(100))
			dst, buffer := column[int64](random, len(src))
			Widen(dst, src, edgy[int64](random))
			return buffer
		})
	})
	t.Run("Widen32", func(t *testing.T) {
		sameAtEveryLevel(t, func(random *rand.Rand) []uint32 {
			src, _ := column[T](random, random.IntN(100))
			dst, buffer := column[uint32](random, len(src))
			Widen32(dst, src, edgy[uint32](random))
			return buffer
		})
	})
	t.Run("Narrow", func(t *testing.T) {
		sameAtEveryLevel(t, func(random *rand.Rand) []T {
			src, _ := column[int64](random, random.IntN(100))
			dst, buffer := column[T](random, len(src))
			Narrow(dst, src, edgy[int64](random))
			return buffer
		})
	})
}

func TestEveryWidthMatchesItsTwin(t *testing.T) {
	t.Run("1", checkWidth[uint8])
	t.Run("2", checkWidth[uint16])
	t.Run("4", checkWidth[uint32])
	t.Run("8", checkWidth[uint64])
}

func TestBetweenTakesSignedBounds(t *testing.T) {
	signed := []int64{-3, -2, 0, 5, 6, math.MinInt64}
	src := make([]uint64, len(signed))
	Narrow(src, signed, 0)
	dst := []uint64{math.MaxUint64}
	if Between(dst, src, src[1], src[3]); dst[0] != 0b001110 {
		t.Errorf("got %06b", dst[0])
	}
}

func TestMinMax(t *testing.T) {
	sameAtEveryLevel(t, func(random *rand.Rand) [2]int64 {
		src, _ := column[int64](random, 1+random.IntN(200))
		for i := range src {
			src[i] = int64(random.Uint64()) // distinct, so that every lane gets to hold an extreme
		}
		least, greatest := MinMax(src)
		if least != slices.Min(src) || greatest != slices.Max(src) {
			t.Fatalf("got %d and %d for %v", least, greatest, src)
		}
		return [2]int64{least, greatest}
	})
}

// randomMask sets each bit with the given chance, and returns the positions that it set.
func randomMask(random *rand.Rand, words int, chance float64) (mask []uint64, rows []uint32) {
	mask = make([]uint64, words)
	for row := range 64 * words {
		if random.Float64() < chance {
			mask[row/64] |= 1 << (row % 64)
			rows = append(rows, uint32(row))
		}
	}
	return mask, rows
}

func TestSetBits(t *testing.T) {
	sameAtEveryLevel(t, func(random *rand.Rand) []uint32 {
		mask, want := randomMask(random, random.IntN(40), []float64{0, 0.01, 0.07, 0.5, 1}[random.IntN(5)])
		dst, buffer := column[uint32](random, len(want)+random.IntN(2)*random.IntN(200))
		count := SetBits(dst, mask)
		if !slices.Equal(dst[:count], want) {
			t.Fatalf("at %s: got %v, want %v", CurrentLevel(), dst[:count], want)
		}
		clear(dst[count:])
		return buffer
	})
}

func testCompress[T Unsigned](t *testing.T) {
	sameAtEveryLevel(t, func(random *rand.Rand) []T {
		mask, rows := randomMask(random, random.IntN(8), []float64{0, 0.1, 0.9, 1}[random.IntN(4)])
		src, _ := column[T](random, 64*len(mask))
		dst, buffer := column[T](random, len(src))
		want := make([]T, len(rows))
		Gather(want, src, rows)
		count := Compress(dst, src, mask)
		if !slices.Equal(dst[:count], want) {
			t.Fatalf("at %s: got %v, want %v", CurrentLevel(), dst[:count], want)
		}
		clear(dst[count:])
		return buffer
	})
}

func TestCompress(t *testing.T) {
	testCompress[uint8](t)
	testCompress[uint16](t)
	testCompress[uint32](t)
	testCompress[uint64](t)
}

func TestGatherAfterPrefetch(t *testing.T) {
	src, rows := []uint16{10, 11, 12}, []uint32{2, 0, 2, 1}
	Prefetch(src, rows)
	Prefetch(src, []uint32{math.MaxUint32})
	dst := make([]uint16, len(rows))
	if Gather(dst, src, rows); !slices.Equal(dst, []uint16{12, 10, 12, 11}) {
		t.Errorf("got %v", dst)
	}
}

func TestLevelNames(t *testing.T) {
	for _, want := range []Level{Portable, AVX2, AVX512} {
		if got, ok := ParseLevel(want.String()); !ok || got != want {
			t.Errorf("%s parses as %s, %t", want, got, ok)
		}
	}
	if _, ok := ParseLevel("mmx"); ok {
		t.Error("an unknown name was accepted")
	}
}

const benchmarkRows = 8192

// benchmarkLevels times a kernel at each level.
func benchmarkLevels(b *testing.B, name string, kernel func()) {
	defer SetLevel(CurrentLevel())
	for _, level := range Levels() {
		SetLevel(level)
		b.Run(name+"/"+level.String(), func(b *testing.B) {
			for b.Loop() {
				kernel()
			}
		})
	}
}

func benchmarkWidth[T Unsigned](b *testing.B) {
	narrow, wide := make([]T, benchmarkRows), make([]int64, benchmarkRows)
	mask, codes := make([]uint64, benchmarkRows/64), make([]uint32, benchmarkRows)
	benchmarkLevels(b, "Between", func() { Between(mask, narrow, 3, 90) })
	benchmarkLevels(b, "Widen", func() { Widen(wide, narrow, 7) })
	benchmarkLevels(b, "Widen32", func() { Widen32(codes, narrow, 7) })
	benchmarkLevels(b, "Narrow", func() { Narrow(narrow, wide, 7) })
}

func BenchmarkKernels(b *testing.B) {
	b.Run("1", benchmarkWidth[uint8])
	b.Run("2", benchmarkWidth[uint16])
	b.Run("4", benchmarkWidth[uint32])
	b.Run("8", benchmarkWidth[uint64])
	wide, rows := make([]int64, benchmarkRows), make([]uint32, benchmarkRows)
	benchmarkLevels(b, "MinMax", func() { MinMax(wide) })
	for _, chance := range []float64{0.01, 0.1, 0.9} {
		mask, _ := randomMask(rand.New(rand.NewPCG(1, 1)), benchmarkRows/64, chance)
		benchmarkLevels(b, fmt.Sprint("SetBits/", chance), func() { SetBits(rows, mask) })
	}
}
