package engine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tidemark/internal/storage"
	"tidemark/internal/storage/shred"
)

// pathRow is the text of each nested column of a row, as it is written and must read back.
type pathRow [5]string

const pathColumns = "m, s, a, j, v"

var (
	pathTypes = pathRow{
		"MAP<STRING, INT>", "STRUCT<n: INT, tags: MAP<INT, ARRAY<STRING>>, doc: VARIANT>", "ARRAY<ARRAY<DOUBLE>>", "JSON", "VARIANT",
	}
	pathKeys   = []string{"a", "b", "a.b", "c", "b.c", "a.b.c", "d", "e", ""}
	pathModels = []struct{ keys, merge, properties string }{
		{keys: "DUPLICATE"},
		{keys: "UNIQUE"},
		{keys: "UNIQUE", properties: `PROPERTIES ("enable_unique_key_merge_on_write" = "false")`},
		{keys: "AGGREGATE", merge: "REPLACE_IF_NOT_NULL"},
		{keys: "AGGREGATE", merge: "REPLACE"},
	}
)

// pathMaker makes rows whose common keys, and the kinds under them, drift with shift.
type pathMaker struct {
	*rand.Rand
	shift int
	// dotted says whether keys have dots, and tidy whether a key keeps to one kind.
	dotted, tidy bool
}

func (g *pathMaker) key() string {
	for {
		if key := pathKeys[(g.IntN(1+g.IntN(len(pathKeys)))+g.shift)%len(pathKeys)]; g.dotted || !strings.Contains(key, ".") {
			return key
		}
	}
}

