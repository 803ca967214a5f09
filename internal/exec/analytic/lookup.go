package analytic

import (
	"tidemark/internal/function/window"
	"tidemark/internal/vector"
)

// nowhere stands for the position of a row that does not exist.
const nowhere = -1

// lookup computes the functions that take their value from another row.
type lookup struct {
	*Evaluator
	call Call
	// targets holds the position that each current row takes its value from. They ascend, but for
	// those that are nowhere.
	targets []int
	// When NULLs are skipped, the rows before scanned have been seen, and the last value was at found.
	scanned, found int

	scanner, values, defaults cursor
	// pool holds each value once, and picks says which each current row takes.
	pool        vector.Builder
	picks, rows []uint32
}

func (e *Evaluator) newLookup(call Call) *lookup {
	reader := cursor{evaluator: e}
	return &lookup{Evaluator: e, call: call, found: nowhere, scanner: reader, values: reader, defaults: reader}
}

func (l *lookup) compute() (vector.Selection, error) {
	if err := l.aim(); err != nil {
		return vector.Selection{}, err
	}
	l.pool.Reset(l.call.Function.Result.Class())
	l.picks = vector.Resize(l.picks, len(l.targets))
	if err := l.collect(&l.values, l.call.Args[0]); err != nil {
		return vector.Selection{}, err
	}
	if err := l.collectMissing(); err != nil {
		return vector.Selection{}, err
	}
	return vector.Selection{Vector: l.pool.View(), Rows: l.picks}, nil
}

// aim fills targets.
func (l *lookup) aim() error {
	f := l.call.Function
	l.targets = vector.Resize(l.targets, l.to-l.from)
	n := int(min(f.N, window.Unbounded))
	if f.Kind == window.Lag || f.Kind == window.Lead {
		if f.Kind == window.Lag {
			n = -n
		}
		for i, partition := range l.partitions.spans {
			l.targets[i] = partition.confine(l.from + i + n)
		}
		return nil
	}
	for i, frame := range l.framesOf(l.call.Frame) {
		target := frame.start + n - 1
		switch {
		case f.SkipNulls:
			if err := l.scan(frame, f.Kind == window.FirstValue); err != nil {
				return err
			}
			target = l.found
		case f.Kind == window.LastValue:
			target = frame.end - 1
		}
		l.targets[i] = frame.confine(target)
	}
	return nil
}

// confine returns position if it is in the span, and else nowhere.
func (s span) confine(position int) int {
	if position < s.start || position >= s.end {
		return nowhere
	}
	return position
}

// scan moves found to the first value of a frame that is not NULL, or to the last, if there is one.
func (l *lookup) scan(frame span, first bool) error {
	l.scanned = max(l.scanned, frame.start)
	for ; l.scanned < frame.end && (!first || l.found < frame.start); l.scanned++ {
		b, err := l.scanner.seek(l.scanned)
		if err != nil {
			return err
		}
		if !b.columns[l.call.Args[0]].IsNull(l.scanned - b.start) {
			l.found = l.scanned
		}
	}
	return nil
}

// collect adds a column's values at the targets to the pool, and sets the picks of their rows.
func (l *lookup) collect(from *cursor, column int) error {
	for i := 0; i < len(l.targets); {
		if l.targets[i] == nowhere {
			i++
			continue
		}
		b, err := from.seek(l.targets[i])
		if err != nil {
			return err
		}
		rows, last, pooled := l.rows[:0], nowhere, l.pool.Len()
		for ; i < len(l.targets) && l.targets[i] < b.end; i++ {
			if target := l.targets[i]; target != nowhere {
				if target != last {
					rows, last = append(rows, uint32(target-b.start)), target
				}
				l.picks[i] = uint32(pooled + len(rows) - 1)
			}
		}
		l.rows = rows
		l.pool.AppendRows(b.columns[column], rows)
	}
	return nil
}

// collectMissing gives the rows that have no target their own default, or NULL.
func (l *lookup) collectMissing() error {
	if len(l.call.Args) > 1 {
		for i, target := range l.targets {
			l.targets[i] = nowhere
			if target == nowhere {
				l.targets[i] = l.from + i
			}
		}
		return l.collect(&l.defaults, l.call.Args[1])
	}
	null, needed := uint32(l.pool.Len()), false
	for i, target := range l.targets {
		if target == nowhere {
			l.picks[i], needed = null, true
		}
	}
	if needed {
		l.pool.AppendNull()
	}
	return nil
}
