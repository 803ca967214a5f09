// Package answer compares query results across engines.
package answer

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
)

// Rows is a query result as text.
type Rows [][]string

// Null stands for SQL NULL in Rows.
const Null = `\N`

// Check reports the first difference between two results. Engines give
// fractions different scales, so those must agree to four decimals, and a time may
// end in a fraction of zeros; every other cell must be the same text.
func Check(got, want Rows) error {
	for i := range min(len(got), len(want)) {
		if !slices.EqualFunc(got[i], want[i], cellMatches) {
			return fmt.Errorf("row %d is %q, want %q", i+1, got[i], want[i])
		}
	}
	switch {
	case len(got) > len(want):
		return fmt.Errorf("%d rows, want %d; the first extra row is %q", len(got), len(want), got[len(want)])
	case len(got) < len(want):
		return fmt.Errorf("%d rows, want %d; the first missing row is %q", len(got), len(want), want[len(got)])
	}
	return nil
}

func cellMatches(got, want string) bool {
	if got == want || strings.Contains(want, ":") && got == want+".000000" {
		return true
	}
	if !strings.Contains(want, ".") {
		return false
	}
	a, gotNumber := new(big.Rat).SetString(got)
	b, wantNumber := new(big.Rat).SetString(want)
	if !gotNumber || !wantNumber {
		return false
	}
	distance := a.Abs(a.Sub(a, b))
	return distance.Cmp(big.NewRat(1, 10_000)) < 0
}
