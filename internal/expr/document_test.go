package expr_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"tidemark/internal/expr"
	"tidemark/internal/types"
)

// A number or a string converts from a document as it does from its own type.
func TestValuesInDocumentsConvertAsThemselves(t *testing.T) {
	r := rand.New(rand.NewPCG(8, 8))
	targets := []string{"BOOLEAN", "TINYINT", "BIGINT", "LARGEINT", "DECIMAL(5,1)", "DECIMAL(38,20)", "DOUBLE", "STRING", "DATE"}
	text := func(sql string) string {
		e, err := tryBind(t, sql)
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		v, err := expr.Value(e)
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		return string(types.AppendText(nil, e.Type(), v))
	}
	for range 1000 {
		whole := fmt.Sprint(int64(r.Uint64()) >> r.IntN(64))
		literal := pick(r, whole, whole+"000000", whole+"."+fmt.Sprint(r.Int64N(1e17)>>r.IntN(57)), "20310517", "'"+whole+".5'", "' 2031-05-17'", "'yes'")
		target := pick(r, targets...)
		want := text(fmt.Sprintf("TRY_CAST(%s AS %s)", literal, target))
		for _, form := range []string{"CAST(to_json(%s) AS %s)", "CAST(CAST({'k': %s} AS VARIANT)['k'] AS %s)", "CAST(json_array(%s) AS ARRAY<%s>)[1]"} {
			if sql := fmt.Sprintf(form, literal, target); text(sql) != want {
				t.Fatalf("%s is %s, want %s", sql, text(sql), want)
			}
		}
	}
}
