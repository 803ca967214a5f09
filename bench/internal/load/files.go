package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"tidemark/bench/internal/answer"
	"tidemark/bench/internal/cache"
	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/suite"
)

// input is a case's file, and the answers that the checks must give once it is loaded.
type input struct {
	file    string
	answers []answer.Rows
}

// checks total every column, and list about one row in a thousand.
func checks(t suite.Table, kind engine.Kind) []string {
	length := "length"
	if kind == engine.DuckDB {
		length = "strlen"
	}
	totals := t.List(func(c suite.Column) string {
		switch c.Type {
		case "VARCHAR":
			return fmt.Sprintf("sum(%s(%s)), max(%[2]s)", length, c.Name)
		case "DATE", "DATETIME":
			return fmt.Sprintf("min(%s), max(%[1]s)", c.Name)
		case "BIGINT":
			return fmt.Sprintf("sum(%s %% 1000003)", c.Name)
		}
		return "sum(" + c.Name + ")"
	})
	return []string{
		fmt.Sprintf("SELECT count(*), %s FROM %s", totals, t.Name),
		fmt.Sprintf("SELECT * FROM %s WHERE event_id %% 1009 = 0 ORDER BY event_id", t.Name),
	}
}

// prepare makes what the cache lacks of a case's input.
func prepare(ctx context.Context, store cache.Dir, data *suite.Dataset, c loadCase) (in input, err error) {
	t, entry := data.Tables[0], filepath.Base(data.Dir)
	if in.file = t.File(data.Dir); c.encoding.name != "" {
		dir, err := suite.Derive(ctx, store, entry+"-"+c.encoding.name, new(struct{}), func(duckDB *engine.Engine, dir string) error {
			_, err := duckDB.Query(fmt.Sprintf("COPY (FROM %s) TO %s (%s)",
				t.ReadCSV(data.Dir), engine.Quote(filepath.Join(dir, c.encoding.name)), c.encoding.write))
			return err
		})
		if err != nil {
			return in, err
		}
		in.file = filepath.Join(dir, c.encoding.name)
	}
	rows := "FROM " + t.ReadCSV(data.Dir)
	if entry += "-contents"; c.groups {
		columns := t.List(func(c suite.Column) string { return fmt.Sprintf("%s(%s) AS %[2]s", aggregation(t, c), c.Name) })
		entry, rows = entry+"-grouped", fmt.Sprintf("SELECT %s %s GROUP BY %s", columns, rows, strings.Join(t.SortKey, ", "))
	}
	_, err = suite.Derive(ctx, store, entry, &in.answers, func(duckDB *engine.Engine, _ string) error {
		for _, check := range checks(t, engine.DuckDB) {
			result, err := duckDB.Query(fmt.Sprintf("WITH %s AS (%s) %s", t.Name, rows, check))
			if err != nil {
				return err
			}
			in.answers = append(in.answers, result.Rows)
		}
		return nil
	})
	return in, err
}

func (in input) check(e *engine.Engine, t suite.Table) error {
	for i, check := range checks(t, e.Kind) {
		result, err := e.Query(check)
		if err == nil {
			err = answer.Check(result.Rows, in.answers[i])
		}
		if err != nil {
			return fmt.Errorf("%s: %w", check, err)
		}
	}
	return nil
}

// warm reads the file into the page cache.
func (in input) warm() error {
	file, err := os.Open(in.file)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, file)
	return errors.Join(err, file.Close())
}
