package engine

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"tidemark/internal/function"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/function/generator"
	"tidemark/internal/function/window"
	"tidemark/internal/storage"
)

var updateManual = flag.Bool("update-manual", false, "rewrite the tables in docs/functions.md")

// manualSection is a table of functions, and the query in which their examples run.
type manualSection struct {
	function.Family
	introduction string
	query        string
}

func manualSections() (sections []manualSection) {
	for _, family := range function.Families() {
		sections = append(sections, manualSection{Family: family, query: "SELECT %s"})
	}
	return append(sections, manualSection{
		Family: function.Family{Title: "Aggregates", Docs: aggregate.Docs()},
		introduction: "An aggregate skips each row in which an argument is NULL. Over no rows it is NULL, except that counts are 0\n" +
			"and sets and collected arrays are empty. The examples run over `numbers(\"number\" = \"10\")`, whose one column holds 0 to 9.\n\n",
		query: `SELECT %s FROM numbers("number" = "10")`,
	}, manualSection{
		Family: function.Family{Title: "Window functions", Docs: window.Docs()},
		introduction: "These stand before `OVER`, and so may any aggregate. The examples run over `numbers(\"number\" = \"4\")`, and\n" +
			"give a value for each of 0 to 3.\n\n",
		query: `SELECT %s FROM numbers("number" = "4") ORDER BY number`,
	}, manualSection{
		Family: function.Family{Title: "Generators", Docs: generator.Docs()},
		introduction: "These stand after `LATERAL VIEW`, and give rows. For a NULL or an empty argument they give none, but the\n" +
			"`_outer` forms give one of NULLs.\n\n",
		query: `SELECT t.* FROM numbers("number" = "1") LATERAL VIEW %s`,
	})
}

func TestFunctionExamples(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	if _, err := db.run("SET time_zone = 'UTC'"); err != nil {
		t.Fatal(err)
	}
	declared := make(map[string]bool)
	for _, section := range manualSections() {
		for _, doc := range section.Docs {
			sink, err := db.run(fmt.Sprintf(section.query, doc.Example))
			if got := strings.ReplaceAll(strings.Join(sink.rows, ", "), "|", " "); err != nil || got != doc.Gives {
				t.Errorf("%s gives %q and %v, want %s", doc.Example, got, err, doc.Gives)
			}
			if !strings.Contains(doc.Example, doc.Names[0]+"(") {
				t.Errorf("the example of %s does not call it", doc.Names[0])
			}
			for _, name := range doc.Names {
				if declared[name] {
					t.Errorf("%s is declared twice", name)
				}
				declared[name] = true
			}
		}
	}
}

func TestTheManualListsEveryFunction(t *testing.T) {
	const path = "../../docs/functions.md"
	const marker = "<!-- Generated from here on by: go test ./internal/engine -run Manual -update-manual -->\n"
	manual, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	rules, _, _ := strings.Cut(string(manual), marker)
	want := []byte(rules + marker)
	for _, section := range manualSections() {
		want = fmt.Appendf(want, "\n## %s\n\n%s| function | what it gives | example |\n| --- | --- | --- |\n", section.Title, section.introduction)
		for _, doc := range section.Docs {
			want = fmt.Appendf(want, "| `%s%s` | %s | `%s` is `%s` |\n",
				strings.Join(doc.Names, "`, `"), doc.Signature, doc.Summary, doc.Example, doc.Gives)
		}
	}
	if *updateManual {
		if err := os.WriteFile(path, want, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(manual) != string(want) {
		t.Error("docs/functions.md is out of date: run this test with -update-manual")
	}
}
