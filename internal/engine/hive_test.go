package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/filestore/s3test"
	"tidemark/internal/hive/hivetest"
)

// openHiveDB has the catalog lake, with the table sea.calls in five partitions.
func openHiveDB(t *testing.T, lacking ...string) (*testDB, *hivetest.Metastore) {
	t.Helper()
	db, server, metastore := openFilesDB(t), s3test.Start(t), hivetest.Start(t, lacking...)
	db.writeFile("calls/day=2026-04-01/port=a%2Fb/000000_0", "Skua\x012\x01surplus\nTern\x01many\nAuk\n")
	db.writeFile("calls/day=2026-04-01/port=a%2Fb/_temporary/0", "junk")
	db.writeFile("calls/day=2026-04-01/port=a%2Fb/.000000_0.crc", "junk")
	db.writeFile("calls/day=2026-04-02/port=__HIVE_DEFAULT_PARTITION__/sub/000000_0", "Skua\x01\\N\n")
	db.writeFile("calls/day=2026-04-09/port=unlisted/000000_0", "Gull\x019\n")
	db.writeFile("elsewhere/rows.json", `{"ship": "Knot", "hours": 6}`)
	db.mustRun(fmt.Sprintf(`SELECT CAST(8 AS BIGINT) AS HOURS, 'Skua' AS ship INTO OUTFILE "s3://%s/may/" FORMAT AS parquet PROPERTIES (%s)`, server.Bucket, server.Properties()))
	metastore.Put(hivetest.Table{
		Database: "sea", Name: "calls", Location: "file:" + db.config.FileRoot + "/calls", Format: hivetest.Text,
		Columns: "ship varchar(9); hours int", Keys: "day date; port string",
		Partitions: []hivetest.Partition{
			{Name: "day=2026-04-01/port=a%2Fb", Values: []string{"2026-04-01", "a/b"}},
			{Name: "day=2026-04-02/port=__HIVE_DEFAULT_PARTITION__", Values: []string{"2026-04-02", "__HIVE_DEFAULT_PARTITION__"}},
			{Name: "day=2026-04-03/port=absent", Values: []string{"2026-04-03", "absent"}},
			{Name: "day=2026-04-04/port=Wick", Values: []string{"2026-04-04", "Wick"}, Location: db.config.FileRoot + "/elsewhere", Format: hivetest.JSON},
			{Name: "day=2026-05-01/port=Cork", Values: []string{"2026-05-01", "Cork"}, Location: "s3a://" + server.Bucket + "/may", Format: hivetest.Parquet},
		},
	})
	db.mustRun(fmt.Sprintf(`CREATE CATALOG lake PROPERTIES ("type" = "hms", "hive.metastore.uris" = %q, %s)`, metastore.URI, server.Properties()))
	if shown := db.mustRun("SHOW CREATE CATALOG lake"); strings.Contains(shown, server.Config.SecretKey) || !strings.Contains(shown, `"s3.secret_key" = "******"`) {
		t.Error(shown)
	}
	return db, metastore
}

func TestHivePartitions(t *testing.T) {
	db, metastore := openHiveDB(t, "get_table")
	db.restart()
	db.expect("SELECT * FROM lake.sea.calls ORDER BY day, ship",
		"Auk|NULL|2026-04-01|a/b\nSkua|2|2026-04-01|a/b\nTern|NULL|2026-04-01|a/b\nSkua|NULL|2026-04-02|NULL\nKnot|6|2026-04-04|Wick\nSkua|8|2026-05-01|Cork")
	db.expect("SELECT ship FROM lake.sea.calls WHERE hours = 2", "Skua")
	db.mustRun("CREATE TABLE ports (name STRING, land STRING); INSERT INTO ports VALUES ('Cork', 'IE'), ('Wick', 'GB')")
	for _, c := range []struct{ rest, want, partition string }{
		{"WHERE day > '2026-04-30'", "8", "day=2026-05-01/port=Cork"},
		{"WHERE port = 'a/b'", "2", "day=2026-04-01/port=a%2Fb"},
		{"WHERE port IS NULL", "NULL", "day=2026-04-02/port=__HIVE_DEFAULT_PARTITION__"},
		{"WHERE month(day) = 4 AND lower(port) LIKE '%k'", "6", "day=2026-04-04/port=Wick"},
		{"JOIN ports ON sea.calls.port = name WHERE land = 'IE'", "8", "day=2026-05-01/port=Cork"},
	} {
		metastore.TakeDescribed()
		db.expect("SELECT sum(hours) FROM lake.sea.calls "+c.rest, c.want)
		if described := metastore.TakeDescribed(); !slices.Equal(described, []string{c.partition}) {
			t.Errorf("%s read %q", c.rest, described)
		}
	}
}

