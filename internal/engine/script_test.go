package engine

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// TestScripts runs the files that testdata/README.md describes.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.test")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no scripts: %v", err)
	}
	variants := []struct {
		name      string
		tuning    storage.Tuning
		level     kernel.Level
		spillRows int
	}{
		{"default", storage.Tuning{}, kernel.CurrentLevel(), 0},
		{"tiny", storage.TinyTuning(), kernel.CurrentLevel(), 0},
		{"portable", storage.Tuning{}, kernel.Portable, 0},
		{"spilling", storage.TinyTuning(), kernel.CurrentLevel(), 3},
	}
	for _, variant := range variants {
		t.Run(variant.name, func(t *testing.T) {
			previous := kernel.SetLevel(variant.level)
			t.Cleanup(func() { kernel.SetLevel(previous) })
			for _, path := range paths {
				t.Run(strings.TrimSuffix(filepath.Base(path), ".test"), func(t *testing.T) {
					t.Parallel()
					db := openSpillingDB(t, variant.tuning, variant.spillRows)
					for _, r := range readScript(t, path) {
						if fault := db.play(r); fault != "" {
							t.Errorf("%s:%d: %s\n%s", path, r.line, r.sql, fault)
						}
					}
				})
			}
		})
	}
}

type record struct {
	line               int
	command, arguments string
	sql, rows          string
	// clusterRows, unless empty, stands for rows on three nodes.
	clusterRows string
}

func readScript(t *testing.T, path string) []record {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var records []record
	lines := append(strings.Split(string(content), "\n"), "")
	for i := 0; i < len(lines); i++ {
		if lines[i] == "" || lines[i][0] == '#' {
			continue
		}
		r := record{line: i + 1}
		r.command, r.arguments, _ = strings.Cut(lines[i], " ")
		body := lines[i+1:]
		body = body[:slices.Index(body, "")]
		i += len(body)
		if divider := slices.Index(body, "----"); divider >= 0 {
			body, r.rows = body[:divider], strings.Join(body[divider+1:], "\n")
		}
		r.rows, r.clusterRows, _ = strings.Cut(r.rows, "\n---- on a cluster\n")
		r.sql = strings.Join(body, "\n")
		records = append(records, r)
	}
	return records
}

// testDB is an engine on an in-memory file system, with a session in the database test.
type testDB struct {
	t       *testing.T
	config  Config
	engine  *Engine
	session *Session
	// sessions has those that a script has named, and session among them.
	sessions map[string]*Session
	// cluster is nil unless engine is one of several.
	cluster *testCluster
}

func openTestDB(t *testing.T, tuning storage.Tuning) *testDB {
	t.Helper()
	return openSpillingDB(t, tuning, 0)
}

func openSpillingDB(t *testing.T, tuning storage.Tuning, spillRows int) *testDB {
	t.Helper()
	db := &testDB{t: t, config: testConfig(tuning, spillRows)}
	db.open()
	t.Cleanup(db.close)
	return db
}

func testConfig(tuning storage.Tuning, spillRows int) Config {
	return Config{
		Dir: "data", FS: vfs.NewMem(), MemoryLimit: 256 << 20, Workers: 3, Tuning: tuning, Logger: slog.New(slog.DiscardHandler),
		SpillRows: spillRows, CachedRows: tuning.BlockRows,
	}
}

func (db *testDB) open() {
	var err error
	if db.cluster != nil {
		db.engine = db.cluster.startAll()
	} else if db.engine, err = Open(db.config); err != nil {
		db.t.Fatal(err)
	}
	db.sessions = map[string]*Session{}
	db.connect("default")
}

// connect makes the named session the current one, and starts it if it is new.
func (db *testDB) connect(name string) {
	if db.session = db.sessions[name]; db.session != nil {
		return
	}
	db.confirm() // as a login does
	if user, _, named := strings.Cut(name, "@"); named {
		db.session = db.engine.NewSession(user, "127.0.0.1")
		db.session.database, db.sessions[name] = "test", db.session
		return
	}
	db.session = db.engine.NewSession("root", "127.0.0.1")
	db.sessions[name] = db.session
	if _, err := db.run("CREATE DATABASE IF NOT EXISTS test; USE test"); err != nil {
		db.t.Fatal(err)
	}
}

func (db *testDB) close() {
	if db.engine == nil {
		return
	}
	for _, session := range db.sessions {
		session.Detach()
	}
	if db.cluster != nil {
		db.cluster.stopAll()
		db.engine = nil
		return
	}
	if left, err := db.config.FS.List(db.config.FS.PathJoin(db.config.Dir, spillFolder)); err != nil || len(left) > 0 {
		db.t.Errorf("the spill folder holds %v: %v", left, err)
	}
	if err := db.engine.Close(); err != nil {
		db.t.Error(err)
	}
	db.engine = nil
}