func (g *pathMaker) keys() (keys []string) {
	for range g.IntN(6) {
		if key := g.key(); !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (g *pathMaker) orNull(text string) string {
	if g.IntN(7) == 0 {
		return "null"
	}
	return text
}

func (g *pathMaker) object(depth int, variant bool) string {
	keys := g.keys()
	if variant {
		slices.Sort(keys)
	}
	for i, key := range keys {
		kind := (slices.Index(pathKeys, key) + depth + g.shift/3) % 6
		if !g.tidy && g.IntN(4) == 0 {
			kind = g.IntN(9)
		}
		value := []string{
			fmt.Sprint(g.IntN(9) - 2), `{}`, fmt.Sprintf(`"%d"`, g.IntN(5)), fmt.Sprint(g.IntN(5), ".5", strings.Repeat("0", g.IntN(2))), `{}`,
			fmt.Sprint(g.IntN(3) * 100), "true", `[3,{"a":1}]`, "null",
		}[kind]
		if value == `{}` && depth < 2 {
			value = g.object(depth+1, variant)
		} else if value == "null" && variant {
			value = "1e0"
		}
		keys[i] = fmt.Sprintf("%q:%s", key, value)
	}
	return "{" + strings.Join(keys, ",") + "}"
}

func (g *pathMaker) list(item func() string) string {
	items := make([]string, g.IntN(4))
	for i := range items {
		items[i] = g.orNull(item())
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (g *pathMaker) row() pathRow {
	entries, tags := g.keys(), g.keys()
	for i, key := range entries {
		entries[i] = fmt.Sprintf("%q:%s", key, g.orNull(fmt.Sprint(g.IntN(6))))
	}
	for i, key := range tags {
		tags[i] = fmt.Sprint(slices.Index(pathKeys, key), ":", g.orNull(g.list(func() string { return `"` + g.key() + `"` })))
	}
	row := pathRow{
		"{" + strings.Join(entries, ", ") + "}",
		fmt.Sprintf(`{"n":%s, "tags":%s, "doc":%s}`, g.orNull(fmt.Sprint(g.IntN(6))), g.orNull("{"+strings.Join(tags, ", ")+"}"), g.orNull(g.object(1, true))),
		g.list(func() string { return g.list(func() string { return fmt.Sprint(g.IntN(3), ".25") }) }),
		g.object(0, false), g.object(0, true),
	}
	for i := range row {
		if g.IntN(9) == 0 {
			row[i] = "NULL"
		}
	}
	return row
}

// number returns a path, from the columns of x, that compares with a small number.
func (g *pathMaker) number() string {
	dotted := pickOne(g.Rand, []string{g.key(), g.key() + "." + g.key(), g.key() + "." + g.key() + "." + g.key()})
	steps := pickOne(g.Rand, []string{fmt.Sprintf("$.%q", g.key()), fmt.Sprintf("$.%q.%q", g.key(), g.key())})
	numeric := pickOne(g.Rand, []string{"TINYINT", "BIGINT", "DOUBLE", "DECIMAL(4,1)"})
	return pickOne(g.Rand, []string{
		"x.m['" + g.key() + "']", "size(x.m)", "size(x.a)", "struct_element(x.s, 'n')", fmt.Sprintf("size(struct_element(x.s, 'tags')[%d])", g.IntN(4)),
		fmt.Sprintf("CAST(x.v['%s'] AS %s)", dotted, numeric), fmt.Sprintf("CAST(x.v['%s'] AS %s)", g.key(), numeric),
		fmt.Sprintf("CAST(struct_element(x.s, 'doc')['%s'] AS %s)", dotted, numeric), "CAST(x.v['" + dotted + "'] AS STRING)",
		"json_extract_int(x.j, '" + steps + "')", "json_extract_double(x.j, '" + steps + "')", "json_extract_int(x.j, '" + steps + "[0]')",
		"map_contains_key(x.m, '" + g.key() + "')", fmt.Sprintf("map_contains_key(x.s.tags, %d)", g.IntN(4)),
		"json_length(x.j, '" + steps + "')", "json_extract_bigint(x.v, '" + steps + "')",
	})
}

func (g *pathMaker) value() string {
	steps := pickOne(g.Rand, []string{fmt.Sprintf("$.%q", g.key()), fmt.Sprintf("$.%q.%q", g.key(), g.key())})
	return pickOne(g.Rand, []string{
		g.number(), g.number(), "x.v['" + g.key() + "']", "x.v['" + g.key() + "']['" + g.key() + "']", "struct_element(x.s, 'tags')", "struct_element(x.s, 'tags')[1]", "struct_element(x.s, 'doc')",
		"json_extract(x.j, '" + steps + "')", "json_extract_string(x.j, '" + steps + "')",
	})
}

func (g *pathMaker) query() string {
	test := g.number() + pickOne(g.Rand, []string{" > 2", " = 1", " <= 0", " IS NULL", " IS NOT NULL", " >= -5", " IN (1, 200)"})
	integer := "CAST(" + g.number() + " AS BIGINT)"
	return pickOne(g.Rand, []string{
		fmt.Sprintf("SELECT id, %s, %s FROM t x", g.value(), g.value()),
		fmt.Sprintf("SELECT id, %s FROM t x WHERE %s", g.value(), test),
		fmt.Sprintf("SELECT id, %s FROM t x WHERE id IN (%d, %d)", g.value(), g.IntN(20), g.IntN(20)),
		fmt.Sprintf("SELECT min(%s), max(%[1]s), count(%[1]s) FROM t x", g.number()),
		fmt.Sprintf("SELECT %s AS k FROM t x ORDER BY k DESC LIMIT 3", g.number()),
		fmt.Sprintf("SELECT y.id, %s FROM t y LEFT JOIN t x ON y.id = %s WHERE y.id < 4", g.value(), integer),
		fmt.Sprintf("SELECT id FROM t x WHERE %s IN (SELECT id FROM t WHERE id < 3)", integer),
		fmt.Sprintf("SELECT %s FROM (SELECT * FROM t UNION ALL SELECT * FROM t WHERE id < 5) x WHERE %s", g.value(), test),
		fmt.Sprintf("WITH w AS (SELECT * FROM t WHERE id %% 5 = 0) SELECT %s FROM w x JOIN w y USING (id) WHERE %s", g.value(), test),
		fmt.Sprintf("SELECT id, d['%s'] FROM (SELECT id, v['%s'] AS d FROM t) x", g.key(), g.key()),
	})
}

// pathModel is the rows of each id.
type pathModel map[int][]pathRow

func (m pathModel) write(keys, merge string, id int, row pathRow) {
	if keys == "DUPLICATE" || m[id] == nil {
		m[id] = append(m[id], row)
		return
	}
	for i, text := range row {
		if merge != "REPLACE_IF_NOT_NULL" || text != "NULL" {
			m[id][0][i] = text
		}
	}
}

func (m pathModel) text(ids ...int) string {
	var lines []string
	for _, id := range ids {
		for _, row := range m[id] {
			lines = append(lines, fmt.Sprint(id, "|", strings.Join(row[:], "|")))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func quotedUnlessNull(text string) string {
	if text == "NULL" {
		return text
	}
	return "'" + text + "'"
}

// Whole values are checked against the model, and paths against what the functions make of whole values.
func TestPathsAgainstAModel(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			g := &pathMaker{Rand: rand.New(rand.NewPCG(seed, 8)), dotted: seed%3 > 0, tidy: seed%4 < 2}
			tuning := storage.TinyTuning()
			if seed/5%2 == 1 {
				tuning.BlockRows, tuning.SegmentRows, tuning.NestedBlockBytes, tuning.NestedLoadBufferBytes = 20, 60, 1<<20, 1<<20
				tuning.Paths = shred.Tuning{Keys: 3 + g.IntN(40), LeastRows: 1 + g.IntN(3), Rarity: 100}
			}
			checkPaths(t, g, openTestDB(t, tuning), int(seed)%len(pathModels))
		})
	}
}

func checkPaths(t *testing.T, g *pathMaker, db *testDB, kind int) {
	t.Helper()
	keys, model := pathModels[kind].keys, pathModel{}
	play := func(r record) {
		t.Helper()
		if fault := db.play(r); fault != "" {
			t.Fatalf("%s\n%s", r.sql, fault)
		}
	}
	run := func(format string, args ...any) {
		t.Helper()
		play(record{command: "statement", arguments: "ok", sql: fmt.Sprintf(format, args...)})
	}
	columns := strings.Split(pathColumns, ", ")
	for i := range columns {
		columns[i] += " " + pathTypes[i] + " " + pathModels[kind].merge
	}
	run("CREATE TABLE t (id INT, %s) %s KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 1 %s", strings.Join(columns, ", "), keys, pathModels[kind].properties)
	for range 6 {
		g.shift += g.IntN(3)
		values, first := make([]string, 1+g.IntN(1<<g.IntN(8))), g.IntN(60)
		for i := range values {
			id, row := (first+i)%90, g.row()
			model.write(keys, pathModels[kind].merge, id, row)
			values[i] = fmt.Sprint("(", id)
			for _, text := range row {
				values[i] += ", " + quotedUnlessNull(text)
			}
		}
		run("INSERT INTO t VALUES %s)", strings.Join(values, "), "))
		id := g.IntN(60)
		switch action := g.IntN(7); {
		case action < 2:
			play(record{command: "compact", arguments: "t"})
			play(record{command: "restart"})
		case action == 2:
			run("DELETE FROM t WHERE id = %d", id)
			delete(model, id)
		case action < 5 && keys == "UNIQUE":
			replaced, last := g.row()[0], id+g.IntN(2)*5
			run("UPDATE t SET m = %s WHERE id BETWEEN %d AND %d", quotedUnlessNull(replaced), id, last)
			for key := id; key <= last; key++ {
				if model[key] != nil {
					model[key][0][0] = replaced
				}
			}
		}
		play(record{command: "query", arguments: "sorted", sql: fmt.Sprint("SELECT * FROM t WHERE id = ", id), rows: model.text(id)})
		play(record{command: "query", arguments: "sorted", sql: "SELECT * FROM t", rows: model.text(slices.Collect(maps.Keys(model))...)})
		for range 15 {
			query := g.query()
			run("SET enable_optimizer = false")
			want, err := db.run(query)
			if err != nil {
				t.Fatalf("%s\n%v", query, err)
			}
			run("SET enable_optimizer = true")
			play(record{command: "query", arguments: "sorted", sql: query, rows: want.table([]string{"sorted"})})
		}
	}
}

func TestScansReadPathsAndNotTheirColumns(t *testing.T) {
	db := openTestDB(t, storage.TinyTuning())
	if _, err := db.run(`
		CREATE TABLE t (id INT, m MAP<VARCHAR(9), INT>, s STRUCT<a: ARRAY<INT>>, j JSON, v VARIANT) DUPLICATE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 1;
		INSERT INTO t (id, m, v) SELECT number, map('k', number), concat('{"k": ', number, '}') FROM numbers("number" = "900");
		ADMIN COMPACT TABLE t`); err != nil {
		t.Fatal(err)
	}
	whole := regexp.MustCompile(`(?m)columns: (.*, )?t(#\d)?\.[msjv](, |$)`)
	for query, pattern := range map[string]string{
		"SELECT m['k'] FROM t":                                                          `paths: element_at\(t.m, 'k'\)`,
		"SELECT size(struct_element(s, 'a')) FROM t":                                    `paths: size\(struct_element\(t.s, `,
		"SELECT json_extract_int(j, '$.a.b') FROM t ORDER BY id LIMIT 1":                `paths: json_extract_int\(t.j, '\$.a.b'\)`,
		"SELECT id FROM t WHERE v['a']['b'] = 'x'":                                      `paths: CAST\(variant_path\(t.v, 'a.b'\) AS `,
		"SELECT CAST(x AS INT) FROM (SELECT v['a'] AS x FROM t) d":                      `paths: CAST\(variant_path\(t.v, 'a'\) AS INT\)\n`,
		"SELECT m['k'] FROM (SELECT m FROM t UNION ALL SELECT m FROM t) u":              `(?s)paths: .*paths: `,
		"WITH w AS (SELECT * FROM t LIMIT 5) SELECT a.m['k'], b.m['l'] FROM w a, w b":   `paths: .*'k'.*'l'`,
		"SELECT sum(m['k']) OVER (ORDER BY id) FROM t":                                  `paths: `,
		"SELECT e FROM t LATERAL VIEW explode(struct_element(s, 'a')) x AS e":           `paths: `,
		"SELECT 1 FROM t a JOIN t b ON a.m['k'] = b.id WHERE b.id % 9 = 1 AND b.id < 9": `RF\d+ -> element_at\(t.m, 'k'\)`,
	} {
		sink, err := db.run("EXPLAIN " + query)
		if text := sink.table(nil) + "\n"; err != nil || whole.MatchString(text) || !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("%s: %v\n%s", query, err, text)
		}
	}
}

func TestPathsHaveEstimates(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.answer(`CREATE TABLE t (id INT, m MAP<STRING, INT>, v VARIANT) DISTRIBUTED BY HASH (id) BUCKETS 1;
		INSERT INTO t SELECT number, map('few', number % 5, 'all', number), json_object('some', number % 700) FROM numbers("number" = "20000");
		ADMIN COMPACT TABLE t`)
	for path, want := range map[string]float64{"m['few']": 5, "m['all']": 20000, "CAST(v['some'] AS STRING)": 700} {
		plan := db.rowsOf("EXPLAIN SELECT %s FROM t GROUP BY 1", path)
		var got float64
		if found := regexp.MustCompile(`AGGREGATE.*~(\d+) rows`).FindStringSubmatch(plan); found != nil {
			got, _ = strconv.ParseFloat(found[1], 64)
		}
		if got < want/2 || got > want*2 {
			t.Errorf("%s has %g values:\n%s", path, want, plan)
		}
	}
}
