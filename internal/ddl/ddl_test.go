package ddl

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
)

// define builds the table of a CREATE TABLE statement.
func define(text string) (*catalog.Table, error) {
	statements, err := parse.Statements(sql.Mode{}, text)
	if err != nil {
		return nil, err
	}
	create, _ := statements[0].(*sql.CreateTable)
	return NewTable(create, time.UTC)
}

func mustDefine(t *testing.T, definition string) *catalog.Table {
	t.Helper()
	table, err := define("CREATE TABLE t " + definition)
	if err != nil {
		t.Fatalf("%s: %v", definition, err)
	}
	return table
}

func TestImpliedKeys(t *testing.T) {
	for definition, want := range map[string]int{
		"(a INT, b DATE, c BOOLEAN, d INT)":       3,
		"(a INT, b VARCHAR(900), c INT)":          2,
		"(a LARGEINT, b DECIMAL(30), c BIGINT)":   2,
		"(a CHAR(200), b INT)":                    1,
		"(a INT, b FLOAT, c INT)":                 1,
		"(a TEXT, b INT)":                         0,
		"(a INT KEY, b INT)":                      1,
		"(a INT, b INT, c INT, d INT, e INT MAX)": 4,
		"(a INT) PROPERTIES ('enable_duplicate_without_keys_by_default' = 'true')": 0,
	} {
		if got := len(mustDefine(t, definition).Schema.Key); got != want {
			t.Errorf("%s: %d key columns, want %d", definition, got, want)
		}
	}
}

