package engine

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/storage"
)

func (db *testDB) rowsOf(format string, args ...any) string {
	db.t.Helper()
	text := fmt.Sprintf(format, args...)
	sink, err := db.run(text)
	if err != nil {
		db.t.Fatalf("%s: %v", text, err)
	}
	return sink.table([]string{"sorted"})
}

func (db *testDB) skipsByIndex(query string) bool {
	db.t.Helper()
	return strings.Contains(db.rowsOf("EXPLAIN ANALYZE %s", query), "index_skipped_rows=")
}

// indexCases draws rows and conditions from few values, so that they meet.
type indexCases struct {
	*rand.Rand
	// arrays makes the column list an ARRAY, and not an INT.
	arrays bool
}

func (c indexCases) pick(choices ...string) string { return choices[c.IntN(len(choices))] }

func (c indexCases) word() string { return c.pick("ebb", "Ebbing", "flood", "neap", "the", "潮") }

func (c indexCases) row() string {
	orNull := func(value string) string { return c.pick(value, value, value, value, "NULL") }
	list := fmt.Sprint(c.IntN(8))
	if c.arrays {
		list = "[" + list + ", " + orNull("3") + "]"
	}
	return fmt.Sprintf("(%d, %d, %s, %s, %s, %s)", c.IntN(40), c.IntN(2), orNull(fmt.Sprint(c.IntN(8))), orNull("'"+c.word()+"'"),
		orNull(fmt.Sprintf("'%s %s-%s'", c.word(), c.word(), c.word())), orNull(list))
}

func (c indexCases) condition(depth int) string {
	if depth > 0 && c.IntN(3) > 0 {
		return c.pick("", "", "NOT ") + "(" + c.condition(depth-1) + c.pick(" AND ", " OR ") + c.condition(depth-1) + ")"
	}
	n, compare, not := c.IntN(9), c.pick("=", "!=", "<", "<=", ">", ">=", "<=>"), c.pick("", "", "NOT ")
	return c.pick(
		fmt.Sprintf("%s %s %d", c.pick("n", "id", "n"), compare, n),
		fmt.Sprintf("n %sBETWEEN %d AND %d", not, n, n+2),
		fmt.Sprintf("n %sIN (%d, %s)", not, n, c.pick("1", "2.5", "NULL")),
		fmt.Sprintf("%s IS %sNULL", c.pick("n", "tag", "body", "list"), not),
		fmt.Sprintf("tag %s '%s'", compare, c.word()),
		fmt.Sprintf("body = '%s %s-%s'", c.word(), c.word(), c.word()),
		fmt.Sprintf("%s %sLIKE '%s%s%s'", c.pick("tag", "body"), not, c.pick("", "%", "_"), c.word(), c.pick("%", "", "_%d", " e%")),
		fmt.Sprintf("%s%s(%s, '%s')", not, c.pick("starts_with", "ends_with"), c.pick("tag", "body"), c.word()),
		fmt.Sprintf(map[bool]string{true: "%sarray_contains(list, %s)", false: "%slist = %s"}[c.arrays], not, c.pick(fmt.Sprint(n), "3", "NULL", "1.5")),
		fmt.Sprintf("%s %sMATCH_%s '%s'", c.pick("tag", "body", "body"), not, c.pick("ANY", "ALL", "PHRASE", "PHRASE_PREFIX", "REGEXP"),
			c.word()+c.pick("", " "+c.word(), " ebb ~1")),
	)
}

// TestIndexesChangeNoAnswer asks the same with and without indexes, between writes that replace and delete rows.
func TestIndexesChangeNoAnswer(t *testing.T) {
	const manual = `PROPERTIES ("disable_auto_compaction" = "true"`
	for name, model := range map[string]string{
		"duplicate": "DUPLICATE KEY (id) " + manual + ")",
		"compacted": "UNIQUE KEY (id)",
		"on write":  "UNIQUE KEY (id) " + manual + ")",
		"on read":   "UNIQUE KEY (id) " + manual + `, "enable_unique_key_merge_on_write" = "false")`,
		"final":     "ENGINE = ReplacingMergeTree PARTITION BY part ORDER BY id",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db, c, skipped := openTestDB(t, storage.TinyTuning()), indexCases{rand.New(rand.NewPCG(uint64(len(model)), 0)), name != "final"}, 0
			db.rowsOf(`CREATE TABLE t (id INT, part INT, n INT NULL, tag VARCHAR(8) NULL, body STRING NULL, list %s NULL,
				INDEX a (id), INDEX b (tag), INDEX c (body) PROPERTIES ("parser" = "unicode"), INDEX d (body) USING NGRAM_BF) %s`,
				map[bool]string{true: "ARRAY<INT>", false: "INT"}[c.arrays], model)
			for round := range 6 {
				for range 2 {
					rows := make([]string, 1+c.IntN(40))
					for i := range rows {
						rows[i] = c.row()
					}
					db.rowsOf("INSERT INTO t VALUES %s", strings.Join(rows, ", "))
				}
				db.rowsOf("DELETE FROM t WHERE id < 9 AND %s", c.condition(0))
				db.rowsOf("%s; BUILD INDEX a ON t", []string{
					`ALTER TABLE t DROP INDEX IF EXISTS e, DROP INDEX IF EXISTS f, SET ("bloom_filter_columns" = "n,list")`,
					"ALTER TABLE t ADD INDEX e (n), ADD INDEX f (list)",
				}[round%2])
				for range 50 {
					query := fmt.Sprintf("SELECT %s FROM t FINAL WHERE %s", c.pick("*", "id", "count(*), max(n)"), c.condition(2)+c.pick("", " AND part = 1"))
					if got, want := db.rowsOf("%s", query), db.rowsOf("%s", strings.Replace(query, "SELECT",
						"SELECT /*+ SET_VAR(enable_inverted_index_query = false) */", 1)); got != want {
						t.Fatalf("%s\n%s", query, mismatch(got, want))
					}
					if skipped < 10 && db.skipsByIndex(query) {
						skipped++
					}
				}
			}
			if skipped < 10 {
				t.Errorf("only %d queries used an index", skipped)
			}
		})
	}
}

