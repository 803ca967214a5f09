package tpc

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"tidemark/bench/internal/answer"
	"tidemark/bench/internal/cache"
	"tidemark/bench/internal/engine"
)

// nullsSmallest gives DuckDB the order of NULLs that Doris has.
const nullsSmallest = "SET default_null_order = 'nulls_first_on_asc_last_on_desc'"

// dataset is what DuckDB supplies for a suite at one scale.
type dataset struct {
	dir     string // holds a file for each table
	Tables  []table
	Queries []string
	answers []answer.Rows
}

// openDataset makes whatever the cache lacks. The answers are an entry of their own, named after
// the adapted texts, so a change of text cannot meet an old answer.
func openDataset(ctx context.Context, store cache.Dir, s suite, scale float64) (*dataset, error) {
	d := &dataset{}
	name := fmt.Sprintf("%s1-scale%g", s.name, scale)
	ensure := func(name string, content any, fill func(*engine.Engine, string) error) (string, error) {
		const file = "content.json"
		dir, err := store.Ensure(name, func(dir string) error {
			if err := engine.WithReference(ctx, store, func(e *engine.Engine) error { return fill(e, dir) }); err != nil {
				return err
			}
			return writeJSON(filepath.Join(dir, file), content)
		})
		if err != nil {
			return "", err
		}
		return dir, readJSON(filepath.Join(dir, file), content)
	}
	var err error
	d.dir, err = ensure(name, d, func(duckDB *engine.Engine, dir string) error { return d.generate(duckDB, s, scale, dir) })
	if err != nil {
		return nil, err
	}
	if err := adapt(d.Queries, s.rewrites(scale)); err != nil {
		return nil, err
	}
	name += fmt.Sprintf("-answers-%08x", crc32.ChecksumIEEE([]byte(strings.Join(d.Queries, ";"))))
	_, err = ensure(name, &d.answers, func(duckDB *engine.Engine, _ string) error { return d.answer(duckDB) })
	return d, err
}

func (d *dataset) generate(duckDB *engine.Engine, s suite, scale float64, dir string) error {
	texts, err := duckDB.Run(engine.SQL(fmt.Sprintf(s.generate, scale), "SELECT query FROM "+s.name+"_queries() ORDER BY query_nr")...)
	if err != nil {
		return err
	}
	for _, row := range texts.Rows {
		d.Queries = append(d.Queries, strings.TrimRight(row[0], "; \n"))
	}
	if d.Tables, err = describeTables(duckDB, s.keys); err != nil {
		return err
	}
	for _, t := range d.Tables {
		if _, err := duckDB.Run(engine.SQL(t.export(dir))...); err != nil {
			return err
		}
	}
	return nil
}

func (d *dataset) answer(duckDB *engine.Engine) error {
	if _, err := d.load(duckDB); err != nil {
		return err
	}
	if _, err := duckDB.Query(nullsSmallest); err != nil {
		return err
	}
	for i, text := range d.Queries {
		result, err := duckDB.Query(text)
		if err != nil {
			return fmt.Errorf("query %d: %w", i+1, err)
		}
		d.answers = append(d.answers, result.Rows)
	}
	return nil
}

// load fills the tables, unless a kept database already holds them all.
func (d *dataset) load(e *engine.Engine) (time.Duration, error) {
	if d.checkCounts(e) == nil {
		return 0, nil
	}
	var statements []engine.Statement
	for _, t := range d.Tables {
		statements = append(statements, t.load(e.Kind, d.dir)...)
	}
	result, err := e.Run(statements...)
	if err != nil {
		return 0, err
	}
	log.Printf("%s: loaded in %.1f s", e.Kind, result.Elapsed.Seconds())
	return result.Elapsed, d.checkCounts(e)
}

func (d *dataset) checkCounts(e *engine.Engine) error {
	for _, t := range d.Tables {
		if rows, err := t.count(e); err != nil {
			return err
		} else if rows != t.Rows {
			return fmt.Errorf("%s has %s rows, want %s", t.Name, rows, t.Rows)
		}
	}
	return nil
}

func writeJSON(path string, content any) error {
	text, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

func readJSON(path string, content any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, content)
}
