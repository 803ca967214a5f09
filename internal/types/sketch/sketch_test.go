package sketch

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func randomBitmap(t *testing.T, r *rand.Rand) (*Bitmap, map[uint64]bool) {
	var built, decoded Bitmap
	model := make(map[uint64]bool)
	for range r.IntN(1 << r.IntN(9)) {
		member := r.Uint64N(100) << (r.IntN(2) * 57)
		model[member] = true
		if err := built.Merge(AppendMember(nil, member)); err != nil {
			t.Fatal(err)
		}
	}
	serialized := built.AppendTo([]byte("before"))[len("before"):]
	if err := decoded.Merge(serialized); err != nil {
		t.Fatal(err)
	}
	clear(serialized)
	return &decoded, model
}

func TestBitmapMatchesAMap(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 2000 {
		set, model := randomBitmap(t, r)
		other, otherModel := randomBitmap(t, r)
		shared := maps.Clone(model)
		maps.DeleteFunc(shared, func(member uint64, _ bool) bool { return !otherModel[member] })
		if got := set.CountShared(other); got != int64(len(shared)) {
			t.Fatalf("%d members are shared, not %d", len(shared), got)
		}
		switch r.IntN(6) {
		case 0:
			set.Intersect(other)
			model = shared
		case 1:
			set.Union(other)
			maps.Copy(model, otherModel)
		case 2:
			set.Subtract(other)
			maps.DeleteFunc(model, func(member uint64, _ bool) bool { return shared[member] })
		case 3:
			set.Toggle(other)
			maps.Copy(model, otherModel)
			maps.DeleteFunc(model, func(member uint64, _ bool) bool { return shared[member] })
		case 4:
			first := r.Uint64N(60) << (r.IntN(2) * 57)
			last := first + r.Uint64N(60)<<(r.IntN(2)*57)
			set.KeepRange(first, last)
			maps.DeleteFunc(model, func(member uint64, _ bool) bool { return member < first || member > last })
		default:
			if err := set.Merge(other.AppendTo(nil)); err != nil {
				t.Fatal(err)
			}
			maps.Copy(model, otherModel)
		}
		other.Add(7777) // the sets share nothing
		got, want := slices.Collect(set.All()), slices.Sorted(maps.Keys(model))
		if !slices.Equal(got, want) || set.Count() != int64(len(want)) || (len(set.AppendTo(nil)) == 0) != (len(want) == 0) {
			t.Fatalf("got %v, want %v", got, want)
		}
		if least, greatest, ok := set.Bounds(); ok != (len(want) > 0) || (ok && (least != want[0] || greatest != want[len(want)-1])) {
			t.Fatalf("%v is said to go from %d to %d", want, least, greatest)
		}
	}
}

func TestHLLCounts(t *testing.T) {
	for _, n := range []int{0, 1, 256, 300, 4000, 40000, 400000} {
		var halves [2]HLL
		var one []byte
		for i := range n + n/2 {
			one = AppendHashed(one[:0], []byte(strconv.Itoa(i%n)))
			if err := halves[i/7%2].Merge(one); err != nil {
				t.Fatal(err)
			}
		}
		var merged HLL
		if err := merged.Merge(halves[0].AppendTo(nil)); err != nil {
			t.Fatal(err)
		}
		merged.Union(&halves[1])
		allowed := 0.025 * float64(n)
		if n <= maxListedHashes {
			allowed = 0
		}
		if got := merged.Count(); math.Abs(float64(got)-float64(n)) > allowed {
			t.Errorf("%d values count as %d", n, got)
		}
		if merged.Reset(); merged.Count() != 0 {
			t.Errorf("%d values remain after Reset", merged.Count())
		}
	}
}

func TestDamagedFormsAreRefused(t *testing.T) {
	for _, serialized := range [][]byte{{0}, {formatMembers, 1}, {formatRoaring, 1}, {formatSparse, 1}, {formatDense, 1}} {
		if new(Bitmap).Merge(serialized) == nil || new(HLL).Merge(serialized) == nil {
			t.Errorf("%v was accepted", serialized)
		}
	}
}

func TestDeferringChangesNoSketch(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, distinct := range []int{1, maxListedHashes, maxListedHashes + 1, 3000, 20_000} {
		var direct, deferring, united HLL
		hashes := make([]uint64, distinct)
		for i := range hashes {
			hashes[i] = random.Uint64()
		}
		for i := range 3 * distinct {
			hash := hashes[i%distinct]
			if direct.AddHash(hash); i%7 == 0 {
				deferring.AddHash(hash)
			} else if !deferring.TryDefer(hash) {
				deferring.Defer(hash)
			}
		}
		united.Union(&deferring)
		want := string(direct.AppendTo(nil))
		if string(united.AppendTo(nil)) != want || deferring.Count() != direct.Count() || string(deferring.AppendTo(nil)) != want {
			t.Errorf("the sketches of %d values differ", distinct)
		}
	}
}

func TestBitmapUnionAgainstAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 9))
	var union BitmapUnion
	for range 200 {
		union.Reset()
		model, span := map[uint64]bool{}, uint64(1)<<(4+random.IntN(40))
		for range random.IntN(20) {
			var set Bitmap
			for range random.IntN(1 << random.IntN(10)) {
				member := random.Uint64N(span)
				set.Add(member)
				model[member] = true
			}
			if err := union.Merge(set.AppendTo(nil)); err != nil {
				t.Fatal(err)
			}
		}
		var got Bitmap
		if err := got.Merge(union.AppendTo(nil)); err != nil || !slices.Equal(slices.Collect(got.All()), slices.Sorted(maps.Keys(model))) {
			t.Fatalf("a union of %d members below %d has %d: %v", len(model), span, got.Count(), err)
		}
	}
}
