package arrays

import (
	"math/rand/v2"
	"testing"

	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/vectortest"
)

// withScalars returns t with other scalars in place of its own.
func withScalars(random *rand.Rand, t types.Type) types.Type {
	if !t.Kind.IsNested() {
		return vectortest.TypeOfDepth(random, 0)
	}
	parts := t.Fields()
	for i := range parts {
		parts[i].Type = withScalars(random, parts[i].Type)
	}
	return types.Composite(t.Kind, parts...)
}

// A row's result depends neither on the form of its batch, nor on the other rows, nor on how many are taken at once.
func TestBatchesAgreeWithSingleRows(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 6))
	names := []string{"array_sum", "array_avg", "array_product", "array_cum_sum", "array_difference", "array_flatten", "array_enumerate",
		"array_zip", "array_sortby", "array_join", "array_repeat", "map_entries", "map_contains_value", "split_by_string", "str_to_map", "l2_distance"}
	for checked := 0; checked < 600; {
		first := vectortest.TypeOfDepth(random, random.IntN(4))
		bound, err := function.Cast(function.Env{}, first, withScalars(random, first), function.CastMode{NullIfInvalid: true, NullIfOverflow: true})
		if random.IntN(30) > 0 {
			args := []function.Arg{{Type: first}, {Type: []types.Type{first, stringType, types.Of(types.Int)}[random.IntN(3)]}}
			bound, err = function.Resolve(function.Env{}, names[random.IntN(len(names))], args[:1+random.IntN(2)])
		}
		if err != nil {
			continue
		}
		checked++
		runner, guard := bound.NewRunner(), function.NewGuard(200+random.IntN(5000), func() error { return nil })
		runner.SetGuard(guard)
		for range 3 {
			checkAgainstRows(t, random, bound, runner, guard)
		}
	}
}

func checkAgainstRows(t *testing.T, random *rand.Rand, bound *function.Bound, runner *function.Runner, guard *function.Guard) {
	t.Helper()
	rows := 1 + random.IntN(40)
	var args []*vector.Vector
	var values []types.Value
	for i, param := range bound.Params {
		if i == 0 || param != bound.Params[0] { // arrays that must be equally long are
			values = vectortest.ValuesOf(random, param, rows)
		}
		args = append(args, vectortest.AnyForm(random, param, values))
	}
	// Rows that fail alone are dead, so the batch must not fail.
	live, want, alone := vector.NewMask(rows), make([]string, rows), bound.NewRunner()
	for row := range rows {
		var single []*vector.Vector
		for _, arg := range args {
			single = append(single, vector.Const(arg.Class(), arg.Value(row), 1))
		}
		if result, err := alone.Run(single, 1, nil); err == nil && random.IntN(8) > 0 {
			want[row] = vectortest.Describe(bound.Result, result.Value(0))
			live.Set(row)
		} else if err != nil && !bound.CanFail {
			t.Fatalf("%s of %s is said never to fail: %v", bound.Name, bound.Params, err)
		}
	}
	err := guard.InPieces(rows, live, func(piece vector.Mask) error {
		result, err := runner.Run(args, rows, piece)
		for row := range piece.All() {
			if err != nil {
				break
			}
			if got := vectortest.Describe(bound.Result, result.Value(row)); got != want[row] {
				t.Fatalf("%s of %sgives %sin a batch, and %salone", bound.Name, vectortest.Describe(bound.Params[0], args[0].Value(row)), got, want[row])
			}
		}
		return err
	})
	if err != nil {
		t.Fatalf("%s of %s: %v", bound.Name, bound.Params, err)
	}
}
