package suite

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"log"
	"math/rand/v2"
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

// Dataset is a suite at one scale.
type Dataset struct {
	Dir     string `json:"-"` // the cache entry that holds a file for each table
	Tables  []Table
	Queries []string
	// Dialects respell the queries for the engines that need it.
	Dialects map[engine.Kind]*strings.Replacer `json:"-"`
}

func (d *Dataset) query(kind engine.Kind, number int) string {
	if dialect := d.Dialects[kind]; dialect != nil {
		return dialect.Replace(d.Queries[number-1])
	}
	return d.Queries[number-1]
}

// Derive reads the content of a cache entry. If the entry is missing, fill first sets the content,
// with an empty DuckDB and the entry's folder at hand.
func Derive[T any](ctx context.Context, store cache.Dir, name string, content *T, fill func(duckDB *engine.Engine, dir string) error) (string, error) {
	const file = "content.json"
	dir, err := store.Ensure(name, func(dir string) error {
		if err := engine.WithReference(ctx, store, func(e *engine.Engine) error { return fill(e, dir) }); err != nil {
			return err
		}
		text, err := json.Marshal(content)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, file), text, 0o600)
	})
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(filepath.Join(dir, file))
	if err != nil {
		return "", err
	}
	return dir, json.Unmarshal(text, content)
}

// answers are DuckDB's. Their entry is named after the texts, so a change of text cannot meet an old answer.
func (d *Dataset) answers(ctx context.Context, store cache.Dir) ([]answer.Rows, error) {
	var answers []answer.Rows
	name := fmt.Sprintf("%s-answers-%08x", filepath.Base(d.Dir), crc32.ChecksumIEEE([]byte(strings.Join(d.Queries, ";"))))
	_, err := Derive(ctx, store, name, &answers, func(duckDB *engine.Engine, _ string) error {
		_, err := d.load(duckDB, func(t Table) []engine.Statement {
			t.Unsorted = false // No answer depends on the order.
			return append(t.load(engine.DuckDB, d.Dir), engine.SQL(nullsSmallest)...)
		})
		if err != nil {
			return err
		}
		for i := range d.Queries {
			result, err := duckDB.Query(d.query(engine.DuckDB, i+1))
			if err != nil {
				return fmt.Errorf("query %d: %w", i+1, err)
			}
			answers = append(answers, result.Rows)
		}
		return nil
	})
	return answers, err
}

// sample returns a folder whose files hold a random tenth of each table's lines.
func (d *Dataset) sample(store cache.Dir) (string, error) {
	return store.Ensure(filepath.Base(d.Dir)+"-tenth", func(dir string) error {
		for _, t := range d.Tables {
			if err := copyTenth(t.File(d.Dir), t.File(dir)); err != nil {
				return err
			}
		}
		return nil
	})
}

func copyTenth(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	lines, out, random := bufio.NewScanner(bufio.NewReaderSize(source, 1<<20)), bufio.NewWriterSize(target, 1<<20), rand.NewPCG(1, 1)
	for first := true; lines.Scan(); first = false {
		if first || random.Uint64()%10 == 0 {
			fmt.Fprintf(out, "%s\n", lines.Bytes())
		}
	}
	return errors.Join(lines.Err(), out.Flush(), target.Close())
}

// Load is load, with each table sorted and compacted.
func (d *Dataset) Load(e *engine.Engine) error {
	_, err := d.load(e, func(t Table) []engine.Statement { return t.load(e.Kind, d.Dir) })
	return err
}

// load fills the tables, unless a kept database already holds them all.
func (d *Dataset) load(e *engine.Engine, fill func(Table) []engine.Statement) (time.Duration, error) {
	if d.checkCounts(e) == nil {
		return 0, nil
	}
	var statements []engine.Statement
	for _, t := range d.Tables {
		statements = append(statements, fill(t)...)
	}
	result, err := e.Run(statements...)
	if err != nil {
		return 0, err
	}
	log.Printf("%s: loaded in %.1f s", e.Kind, result.Elapsed.Seconds())
	return result.Elapsed, d.checkCounts(e)
}

func (d *Dataset) checkCounts(e *engine.Engine) error {
	for _, t := range d.Tables {
		if rows, err := t.Count(e); err != nil {
			return err
		} else if rows != t.Rows {
			return fmt.Errorf("%s has %s rows, want %s", t.Name, rows, t.Rows)
		}
	}
	return nil
}
