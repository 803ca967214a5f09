package exec

import (
	"context"
	"sync"

	"tidemark/internal/exec/hashtable"
	"tidemark/internal/plan"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

func (e *execution) with(node *plan.With, next *stage) error {
	if kept, ok := node.Definition.(*plan.Exchange); ok && kept.Route == plan.Keep {
		if err := e.produce(kept, e.newStage(nil)); err != nil { // which gives no rows, and ends once every node has its own
			return err
		}
		return e.produce(node.Body, next)
	}
	rows := e.newRowBuffer(nil, 0)
	defer rows.free()
	if err := e.produce(node.Definition, rows.stage()); err != nil {
		return err
	}
	return e.produceSharing(node.ID, rows, node.Body, next)
}

// produceSharing runs a node whose SharedScans of id read rows.
func (e *execution) produceSharing(id plan.SharedID, rows *rowBuffer, node plan.Node, next *stage) error {
	if err := rows.finish(); err != nil {
		return err
	}
	if e.shared == nil {
		e.shared = map[plan.SharedID]*rowBuffer{}
	}
	e.shared[id] = rows
	defer delete(e.shared, id)
	return e.produce(node, next)
}

func (e *execution) sharedScan(node *plan.SharedScan, next *stage) error {
	pick := e.newStage(func(w *worker) operator {
		out, push := vector.Batch{Columns: make([]*vector.Vector, len(node.Positions))}, next.on(w)
		return func(batch *vector.Batch) error {
			for i, position := range node.Positions {
				out.Columns[i] = batch.Columns[position]
			}
			out.Len = batch.Len
			return push(&out)
		}
	})
	rows := e.shared[node.ID]
	if rows == nil {
		rows = e.Site.keptRows(node.ID)
	}
	if files := rows.files(); files != nil {
		return e.replay(files[0], pick)
	}
	return e.runPipeline(len(rows.chunks), numbered(len(rows.chunks), func(w *worker) func(int) error {
		return func(task int) error { return pick.on(w)(rows.chunks[task]) }
	}))
}

// recursive passes rows on as they are made, so that a limit above it can end the recursion.
func (e *execution) recursive(node *plan.Recursive, next *stage) error {
	current := e.newRowBuffer(nil, 0)
	defer func() { current.free() }()
	runs := int64(0)
	collect := e.newStage(func(w *worker) operator {
		return func(batch *vector.Batch) error {
			if runs > node.MaxIterations {
				return sqlerr.New(sqlerr.RecursionTooDeep,
					"Recursive query aborted after %d iterations; raise cte_max_recursion_depth if it needs more", runs)
			}
			if err := current.push(w, batch); err != nil {
				return err
			}
			return next.on(w)(batch)
		}
	})
	if node.Distinct {
		seen := e.newSeenRows(node.Output)
		defer seen.memory.free()
		collect = seen.filter(collect)
	}
	err := e.produce(node.Seed, collect)
	for err == nil && current.count() > 0 {
		previous := current
		current = e.newRowBuffer(nil, 0)
		runs++
		if err = e.caller().step(); err == nil {
			err = e.produceSharing(node.ID, previous, node.Step, collect)
		}
		previous.free()
	}
	return err
}

// seenRows is every distinct row that a recursion has produced. It cannot spill.
type seenRows struct {
	*execution
	mu      sync.Mutex
	set     hashtable.KeySet
	memory  reservation
	numbers []uint32
}

func (e *execution) newSeenRows(columns []plan.Column) *seenRows {
	s := &seenRows{execution: e, memory: reservation{account: e.Account}}
	all := make([]types.Type, len(columns))
	for i, column := range columns {
		all[i] = column.Type
	}
	s.set.Reset(all)
	return s
}

// filter returns a stage that passes to next the rows that it has not seen before.
func (s *seenRows) filter(next *stage) *stage {
	return s.newStage(func(w *worker) operator {
		var live gatherer
		var fresh vector.Mask
		var out thinner
		return func(batch *vector.Batch) error {
			live.rows = batch.LiveRows(live.rows)
			columns := live.gather(batch.Columns)
			fresh = fresh.Cleared(len(live.rows))
			if err := s.add(w, columns, fresh); err != nil {
				return err
			}
			return out.push(next.on(w), columns, len(live.rows), fresh)
		}
	})
}

// add marks in fresh the first occurrence of each row that is new.
func (s *seenRows) add(w *worker, columns []*vector.Vector, fresh vector.Mask) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	rows := columns[0].Len
	if err := s.makeRoom(w, rows); err != nil {
		return err
	}
	known := s.set.Len()
	s.numbers = vector.Resize(s.numbers, rows)
	s.set.Add(s.numbers, columns)
	taken := vector.NewMask(s.set.Len() - known)
	for row, number := range s.numbers {
		if n := int(number) - known; n >= 0 && !taken.Has(n) {
			taken.Set(n)
			fresh.Set(row)
		}
	}
	s.memory.trim(s.set.Size())
	return s.memory.cover(s.set.Size())
}

func (s *seenRows) makeRoom(w *worker, rows int) error {
	if s.ctx.Err() != nil { // another worker may have abandoned the set as it grew
		return context.Cause(s.ctx)
	}
	growth := s.set.Growth(rows)
	if err := s.memory.add(growth); err != nil {
		return err
	}
	return w.abandonable(growth, func(func() error) error {
		s.set.Reserve(rows)
		return nil
	})
}
