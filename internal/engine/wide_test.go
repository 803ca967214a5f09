package engine

import (
	"fmt"
	"strings"
	"testing"

	"tidemark/internal/storage"
)

// greatestOf takes two operations for each term, and gives column + terms - 1.
func greatestOf(column string, terms int) string {
	sums := make([]string, terms)
	for i := range sums {
		sums[i] = fmt.Sprintf("abs(%s + %d)", column, i)
	}
	return "greatest(" + strings.Join(sums, ", ") + ")"
}

func TestLongClausesTakeBatchesInSlices(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.mustRun(`CREATE TABLE t (k INT, v INT) DUPLICATE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 1;
		INSERT INTO t SELECT number, nullif(number, 7001) FROM numbers("number" = "9000")`)
	for _, query := range []string{
		"SELECT count($), sum($) FROM t WHERE k % 7 > 0 AND k NOT BETWEEN 2000 AND 6000",
		"SELECT count(*), sum(k) FROM t WHERE k NOT BETWEEN 2000 AND 6000 AND $ % 3 = 0",
		"SELECT count(*), sum(k) FROM t JOIN (SELECT k AS other FROM t) u ON k = other AND ($ + other) % 3 = 0",
		"SELECT count(*), sum(k) FROM (SELECT * FROM t LIMIT 9000) u WHERE $ % 3 = 0",
	} {
		db.expectWords(strings.ReplaceAll(query, "$", greatestOf("v", 200)), strings.TrimSpace(db.answer(strings.ReplaceAll(query, "$", "(v + 199)"))))
	}
}

func TestTheVectorsOfClausesAreCounted(t *testing.T) {
	db := &testDB{t: t, config: testConfig(storage.Tuning{}, 0)}
	db.config.MemoryLimit = LeastMemoryLimit
	db.open()
	t.Cleanup(db.close)
	stacked := func(levels, terms int) string {
		query := `SELECT number AS n FROM numbers("number" = "8192")`
		for range levels {
			query = fmt.Sprintf("SELECT %s AS n FROM (%s LIMIT 9000) t", greatestOf("n", terms), query)
		}
		return "SELECT max(n) FROM (" + query + ") t"
	}
	db.expectWords(stacked(1, 1000), "9190")
	db.expectFailure(stacked(20, 30), "memory limit exceeded")
}