func TestHiveTables(t *testing.T) {
	db, metastore := openHiveDB(t, "get_table_req")
	db.copySample("v12.orc", "orc/000000_0")
	db.writeFile("quoted/f", "name,n\n\"a,b\",\"1\"\n")
	db.mustRun(`SELECT [1, 2] AS a, {'k': 1.5} AS m, named_struct('Day', CAST('2026-01-02' AS DATE), 'n', 3) AS r INTO OUTFILE "file://out/" FORMAT AS parquet`)
	put := func(name, folder string, format hivetest.Format, columns string, parameters map[string]string) string {
		metastore.Put(hivetest.Table{Database: "sea", Name: name, Location: "file://" + db.config.FileRoot + "/" + folder, Format: format, Columns: columns, Parameters: parameters})
		return "SELECT * FROM lake.sea." + name
	}
	db.expectSame(put("o", "orc", hivetest.ORC, "text string; i8 bigint; d9 decimal(9,2); us timestamp; added int", nil),
		"SELECT text, i8, d9, us, NULL FROM "+local("orc/*", "orc"))
	db.expect(put("n", "out", hivetest.Parquet, "a array<bigint>; m map<varchar(3),decimal(5,2)>; r struct<day:date,n:int>", nil),
		`[1, 2]|{"k":1.50}|{"day":"2026-01-02", "n":3}`)
	db.expect(put("q", "quoted", hivetest.OpenCSV, "name string; n int", map[string]string{"skip.header.line.count": "1"}), "a,b|1")
	db.expect("DESC lake.sea.q", "name|string|Yes|false|NULL|NONE\nn|int|Yes|false|NULL|NONE")

	db.writeFile("wide/f", "港湾\n")
	db.expect(put("w", "wide", hivetest.Text, "name varchar(2)", nil), "港湾")

	db.expectFailure(put("x", "orc", hivetest.ORC, "a int", map[string]string{"transactional": "true"}), "a transactional table")
	db.expectFailure(put("x", "orc", hivetest.Format{Input: "a.AvroContainerInputFormat"}, "a int", nil), "AvroContainerInputFormat")
	db.expectFailure(put("x", "quoted", hivetest.Text, "a string", map[string]string{"escape.delim": `\`}), "escape.delim")
	db.expectFailure(put("x", "data", hivetest.Text, "a string", nil), "access is refused")
	db.expectFailure(put("x", "quoted", hivetest.Text, "a string; u uniontype<int,string>", nil), "column 'u' cannot be read")
	db.expect("SELECT count(a) FROM lake.sea.x", "2")
	db.expectFailure("SELECT * FROM lake.sea.none", "Table 'lake.sea.none' doesn't exist")
}

func TestCatalogStatements(t *testing.T) {
	db, _ := openHiveDB(t)
	db.mustRun("CREATE DATABASE sea; CREATE TABLE sea.calls (ship STRING); CREATE TABLE calls (ship STRING)")
	db.expect("SHOW DATABASES FROM lake", "sea")
	db.expect("SWITCH lake; SELECT count(*) FROM sea.calls", "6")
	db.expectFailure("SELECT * FROM calls", "No database selected")
	db.expect("SELECT CatalogName, IsCurrent FROM catalogs()", "internal|No\nlake|Yes")
	db.expect("USE sea; SET sql_mode = ''; REFRESH CATALOG lake; REFRESH TABLE calls; SHOW TABLES", "calls")
	for _, text := range []string{"DROP TABLE IF EXISTS calls", "DROP DATABASE sea", "INSERT INTO sea.calls VALUES ('x')", "TRUNCATE TABLE calls", "CREATE TABLE t (k INT)"} {
		db.expectFailure(text, "is in an external catalog")
	}
	db.mustRun("INSERT INTO internal.sea.calls SELECT ship FROM calls WHERE hours > 5; CREATE VIEW internal.test.long AS SELECT ship FROM sea.calls WHERE hours > 7")
	db.expect("SWITCH internal; SELECT database(), (SELECT count(*) FROM sea.calls), ship FROM `long`", "test|2|Skua")
	if err := db.session.Use("lake.sea"); err != nil {
		t.Fatal(err)
	}
	db.expect("SELECT count(*) FROM sea.calls", "6")
	db.expectFailure("USE lake.none", "Unknown database 'lake.none'")
	db.expectFailure("SWITCH pond", "Unknown catalog 'pond'")

	db.mustRun("CREATE USER ann; GRANT SELECT_PRIV ON internal.*.* TO ann")
	ann := db.as("ann")
	for _, text := range []string{"SELECT * FROM lake.sea.calls", "SWITCH lake", "SHOW DATABASES FROM lake", "SHOW TABLES FROM lake.sea", "DESC lake.sea.calls"} {
		ann.expectFailure(text, "Access denied")
	}
	ann.expect("SELECT CatalogName FROM catalogs()", "internal")
	db.mustRun("GRANT SELECT_PRIV ON lake.sea.calls TO ann")
	ann.expect("SWITCH lake; SHOW DATABASES", "sea")
	ann.expect("USE sea; SELECT count(*) FROM calls", "6")

	db.expect("DROP CATALOG lake; DROP CATALOG IF EXISTS lake; SELECT database()", "test")
	ann.expectFailure("SELECT * FROM calls", "Unknown catalog 'lake'")
	db.expectFailure("CREATE DATABASE `lake.sea`", "has a dot")
	db.expectFailure(`CREATE CATALOG c PROPERTIES ("type" = "jdbc")`, `"hms"`)
	db.expectFailure(`CREATE CATALOG c PROPERTIES ("type" = "hms")`, "hive.metastore.uris")
}
