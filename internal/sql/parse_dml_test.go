package sql

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestWriteStatements(t *testing.T) {
	name := TableName{Name: "t"}
	with := []CommonTable{{Name: "w", Query: &Select{Items: []SelectItem{{Expr: integer("1"), Text: "1"}}}}}
	row := [][]Expr{{integer("1")}}
	set := func(name string, value Expr) []ColumnAssignment {
		return []ColumnAssignment{{ColumnRef{Name: name}, value}}
	}
	for text, want := range map[string]Statement{
		"REPLACE INTO t SET a = 1":                          &Insert{Mode: ReplaceInsert, Table: name, Columns: []string{"a"}, Rows: row},
		"INSERT IGNORE INTO t VALUE (1)":                    &Insert{Mode: IgnoreInsert, Table: name, Rows: row},
		"INSERT OVERWRITE TABLE t PARTITION (*) VALUES (1)": &Insert{Mode: OverwriteInsert, Table: name, WrittenPartitions: true, Rows: row},
		"INSERT INTO t VALUES (1) AS n (x) ON DUPLICATE KEY UPDATE a = VALUES(b)": &Insert{
			Table: name, Rows: row, RowAlias: "n", RowAliasColumns: []string{"x"},
			OnDuplicate: set("a", &ColumnRef{Table: IncomingRow, Name: "b"}),
		},
		"WITH w AS (SELECT 1) INSERT INTO t SELECT * FROM a JOIN b ON DUPLICATE KEY UPDATE a = DEFAULT": &Insert{
			Table: name, OnDuplicate: set("a", &Default{}),
			Query: &Select{With: with, Items: []SelectItem{{}}, From: &Join{Left: table("a"), Right: table("b")}},
		},
		"WITH w AS (SELECT 1) UPDATE t u SET u.a = b FROM w WHERE c": &Update{
			With: with, Table: TableRef{Table: name, Alias: "u"}, From: table("w"), Where: column("c"),
			Assignments: []ColumnAssignment{{ColumnRef{Table: "u", Name: "a"}, column("b")}},
		},
		"DELETE FROM t PARTITION p USING s WHERE c": &Delete{
			From: TableRef{Table: name, Partitions: &PartitionNames{Names: []string{"p"}}}, Using: table("s"), Where: column("c"),
		},
		"MERGE INTO t USING s ON c WHEN MATCHED AND d THEN DELETE WHEN NOT MATCHED THEN INSERT (a) VALUES (1) WHEN MATCHED THEN UPDATE SET a = b": &Merge{
			Target: *table("t"), Source: table("s"), On: column("c"), Clauses: []MergeClause{
				{Action: MergeDelete, Condition: column("d")},
				{Action: MergeInsert, Columns: []string{"a"}, Values: row[0]},
				{Action: MergeUpdate, Assignments: set("a", column("b"))},
			},
		},
		"TRUNCATE TABLE t PARTITION (p) FORCE":  &Truncate{Table: name, Partitions: &PartitionNames{Names: []string{"p"}}},
		"BEGIN WITH LABEL l":                    &BeginTransaction{Label: "l"},
		"START TRANSACTION READ ONLY":           &BeginTransaction{ReadOnly: true},
		"ROLLBACK WORK AND NO CHAIN NO RELEASE": &EndTransaction{Rollback: true},
	} {
		if got := mustParse(t, Mode{}, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", text, got, want)
		}
	}
}

func TestRefusedWrites(t *testing.T) {
	for text, want := range map[string]string{
		"UPDATE t SET a = VALUES(a)":                              `found "VALUES", expected an expression`,
		"UPDATE t SET a = 1 LIMIT 1":                              "LIMIT in UPDATE or DELETE is not supported",
		"UPDATE t JOIN s ON c SET a = 1":                          "UPDATE .. SET .. FROM",
		"INSERT INTO t PARTITION (*) VALUES (1)":                  "expected a partition name",
		"REPLACE INTO t VALUES (1) ON DUPLICATE KEY UPDATE a = 1": "with IGNORE, REPLACE or OVERWRITE is not supported",
		"BEGIN WITH LABEL ''":                                     "expected a label",
		"ROLLBACK TO SAVEPOINT s":                                 "a savepoint is not supported",
		"MERGE INTO t USING s ON c":                               "expected WHEN",

		"MERGE INTO t USING s ON c WHEN MATCHED THEN DELETE WHEN MATCHED AND d THEN DELETE": "column 52: found a clause that can never run",
	} {
		if _, err := Parse(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s:\n got %v\nwant %s", text, err, want)
		}
	}
}
