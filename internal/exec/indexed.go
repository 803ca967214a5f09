package exec

import (
	"tidemark/internal/plan"
	"tidemark/internal/storage/scan"
)

func (e *execution) indexUse(node *plan.Scan) scan.IndexUse {
	use := scan.IndexUse{Conditions: node.Indexed, Account: e.Account}
	if e.meter != nil {
		use.Skipped = &e.meter.skipped
	}
	return use
}

// residualSieves gives one worker, for each set of a scan's filters that indexes have settled, a sieve of the others.
func (e *execution) residualSieves(node *plan.Scan, w *worker, morsels int, whole *sieve) func(settled uint64) *sieve {
	sieves := map[uint64]*sieve{0: whole}
	return func(settled uint64) *sieve {
		if sieves[settled] == nil {
			residual := *node
			residual.Filters = nil
			for i, filter := range node.Filters {
				if settled>>i&1 == 0 {
					residual.Filters = append(residual.Filters, filter)
				}
			}
			sieves[settled] = e.newSieve(&residual, w, morsels)
		}
		return sieves[settled]
	}
}
