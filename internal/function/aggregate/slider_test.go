package aggregate

import (
	"errors"
	"math/rand/v2"
	"testing"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

func TestSlidersAgreeWithStates(t *testing.T) {
	const rows = 6000
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 12 {
		f, err := Resolve([]string{"median", "median", "sum", "count"}[round%4], []types.Type{bigintType}, false)
		if err != nil {
			t.Fatal(err)
		}
		var values, got, want vector.Builder
		values.Reset(f.Params[0].Class())
		for row := range rows {
			n := []int{random.IntN(5), random.IntN(rows) - rows/2, row}[round%3]
			values.AppendValue(types.Value{Int: types.Int128From(int64(n)), Float: float64(n)})
		}
		all := values.View()
		slice := func(from, to int) []*vector.Vector {
			v := new(vector.Vector)
			v.Slice(all, from, to)
			return []*vector.Vector{v}
		}
		slider := f.NewSlider()
		for from, to := 0, 0; from < rows; {
			end := min(to+random.IntN(200), rows)
			start := min(from+random.IntN(100), end)
			slider.Enter(slice(to, end), end-to)
			slider.Leave(slice(from, start), start-from)
			from, to = start, end

			state := f.NewState()
			state.Grow(1)
			got.Reset(f.Result.Class())
			want.Reset(f.Result.Class())
			if err := errors.Join(state.Add(slice(from, to), make([]uint32, to-from)), state.Finish(&want, 0, 1), slider.Finish(&got)); err != nil {
				t.Fatal(err)
			}
			if got, want := got.View().Value(0), want.View().Value(0); got != want {
				t.Fatalf("round %d: %s of the rows %d..%d is %v, want %v", round, f.Name, from, to, got, want)
			}
		}
	}
}