func TestPartitionBounds(t *testing.T) {
	for definition, want := range map[string]string{
		"(k INT) PARTITION BY RANGE(k) (PARTITION c VALUES [(20), (30)), PARTITION a VALUES LESS THAN (-5), PARTITION d VALUES LESS THAN MAXVALUE, PARTITION b VALUES LESS THAN (9))": `a LESS THAN ("-5"); b [("-5"), ("9")); c [("20"), ("30")); d [("30"), (MAXVALUE))`,

		"(k TINYINT, j INT) PARTITION BY RANGE(k, j) (PARTITION a VALUES [(-128), (1, 7)), PARTITION b VALUES LESS THAN (2))": `a LESS THAN ("1", "7"); b [("1", "7"), ("2"))`,

		"(k INT) PARTITION BY RANGE(k) (FROM (0) TO (7) INTERVAL 4)": `p_0_4 [("0"), ("4")); p_4_7 [("4"), ("7"))`,

		"(k DATE) PARTITION BY RANGE(k) (FROM ('2031-11-20') TO ('2032-01-09') INTERVAL 1 MONTH)": `p_203111 [("2031-11-20"), ("2031-12-01")); p_203112 [("2031-12-01"), ("2032-01-01")); p_203201 [("2032-01-01"), ("2032-01-09"))`,

		"(k DATE) PARTITION BY RANGE(k) (FROM ('2031-01-02') TO ('2031-01-08') INTERVAL 1 WEEK)": `p_2031_01 [("2031-01-02"), ("2031-01-06")); p_2031_02 [("2031-01-06"), ("2031-01-08"))`,

		"(k DATETIME) PARTITION BY RANGE(k) (FROM ('1969-12-31 22') TO ('1970-01-01 01') INTERVAL 2 HOUR)": `p_1969123122 [("1969-12-31 22:00:00"), ("1970-01-01 00:00:00")); p_1970010100 [("1970-01-01 00:00:00"), ("1970-01-01 01:00:00"))`,

		"(k DATETIME(6)) PARTITION BY RANGE(k) (FROM ('2031-01-01') TO ('2040-01-01') INTERVAL 999999999999999999 YEAR)": `p_2031 [("2031-01-01 00:00:00.000000"), ("2040-01-01 00:00:00.000000"))`,
	} {
		table := mustDefine(t, definition)
		var got []string
		for _, partition := range table.Partitions {
			got = append(got, partition.Name+" "+ValuesText(table, partition, sql.Mode{}))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s:\n got %s\nwant %s", definition, strings.Join(got, "; "), want)
		}
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	const (
		unique = "(k INT, a INT, b DATE, w TEXT) UNIQUE KEY(k) "
		ranged = "(k INT, w CHAR(2)) PARTITION BY RANGE"
		listed = "(k INT, w CHAR(2)) PARTITION BY LIST"
	)
	for definition, want := range map[string]string{
		"(a INT, A INT)":                           "Duplicate column name 'A'",
		"(__doris_x INT)":                          "column '__doris_x': names that start with",
		"(`a\nb` INT)":                             "not printable",
		"(" + strings.Repeat("n", 257) + " INT)":   "longer than 256 bytes",
		"(a TIME)":                                 "column 'a': TIME",
		"(a INT, b INT) UNIQUE KEY(b)":             "it has 'b' where the table has 'a'",
		"(a INT) UNIQUE KEY(a, a)":                 "Duplicate column name 'a' in the key",
		"(a INT, b INT KEY) UNIQUE KEY(a)":         "'b' is marked KEY",
		"(a HLL) DUPLICATE KEY(a)":                 "'a' of type HLL cannot be a key",
		"(a INT SUM)":                              "needs a key column",
		"(a INT, b INT MIN, c INT)":                "value column 'c'",
		"(a INT MIN) AGGREGATE KEY(a)":             "key column 'a' cannot have MIN",
		"(a INT, b INT MIN) UNIQUE KEY(a)":         "'b' cannot have MIN in a UNIQUE KEY table",
		"(a INT, b BOOLEAN SUM)":                   "SUM does not take the type BOOLEAN",
		"(a INT, b HLL BITMAP_UNION)":              "BITMAP_UNION does not take the type HLL",
		"(a INT, b HLL HLL_UNION NULL)":            "cannot be NULL",
		"(a TINYINT DEFAULT 128)":                  "column 'a': bad DEFAULT",
		"(a CHAR(2) DEFAULT 'abc')":                "column 'a': bad DEFAULT",
		"(a INT, b BITMAP DEFAULT '1')":            "column 'b': bad DEFAULT",
		"(a INT DEFAULT CURRENT_DATE)":             "no default for the type INT",
		"(a DATETIME DEFAULT now(3))":              "no default for the type DATETIME",
		"(a DATETIME ON UPDATE CURRENT_TIMESTAMP)": "ON UPDATE takes",

		unique + "DISTRIBUTED BY HASH(a)":                   "'a' in DISTRIBUTED BY must be a key",
		unique + "DISTRIBUTED BY RANDOM":                    "Unique table cannot",
		unique + "DISTRIBUTED BY HASH(k) BUCKETS 1025":      "limit of 1024",
		unique + "DISTRIBUTED BY HASH(k) BUCKETS 0":         "expected AUTO or a number",
		"(a INT, b FLOAT) DISTRIBUTED BY HASH(b)":           "'b' of type FLOAT",
		"(a INT, b INT REPLACE) DISTRIBUTED BY RANDOM":      "REPLACE column 'b'",
		"(a INT) PROPERTIES ('tombstone_retention' = '1d')": "for Unique tables only",

		unique + "PROPERTIES ('colour' = 'red')":                          "unknown table property 'colour'",
		unique + "PROPERTIES ('in_memory' = 'a', 'in_memory' = 'a')":      "given twice",
		unique + "PROPERTIES ('replication_num' = '0')":                   "a number of replicas from 1 to 64",
		unique + "PROPERTIES ('dynamic_partition.end' = '3')":             "need PARTITION BY RANGE",
		unique + "PROPERTIES ('compression' = 'rar')":                     "expected lz4 or zstd",
		unique + "PROPERTIES ('enable_unique_key_merge_on_write' = 'no')": "expected true or false",
		unique + "PROPERTIES ('tombstone_retention' = '0d')":              "whole number above 0",
		unique + "PROPERTIES ('tombstone_retention' = '+1d')":             "whole number above 0",
		unique + "PROPERTIES ('tombstone_retention' = '30')":              "whole number above 0",

		unique + "PROPERTIES ('function_column.sequence_col' = 'a,w')":                   "column 'w' cannot be a sequence",
		unique + "PROPERTIES ('function_column.sequence_col' = '__DORIS_VERSION_COL__')": "Unknown column",
		unique + "PROPERTIES ('function_column.sequence_type' = 'boolean')":              "not BOOLEAN",
		unique + "PROPERTIES ('sequence_mapping.a' = 'b')":                               "'w' is in no sequence mapping",
		unique + "PROPERTIES ('sequence_mapping.a' = 'w', 'sequence_mapping.b' = 'a')":   "'a' is in the sequence mappings twice",
		unique + "PROPERTIES ('sequence_mapping.k' = 'a,b,w')":                           "key column 'k'",

		ranged + "(w) ()":                                                                "'w' of type CHAR(2)",
		ranged + "(k) (PARTITION p VALUES IN (1))":                                       "RANGE partitions take bounds",
		ranged + "(k) (PARTITION p VALUES [(4), (4)))":                                   "partition 'p': its range is empty",
		ranged + "(k) (PARTITION p VALUES LESS THAN (1, 2))":                             "2 values for 1 partition columns",
		ranged + "(k) (PARTITION p VALUES [(1), (5)), PARTITION q VALUES [(4), (9)))":    "overlaps that of partition 'p'",
		ranged + "(k) (PARTITION p VALUES [(1), (5)), PARTITION q VALUES LESS THAN (3))": "overlaps that of partition 'p'",
		ranged + "(k) (PARTITION p VALUES [(1), (5)), PARTITION p VALUES [(5), (9)))":    "'p' is used twice",
		ranged + "(k) (FROM (0) TO (2000000000) INTERVAL 1)":                             "at most 4096 partitions",
		ranged + "(k) (FROM (0) TO (9) INTERVAL 1 DAY)":                                  "cannot step",
		ranged + "(k) (FROM (0) TO (2000) INTERVAL 1) DISTRIBUTED BY RANDOM BUCKETS 40":  "more than the limit of 65536",
		listed + "(k) (PARTITION p VALUES IN (1), PARTITION q VALUES IN ('01'))":         "in partition 'p' and again in 'q'",
		listed + "(k, w) (PARTITION p VALUES IN (1))":                                    "1 values for 2 partition columns",
	} {
		if _, err := define("CREATE TABLE t " + definition); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", definition, err, want)
		}
	}
}