func TestIndexesOfVariantsChangeNoAnswer(t *testing.T) {
	for _, parser := range []string{"none", "english"} {
		db, c, skipped := openTestDB(t, storage.TinyTuning()), indexCases{Rand: rand.New(rand.NewPCG(3, 0))}, 0
		db.rowsOf(`CREATE TABLE t (id INT, v VARIANT, INDEX i (v) PROPERTIES ("parser" = "%s")) UNIQUE KEY (id)`, parser)
		value := func() string {
			return c.pick(`"`+c.word()+`"`, `"`+c.word()+`\\n`+c.word()+`"`, "7", "true", `["`+c.word()+`"]`, `{"ebb":"`+c.word()+`"}`, "{}", `""`, "null")
		}
		for range 90 {
			db.rowsOf(`INSERT INTO t VALUES (%d, '{"%s": %s, "o": {"a": %s}}')`, c.IntN(60), c.pick("a", "b", "o.a"), value(), value())
		}
		db.rowsOf("INSERT INTO t VALUES (70, NULL), (71, '7'); ADMIN COMPACT TABLE t; UPDATE t SET v = '{}' WHERE id < 5")
		for range 400 {
			path := c.pick("v['a']", "v['o']", "v['o']['a']", "v.o.a.ebb", "json_extract_string(v, '$.b')", "CAST(v['a'] AS STRING)")
			text := c.pick(c.word(), c.word(), "nebb", "7", "true", "", "{}", `{"ebb":"neap"}`, `["neap"]`, c.word()+" "+c.word(), `ebb\nflood`)
			operator := c.pick("=", "=", "!=", ">", "LIKE", "NOT MATCH_ANY", "MATCH_ANY", "MATCH_ALL", "MATCH_PHRASE", "MATCH_PHRASE_PREFIX")
			test := c.pick("%s %s '%s'", "%s %s '%s'", "%[1]s IS NULL OR %[1]s %s '%s'", "%[1]s IS NOT NULL AND %[1]s MATCH_REGEXP '^n|b.$' OR %[1]s %s '%s'")
			query := "id FROM t WHERE " + fmt.Sprintf(test, path, operator, text)
			if got, want := db.rowsOf("SELECT %s", query), db.rowsOf("SELECT /*+ SET_VAR(enable_inverted_index_query = false) */ %s", query); got != want {
				t.Fatalf("%s\n%s", query, mismatch(got, want))
			}
			if db.skipsByIndex("SELECT " + query) {
				skipped++
			}
		}
		if skipped < 40 {
			t.Errorf("only %d queries used the index whose parser is %s", skipped, parser)
		}
	}
}

func (db *testDB) indexFiles() (paths []string) {
	folder := db.config.FS.PathJoin(db.config.Dir, "segments")
	names, err := db.config.FS.List(folder)
	if err != nil {
		db.t.Fatal(err)
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		if strings.Contains(name, ".idx") {
			paths = append(paths, db.config.FS.PathJoin(folder, name))
		}
	}
	return paths
}

func (db *testDB) rewriteFile(from, to string, edit func([]byte) []byte) {
	db.t.Helper()
	file, err := db.config.FS.Open(from)
	db.must(err)
	data, err := io.ReadAll(file)
	db.must(err)
	db.must(file.Close())
	db.putDataFile(to, edit(data))
}

