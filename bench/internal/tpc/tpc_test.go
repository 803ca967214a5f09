package tpc

import (
	"slices"
	"testing"
)

func TestAdaptRefusesARewriteThatChangesNothing(t *testing.T) {
	queries := []string{"SELECT a", "SELECT a"}
	if err := adapt(queries, []rewrite{{2, " a", " b"}}); err != nil || !slices.Equal(queries, []string{"SELECT a", "SELECT b"}) {
		t.Errorf("got %q, %v", queries, err)
	}
	if err := adapt(queries, []rewrite{{2, " a", " b"}}); err == nil {
		t.Error("the second rewrite succeeded")
	}
}
