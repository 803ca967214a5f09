// Package events defines a suite of web analytics: one table of generated page views, and queries on it.
package events

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"tidemark/bench/internal/cache"
	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/suite"
)

const rowsPerScale = 1_000_000

// Suite returns the events suite. Its scale counts millions of rows.
func Suite() suite.Definition {
	return suite.Definition{Name: "events", Scale: 10, Engines: []engine.Kind{engine.Tidemark, engine.DuckDB, engine.ClickHouse}, Open: open, Selective: selective}
}

// OnParquet returns the same suite on a Parquet file, which is not loaded.
func OnParquet() suite.Definition {
	return suite.Definition{Name: "events on Parquet", Scale: 10, Engines: []engine.Kind{engine.Tidemark, engine.DuckDB}, Open: open, OnParquet: true}
}

func table(rows int) suite.Table {
	key := []string{"site_id", "event_date", "user_id", "event_id"}
	t := suite.Table{Name: "events", Key: key, SortKey: key[:3], Unsorted: true, Rows: strconv.Itoa(rows)}
	add := func(kind string, fewValues bool, names ...string) {
		for _, name := range names {
			t.Columns = append(t.Columns, suite.Column{Name: name, Type: kind, NotNull: true, FewValues: fewValues})
		}
	}
	add("INT", false, "site_id")
	add("DATE", false, "event_date")
	add("BIGINT", false, "user_id", "event_id")
	add("DATETIME", false, "event_time")
	add("VARCHAR", false, "url", "title", "referrer", "search_phrase")
	add("TINYINT", false, "search_engine")
	add("VARCHAR", true, "country", "browser", "os", "device")
	add("INT", false, "region_id")
	add("BIGINT", false, "client_ip")
	add("SMALLINT", false, "screen_width", "campaign_id", "status")
	add("TINYINT", false, "is_refresh")
	add("INT", false, "load_ms", "duration_ms")
	add("DECIMAL(12,2)", false, "revenue")
	return t
}

func open(_ context.Context, store cache.Dir, scale float64) (*suite.Dataset, error) {
	rows := max(1, int(scale*rowsPerScale))
	t := table(rows)
	dir, err := store.Ensure(fmt.Sprintf("events1-scale%g", scale), func(dir string) error { return write(t.File(dir), rows) })
	return &suite.Dataset{Dir: dir, Tables: []suite.Table{t}, Queries: queries, Dialects: map[engine.Kind]*strings.Replacer{
		engine.DuckDB:     strings.NewReplacer("length(", "strlen("),
		engine.ClickHouse: strings.NewReplacer("lower(", "lowerUTF8(", "split_part(referrer, '/', 3)", "splitByChar('/', referrer)[3]"),
	}}, err
}

func write(path string, rows int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out, g := bufio.NewWriterSize(file, 1<<20), newGenerator(rows)
	for row := 0; row < rows && err == nil; row++ {
		_, err = out.Write(g.appendRow(out.AvailableBuffer(), row))
	}
	return errors.Join(err, out.Flush(), file.Close())
}
