package suite

import (
	"context"
	"fmt"
	"path/filepath"

	"tidemark/bench/internal/cache"
	"tidemark/bench/internal/engine"
)

// asParquet returns the file of each table, which DuckDB writes with its defaults, in the order of the source.
func (d *Dataset) asParquet(ctx context.Context, store cache.Dir) (map[string]string, error) {
	files := map[string]string{}
	for _, t := range d.Tables {
		name := t.Name + ".parquet"
		dir, err := Derive(ctx, store, filepath.Base(d.Dir)+"-"+name, new(struct{}), func(duckDB *engine.Engine, dir string) error {
			_, err := duckDB.Query(fmt.Sprintf("COPY (FROM %s) TO %s (FORMAT parquet)", t.ReadCSV(d.Dir), engine.Quote(filepath.Join(dir, name))))
			return err
		})
		if err != nil {
			return nil, err
		}
		files[t.Name] = filepath.Join(dir, name)
	}
	return files, nil
}

// view gives a Parquet file the table's name.
func (t Table) view(kind engine.Kind, file string) []engine.Statement {
	from := fmt.Sprintf(`local("file_path" = %s, "format" = "parquet")`, engine.Quote(file))
	if kind == engine.DuckDB {
		from = fmt.Sprintf("read_parquet(%s)", engine.Quote(file))
	}
	return engine.SQL(fmt.Sprintf("CREATE OR REPLACE VIEW %s AS SELECT * FROM %s", t.Name, from))
}
