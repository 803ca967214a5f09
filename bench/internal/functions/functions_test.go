package functions

import (
	"regexp"
	"slices"
	"testing"

	"tidemark/bench/internal/engine"
	"tidemark/internal/function"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/function/generator"
	"tidemark/internal/function/window"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
)

func TestEveryFunctionHasACase(t *testing.T) {
	called, call := make(map[string]bool), regexp.MustCompile(`(\w+)\(`)
	for _, trial := range readTrials() {
		for _, match := range call.FindAllStringSubmatch(trial.expressions[engine.Tidemark], -1) {
			called[match[1]] = true
		}
	}
	for _, doc := range slices.Concat(function.Docs(), aggregate.Docs(), window.Docs(), generator.Docs()) {
		if !slices.ContainsFunc(doc.Names, func(name string) bool { return called[name] }) {
			t.Errorf("cases.txt has no case for %s", doc.Names[0])
		}
	}
}

func TestQueriesParse(t *testing.T) {
	for _, trial := range readTrials() {
		for _, text := range []string{trial.query(engine.Tidemark), trial.check(engine.Tidemark)} {
			if _, err := parse.Statements(sql.Mode{}, text); err != nil {
				t.Errorf("%s: %v", text, err)
			}
		}
	}
}
