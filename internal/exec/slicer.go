package exec

import (
	"sync/atomic"

	"tidemark/internal/expr"
	"tidemark/internal/memory"
	"tidemark/internal/vector"
)

const (
	// stepRowBytes is about what an operation of an expression keeps for each row of a batch.
	stepRowBytes = 8
	// A clause of up to uncountedSteps operations is left to the memory that the budget does not cover.
	uncountedSteps = 8
)

// clauseMemory is what the operations of one clause keep, on all workers.
type clauseMemory struct {
	account  *memory.Account
	reserved atomic.Int64
}

func (m *clauseMemory) release() { m.account.Shrink(m.reserved.Swap(0)) }

// bounded returns run, which computes so many operations, with their memory kept small and counted.
func (m *clauseMemory) bounded(steps int, run operator) operator {
	if steps <= uncountedSteps {
		return run
	}
	return (&slicer{memory: m, run: run, rowBytes: steps * stepRowBytes, mostRows: expr.RowsAtOnce(steps)}).push
}

// slicer gives one worker's operator a batch in slices.
type slicer struct {
	memory             *clauseMemory
	run                operator
	rowBytes, mostRows int

	reservedRows int
	slice        vector.Batch
	live         vector.Mask
}

func (s *slicer) push(batch *vector.Batch) error {
	if err := s.reserve(min(batch.Len, s.mostRows)); err != nil {
		return err
	}
	if batch.Len <= s.mostRows {
		return s.run(batch)
	}
	if len(s.slice.Columns) != len(batch.Columns) {
		s.slice.Columns = vector.NewVectors(len(batch.Columns))
	}
	for from := 0; from < batch.Len; from += s.mostRows {
		to := min(from+s.mostRows, batch.Len)
		s.slice.Len, s.slice.Live = to-from, nil
		if batch.Live != nil {
			if s.live = s.live.Slice(batch.Live, from, to); !s.live.Any() {
				continue
			}
			s.slice.Live = s.live
		}
		for i, column := range batch.Columns {
			s.slice.Columns[i].Slice(column, from, to)
		}
		if err := s.run(&s.slice); err != nil {
			return err
		}
	}
	return nil
}

func (s *slicer) reserve(rows int) error {
	if rows <= s.reservedRows {
		return nil
	}
	bytes := int64((rows - s.reservedRows) * s.rowBytes)
	if err := s.memory.account.Grow(bytes); err != nil {
		return err
	}
	s.memory.reserved.Add(bytes)
	s.reservedRows = rows
	return nil
}