func TestIndexFiles(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.rowsOf(`CREATE TABLE t (id INT, code STRING, INDEX by_code (code)) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 2;
		INSERT INTO t SELECT number, number * 7919 %% 100003 FROM numbers("number" = "60000")`)
	const query = "SELECT id FROM t WHERE code IN ('7919', '15838')"
	check := func(when string, indexed bool) {
		t.Helper()
		if got := db.rowsOf(query); got != "1\n2" || db.skipsByIndex(query) != indexed {
			t.Fatalf("%s: got %q, want an index used: %v", when, got, indexed)
		}
	}
	check("after a load", true)
	db.rowsOf("INSERT INTO t VALUES (5, 'x'), (6, 'y'), (7, 'z'), (8, 'w'); ADMIN COMPACT TABLE t")
	check("after a compaction", true)
	db.close() // which waits until the replaced files are gone
	db.open()
	if db.skipsByIndex("SELECT id FROM t WHERE code > '5'") {
		t.Error("an index is used for half of the rows")
	}

	paths := db.indexFiles()
	for name, damage := range map[string]func([]byte) []byte{
		"a flipped bit":  func(data []byte) []byte { data[len(data)-9] ^= 1; return data },
		"a lost page":    func(data []byte) []byte { return data[:len(data)/8192*8192] },
		"a stub of one":  func(data []byte) []byte { return data[:len(data)/8192*8192+2] },
		"an empty file":  func([]byte) []byte { return nil },
		"shuffled pages": func(data []byte) []byte { return data[8192:] },
	} {
		db.close()
		for _, path := range paths {
			db.rewriteFile(path, path+".new", func(data []byte) []byte { return data[:100] })
			db.rewriteFile(path, path, damage)
		}
		db.open()
		if got := db.rowsOf(query); got != "1\n2" {
			t.Fatalf("with %s: got %q", name, got)
		}
		db.rowsOf("BUILD INDEX by_code ON t")
		if check("rebuilt after "+name, true); !slices.Equal(db.indexFiles(), paths) {
			t.Fatalf("after %s there are the files %v, want %v", name, db.indexFiles(), paths)
		}
	}

	await := func(what string, done func() bool) {
		t.Helper()
		for start := time.Now(); !done(); time.Sleep(time.Millisecond) {
			if time.Since(start) > time.Minute {
				t.Fatalf("upkeep never %s", what)
			}
		}
	}
	db.rowsOf("DROP INDEX by_code ON t")
	check("dropped", false)
	await("deletes the files", func() bool { return len(db.indexFiles()) == 0 })
	db.rowsOf("CREATE INDEX again ON t (code)")
	await("indexes the old rows", func() bool { return slices.Equal(db.indexFiles(), paths) })
	db.rowsOf("BUILD INDEX again ON t")
	check("built for old rows", true)
	for _, show := range []string{"BUILD INDEX WHERE AlterInvertedIndexes = 'again' AND", "ALTER TABLE COLUMN WHERE"} {
		if got := db.rowsOf("SHOW %s TableName = 't' ORDER BY JobId DESC LIMIT 1", show); !strings.Contains(got, "|FINISHED|") {
			t.Errorf("SHOW %s lists %q", show, got)
		}
	}
	db.rowsOf("DROP TABLE t FORCE")
	db.close()
	if db.open(); len(db.indexFiles()) > 0 {
		t.Errorf("a dropped table leaves %v", db.indexFiles())
	}
}

// TestIndexesUnderChangeAndCrash compares, within single statements, a filter that indexes serve with one that they do not.
func TestIndexesUnderChangeAndCrash(t *testing.T) {
	const balanced = "SELECT (SELECT count(*) FROM t WHERE n = %d) - (SELECT count(*) FROM t WHERE n + id - id = %[1]d)"
	disk := vfs.NewCrashableMem()
	db := openTestDB(t, storage.TinyTuning())
	db.close()
	db.config.FS = disk
	db.open()
	db.rowsOf("CREATE TABLE t (id INT, n INT, INDEX lead (id)) UNIQUE KEY (id)")
	other := &testDB{t: t, engine: db.engine, sessions: db.sessions}
	other.connect("other")
	var changing sync.WaitGroup
	defer changing.Wait()
	changing.Go(func() {
		for range 15 {
			if _, err := other.run("CREATE INDEX i ON t (n); BUILD INDEX i ON t; DROP INDEX i ON t"); err != nil {
				t.Error(err)
			}
		}
		if _, err := other.run("CREATE INDEX i ON t (n)"); err != nil {
			t.Error(err)
		}
	})
	for round := range 40 {
		db.rowsOf(`INSERT INTO t SELECT number * 7 %% 50, (number + %d) %% 5 FROM numbers("number" = "%d")`, round, 50-round)
		if got := db.rowsOf(balanced, round%5); got != "0" {
			t.Fatalf("round %d: an index changes a count by %s", round, got)
		}
		if round%8 > 0 {
			continue
		}
		crashed := &testDB{t: t, config: db.config}
		crashed.config.FS = disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: rand.New(rand.NewPCG(uint64(round), 0))})
		crashed.open()
		const query = "SELECT * FROM t WHERE n = 1 OR id = 14"
		if got, want := crashed.rowsOf(query), db.rowsOf(query); got != want {
			t.Errorf("after a crash in round %d: %s", round, mismatch(got, want))
		}
		crashed.close()
	}
}