func TestAlteringLeavesTheOriginalAlone(t *testing.T) {
	const definition = "(k INT) UNIQUE KEY(k) PROPERTIES ('tombstone_retention' = '2h')"
	table := mustDefine(t, definition)
	change, err := Alter(table, []sql.AlterClause{
		&sql.SetProperties{Properties: []sql.Property{{Key: "tombstone_retention", Value: "90m"}}},
		&sql.EnableFeature{Feature: "sequence_load", Properties: []sql.Property{{Key: SequenceTypeProperty, Value: "datetime(3)"}}},
	}, time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	if schema := change.Table.Schema; schema.TombstoneRetention != 90*time.Minute || schema.Columns[schema.Sequence[0]].Role != catalog.HiddenSequence {
		t.Errorf("got %v", schema)
	}
	if !reflect.DeepEqual(table, mustDefine(t, definition)) {
		t.Error("the original changed")
	}
}

// FuzzText checks that the text of any table defines the same table again.
func FuzzText(f *testing.F) {
	f.Add("(`a``b` INT DEFAULT -1 COMMENT 'say \"\\\\\"', s VARCHAR(3) NOT NULL DEFAULT '', d DOUBLE DEFAULT PI) COMMENT 'c'")
	f.Add("(k DATE DEFAULT CURRENT_DATE, b BITMAP BITMAP_UNION DEFAULT BITMAP_EMPTY, h HLL HLL_UNION) DISTRIBUTED BY RANDOM")
	f.Add("(k INT, t DATETIME(3) DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE now(3)) UNIQUE KEY(k) PROPERTIES ('function_column.sequence_col' = 't')")
	f.Add("(k INT, a INT, s INT, b INT, r INT) UNIQUE KEY(k) PROPERTIES ('sequence_mapping.s' = 'a', 'sequence_mapping.r' = 'b')")
	f.Add("(k INT, j DATE) PARTITION BY RANGE(k, j) (PARTITION a VALUES LESS THAN (1), PARTITION b VALUES LESS THAN MAXVALUE)")
	f.Add("(k INT, w CHAR(1)) PARTITION BY LIST(k, w) (PARTITION a VALUES IN ((1, '\"'), (NULL, ''))) DISTRIBUTED BY HASH(w)")
	f.Add("(x DOUBLE, k INT) PARTITION BY RANGE(k) (FROM (-2) TO (9) INTERVAL 5)")
	f.Add("(v VARCHAR(20000), k MEDIUMINT UNSIGNED AUTO_INCREMENT, c CHAR(255), d DEC(4,1) UNSIGNED, PRIMARY KEY (c, k)) AUTO_INCREMENT=7 COMMENT='x'")
	f.Add("(a LONGTEXT, k INT KEY, s TIMESTAMP) PARTITION BY LIST(k) () DISTRIBUTED BY HASH(k) PROPERTIES ('function_column.sequence_col' = 's')")
	f.Add("(k INT KEY, a TEXT(9), t TIMESTAMP(2) NOT NULL DEFAULT '2031-01-01' ON UPDATE now(2))")
	f.Add("(a TINYINT UNSIGNED, KEY (a)) ENGINE=InnoDB")
	f.Add("(t DateTime64 DEFAULT now64(), d Date DEFAULT today(), n Nullable(Int128) DEFAULT 0, m MEDIUMINT) ENGINE = MergeTree PARTITION BY toDate(t) ORDER BY ()")
	f.Add("(x UInt8, v UInt64, d Date) ENGINE = ReplacingMergeTree(v, x) PARTITION BY (toYear(d), v) ORDER BY toYYYYMM(d) PROPERTIES ('compression' = 'zstd')")
	f.Add("(a Int8, b Float64, c Bool DEFAULT true, d Decimal32(1)) ENGINE = SummingMergeTree PARTITION BY a ORDER BY tuple() COMMENT 'x'")
	f.Add("(a Int8, b Int8, c Int8) ENGINE = SummingMergeTree(c) PRIMARY KEY a")
	f.Fuzz(func(t *testing.T, definition string) {
		table, err := define("CREATE TABLE t " + definition)
		if err != nil {
			return
		}
		text := CreateTableText(table, sql.Mode{})
		again, err := define(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if table.Dialect != sql.Doris && !sameRules(again, table) {
			t.Errorf("%s has other rules:\n got %+v\nwant %+v", text, again.Schema, table.Schema)
		}
		if CreateTableText(again, sql.Mode{}) != text || !reflect.DeepEqual(again.Partitions, table.Partitions) {
			t.Errorf("%s defines another table", text)
		}
	})
}

func sameRules(a, b *catalog.Table) bool {
	rules := func(t *catalog.Table) []any {
		return []any{t.Dialect, t.Schema, t.PartitionBy, t.HashBy, t.Buckets, t.MergeKey}
	}
	return reflect.DeepEqual(rules(a), rules(b))
}

func TestWhereFinalHasWorkToDo(t *testing.T) {
	for clauses, want := range map[string]int{
		"ORDER BY k":                                       0,
		"PARTITION BY p ORDER BY (k, p)":                   0,
		"PARTITION BY toYYYYMM(t) ORDER BY (t, k)":         0,
		"PARTITION BY toYYYYMM(t) ORDER BY (toDate(t), k)": 0,
		"PARTITION BY toDate(t) ORDER BY (toYYYYMM(t), k)": 2,
		"PARTITION BY t ORDER BY toDate(t)":                1,
		"PARTITION BY toYYYYMM(t) ORDER BY k":              1,
		"PARTITION BY (p, toYYYYMM(t)) ORDER BY (k, t)":    3,
	} {
		table := mustDefine(t, "(k Int32, p Int32, t DateTime) ENGINE = ReplacingMergeTree "+clauses)
		if table.MergeKey != want {
			t.Errorf("%s: partitions merge by %d key columns, want %d", clauses, table.MergeKey, want)
		}
	}
}
