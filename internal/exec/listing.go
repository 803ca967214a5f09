package exec

import (
	"tidemark/internal/plan"
	"tidemark/internal/vector"
)

// listing keeps the order of its rows.
func (e *execution) listing(node *plan.Listing, next *stage) error {
	w, first := e.caller(), true
	return node.Source.List(e.ctx, node, func(batch *vector.Batch) error {
		if !first {
			if err := w.step(); err != nil {
				return err
			}
		}
		first = false
		return next.on(w)(batch)
	})
}
