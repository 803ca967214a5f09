package fileload

import (
	"database/sql"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql"

	"tidemark/internal/client"
	"tidemark/internal/engine"
	"tidemark/internal/server"
)

// fixture is a server, and a folder of files to load into its table shop.t.
type fixture struct {
	*testing.T
	client  *client.Client
	db      *sql.DB
	dir     string
	stdin   string
	address string
}

func newFixture(t *testing.T) *fixture {
	const anyPort = "127.0.0.1:0"
	config := engine.Config{Dir: t.TempDir(), MemoryLimit: 1 << 30, Workers: 2, Logger: slog.New(slog.DiscardHandler)}
	node, err := server.Start(server.Config{Engine: config, MySQLAddr: anyPort, HTTPAddr: anyPort})
	f := &fixture{T: t, dir: t.TempDir()}
	f.check(err)
	f.address = node.HTTPAddr()
	f.client, err = client.New(f.address, client.Login{User: "root"})
	f.check(err)
	f.db, err = sql.Open("mysql", "root@tcp("+node.MySQLAddr()+")/")
	f.check(err)
	t.Cleanup(func() {
		f.client.Close()
		f.check(f.db.Close())
		f.check(node.Stop())
	})
	return f
}

func (f *fixture) check(err error) {
	if f.Helper(); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) execute(statements ...string) {
	f.Helper()
	for _, statement := range statements {
		f.check(f.client.Execute(f.Context(), statement))
	}
}

func (f *fixture) write(name, content string) string {
	path := filepath.Join(f.dir, name)
	f.check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// load returns all that the command says, and then any error.
func (f *fixture) load(edit func(*Options), patterns ...string) string {
	options := NewOptions()
	if options.Table = (client.Table{Database: "shop", Name: "t"}); edit != nil {
		edit(&options)
	}
	f.check(options.Validate())
	var out strings.Builder
	if err := Run(f.Context(), f.client, &options, patterns, &Terminal{In: strings.NewReader(f.stdin), Out: &out, Err: &out}); err != nil {
		out.WriteString("error: " + err.Error())
	}
	return strings.ReplaceAll(out.String(), f.dir+"/", "")
}

// query returns a line for each row, with bars between its values.
func (f *fixture) query(query string) string {
	rows, err := f.db.QueryContext(f.Context(), query)
	f.check(err)
	defer rows.Close()
	columns, err := rows.Columns()
	f.check(err)
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	var lines []string
	for rows.Next() {
		f.check(rows.Scan(targets...))
		var cells []string
		for _, value := range values {
			if !value.Valid {
				value.String = "NULL"
			}
			cells = append(cells, value.String)
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	f.check(rows.Err())
	return strings.Join(lines, "\n")
}

func (f *fixture) expectRows(what, query, want string) {
	f.Helper()
	if got := f.query(query); got != want {
		f.Errorf("%s: the table has\n%s\nand should have\n%s", what, got, want)
	}
}

func (f *fixture) expectSaid(said string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(said, part) {
			f.Errorf("the command said\n%s\nwhich lacks %q", said, part)
		}
	}
}
