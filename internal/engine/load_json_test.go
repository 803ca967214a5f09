package engine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/storage"
)

const (
	asJSON   = "format: json"
	flexible = "unique_key_update_mode: UPDATE_FLEXIBLE_COLUMNS"
)

func TestAbsentKeysTakeDefaults(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.answer(`CREATE TABLE t (k INT, s VARCHAR(4) NOT NULL DEFAULT 'none', n INT) UNIQUE KEY(k) PROPERTIES ("function_column.sequence_type" = "int")`)
	const at = "function_column.sequence_col: at"
	db.expectLoad("1|none|NULL 2|b|2", `{"k":1,"at":2}`+"\n"+`{"k":2,"s":"b","n":2,"at":1}`+"\n"+`{"k":1,"s":"old","at":1}`, asJSON, at)
	db.expectLoad("error: line 1: Column 's' cannot be null", `{"k":3,"s":null,"at":1}`, asJSON, at)
	db.expectLoad("error: needs columns", `{"k":3}`, asJSON, "partial_columns: true")
	db.expectLoad("error: ENABLE FEATURE", `{"k":3}`, asJSON, flexible)
}

func TestFlexibleUpdatesRefuseWhatTheyCannotDo(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.answer(`CREATE TABLE t (k INT, must INT NOT NULL, v INT) UNIQUE KEY(k); INSERT INTO t VALUES (1, 1, 1);
		ALTER TABLE t ENABLE FEATURE "UPDATE_FLEXIBLE_COLUMNS"`)
	db.expectLoad("1|1|2 2|2|3", `{"k":1,"v":2}`+"\n"+`{"k":2,"must":2}`+"\n"+`{"k":2,"v":3}`+"\n"+`{"k":9,"__DORIS_DELETE_SIGN__":1}`, asJSON, flexible)
	db.expectLoad("error: needs a value for column 'must'", `{"k":3,"v":1}`, asJSON, flexible)
	db.expectLoad("error: Column 'must' cannot be null", `{"k":1,"must":null}`, asJSON, flexible)
	db.expectLoad("error: column 'k': the row lacks", `{"v":1}`, asJSON, flexible)
	db.expectLoad("error: is ERROR", `{"k":3,"must":1}`, asJSON, flexible, "partial_update_new_key_behavior: ERROR")
	db.expectLoad("error: needs the format json", "1,1,1", flexible)
	db.expectLoad("error: combined with where", "", asJSON, flexible, "where: k > 0")
}

// flexibleRow is what a key holds. Its rank is the sequence that counts, which outlives a delete.
type flexibleRow struct {
	values map[string]string // nil: deleted
	rank   int
}

func TestFlexibleUpdatesAgainstAModel(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.answer(`CREATE TABLE t (k INT, a INT, b VARCHAR(4) DEFAULT '7', ver INT) UNIQUE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 2
		PROPERTIES ("function_column.sequence_col" = "ver", "enable_unique_key_skip_bitmap_column" = "true")`)
	random, model := rand.New(rand.NewPCG(5, 6)), map[int]flexibleRow{}
	for round := range 40 {
		var body strings.Builder
		for range 1 + random.IntN([]int{5, 50, 3000}[round%3]) {
			k := random.IntN(10 + 5*round)
			row, rank := model[k], model[k].rank
			given := map[string]string{}
			for _, name := range []string{"a", "b"} {
				if choice := random.IntN(6); choice < 3 {
					given[name] = []string{"null", fmt.Sprint(random.IntN(100))}[min(choice, 1)]
				}
			}
			if random.IntN(2) == 0 {
				rank = 1 + round + random.IntN(4)
				given["ver"] = fmt.Sprint(rank)
			}
			values := map[string]string{"a": "null", "b": "7", "ver": "null"}
			maps.Copy(values, row.values)
			if maps.Copy(values, given); random.IntN(6) == 0 {
				given["__DORIS_DELETE_SIGN__"], values = "1", nil
			}
			if rank >= row.rank {
				model[k] = flexibleRow{values, rank}
			}
			fmt.Fprintf(&body, `{"k":%d`, k)
			for name, value := range given {
				fmt.Fprintf(&body, `,%q:%s`, name, value)
			}
			body.WriteString("}\n")
		}
		var want []string
		for _, k := range slices.Sorted(maps.Keys(model)) {
			if v := model[k].values; v != nil {
				want = append(want, strings.ToUpper(fmt.Sprintf("%d|%s|%s|%s", k, v["a"], v["b"], v["ver"])))
			}
		}
		if db.expectLoad(strings.Join(want, " "), body.String(), asJSON, flexible); t.Failed() {
			return
		}
	}
}
