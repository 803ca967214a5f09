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
	f.fails(f.load(events[0], debezium, "columns: id, day, __DORIS_SEQUENCE_COL__"), "gives its sequence")
	f.counts(f.load(strings.Join(events, ""), debezium, byPosition), 6, 0, 0)
	f.counts(f.load(strings.Join(events[:3], ""), debezium, byPosition), 4, 0, 0)
	f.expect("SELECT * FROM t", "3|1970-02-01|NULL")

	renamed := changeEvent(15, "u", `{"no":2}`, `{"no":3,"day":0,"at":1709210096000007}`)
	f.fails(f.load(renamed, debezium, byPosition, "columns: no, day, at, id = no + 1"), "line 1: field 'at': without a schema")
	f.succeeds(f.load(renamed, debezium, byPosition, "columns: no, day, at, id = no + 1, at = microseconds_add('1970-01-01', cast(at AS BIGINT))"))
	f.expect("SELECT * FROM t", "4|1970-01-01|2024-02-29 12:34:56.000007")
}

func TestRowsNeedTheirKeysAndSequences(t *testing.T) {
	const json = "format: json"
	f := newFixture(t, versioned)
	f.fails(f.load(`{"no":1,"name":"a","ver":1}`, json), "'id'.*lacks this key column")
	f.fails(f.load("1,a,1", commas, "columns: no, name, ver"), "no field for the key column 'id'")
	f.fails(f.load(`{"id":1,"name":"a","version":1}`, json), "'ver'.*gives its sequence")
	f.fails(f.load(`{"id":1,"name":"a"}`, json, "partial_columns: true", "columns: id, name, ver"), "'ver'.*gives its sequence")
	f.succeeds(f.load(`{"id":null,"name":"a","ver":null}`, json))
	f.succeeds(f.load(`{"id":1}`, json, "columns: id, at, ver = coalesce(at, 7)"))
	f.expect("SELECT * FROM t ORDER BY id", "NULL|a|NULL 1|NULL|7")

	f = newFixture(t, hiddenSeq)
	f.fails(f.load(`{"id":1,"ver":1}`, json, "function_column.sequence_col: version"), "gives its sequence")
	f.fails(f.load(`{"id":1}`, json, "function_column.sequence_col: name"), "gives its sequence")

	f = newFixture(t, "CREATE TABLE t (id INT, shop INT DEFAULT 3) UNIQUE KEY(id, shop)")
	f.succeeds(f.load(`{"id":1}`, json))
	f.expect("SELECT * FROM t", "1|3")
}

// PostgreSQL logs only the key of a deleted row by default, and Debezium fills the NOT NULL columns with zeros.
func TestDeletesWithAFilledInSequenceAreRejected(t *testing.T) {
	const debezium = "format: debezium_json"
	f := newFixture(t, versioned)
	f.succeeds(f.load(changeEvent(1, "c", "null", `{"id":1,"name":"a","ver":0}`), debezium))
	f.fails(f.load(changeEvent(2, "d", `{"id":1,"name":"","ver":0}`, "null"), debezium), "REPLICA IDENTITY FULL")
	f.succeeds(f.load(changeEvent(2, "d", `{"id":1,"name":"a","ver":0}`, "null"), debezium))
	f.expect("SELECT * FROM t", "")

	f = newFixture(t, `CREATE TABLE t (id INT, name STRING, at DATETIME(6)) UNIQUE KEY(id) PROPERTIES ("function_column.sequence_col" = "at")`)
	f.fails(f.load(changeEvent(2, "d", `{"id":1,"name":"new","at":"1970-01-01T00:00:00.000000Z"}`, "null"), debezium), "REPLICA IDENTITY FULL")
}
