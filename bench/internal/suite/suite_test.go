package suite

import (
	"math"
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

func TestEachQueryMeetsItsFastestPeer(t *testing.T) {
	ratios := againstFastest([]float64{10, 10}, [][]float64{{80, 30}, {90, 20}})
	if !slices.Equal(ratios, []float64{8, 2}) || math.Abs(geometricMean(ratios)-4) > 1e-9 {
		t.Errorf("got %v, with a geometric mean of %v", ratios, geometricMean(ratios))
	}
}
