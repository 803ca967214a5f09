package parse

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"tidemark/internal/sql"
)

func TestWriteStatements(t *testing.T) {
	name := sql.TableName{Name: "t"}
	with := []sql.CommonTable{{Name: "w", Query: &sql.Select{Items: []sql.SelectItem{{Expr: integer("1"), Text: "1"}}}}}
	row := [][]sql.Expr{{integer("1")}}
	set := func(name string, value sql.Expr) []sql.ColumnAssignment {
		return []sql.ColumnAssignment{{Column: sql.ColumnRef{Name: name}, Value: value}}
	}
	for text, want := range map[string]sql.Statement{
		"REPLACE INTO t SET a = 1":                          &sql.Insert{Mode: sql.ReplaceInsert, Table: name, Columns: []string{"a"}, Rows: row},
		"INSERT IGNORE INTO t VALUE (1)":                    &sql.Insert{Mode: sql.IgnoreInsert, Table: name, Rows: row},
		"INSERT OVERWRITE TABLE t PARTITION (*) VALUES (1)": &sql.Insert{Mode: sql.OverwriteInsert, Table: name, WrittenPartitions: true, Rows: row},
		"INSERT INTO t VALUES (1) AS n (x) ON DUPLICATE KEY UPDATE a = VALUES(b)": &sql.Insert{
			Table: name, Rows: row, RowAlias: "n", RowAliasColumns: []string{"x"},
			OnDuplicate: set("a", &sql.ColumnRef{Table: sql.IncomingRow, Name: "b"}),
		},
		"WITH w AS (SELECT 1) INSERT INTO t SELECT * FROM a JOIN b ON DUPLICATE KEY UPDATE a = DEFAULT": &sql.Insert{
			Table: name, OnDuplicate: set("a", &sql.Default{}),
			Query: &sql.Select{With: with, Items: []sql.SelectItem{{}}, From: &sql.Join{Left: table("a"), Right: table("b")}},
		},
		"WITH w AS (SELECT 1) UPDATE t u SET u.a = b FROM w WHERE c": &sql.Update{
			With: with, Table: sql.TableRef{Table: name, Alias: "u"}, From: table("w"), Where: column("c"),
			Assignments: []sql.ColumnAssignment{{Column: sql.ColumnRef{Table: "u", Name: "a"}, Value: column("b")}},
		},
		"DELETE FROM t PARTITION p USING s WHERE c": &sql.Delete{
			From: sql.TableRef{Table: name, Partitions: &sql.PartitionNames{Names: []string{"p"}}}, Using: table("s"), Where: column("c"),
		},
		"MERGE INTO t USING s ON c WHEN MATCHED AND d THEN DELETE WHEN NOT MATCHED THEN INSERT (a) VALUES (1) WHEN MATCHED THEN UPDATE SET a = b": &sql.Merge{
			Target: *table("t"), Source: table("s"), On: column("c"), Clauses: []sql.MergeClause{
				{Action: sql.MergeDelete, Condition: column("d")},
				{Action: sql.MergeInsert, Columns: []string{"a"}, Values: row[0]},
				{Action: sql.MergeUpdate, Assignments: set("a", column("b"))},
			},
		},
		"TRUNCATE TABLE t PARTITION (p) FORCE":  &sql.Truncate{Table: name, Partitions: &sql.PartitionNames{Names: []string{"p"}}},
		"BEGIN WITH LABEL l":                    &sql.BeginTransaction{Label: "l"},
		"START TRANSACTION READ ONLY":           &sql.BeginTransaction{ReadOnly: true},
		"ROLLBACK WORK AND NO CHAIN NO RELEASE": &sql.EndTransaction{Rollback: true},
	} {
		if got := mustParse(t, sql.Mode{}, text); !reflect.DeepEqual(got, want) {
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
		if _, err := Statements(sql.Mode{}, text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s:\n got %v\nwant %s", text, err, want)
		}
	}
}
