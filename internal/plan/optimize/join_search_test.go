package optimize

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func TestPairsOfSubgraphsMatchBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		vertices := 2 + random.IntN(6)
		s := subgraphs{adjacent: make([]leafSet, vertices), steps: maxSteps}
		for range random.IntN(3 * vertices) {
			a, b := random.IntN(vertices), random.IntN(vertices)
			s.adjacent[a] |= 1 << b
			s.adjacent[b] |= 1 << a
		}
		connected := func(set leafSet) bool {
			reached := leafSet(1) << set.first()
			for range vertices {
				reached |= s.around(reached) & set
			}
			return reached == set
		}
		want, got := map[[2]leafSet]int{}, map[[2]leafSet]int{}
		for a := leafSet(1); a < 1<<vertices; a++ {
			for b := leafSet(1); b < 1<<vertices; b++ {
				if a&b == 0 && a.first() < b.first() && s.around(a)&b != 0 && connected(a) && connected(b) {
					want[[2]leafSet{a, b}] = 1
				}
			}
		}
		finished := s.listPairs()
		for _, pair := range s.pairs {
			got[pair]++
		}
		if !finished || !maps.Equal(got, want) {
			t.Fatalf("graph %b: got %v, want %v", s.adjacent, got, want)
		}
	}
}

func TestSearchOfACliqueGivesUp(t *testing.T) {
	s := subgraphs{adjacent: make([]leafSet, maxLeaves), steps: minSteps}
	for v := range s.adjacent {
		s.adjacent[v] = firstLeaves(maxLeaves)
	}
	if s.listPairs() || len(s.pairs) > minSteps {
		t.Errorf("listed %d pairs", len(s.pairs))
	}
}
