package engine

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"tidemark/internal/filestore"
	"tidemark/internal/filestore/s3test"
	"tidemark/internal/storage"
)

// openFilesDB has an empty file root, whose folder data stands for the data folder.
func openFilesDB(t *testing.T) *testDB {
	t.Helper()
	db := &testDB{t: t, config: testConfig(storage.Tuning{}, 0)}
	db.config.FileRoot = t.TempDir()
	db.config.Dir = filepath.Join(db.config.FileRoot, "data")
	db.writeFile("data/secret", "gold")
	db.writeFile("out/keep", "")
	db.open()
	t.Cleanup(db.close)
	return db
}

func (db *testDB) writeFile(name, content string) {
	db.t.Helper()
	name = filepath.Join(db.config.FileRoot, name)
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		db.t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		db.t.Fatal(err)
	}
}

func (db *testDB) copySample(sample, name string) {
	db.t.Helper()
	content, err := os.ReadFile("../format/columnar/testdata/" + sample)
	if err != nil {
		db.t.Fatal(err)
	}
	db.writeFile(name, string(content))
}

func local(pattern, format string, properties ...string) string {
	return fmt.Sprintf(`local(%s)`, strings.Join(append([]string{fmt.Sprintf(`"file_path" = %q, "format" = %q`, pattern, format)}, properties...), ", "))
}

func (db *testDB) expectSame(query, other string) {
	db.t.Helper()
	if got, want := db.rowsOf("%s", query), db.rowsOf("%s", other); got != want {
		db.t.Errorf("%s\n got %.2000s\nwant %.2000s", query, got, want)
	}
}

func TestLocalText(t *testing.T) {
	db := openFilesDB(t)
	db.writeFile("in/a1.csv", "\xef\xbb\xbf,port,ships\r\n0,Cork,2\r\n1,Hull\r\n")
	db.writeFile("in/a2.csv", "SHIPS,Port\n5,Oban\n")
	db.writeFile("in/a3.csv", "")
	db.writeFile("in/.a4.csv", "junk")
	db.writeFile("in/deep/é.csv", "port\nWick\n")
	const commas = `"column_separator" = ","`
	db.expect("SELECT * FROM "+local("in/*.csv", "csv_with_names", commas)+" ORDER BY port", "0|Cork|2\n1|Hull|NULL\nNULL|Oban|5")
	for pattern, want := range map[string]string{
		"in/a?.csv": "3", "in/a{1,3}.csv": "2", "in/a{2..3}.csv": "1", "in/**/*.csv": "4", "*/*/é*": "1", "in/{deep/é,a2}.csv": "2", "in/a3.csv": "0",
		db.config.FileRoot + "/in/a2*": "1",
	} {
		db.expect("SELECT count(*) FROM "+local(pattern, "csv_with_names", commas), want)
	}
	db.expect("SELECT n + 1 FROM "+local("in/a2.csv", "csv", commas, `"skip_lines" = "1", "csv_schema" = "n:int;port:varchar(9)"`), "6")
	db.expect("SELECT n, port FROM "+local("in/a2.csv", "csv_with_names", commas, `"csv_schema" = "n:int;port:string"`), "5|Oban")

	db.writeFile("rows.json", `{"a": 1, "b": [1, 2]}`+"\n"+`{"c": 3, "a": 1.50}`+"\n")
	db.expect("SELECT * FROM "+local("rows.json", "json"), "1|[1, 2]\n1.50|NULL")

	db.writeFile("p/day=2026-01-01/port=a%2Fb/f", "1")
	db.writeFile("p/day=2026-01-02/port=__HIVE_DEFAULT_PARTITION__/f", "2")
	db.writeFile("p/day=2027-01-01/port=x/f.gz", "not compressed, and so must not be opened")
	byDay := local("p/**", "csv", `"path_partition_keys" = "day,port"`)
	db.expect("SELECT * FROM "+byDay+" WHERE left(day, 4) = '2026' ORDER BY 1", "1|2026-01-01|a/b\n2|2026-01-02|NULL")
	db.expectFailure("SELECT * FROM "+byDay, "f.gz: the input cannot be read as gz")

	db.writeFile("long.csv", strings.Repeat("1\tone\n", 300_000)+"x\ttwo\n3\tthree\tmore\n")
	db.expectFailure("SELECT max(c2) FROM "+local("long.csv", "csv"), "long.csv: line 300002:")
	db.expectFailure("SELECT max(n) FROM "+local("long.csv", "csv", `"csv_schema" = "n:int;s:string"`), "line 300001: column 'n'")
	for call, want := range map[string]string{
		local("none*", "csv"):                                    "no file matches",
		local("in/{a", "csv"):                                    "without its }",
		local("in/a1.csv", "arrow"):                              "format: 'arrow' is not supported",
		local("in/a1.csv", "parquet"):                            "a1.csv: the input cannot be read as Parquet",
		local("in/a1.csv", "csv", `"column_seprtor" = ","`):      "column_separator",
		local("in/a1.csv", "csv", `"path_partition_keys" = "k"`): "in no folder that starts with 'k='",
		local("in/*.csv", "csv_with_names"):                      "a2.csv: it has none of the table's columns",
	} {
		db.expectFailure("SELECT * FROM "+call, want)
	}
	if held := db.engine.budget.Reserved(); held > 1<<20 {
		t.Errorf("%d bytes stay reserved", held)
	}
}

