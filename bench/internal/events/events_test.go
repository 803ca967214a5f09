package events

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestRowsFitTheTableAndRepeat(t *testing.T) {
	const rows = 5000
	g, again, ids := newGenerator(rows), newGenerator(rows), map[string]bool{}
	for row := range rows {
		line := string(g.appendRow(nil, row))
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(fields) != len(table(rows).Columns) || !utf8.ValidString(line) || strings.Contains(line, `\`) {
			t.Fatalf("row %d is %q", row, line)
		}
		if line != string(again.appendRow(nil, row)) {
			t.Fatalf("row %d differs between two generators", row)
		}
		ids[fields[3]] = true
	}
	if len(ids) != rows {
		t.Errorf("%d event ids among %d rows", len(ids), rows)
	}
}
