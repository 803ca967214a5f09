package tpc

import (
	"slices"
	"testing"
)

func TestParseList(t *testing.T) {
	if got, err := parseList("9,2-4,22", 22); err != nil || !slices.Equal(got, []int{9, 2, 3, 4, 22}) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, list := range []string{"0", "23", "4-2", "1,", "q1", "1-2-3"} {
		if got, err := parseList(list, 22); err == nil {
			t.Errorf("%q gave %v, want an error", list, got)
		}
	}
}

func TestAdaptRefusesARewriteThatChangesNothing(t *testing.T) {
	queries := []string{"SELECT a", "SELECT a"}
	if err := adapt(queries, []rewrite{{2, " a", " b"}}); err != nil || !slices.Equal(queries, []string{"SELECT a", "SELECT b"}) {
		t.Errorf("got %q, %v", queries, err)
	}
	if err := adapt(queries, []rewrite{{2, " a", " b"}}); err == nil {
		t.Error("the second rewrite succeeded")
	}
}