func TestFilesStayInsideTheRoot(t *testing.T) {
	db, outside := openFilesDB(t), t.TempDir()
	for link, target := range map[string]string{"links/away": outside, "links/inward": "../data"} {
		db.writeFile("links/keep", "")
		if err := os.Symlink(target, filepath.Join(db.config.FileRoot, link)); err != nil {
			t.Fatal(err)
		}
	}
	for _, folder := range []string{"..", "out/..", outside, "data", "links/away", "links/inward"} {
		db.expectFailure("SELECT * FROM "+local(folder+"/secret", "csv"), "access is refused")
		db.expectFailure("SELECT * FROM "+local(folder+"/*", "csv"), "access is refused")
		db.expectFailure(fmt.Sprintf(`SELECT 1 INTO OUTFILE "file://%s/x_"`, folder), "access is refused")
	}
	db.expectFailure("SELECT * FROM "+local("links/*/secret", "csv"), "access is refused")
	db.expectFailure("SELECT * FROM "+local("*/secret", "csv"), "no file matches")
}

func TestEveryTypeSurvivesAnExport(t *testing.T) {
	db := openFilesDB(t)
	db.mustRun(`CREATE TABLE t (k INT, b BOOLEAN, i TINYINT, l LARGEINT, d DECIMAL(5,2), w DECIMAL(38,10), f FLOAT, g DOUBLE, day DATE,
			t0 DATETIME, t4 DATETIME(4), s STRING, j JSON, a ARRAY<ARRAY<STRING>>, m MAP<STRING, ARRAY<INT>>, r STRUCT<z:DATE, y:ARRAY<STRUCT<q:DOUBLE>>>) DUPLICATE KEY(k);
		INSERT INTO t VALUES (1, true, -128, -170141183460469231731687303715884105727, -999.99, -1234567890123456789012345678.0123456789, 1.1, 1e300,
			'0001-01-01', '1969-12-31 23:59:59', '9999-12-31 23:59:59.9999', '"a\tb\r\n', '{"k": [1]}', [['x', NULL], [], NULL, ['']], {'p': [1, NULL], 'q': NULL, 'r': []},
			named_struct('z', '2026-01-02', 'y', [named_struct('q', 0.5), NULL, named_struct('q', NULL)]));
		INSERT INTO t (k, s, a, m) VALUES (2, '\\N', [], {}), (3, NULL, NULL, NULL);
		SET time_zone = 'Asia/Tokyo'`)
	const enclosed = `"enclose" = "\""`
	for i, c := range []struct{ format, written, read string }{
		{"parquet", `"compress_type" = "zstd"`, ""}, {"parquet", `"compress_type" = "lz4"`, ""}, {"parquet", `"compress_type" = "gzip"`, ""},
		{"csv", `"compress_type" = "gz"`, enclosed}, {"csv_with_names_and_types", `"with_bom" = "true"`, enclosed},
		{"csv_with_names", `"column_separator" = "--", "line_delimiter" = ";"`, `"column_separator" = "--", "line_delimiter" = ";", ` + enclosed},
	} {
		db.mustRun(fmt.Sprintf(`SELECT * FROM t INTO OUTFILE "file://out/%d_" FORMAT AS %s PROPERTIES (%s)`, i, c.format, c.written))
		from := strings.Replace(local(fmt.Sprintf("out/%d_*", i), c.format, c.read), ", )", ")", 1)
		db.mustRun("DROP TABLE IF EXISTS back FORCE; CREATE TABLE back LIKE t; INSERT INTO back SELECT * FROM " + from)
		db.expectSame("SELECT * FROM back", "SELECT * FROM t")
	}
	db.mustRun(`SELECT '' FROM t INTO OUTFILE "file://out/blank_"`)
	db.expect("SELECT count(*), max(length(c1)) FROM "+local("out/blank_*", "csv", enclosed), "3|0")
	db.mustRun(`SELECT k, NULL AS n FROM t WHERE k < 0 INTO OUTFILE "file://out/none_" FORMAT AS parquet PROPERTIES ("success_file_name" = "done")`)
	db.expect("SELECT count(k), max(n) FROM "+local("out/none_*", "parquet"), "0|NULL")
	db.expect("SELECT count(*) FROM "+local("out/done", "csv"), "0")
	for rest, want := range map[string]string{
		`k FROM t INTO OUTFILE "file://out/x_" FORMAT AS orc`:                                                                               "writing ORC is not supported",
		`k, k FROM t INTO OUTFILE "file://out/x_" FORMAT AS parquet`:                                                                        "two columns are named 'k'",
		`to_bitmap(k) FROM t INTO OUTFILE "file://out/x_"`:                                                                                  "cannot be exported",
		`k FROM t INTO OUTFILE "out/x_"`:                                                                                                    "must start with file:// or s3://",
		`k FROM t INTO OUTFILE "file://out/x_" PROPERTIES ("max_file_size" = "1")`:                                                          "not a size",
		`k FROM t INTO OUTFILE "file://out/x_" PROPERTIES ("file_suffix" = "/../y")`:                                                        "without a folder",
		`9223372036854700000 + number FROM numbers("number" = "99999") INTO OUTFILE "file://out/x_" PROPERTIES ("max_file_size" = "500KB")`: "out of range",
	} {
		db.expectFailure("SELECT "+rest, want)
	}
	db.expectFailure("SELECT * FROM "+local("out/x_*", "csv"), "no file matches")
}

