package exec

import (
	"tidemark/internal/plan"
	"tidemark/internal/types"
)

func (e *execution) fileScan(node *plan.Scan, next *stage) error {
	var reading plan.FileReading
	err := e.caller().aside(func() (err error) {
		reading, err = node.Files.Open(e.ctx, node, e.constraintsOf(node))
		return err
	})
	if reading != nil {
		defer reading.Close()
	}
	if err != nil {
		return err
	}
	if use := e.cutoffs[node]; use.cutoff != nil && node.Read[use.positions[0]].Type.Class() == types.Integral {
		reading.Prefer(use.positions[0], use.keys[0].Descending)
	}
	morsels := reading.Morsels()
	return e.runPipeline(morsels, func(w *worker) reader {
		blocks, s := reading.NewReader(w.aside), e.newScanner(node, w, morsels, next)
		return func() (bool, error) {
			rows, err := blocks.Next()
			if rows == 0 || err != nil {
				return false, err
			}
			return true, s.push(rows, nil, blocks)
		}
	})
}

// aside runs work that waits for something slow, while another query may have the worker's slot.
func (w *worker) aside(work func() error) error {
	held := w.seat.Release()
	if err := work(); err != nil || !held {
		return err
	}
	return w.acquire(nil)
}
