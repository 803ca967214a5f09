package engine

import (
	"testing"

	"tidemark/internal/function/aggregate"
	"tidemark/internal/storage"
)

func TestAggregateExamples(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	for _, declaration := range aggregate.Docs() {
		sink, err := db.run("SELECT " + declaration.Example + ` FROM numbers("number" = "10")`)
		if err != nil || len(sink.rows) != 1 || sink.rows[0] != declaration.Gives {
			t.Errorf("%s gives %q and %v, want %s", declaration.Example, sink.rows, err, declaration.Gives)
		}
	}
}
