package parse

import (
	"reflect"
	"testing"

	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

var templateCases = []struct {
	first, second string
	fills         bool
}{
	{"SELECT * FROM t WHERE k = 1", "SELECT * FROM t WHERE k = -2.5e3", true},
	{"SELECT a FROM t WHERE k IN (1,'x') AND j>3;", `SELECT a FROM t WHERE k IN ("it''s\n",NULL) AND j>-4;`, true},
	{"INSERT INTO t VALUES (1, 'a', null), (true, 2.0, now())", "INSERT INTO t VALUES ('', 7, 8), (9, 10, now())", true},
	{"UPDATE t SET n = n + 1, m = 2 WHERE k = 3", "UPDATE t SET n = n + 1, m = 'b' WHERE k = 4", true},
	{"DELETE FROM t WHERE k = 1", "DELETE FROM t WHERE k = 1 OR true", false},
	{"DELETE FROM t WHERE k = 1", "DELETE FROM t WHERE k = 1st", false},
	{"DELETE FROM t WHERE k = 1", "DELETE FROM t WHERE k = nullable", false},
	{"DELETE FROM t WHERE k = 1", "DELETE FROM t WHERE k = 'open", false},
	{"DELETE FROM t WHERE k = 1", "DELETE FROM t WHERE k = ", false},
	{"DELETE FROM t WHERE k = 'a' AND j", `DELETE FROM t WHERE k = 'a\' AND j`, false},
	{"DELETE FROM t WHERE k -1", "DELETE FROM t WHERE k --1", false},
	{"SELECT f(1), 2", "SELECT f(3), 2", false},
	{"SELECT a FROM t LIMIT 1, 2", "SELECT a FROM t LIMIT 1, 3", false},
	{"SELECT /*+ SET_VAR(a = 1) */ b", "SELECT /*+ SET_VAR(a = 1) */ b", false},
}

// fill reports whether second has the shape of first, and fails if it then reads otherwise than alone.
func fill(t *testing.T, first, second string) bool {
	t.Helper()
	statements, template, err := WithTemplate(sql.Mode{}, first)
	if plain, plainErr := Statements(sql.Mode{}, first); (err == nil) != (plainErr == nil) || !reflect.DeepEqual(statements, plain) {
		t.Fatalf("%q parses differently as a template", first)
	}
	if template == nil || !template.Fill(second, sql.Mode{}) {
		return false
	}
	if want, err := Statements(sql.Mode{}, second); err != nil || !reflect.DeepEqual([]sql.Statement{template.Statement}, want) {
		t.Fatalf("%q is misread in the template of %q (%v)", second, first, err)
	}
	if template.Fill(second, sql.Mode{NoBackslashEscapes: true}) {
		t.Fatalf("the template of %q ignores the mode", first)
	}
	return true
}

func TestTemplates(t *testing.T) {
	for _, c := range templateCases {
		if got := fill(t, c.first, c.second); got != c.fills {
			t.Errorf("%q fills %q: %v", c.second, c.first, got)
		}
	}
}

func FuzzTemplate(f *testing.F) {
	for _, c := range templateCases {
		f.Add(c.first, c.second)
	}
	f.Fuzz(func(t *testing.T, first, second string) { fill(t, first, second) })
}

func TestPrepareRefuses(t *testing.T) {
	for _, text := range []string{
		"", "SELECT 1; SELECT 2", "SELECT * FROM ?", "CREATE VIEW v AS SELECT ?", "SELECT /*+ SET_VAR(a = ?) */ 1",
		"CREATE TABLE t (k INT DEFAULT ?)",
	} {
		if _, err := Prepare((sql.Mode{}), text, nil); sqlerr.CodeOf(err) != sqlerr.Syntax {
			t.Errorf("%q: got %v", text, err)
		}
	}
	if _, err := Statements(sql.Mode{}, "SELECT ?"); sqlerr.CodeOf(err) != sqlerr.Syntax {
		t.Errorf("a parameter in plain text: got %v", err)
	}
}
