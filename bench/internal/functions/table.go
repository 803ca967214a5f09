package functions

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"tidemark/bench/internal/cache"
	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/suite"
)

// columns gives each column's values in DuckDB's SQL. <n> is a new number below n, drawn from the
// row's id, and <word> a word, of which some are not ASCII.
var columns = []struct{ name, kind, value string }{
	{"id", "BIGINT", "id"},
	{"part", "INT", "<1000>"},
	{"tiny", "INT", "1 + <20>"},
	{"flag", "BOOLEAN", "<2>"},
	{"n", "INT", "<2000001> - 1000000"},
	{"m", "INT", "1 + <1000000>"},
	{"gap", "INT", "CASE WHEN <5> > 0 THEN <100000> END"},
	{"big", "BIGINT", "<2000000000000000> - 1000000000000000"},
	{"price", "DECIMAL(12,2)", "<10000000> * 0.01"},
	{"rate", "DECIMAL(4,2)", "<30> * 0.01"},
	{"wide", "DECIMAL(30,10)", "<1000000000000> || '.' || <10000000000>"},
	{"x", "DOUBLE", "(1 + <1000000000000>) / 1e9"},
	{"y", "DOUBLE", "(<2000000000000> + 0.5) / 1e12 - 1"},
	{"day", "DATE", "DATE '2015-01-01' + <3650>::INT"},
	{"due", "DATE", "DATE '2015-01-01' + <3650>::INT"},
	{"seen", "DATETIME", moment},
	{"until", "DATETIME", moment},
	{"fine", "DATETIME(6)", "make_timestamp(1420070400000000 + <315360000000000>)"},
	{"kind", "VARCHAR", "['ebb', 'flood', 'neap', 'spring', 'slack', 'surge'][1 + <6>]"},
	{"port", "VARCHAR", "'port ' || <50>"},
	{"digits", "VARCHAR", "<10000000>"},
	{"stamp", "VARCHAR", moment},
	{"url", "VARCHAR", "'https://' || <plain> || <2000> || '.example.com/' || <plain> || '/' || <plain> || '?id=' || <1000000000>"},
	{"phrase", "VARCHAR", "concat_ws(' ', <word>, <word>, <word>, <word>, <word>, CASE WHEN <2> > 0 THEN <word> END)"},
	{"note", "VARCHAR", "CASE <4> WHEN 0 THEN NULL WHEN 1 THEN '' ELSE <word> || <100000> END"},
}

const (
	moment     = "make_timestamp((1420070400 + <315360000>) * 1000000)"
	plainWords = "tide harbour pier quay buoy anchor current estuary lighthouse mooring sandbar channel breakwater ferry gull " +
		"kelp lagoon reef shoal wharf dune inlet jetty keel mast rudder sail swell wake beacon"
	allWords = plainWords + " North Atlantic Coast marée Küste маяк 潮汐"
)

func selectRows(rows int) string {
	pickFrom := func(words string) string {
		return fmt.Sprintf("['%s'][1 + <%d>]", strings.ReplaceAll(words, " ", "', '"), len(strings.Fields(words)))
	}
	var values []string
	for _, c := range columns {
		values = append(values, strings.NewReplacer("<word>", pickFrom(allWords), "<plain>", pickFrom(plainWords)).Replace(c.value))
	}
	draws := 0
	list := regexp.MustCompile(`<\d+>`).ReplaceAllStringFunc(strings.Join(values, ", "), func(bound string) string {
		draws++
		return fmt.Sprintf("(hash(id * 64 + %d) %% %s)::BIGINT", draws, strings.Trim(bound, "<>"))
	})
	return fmt.Sprintf("SELECT %s FROM range(%d) r(id)", list, rows)
}

// open makes the table's file, if the cache lacks it.
func open(ctx context.Context, store cache.Dir, rows int) (*suite.Dataset, error) {
	t := suite.Table{Name: "samples", Key: []string{"id"}, Rows: strconv.Itoa(rows)}
	for _, c := range columns {
		t.Columns = append(t.Columns, suite.Column{Name: c.name, Type: c.kind, NotNull: c.name != "gap" && c.name != "note"})
	}
	dir, err := store.Ensure(fmt.Sprint("functions1-rows", rows), func(dir string) error {
		return engine.WithReference(ctx, store, func(e *engine.Engine) error {
			_, err := e.Query(fmt.Sprintf("COPY (%s) TO %s (%s)", selectRows(rows), engine.Quote(t.File(dir)), suite.CSVOptions))
			return err
		})
	})
	return &suite.Dataset{Dir: dir, Tables: []suite.Table{t}}, err
}