// run returns the outcome of the last statement in text.
func (db *testDB) run(text string) (*textSink, error) {
	sink := &textSink{}
	statements, err := db.session.Parse(text)
	if err != nil {
		return sink, err
	}
	for _, statement := range statements {
		sink = &textSink{}
		if sink.result, err = db.session.Execute(db.t.Context(), statement, sink); err != nil {
			break
		}
	}
	return sink, err
}

// play returns what went wrong, or "".
func (db *testDB) play(r record) string {
	kind, detail, _ := strings.Cut(r.arguments, " ")
	if (r.command == "restart" || r.command == "settle" || r.command == "compact" || r.command == "connection") != (r.sql == "") {
		return "malformed record"
	}
	switch r.command {
	case "restart":
		db.close()
		db.open()
		return ""
	case "settle":
		db.settle()
		return ""
	case "connection":
		db.connect(r.arguments)
		return ""
	case "compact":
		r.sql = "ADMIN COMPACT TABLE " + r.arguments
	}
	sink, err := db.run(r.sql)
	switch {
	case r.command == "statement" && kind == "error":
		return errorMismatch(err, detail)
	case err != nil:
		return "failed: " + err.Error()
	case r.command == "query":
		if _, want, checked := strings.Cut(r.arguments, "reads="); checked {
			if got, err := db.scanned(r.sql); err != nil || got != want {
				return fmt.Sprintf("reads %s, want %s: %v", got, want, err)
			}
		}
		got := sink.table(strings.Fields(r.arguments))
		if db.cluster != nil {
			return mismatchOnCluster(got, r)
		}
		return mismatch(got, r.rows)
	case r.command == "statement" && kind == "count":
		return mismatch(strconv.Itoa(int(sink.result.AffectedRows)), detail)
	case r.command == "compact", r.command == "statement" && r.arguments == "ok":
		return ""
	}
	return "unknown kind of record"
}

func mismatch(got, want string) string {
	if got == want {
		return ""
	}
	return "got:\n" + got + "\nwant:\n" + want
}

func errorMismatch(err error, want string) string {
	if err == nil {
		return "succeeded, want an error"
	}
	got := strconv.Itoa(int(sqlerr.CodeOf(err)))
	pattern, coded := want, true
	if code, rest, _ := strings.Cut(want, " "); regexp.MustCompile(`^\d{4}$`).MatchString(code) {
		pattern, coded = rest, code == got
	}
	panicked := strings.Contains(err.Error(), "internal error")
	if coded && !panicked && regexp.MustCompile(pattern).MatchString(err.Error()) {
		return ""
	}
	return "got the error: " + got + " " + err.Error() + "\nwant: " + want
}

// textSink keeps a result as text.
type textSink struct {
	result  Result
	columns []Column
	rows    []string
}

func (s *textSink) Columns(columns []Column) error {
	s.columns = columns
	return nil
}

func (s *textSink) Rows(batch *vector.Batch) error {
	for _, row := range batch.LiveRows(nil) {
		cells := make([]string, len(s.columns))
		for i, column := range s.columns {
			cells[i] = "NULL"
			if value := batch.Columns[i].Value(int(row)); !value.Null {
				cells[i] = string(types.AppendText(nil, column.Type, value))
			}
			if cells[i] == "" {
				cells[i] = "(empty)"
			}
		}
		s.rows = append(s.rows, strings.Join(cells, "|"))
	}
	return nil
}

// narrowed returns the named columns of rows whose values have no bar.
func (s *textSink) narrowed(names []string) (rows []string) {
	for _, row := range s.rows {
		var kept []string
		for i, cell := range strings.Split(row, "|") {
			if slices.Contains(names, s.columns[i].Name) {
				kept = append(kept, cell)
			}
		}
		rows = append(rows, strings.Join(kept, "|"))
	}
	return rows
}

func (s *textSink) table(options []string) string {
	rows := s.rows
	for _, option := range options {
		if names, narrows := strings.CutPrefix(option, "columns="); narrows {
			rows = s.narrowed(strings.Split(names, ","))
		}
	}
	if slices.Contains(options, "sorted") {
		rows = slices.Sorted(slices.Values(rows))
	}
	if slices.Contains(options, "header") {
		var names []string
		for _, column := range s.columns {
			names = append(names, column.Name)
		}
		rows = append([]string{strings.Join(names, "|")}, rows...)
	}
	return strings.Join(rows, "\n")
}
