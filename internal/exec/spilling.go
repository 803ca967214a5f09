package exec

import (
	"tidemark/internal/exec/spill"
	"tidemark/internal/memory"
	"tidemark/internal/vector"
)

// reservation is the part of an account that one structure holds.
type reservation struct {
	account *memory.Account
	bytes   int
}

// cover makes the reservation at least the given bytes.
func (r *reservation) cover(bytes int) error {
	if bytes <= r.bytes {
		return nil
	}
	if err := r.account.Grow(int64(bytes - r.bytes)); err != nil {
		return err
	}
	r.bytes = bytes
	return nil
}

func (r *reservation) add(bytes int) error { return r.cover(r.bytes + bytes) }

// trim makes the reservation at most the given bytes.
func (r *reservation) trim(bytes int) {
	if bytes < r.bytes {
		r.account.Shrink(int64(r.bytes - bytes))
		r.bytes = bytes
	}
}

func (r *reservation) free() { r.trim(0) }

// fits is the one rule for when an operator spills. It makes r cover bytes, which hold the given
// rows, or reports false and reserves nothing. level counts the times that those rows have been
// partitioned already.
func (e *execution) fits(r *reservation, bytes, rows, level int) bool {
	// A forced limit rises with the level, or large inputs would end in a file for each row.
	if e.SpillRows > 0 && rows>>(4*level) > e.SpillRows {
		return false
	}
	if bytes > r.bytes {
		if !r.account.TryGrow(int64(r.bytes), int64(bytes-r.bytes)) {
			return false
		}
		r.bytes = bytes
	}
	return true
}

// replay is a pipeline that pushes the batches of a file into next, in no particular order.
func (e *execution) replay(file *spill.File, next *stage) error {
	return e.runPipeline(file.Batches(), numbered(file.Batches(), func(w *worker) func(int) error {
		var reader spill.Reader
		return func(i int) error { return reader.Push(file, i, next.on(w)) }
	}))
}

// replay pushes the batches of a file into next, in order, on one worker.
func (w *worker) replay(file *spill.File, next func(*vector.Batch) error) error {
	var reader spill.Reader
	for i := range file.Batches() {
		if err := w.step(); err != nil {
			return err
		}
		if err := reader.Push(file, i, next); err != nil {
			return err
		}
	}
	return nil
}
