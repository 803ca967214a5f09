package engine

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"tidemark/internal/sql"
	"tidemark/internal/storage"
)

// In these, k stands for a key and ? for any value.
var repeatedStatements = []string{
	"INSERT INTO t VALUES (k?, ?, ?)",
	"INSERT INTO t VALUES (k?, ?, concat('x', ?)), (k?, ?, ?) ON DUPLICATE KEY UPDATE n = ?, s = VALUES(s)",
	"INSERT INTO t (id, n) VALUES (k?, ?) ON DUPLICATE KEY UPDATE n = n + ?, s = concat(s, ?)",
	"INSERT IGNORE INTO t VALUES (k?, ?, ?)",
	"REPLACE INTO t SET id = k?, n = ?",
	"INSERT INTO t SELECT id + k?, ?, s FROM t WHERE id = k? ORDER BY id LIMIT k?",
	"INSERT OVERWRITE TABLE t SELECT * FROM t WHERE id != k?",
	"UPDATE t SET n = ?, s = ? WHERE id = k?",
	"UPDATE t SET n = coalesce(n, ?) - ? WHERE id = ?",
	"UPDATE t SET s = ? WHERE id = k? AND n < k?",
	"UPDATE t SET s = ? WHERE id > k?",
	"DELETE FROM t WHERE id = k?",
	"DELETE FROM t WHERE id IN (k?, ?)",
	"MERGE INTO t USING (SELECT k? AS id) u ON t.id = u.id WHEN MATCHED THEN UPDATE SET n = ? WHEN NOT MATCHED THEN INSERT VALUES (u.id, ?, ?)",
	"SELECT * FROM t WHERE id = ?",
	"SELECT s FROM t WHERE id IN (k?, ?) ORDER BY id LIMIT k?",
	"EXPLAIN SELECT n FROM t WHERE id = k?",
	"BEGIN", "COMMIT", "COMMIT", "ROLLBACK", "TRUNCATE TABLE t",
}

var someValues = []sql.Literal{
	{}, {Kind: sql.IntegerLiteral, Text: "1"}, {Kind: sql.IntegerLiteral, Text: "-2"}, {Kind: sql.IntegerLiteral, Text: "3"},
	{Kind: sql.IntegerLiteral, Text: "4000000000"}, {Kind: sql.DecimalLiteral, Text: "2.0"}, {Kind: sql.FloatLiteral, Text: "1e1"},
	{Kind: sql.StringLiteral, Text: "2"}, {Kind: sql.StringLiteral, Text: "7"}, {Kind: sql.StringLiteral, Text: "text"},
}

// drawValues returns values for a statement's parameters, and its text with them written in.
func drawValues(random *rand.Rand, statement string) (values []sql.Literal, text string) {
	fragments := strings.Split(statement, "?")
	for _, fragment := range fragments[:len(fragments)-1] {
		value := someValues[random.IntN(len(someValues))]
		fragment, isKey := strings.CutSuffix(fragment, "k")
		if isKey {
			value = sql.Literal{Kind: sql.IntegerLiteral, Text: fmt.Sprint(random.IntN(5))}
		}
		written := value.Text
		switch value.Kind {
		case sql.NullLiteral:
			written = "NULL"
		case sql.StringLiteral:
			written = "'" + written + "'"
		}
		values, text = append(values, value), text+fragment+written
	}
	return values, text + fragments[len(fragments)-1]
}

// TestReusedTreesActLikeFreshOnes plays one history three ways: as text that is too long to be kept, as
// text whose shapes repeat, and prepared.
func TestReusedTreesActLikeFreshOnes(t *testing.T) {
	fresh, repeated, prepared := openSpillingDB(t, storage.Tuning{}, 0), openSpillingDB(t, storage.Tuning{}, 0), openSpillingDB(t, storage.Tuning{}, 0)
	for _, db := range []*testDB{fresh, repeated, prepared} {
		if _, err := db.run("CREATE TABLE t (id INT PRIMARY KEY, n INT, s VARCHAR(6))"); err != nil {
			t.Fatal(err)
		}
	}
	statements := make([]*Prepared, len(repeatedStatements))
	for i, text := range repeatedStatements {
		var err error
		if statements[i], err = prepared.session.Prepare(strings.ReplaceAll(text, "k?", "?")); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
	}
	outcome := func(db *testDB) func(*textSink, error) string {
		return func(sink *textSink, err error) string {
			table, tableErr := db.run("SELECT * FROM t ORDER BY id")
			return fmt.Sprint(sink.result, sink.rows, err, table.rows, tableErr)
		}
	}
	random, which, succeeded := rand.New(rand.NewPCG(7, 7)), 0, map[int]bool{}
	for range 1500 {
		if random.IntN(3) == 0 {
			which = random.IntN(len(statements))
		}
		values, text := drawValues(random, repeatedStatements[which])
		want := outcome(fresh)(fresh.run(text + strings.Repeat(" ", maxTemplateText)))
		if got := outcome(repeated)(repeated.run(text)); got != want {
			t.Fatalf("%s\nrepeated: %s\nfresh:    %s", text, got, want)
		}
		var sink textSink
		result, err := prepared.session.ExecutePrepared(t.Context(), statements[which], values, &sink)
		if sink.result = result; err == nil {
			succeeded[which] = true
		}
		if got := outcome(prepared)(&sink, err); got != want {
			t.Fatalf("%s\nprepared: %s\nfresh:    %s", text, got, want)
		}
	}
	if len(succeeded) < len(statements) {
		t.Errorf("only these statements ever succeeded: %v", succeeded)
	}
}