const fillTrips = `CREATE TABLE trips (id BIGINT, port STRING, note STRING, hours INT, fee DECIMAL(24,2), at DATETIME(3), legs ARRAY<INT>) DUPLICATE KEY(id);
	INSERT INTO trips SELECT number, concat('port', number * 7919 % 13), if(number % 11 = 0, NULL, md5(number)), if(number % 50000 < 9000, NULL, number * 31 % 1000),
		number / 4, date_add(CAST('2026-01-01' AS DATETIME), INTERVAL number MINUTE), if(number % 3 = 0, NULL, [number % 5, 1])
	FROM numbers("number" = "300000")`

// The stored table is the model for queries that skip row groups, pages and rows of its export.
func TestParquetScansAgreeWithTheTable(t *testing.T) {
	db, server := openFilesDB(t), s3test.Start(t)
	db.mustRun(fillTrips + `; SELECT * FROM trips ORDER BY id INTO OUTFILE "file://out/t_" FORMAT AS parquet`)
	db.mustRun(fmt.Sprintf(`SELECT * FROM trips ORDER BY id INTO OUTFILE "s3://%s/t_" FORMAT AS parquet PROPERTIES (%s, "max_file_size" = "4MB")`, server.Bucket, server.Properties()))
	onS3 := fmt.Sprintf(`s3("uri" = "s3://%s/t_*", "format" = "parquet", %s)`, server.Bucket, server.Properties())
	queries := []string{
		"SELECT count(*), count(note), min(id), max(hours), min(fee), max(at), count(hours) FROM @",
		"SELECT min(id), max(id) FROM @ WHERE id % 8192 > 5 AND id BETWEEN 9000 AND 140000",
		"SELECT * FROM @ ORDER BY hours DESC, id DESC LIMIT 5",
		"SELECT * FROM @ ORDER BY at DESC LIMIT 3",
		"SELECT port, count(DISTINCT note), sum(legs[1]) FROM @ WHERE hours IS NULL GROUP BY port",
		"SELECT a.note, b.port FROM @ a JOIN trips b ON a.id = b.id WHERE b.note LIKE 'abc%'",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 8 {
		id := random.IntN(300000)
		queries = append(queries, fmt.Sprintf("SELECT * FROM @ WHERE %s", pickOne(random, []string{
			fmt.Sprintf("id %% 49999 = %d", id%49999), fmt.Sprintf("id BETWEEN %d AND %[1]d + 9", id), fmt.Sprintf("note = md5(%d)", id),
			fmt.Sprintf("fee = %d OR fee = 7", id/4), fmt.Sprintf("port = 'port3' AND hours = %d AND id > %d", id%1000, id),
		})))
	}
	for _, query := range queries {
		for _, from := range []string{local("out/t_*", "parquet"), onS3} {
			db.expectSame(strings.Replace(query, "@", from, 1), strings.Replace(query, "@", "trips", 1))
		}
	}

	server.Downloaded.Store(0)
	db.expect("SELECT hours FROM "+onS3+" WHERE id = 299999", "969")
	if fetched, stored := server.Downloaded.Load(), server.Uploaded.Load(); fetched > stored/8 {
		t.Errorf("two columns of one row group took %d bytes of %d", fetched, stored)
	}
}

// The rows are read by another implementation too, which tests the checksums of pages.
func TestExportedParquetKeepsOrderAndBounds(t *testing.T) {
	db := openFilesDB(t)
	db.mustRun(`CREATE TABLE t AS SELECT number AS id, CAST(number % 7 - 3 AS INT) AS few, if(number % 5 = 0, NULL, number % 3 = 0) AS flag,
			CAST(number % 100 - 50 AS DECIMAL(30,2)) AS wide, CAST(number % 9 AS FLOAT) AS f, repeat('x', number % 3) AS s,
			if(number = 9, repeat('z', 5000), md5(number)) AS digest, CAST(NULL AS DATE) AS never, array_repeat(number, number % 4) AS list
		FROM numbers("number" = "140000");
		SELECT * FROM t ORDER BY id INTO OUTFILE "file://out/sorted_" FORMAT AS parquet; SELECT * FROM t INTO OUTFILE "file://out/any_" FORMAT AS parquet`)
	for _, query := range []string{
		"SELECT min(few), max(few), min(wide), max(wide), min(s), max(s), length(max(digest)), min(digest), count(flag), count(never), max(never) FROM @",
		"SELECT count(*), sum(id) FROM @ WHERE s = '' AND wide < 0 AND digest > 'a'",
		"SELECT sum(crc32(concat_ws('|', id, few, flag, wide, f, s, digest, never, CAST(list AS STRING)))) FROM @",
	} {
		db.expectSame(strings.Replace(query, "@", local("out/any_*", "parquet"), 1), strings.Replace(query, "@", "t", 1))
	}
	names, _ := filepath.Glob(filepath.Join(db.config.FileRoot, "out/sorted_*"))
	rows, err := parquet.ReadFile[struct {
		ID   int64   `parquet:"id,optional"`
		Few  int32   `parquet:"few,optional"`
		Flag bool    `parquet:"flag,optional"`
		S    string  `parquet:"s,optional"`
		List []int64 `parquet:"list,list"`
	}](names[0])
	if err != nil || len(rows) != 140000 {
		t.Fatal(len(rows), err)
	}
	for i, row := range rows {
		if row.ID != int64(i) || int(row.Few) != i%7-3 || row.Flag != (i%5 != 0 && i%3 == 0) || len(row.S) != i%3 || len(row.List) != i%4 {
			t.Fatalf("row %d is %v", i, row)
		}
	}
}

func TestFilesOfOtherWriters(t *testing.T) {
	db := openFilesDB(t)
	for _, sample := range []string{"dictionary.parquet", "encodings.parquet", "paged.parquet", "int96.parquet", "v11.orc", "v12.orc", "nested.parquet"} {
		db.copySample(sample, sample)
	}
	const some = "SELECT flag, i8, i64, f64, d38, text, us FROM %s WHERE i16 < 0"
	for _, from := range []string{local("encodings.parquet", "parquet"), local("v11.orc", "orc"), local("v12.orc", "orc")} {
		db.expectSame(fmt.Sprintf(some, from), fmt.Sprintf(some, local("dictionary.parquet", "parquet")))
	}
	db.expectSame("SELECT * FROM "+local("paged.parquet", "parquet"), "SELECT * FROM "+local("nested.parquet", "parquet"))

	db.mustRun(`SELECT CAST(1 AS INT) AS n, 'x' AS s INTO OUTFILE "file://out/e1_" FORMAT AS parquet;
		SELECT CAST(2 AS BIGINT) AS N INTO OUTFILE "file://out/e2_" FORMAT AS parquet;
		SELECT 5000000000 AS n INTO OUTFILE "file://out/e3_" FORMAT AS parquet; SELECT 2.5 AS n INTO OUTFILE "file://out/e4_" FORMAT AS parquet`)
	db.expect("SELECT * FROM "+local("out/e{1,2}*", "parquet")+" ORDER BY n", "1|x\n2|NULL")
	db.expectFailure("SELECT * FROM "+local("out/e{1,3}*", "parquet"), "5000000000")
	db.expectFailure("SELECT * FROM "+local("out/e{1,4}*", "parquet"), "INT in the first file")
}

func TestS3FaultsAndSecrets(t *testing.T) {
	db, server := openFilesDB(t), s3test.Start(t)
	if err := filestore.Put(t.Context(), server.Store, "in/k=1/a.csv", strings.NewReader(strings.Repeat("7\n", 400_000))); err != nil {
		t.Fatal(err)
	}
	from := fmt.Sprintf(`s3("URI" = "s3://%s/in/*/*.csv", "format" = "csv", "path_partition_keys" = "k", %s)`, server.Bucket, server.Properties())
	query := "SELECT k, count(c1) FROM " + from + " GROUP BY k"
	for _, fault := range []s3test.Fault{s3test.Throttle, s3test.Drop} {
		server.FailNext(2, fault)
		db.expect(query, "1|400000")
	}
	db.expect(fmt.Sprintf(`SELECT count(*) FROM s3("uri" = "%s/%s/in/k=1/a.csv", "format" = "csv", "s3.access_key" = %q, "s3.secret_key" = %q)`,
		server.Config.Endpoint, server.Bucket, server.Config.AccessKey, server.Config.SecretKey), "400000")

	// While every worker of one query waits for S3, another runs, and the first can be seen without its keys.
	stalled, resume, ended := make(chan struct{}, 16), make(chan struct{}), make(chan error)
	reads := 0
	server.Inject(func(r *http.Request) s3test.Fault {
		if strings.HasSuffix(r.URL.Path, ".csv") {
			if reads++; reads > 1 { // the first is for the columns
				stalled <- struct{}{}
				<-resume
				return s3test.Deny
			}
		}
		return s3test.None
	})
	go func() {
		_, err := db.as("root").startSession(7).run(query)
		ended <- err
	}()
	<-stalled
	db.expect(`SELECT count(*) FROM numbers("number" = "1000000") WHERE number % 2 = 0`, "500000")
	shown := db.mustRun("SHOW FULL PROCESSLIST")
	close(resume)
	err := <-ended
	if !strings.Contains(shown, "s3.access_key") || err == nil || !strings.Contains(err.Error(), "AccessDenied") {
		t.Errorf("got %v, and the processes\n%s", err, shown)
	}
	server.Inject(nil)
	db.expectFailure("CREATE VIEW v AS SELECT * FROM "+from, "a view cannot hold credentials")
	db.mustRun(fmt.Sprintf(`CREATE RESOURCE "r" PROPERTIES ("type" = "s3", "s3.bucket" = %q, "s3.root.path" = "cold", %s)`, server.Bucket, server.Properties()))
	db.expect("CREATE VIEW v AS SELECT * FROM "+strings.Replace(from, server.Properties(), `"resource" = "r"`, 1)+"; SELECT count(*) FROM v", "400000")
	secret := server.Config.SecretKey
	for _, slip := range []string{
		`"uri" = "http://ann:` + secret + `@localhost/b/k"`, `"uri" = "http://localhost/b/k?X-Amz-Signature=` + secret + `"`,
	} {
		db.expectFailure(`SELECT * FROM s3("format" = "csv", `+slip+")", "a URL cannot hold credentials")
	}
	for _, slip := range []string{`"s3.secret_key" /* new */ = `, `"AWS_SECRET_KEY " -- new` + "\n = ", `"s3.secret_key", `} {
		db.expectFailure("SELECT * FROM s3("+slip+"'"+secret+"')", "")
	}
	shown += db.mustRun("CREATE TABLE counted AS SELECT (SELECT count(*) FROM " + from + "); SHOW CREATE TABLE counted")
	shown += db.mustRun("SHOW CREATE VIEW v") + fmt.Sprint(err) + db.mustRun("EXPLAIN "+query) + db.mustRun("SELECT * FROM information_schema.recent_queries")
	if strings.Contains(shown, server.Config.SecretKey) || strings.Contains(shown, server.Config.AccessKey) {
		t.Errorf("a key is shown:\n%s", shown)
	}
}

func TestAViewPassesFilesOn(t *testing.T) {
	db := openFilesDB(t)
	db.writeFile("pay.csv", "ann\t1\nbob\tsecret\n")
	from := local("pay.csv", "csv")
	db.mustRun("CREATE VIEW own AS SELECT * FROM " + from + " WHERE c1 = 'ann'; CREATE USER ann; GRANT ALL ON test.* TO ann")
	ann := db.as("ann")
	ann.expect("USE test; SET enable_strict_cast = true; SELECT c1 FROM own WHERE CAST(c2 AS INT) = 1", "ann")
	ann.expectFailure("CREATE VIEW mine AS SELECT * FROM "+from, "ADMIN_PRIV")
	db.expectFailure("CREATE MATERIALIZED VIEW m BUILD DEFERRED AS SELECT * FROM own", "cannot be read here")
}

func TestFilesAreReadOnTheFrontEndOfACluster(t *testing.T) {
	db, server := openTestCluster(t, 3), s3test.Start(t)
	db.mustRun(`CREATE TABLE t (k INT, v INT) DUPLICATE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 6; INSERT INTO t SELECT number, number % 7 FROM numbers("number" = "30000")`)
	db.mustRun(fmt.Sprintf(`SELECT * FROM t INTO OUTFILE "s3://%s/t_" FORMAT AS parquet PROPERTIES (%s)`, server.Bucket, server.Properties()))
	from := fmt.Sprintf(`s3("uri" = "s3://%s/t_*", "format" = "parquet", %s)`, server.Bucket, server.Properties())
	db.moveTo(1)
	for _, join := range []string{"@ a JOIN t b", "@ a JOIN [shuffle] t b", "@ a JOIN [broadcast] t b", "t a JOIN [shuffle] @ b", "t a LEFT JOIN @ b"} {
		query := "SELECT a.v, count(*), sum(b.k) FROM " + join + " ON a.k = b.k AND b.v = 3 AND b.k < 900 GROUP BY a.v"
		db.expectSame(strings.Replace(query, "@", from, 1), strings.Replace(query, "@", "t", 1))
	}
	db.expect("INSERT INTO t SELECT * FROM "+from+"; SELECT count(*) FROM t", "60000")
}
