package expr

import (
	"bytes"
	"errors"
	"testing"

	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

func TestLongStringsAreCancelledWithinABatch(t *testing.T) {
	var build Builder
	text := NewColumn(1, "s", types.Of(types.String))
	must := func(e Expr, err error) Expr {
		if err != nil {
			t.Fatal(err)
		}
		return e
	}
	for _, e := range []Expr{
		must(build.Regexp(text, NewString("a[0-9]"), false)),
		must(build.Call("char_length", text)),
		must(build.Call("md5", text)),
	} {
		for length, cancelled := range map[int]bool{10: false, 40_000: true} {
			column := new(vector.Vector)
			column.ResetStrings()
			for range 100 {
				column.AppendString(bytes.Repeat([]byte("x"), length))
			}
			stop := errors.New("stop")
			guard := function.NewGuard(1<<30, func() error { return stop })
			_, err := Compile(e, []ColumnID{1}).Under(guard).Eval(&vector.Batch{Columns: []*vector.Vector{column}, Len: column.Len})
			if errors.Is(err, stop) != cancelled {
				t.Errorf("%s of %d bytes: got %v", String(e), length, err)
			}
		}
	}
}
