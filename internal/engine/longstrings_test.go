package engine

import (
	"strings"
	"testing"

	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
	"tidemark/internal/vector"
)

func openSmallDB(t *testing.T) *testDB {
	t.Helper()
	db := openTestDB(t, storage.Tuning{})
	db.close()
	db.config.MemoryLimit = 32 << 20
	db.open()
	return db
}

// sizingSink notes the largest batch.
type sizingSink struct {
	textSink
	rows, largest int
}

func (s *sizingSink) Rows(batch *vector.Batch) error {
	s.rows, s.largest = s.rows+batch.Count(), max(s.largest, batch.Size())
	return nil
}

func TestLongStringsPassInSmallBatches(t *testing.T) {
	db := openSmallDB(t)
	const source = ` s FROM numbers("number" = "1000")`
	for _, query := range []string{
		"SELECT upper(concat(number, repeat('x', 25000)))" + source,
		"SELECT if(number % 2 = 0, repeat('x', 25000), concat(number))" + source,
		"SELECT repeat('x', 25000 + number % 500)" + source,
		"SELECT concat(md5(number), repeat('x', 25000))" + source + " ORDER BY s",
		"SELECT concat(repeat('x', 25000), number)" + source + " ORDER BY s LIMIT 1000",
		"SELECT concat(number, repeat('x', 25000))" + source + " ORDER BY md5(number)",
		"SELECT DISTINCT concat(number, repeat('x', 25000))" + source,
	} {
		statements, err := db.session.Parse(query)
		if err != nil {
			t.Fatal(err)
		}
		var sink sizingSink
		if _, err := db.session.Execute(t.Context(), statements[0], &sink); err != nil || sink.rows != 1000 || sink.largest > 2<<20 {
			t.Errorf("%s: %d rows in batches of up to %d bytes: %v", query, sink.rows, sink.largest, err)
		}
	}
}

func TestLongStringsGiveTheRightRows(t *testing.T) {
	db := openSmallDB(t)
	db.mustRun(`CREATE TABLE w (id BIGINT, s STRING) DUPLICATE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 2;
		INSERT INTO w SELECT number, concat(repeat('x', 50000), 1999 - number) FROM numbers("number" = "600")`)
	const (
		rows = ` FROM numbers("number" = "600") a`
		long = "concat(repeat('x', 9000), a.number)"
	)
	for query, want := range map[string]string{
		"SELECT sum(length(upper(" + long + ")))" + rows:                                            "5401690",
		"SELECT sum(length(repeat('x', if(number = 77, 16000000, number))))" + rows:                 "16179623",
		"SELECT sum(number)" + rows + " WHERE number > 99 AND " + long + " LIKE '%7'":               "17600",
		"SELECT sum(id) FROM w WHERE id > 99 AND concat(s, id) LIKE '%7'":                           "17600",
		"SELECT count(*)" + rows + " JOIN w ON id = number AND concat(s, number) LIKE '%7'":         "60",
		"SELECT count(DISTINCT s) FROM w":                                                           "600",
		"SELECT id FROM w ORDER BY s LIMIT 500, 2":                                                  "99\n98",
		"SELECT sum(id + n = 600) FROM (SELECT id, row_number() OVER (ORDER BY s) n FROM w) ranked": "600",
	} {
		if got := db.mustRun(query); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}

func TestWritesTakeLongRowsAFewAtATime(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.mustRun("CREATE TABLE u (k INT, n INT, s STRING) UNIQUE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 1")
	// Each statement computes more than one batch may.
	db.mustRun("INSERT INTO u VALUES " + series(150, "($, 0, repeat('x', 1000000 - $))", ", "))
	before := db.mustRun("SELECT count(*), sum(length(s)) + 150 FROM u")
	db.mustRun("INSERT INTO u (k) VALUES " + series(150, "($)", ", ") + " ON DUPLICATE KEY UPDATE s = concat(s, 'y'), n = n + 1")
	if after := db.mustRun("SELECT sum(n), sum(length(s)) FROM u"); after != before || !strings.HasPrefix(after, "150") {
		t.Errorf("got %s, want %s", after, before)
	}
}

func TestStatementsWithOutsizedRowsTakeTurns(t *testing.T) {
	db := openSmallDB(t)
	const outsized = `SELECT max(length(repeat('x', 3000000 + number))) FROM numbers("number" = "3")`
	other := db.engine.NewAccount()
	if err := other.AwaitTurn(t.Context()); err != nil {
		t.Fatal(err)
	}
	db.expect(`SELECT max(length(repeat('x', 30000 + number))) FROM numbers("number" = "300")`, "30299")
	if _, err := db.run("SET query_timeout = 1; " + outsized); sqlerr.CodeOf(err) != sqlerr.Timeout {
		t.Errorf("out of its turn the query gave %v", err)
	}
	other.Close()
	db.mustRun("SET query_timeout = 0")
	db.expect(outsized, "3000002")
	db.expect(outsized, "3000002")
}

func TestConstantsCountAgainstTheLimit(t *testing.T) {
	db := openSmallDB(t)
	if _, err := db.run("SELECT repeat('x', 8000000), repeat('y', 8000000)"); sqlerr.CodeOf(err) != sqlerr.OutOfMemory {
		t.Errorf("got %v", err)
	}
	db.expect("SELECT length(repeat('x', 8000000))", "8000000")
}
