package expr_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"tidemark/internal/expr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// variedBatch has enough rows, and strings long enough, for the paths that take a column as a whole.
func variedBatch(t *testing.T, r *rand.Rand) *vector.Batch {
	batch := randomBatch(t, r)
	for batch.Len < 90 {
		batch = randomBatch(t, r)
	}
	pieces := []string{"/", "/", "ebb", "Flood", " ", "7", "tide-table", "é", "Ж", "潮", "\x80", "\xc3", "ı"}[:2+r.IntN(12)]
	var b vector.Builder
	b.Reset(types.Bytes)
	for range 1 + batch.Len {
		var text string
		for range r.IntN(2 << r.IntN(5)) {
			text += pick(r, pieces...)
		}
		b.AppendValue(types.Value{Bytes: text, Null: r.IntN(20) == 0})
	}
	words := new(vector.Vector)
	words.Slice(plainest(b.View()), 1, 1+batch.Len)
	batch.Columns[bind(t, "word").(*expr.Column).ID] = words
	return batch
}

func TestWholeColumnsAgreeWithRows(t *testing.T) {
	defer kernel.SetLevel(kernel.CurrentLevel())
	r := rand.New(rand.NewPCG(31, 31))
	var batches []*vector.Batch
	for range 60 {
		batches = append(batches, variedBatch(t, r))
	}
	for _, text := range []string{
		"upper(word)", "lower(word)", "char_length(word)", "bit_length(word)", "instr(word, 'ebb')", "locate('é', word)",
		"split_part(word, '/', 1)", "split_part(word, '/', 3)", "split_part(word, '7', 2)", "starts_with(word, 'tide-table')",
		"ends_with(word, '/')", "word LIKE '%ebb%/%'", "word REGEXP 'b+/'", "word = ''", "word IN ('/', '//', 'ebb', '')",
		"word IN ('/', 'tide-table', '/tide-table')", "if(flag, word, 'none')", "if(flag, dayname(born), 'none')",
		"CASE tiny WHEN 1 THEN 'a' WHEN 2 THEN hex(tiny) WHEN 0 THEN NULL ELSE 'b' END", "concat(tiny, '/', flag)",
		"hex(tiny) < bin(flag)", "if(tiny * price > 1, tiny * price, if(flag, tiny * price, 0)) + tiny * price",
		"tiny / medium", "months_add(seen, tiny)", "month_ceil(seen, 5, '2000-01-31')", "hour_floor(seen, abs(tiny) + 1)",
	} {
		for _, level := range kernel.Levels() {
			kernel.SetLevel(level)
			checkAgainstRows(t, bind(t, text), pick(r, batches...), pick(r, batches...), pick(r, batches...))
		}
	}
}

func TestSetsOfScatteredNumbers(t *testing.T) {
	r := rand.New(rand.NewPCG(32, 32))
	var list []string
	var values []types.Value
	for i := range 6000 {
		if values = append(values, types.IntValue(r.Int64())); i%2 == 0 {
			list = append(list, fmt.Sprint(values[i].Int))
		}
	}
	e := bind(t, "big IN ("+strings.Join(list, ",")+")")
	evaluator, filter := compileBoth(e)
	checkBatch(t, e, evaluator, filter, batchOf("big", values...), func(row int) (string, bool) { return fmt.Sprint(1 - row%2), true })
}
