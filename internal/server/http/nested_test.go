package http

import (
	"net/http"
	"os"
	"strings"
	"testing"
)

const nestedRows = `CREATE TABLE t (id INT, list ARRAY<INT>, tally MAP<STRING, DATE>, ship STRUCT<name:VARCHAR(4), crew:ARRAY<DOUBLE>>,
	doc JSON, v VARIANT<'n': INT>) UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 1`

func TestNestedValuesInText(t *testing.T) {
	const want = `1|[1, null]|{"a":"2031-05-17"}|{"name":"Ærø", "crew":[0.5]}|{"b":1.50,"a":null}|{"m":[true],"n":7} 2|NULL|NULL|NULL|NULL|NULL`
	wide := strings.Replace(nestedRows, "VARCHAR(4)", "VARCHAR(5)", 1)
	for _, c := range [][]string{
		{"1\t[1,NULL]\t{'a': 2031-05-17}\t{Ærø, [.5]}\t{\"b\": 1.50, \"a\": null}\t{\"n\": \"7\", \"m\": [true]}\n2\t\\N\t\t\\N\t\tnull\n"},
		{`{"id":1,"list":[1e0,null],"tally":{"a":"2031-05-17"},"ship":{"x":0,"CREW":[0.5],"name":"\u00c6rø"},"doc":{"b": 1.50,"a":null},"v":{"n":7,"m":[true]}}` +
			"\n" + `{"id":2,"doc":null}`, "format: json"},
		{`{"r":[1,"[1, null]","{\"a\":\"2031-05-17\"}","{\"name\":\"Ærø\",\"crew\":[0.5]}","{\"b\":1.50,\"a\":null}","{\"n\":7,\"m\":[true]}"]}` + "\n" + `{"r":[2]}`,
			"format: json", `jsonpaths: ["$.r[0]", "$.r[1]", "$.r[2]", "$.r[3]", "$.r[4]", "$.r[5]"]`},
	} {
		f := newFixture(t, wide)
		f.succeeds(f.load(c[0], c[1:]...))
		f.expect("SELECT * FROM t ORDER BY id", want)
		f.expectCode(0, `"data":[[1,[1,null],{"a":"2031-05-17"},{"name":"Ærø","crew":[0.5]},{"b":1.50,"a":null},{"m":[true],"n":7}]]`,
			runSQL, `{"stmt": "SELECT * FROM t WHERE id = 1"}`)
	}
}

func TestBadNestedValuesSayWhereTheyAre(t *testing.T) {
	f := newFixture(t, nestedRows)
	deep := strings.Repeat("[", 101) + strings.Repeat("]", 101)
	body := `{"id":1,"list":[1,"x"]}
{"id":2,"ship":{"crew":[1,{}]}}
{"id":3,"doc":"{oops"}
{"id":4,"v":{"n":2.5,"m":1}}
{"id":5,"tally":[]}
{"id":6,"ship":{"name":"longer"}}
{"id":7,"doc":` + deep + "}"
	status, log := f.fetch(f.load(body, "format: json").ErrorURL, "root")
	for _, want := range []string{
		`line 1: column 'list': at $[1]: 'x' is not a valid INT`, `line 2: column 'ship': at $.crew[1]: '{}' is not a valid DOUBLE`,
		`line 3: column 'doc': '{oops' is not a valid JSON: malformed JSON at byte 2`, `at $.n: '2.5' is not a valid INT`,
		`line 5: column 'tally': '[]' is not a valid MAP`, `at $.name: 'longer' has 6 bytes`, "deeper than the limit of 100",
	} {
		if status != http.StatusOK || !strings.Contains(log, want) {
			t.Errorf("got %d, and no %s in\n%s", status, want, log)
		}
	}

	// What does not convert is NULL, and what is past a limit is still rejected.
	f.counts(f.load(body, "format: json", "strict_mode: false", "max_filter_ratio: 1"), 5, 2, 0)
	f.expect("SELECT * FROM t ORDER BY id", `1|[1, null]|NULL|NULL|NULL|NULL 2|NULL|NULL|{"name":null, "crew":[1, null]}|NULL|NULL `+
		`3|NULL|NULL|NULL|NULL|NULL 4|NULL|NULL|NULL|NULL|{"m":1,"n":2} 5|NULL|NULL|NULL|NULL|NULL`)
}

func TestFlexibleUpdatesKeepNestedValues(t *testing.T) {
	f := newFixture(t, nestedRows+`; ALTER TABLE t ENABLE FEATURE "UPDATE_FLEXIBLE_COLUMNS"`)
	const flexible = "unique_key_update_mode: UPDATE_FLEXIBLE_COLUMNS"
	f.succeeds(f.load(`{"id":1,"list":[1],"doc":{},"v":{"a":1}}`, "format: json", flexible))
	f.succeeds(f.load(`{"id":1,"doc":null}`+"\n"+`{"id":2,"list":[]}`+"\n"+`{"id":1,"ship":{"name":"gull"}}`, "format: json", flexible))
	f.expect("SELECT * FROM t ORDER BY id", `1|[1]|NULL|{"name":"gull", "crew":null}|NULL|{"a":1} 2|[]|NULL|NULL|NULL|NULL`)
}

func TestNestedColumnsOfFilesConvert(t *testing.T) {
	for _, format := range []string{"parquet", "orc", "arrow"} {
		body, err := os.ReadFile("../../format/columnar/testdata/nested." + format)
		if err != nil {
			t.Fatal(err)
		}
		f := newFixture(t, `CREATE TABLE t (id BIGINT NOT NULL AUTO_INCREMENT, grid ARRAY<ARRAY<STRING>>, pair STRING, nested VARIANT, fleets JSON,
			record STRUCT<extra:INT, ship:MAP<STRING, STRING>, sum:DOUBLE>) DUPLICATE KEY(id)`)
		f.succeeds(f.load(string(body), "format: "+format))
		f.expect("SELECT * EXCEPT (id) FROM t ORDER BY id LIMIT 2",
			`[["1", null], [], null, ["-2"]]|["a", null]|[]|{"1":[],"2":[{"Name":"neap","built":null}]}|{"extra":null, "ship":null, "sum":-1.5} `+
				`[]|["b", "a"]|[{"a":1,"b":"x"}]|{"3":null}|{"extra":null, "ship":{"Name":null, "built":"1999-02-03"}, "sum":null}`)
	}
}
