package http

import (
	"fmt"
	"strings"
	"testing"
)

const changedRows = `CREATE TABLE t (id INT NOT NULL, day DATE NOT NULL, at DATETIME(6)) UNIQUE KEY (id)
	PROPERTIES ("function_column.sequence_type" = "BIGINT")`

func changeEvent(lsn int, operation, before, after string) string {
	return fmt.Sprintf(`{"before":%s,"after":%s,"source":{"lsn":%d},"op":%q}`+"\n", before, after, lsn, operation)
}

func TestChangeEventsApplyByTheirPositions(t *testing.T) {
	f := newFixture(t, changedRows)
	const debezium, byPosition = "format: debezium_json", "function_column.sequence_col: __source_position"
	events := []string{
		changeEvent(10, "r", "null", `{"id":1,"day":0}`),
		changeEvent(11, "c", "null", `{"id":2,"day":1}`),
		changeEvent(12, "u", `{"id":1,"day":0}`, `{"id":3,"day":2}`),
		changeEvent(13, "d", `{"id":2,"day":null}`, "null") + "null\n",
		changeEvent(14, "u", "null", `{"id":3,"day":31}`),
	}
	f.fails(f.load(events[0], debezium), "table 't' has a sequence, so name the field that gives it")
	f.counts(f.load(strings.Join(events, ""), debezium, byPosition), 6, 0, 0)
	f.counts(f.load(strings.Join(events[:3], ""), debezium, byPosition), 4, 0, 0)
	f.expect("SELECT * FROM t", "3|1970-02-01|NULL")

	renamed := changeEvent(15, "u", `{"no":2}`, `{"no":3,"day":0,"at":1709210096000007}`)
	f.fails(f.load(renamed, debezium, byPosition, "columns: no, day, at, id = no + 1"), "line 1: field 'at': without a schema")
	f.succeeds(f.load(renamed, debezium, byPosition, "columns: no, day, at, id = no + 1, at = microseconds_add('1970-01-01', cast(at AS BIGINT))"))
	f.expect("SELECT * FROM t", "4|1970-01-01|2024-02-29 12:34:56.000007")
}
