package exec

import (
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/vector"
)

// encodedBytes is about the most that one column of nested values is encoded in at once.
const encodedBytes = 8 << 20

// takingNests marks a stage whose operators take Lists and Structs, and returns it.
func (s *stage) takingNests() *stage {
	s.takesNests = true
	return s
}

// nestsOn is on for a producer whose nested values, if it has any, may be Lists or Structs. This
// is the one place where they become bytes, for all the operators that know nothing of nesting.
func (s *stage) nestsOn(w *worker, nests bool) operator {
	if s.takesNests || !nests {
		return s.on(w)
	}
	e := &nestEncoder{worker: w, push: s.on(w)}
	return e.consume
}

func hasNested(columns []plan.Column) bool {
	return slices.ContainsFunc(columns, func(c plan.Column) bool { return c.Type.Kind.IsNested() })
}

// nestEncoder passes a batch on in as many pieces as its values need.
type nestEncoder struct {
	worker      *worker
	push        operator
	encoded     []*vector.Vector
	rest, piece vector.Mask
	out         vector.Batch
}

func (e *nestEncoder) consume(batch *vector.Batch) error {
	if !slices.ContainsFunc(batch.Columns, (*vector.Vector).IsColumnar) {
		return e.push(batch)
	}
	if e.encoded == nil {
		e.encoded = vector.NewVectors(len(batch.Columns))
	}
	for e.rest = e.rest.CopyOfLive(batch.Live, batch.Len); ; {
		e.piece = e.piece.CopyOfLive(e.rest, batch.Len)
		e.out = vector.Batch{Columns: append(e.out.Columns[:0], batch.Columns...), Len: batch.Len, Live: e.piece}
		for i, column := range batch.Columns {
			if !column.IsColumnar() {
				continue
			}
			e.out.Columns[i] = e.encoded[i]
			for row := e.encoded[i].Encode(column, e.piece, encodedBytes); row < batch.Len; row++ {
				e.piece.Unset(row)
			}
		}
		if e.rest.AndNot(e.piece); e.piece.Count() == batch.Len {
			e.out.Live = nil
		}
		if err := e.push(&e.out); err != nil || !e.rest.Any() {
			return err
		}
		if err := e.worker.step(); err != nil {
			return err
		}
	}
}
