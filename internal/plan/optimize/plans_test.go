package optimize_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tidemark/internal/plan/bind"
	"tidemark/internal/plan/explain"
)

var update = flag.Bool("update", false, "write the plans into testdata instead of comparing them")

// placement matches what EXPLAIN says of where rows are, which these tests are not about.
var placement = regexp.MustCompile(`TABLE: db\.|\(\w+\) partitions=\S+ tablets=\S+|join op: |\([A-Z_]{8,}\)`)

// TestPlans reads records that blank lines divide: a comment, a query over testEnv, ---- and its plan.
func TestPlans(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.plans")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no plans: %v", err)
	}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		records := strings.Split(strings.TrimSpace(string(content)), "\n\n")
		for i, record := range records {
			query, want, _ := strings.Cut(record, "\n----")
			env := testEnv()
			planned, err := bind.Select(env, parseSelect(t, query))
			if err != nil {
				t.Fatalf("%s: %v", query, err)
			}
			lines := explain.Lines(env, planned.Root, nil, nil)
			got := "\n" + placement.ReplaceAllString(strings.Join(lines, "\n"), "")
			if records[i] = query + "\n----" + got; got != want && !*update {
				t.Errorf("%s:\n%s\nwant:%s", path, records[i], want)
			}
		}
		if *update {
			if err := os.WriteFile(path, []byte(strings.Join(records, "\n\n")+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
}
