package engine

import (
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"tidemark/internal/format/text"
	"tidemark/internal/load"
	"tidemark/internal/storage"
)

func TestArithmeticOnFieldsLosesNoDigit(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.answer("CREATE TABLE t (k INT, n BIGINT, d DECIMAL(30, 2)) UNIQUE KEY(k)")
	const prices, cents = "1,19.99\n2,-4.35\n3,0.019\n4,\\N", "1|1999|NULL 2|-435|NULL 3|1|NULL 4|NULL|NULL"
	db.expectLoad(cents, prices, "columns: k, x, n = x * 100")
	db.expectLoad(cents, prices, "columns: k, x, tenths = x * 10, n = tenths * 10", "strict_mode: false")
	db.answer("TRUNCATE TABLE t")
	const ids = "1,7\n2,9007199254740993"
	db.expectLoad("error: line 2: column 'n': arithmetic on text", ids, "columns: k, x, n = x + 2")
	db.expectLoad("error: line 2: column 'd': arithmetic on text", ids, "columns: k, x, d = -x * 1")
	db.expectLoad("1|9|NULL", ids, "columns: k, x, n = x + 2", "max_filter_ratio: 0.5")
	db.expectLoad("1|9|NULL 2|9007199254740995|NULL", ids, "columns: k, x, n = cast(x AS BIGINT) + 2")
}

func TestDeleteEventsSurviveTheRules(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.answer("CREATE TABLE t (k INT, v INT) UNIQUE KEY(k); INSERT INTO t VALUES (1, 5), (2, 5), (3, 5), (4, 5), (5, 5), (6, 5)")
	const events = "format: debezium_json"
	db.expectLoad("3|5 4|5 5|5 6|5", `{"op":"d","before":{"k":1}}
		{"op":"d","before":{"k":2,"v":0}}
		{"op":"c","after":{"k":9,"v":0}}`, events, "where: v > 0")
	db.expectLoad("3|5 5|5 6|5", `{"op":"d","before":{"k":3}}
		{"op":"d","before":{"k":4}}`, events, "where: k > 3")
	db.expectLoad("6|7", `{"op":"d","before":{"k":3,"v":5}}
		{"op":"u","after":{"k":5,"v":0}}
		{"op":"u","after":{"k":6,"v":7}}`, events, "columns: __DORIS_DELETE_SIGN__ = v = 0")
}

func TestPositionsCanBeLiftedAfterAFailover(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.answer(`CREATE TABLE t (k INT, v INT) UNIQUE KEY(k) PROPERTIES ("function_column.sequence_type" = "BIGINT")`)
	const events, lifted = "format: debezium_json", "columns: __DORIS_SEQUENCE_COL__ = cast(__source_position AS BIGINT) + 90000000000000001"
	db.expectLoad("1|1", `{"op":"c","after":{"k":1,"v":1},"source":{"file":"old.000900","pos":4}}`, events,
		"function_column.sequence_col: __source_position")
	db.expectLoad("1|3", `{"op":"u","after":{"k":1,"v":3},"source":{"file":"new.000001","pos":4,"row":1}}
		{"op":"u","after":{"k":1,"v":2},"source":{"file":"new.000001","pos":4,"row":0}}`, events, lifted)
}

// onRead is an empty input that calls a function when it is reached.
type onRead func()

func (f onRead) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

func TestALongRowIsChargedWhileItArrives(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.answer("CREATE TABLE t (k INT) DUPLICATE KEY(k)")
	var charged int64
	body := io.MultiReader(
		strings.NewReader("1,"+strings.Repeat("x", text.MaxRowBytes/2)), onRead(func() { charged = db.engine.budget.Used() }), strings.NewReader("\n2,x"),
	)
	result, err := db.session.Renewed().Load(t.Context(), db.loadOf("columns: k, unused"), load.Source{Stream: body})
	if err != nil || result.Loaded != 2 || charged < text.MaxRowBytes {
		t.Errorf("loaded %d rows with %d bytes charged, and error %v", result.Loaded, charged, err)
	}
}

func TestALoadThatPausesKeepsNoLongRow(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.answer("CREATE TABLE t (k INT) DUPLICATE KEY(k)")
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	long, short := "1,"+strings.Repeat("x", text.MaxRowBytes/2)+"\n", strings.Repeat("2,"+strings.Repeat("x", 1<<10)+"\n", 2<<10)
	before, kept := heap(), int64(text.MaxRowBytes)
	pause := onRead(func() {
		for deadline := time.Now().Add(2 * time.Second); kept > text.MaxRowBytes/2 && time.Now().Before(deadline); {
			kept = heap() - before
		}
	})
	body := io.MultiReader(strings.NewReader(long), strings.NewReader(short), pause)
	result, err := db.session.Renewed().Load(t.Context(), db.loadOf("columns: k, unused"), load.Source{Stream: body})
	if err != nil || result.Loaded != 1+2<<10 || kept > text.MaxRowBytes/2 {
		t.Errorf("loaded %d rows, kept %d bytes in a pause, and got error %v", result.Loaded, kept, err)
	}
	runtime.KeepAlive([]string{long, short})
}
