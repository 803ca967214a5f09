package randsql

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Check reports the first difference between two answers to the query. Their cells are text, with
// BOOLEAN as 0 or 1, and NULL as any one text that is no value of these tables.
func (q Query) Check(got, want [][]string) error {
	if len(got) > 0 && len(got[0]) != len(q.kinds) {
		return fmt.Errorf("%d columns, want %d", len(got[0]), len(q.kinds))
	}
	got, want = q.canonical(got), q.canonical(want)
	for i := range min(len(got), len(want)) {
		for j, k := range q.kinds {
			if got[i][j] != want[i][j] && (k != inexact || !near(number(got[i][j]), number(want[i][j]))) {
				return fmt.Errorf("row %d of %d is %q, want %q of %d", i+1, len(got), got[i], want[i], len(want))
			}
		}
	}
	if len(got) != len(want) {
		return fmt.Errorf("%d rows, want %d", len(got), len(want))
	}
	return nil
}

// canonical gives equal numbers equal text, and sorts the rows unless the query does.
func (q Query) canonical(rows [][]string) [][]string {
	rows = slices.Clone(rows)
	for i := range rows {
		rows[i] = slices.Clone(rows[i])
		for j, cell := range rows[i] {
			switch {
			case q.kinds[j] == double && !math.IsNaN(number(cell)):
				rows[i][j] = fmt.Sprint(number(cell) + 0) // Adding 0 drops the sign of -0.
			case q.kinds[j] == decimal && strings.Contains(cell, "."):
				rows[i][j] = strings.TrimSuffix(strings.TrimRight(cell, "0"), ".")
			}
		}
	}
	if last := len(q.kinds) - 1; q.kinds[last] == inexact {
		slices.SortFunc(rows, func(a, b []string) int {
			return cmp.Or(slices.Compare(a[:last], b[:last]), cmp.Compare(number(a[last]), number(b[last])))
		})
	} else if !q.ordered {
		slices.SortFunc(rows, slices.Compare)
	}
	return rows
}

// number is NaN for NULL.
func number(cell string) float64 {
	n, err := strconv.ParseFloat(cell, 64)
	if err != nil {
		return math.NaN()
	}
	return n
}

// near allows for a decimal quotient's four decimals, and for rounding in a large double.
func near(a, b float64) bool { return math.Abs(a-b) < 1e-4+1e-9*math.Abs(b) }
