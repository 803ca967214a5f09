package engine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
	"tidemark/internal/storage"
)

var fencedSQL = regexp.MustCompile("(?ms)^```sql\n(.*?)^```")

// pagesOfOtherServers name buckets, brokers and metastores, so their examples are parsed and not run.
var pagesOfOtherServers = []string{"backup", "cold-data", "files", "hive", "kafka"}

// A page's examples run in order, after the file of its name in testdata/manual has made what they take as given.
func TestTheManualsExamplesRun(t *testing.T) {
	paths, err := filepath.Glob("../../docs/*.md")
	if err != nil || len(paths) == 0 {
		t.Fatal(paths, err)
	}
	for _, path := range paths {
		page := strings.TrimSuffix(filepath.Base(path), ".md")
		t.Run(page, func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			run := exampleRunner(t, page)
			for _, example := range fencedSQL.FindAllStringSubmatch(string(text), -1) {
				if err := run(example[1]); err != nil {
					t.Errorf("%s%v", example[1], err)
				}
			}
		})
	}
}

func exampleRunner(t *testing.T, page string) func(example string) error {
	if slices.Contains(pagesOfOtherServers, page) {
		return func(example string) error {
			_, err := parse.Statements(sql.Mode{}, example)
			return err
		}
	}
	given, err := os.ReadFile(filepath.Join("testdata/manual", page+".sql"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	db := openTestDB(t, storage.Tuning{})
	db.mustRun(string(given))
	return func(example string) error {
		_, err := db.run(example)
		return err
	}
}
