package exec

import (
	"tidemark/internal/exec/hashtable"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// groupTable is one worker's groups and their states. Without keys it has exactly one group.
type groupTable struct {
	*grouping
	keys   hashtable.KeySet
	states []aggregate.State
	memory reservation

	slots aggregate.Slots
	// groups holds the group of each live row of the current batch, and live gathers those rows.
	groups []uint32
	live   gatherer
	// These narrow the live rows to the ones whose arguments are not NULL.
	validGroups []uint32
	valid       gatherer
	validMask   vector.Mask
	decoded     []*vector.Vector
}

func newGroupTable(g *grouping) *groupTable {
	t := &groupTable{grouping: g, states: make([]aggregate.State, len(g.functions)), memory: reservation{account: g.Account}}
	t.reset()
	return t
}

func (t *groupTable) reset() {
	if len(t.keyTypes) > 0 {
		t.keys.Reset(t.keyTypes)
	}
	for i, function := range t.functions {
		t.states[i] = function.NewState()
		t.states[i].Grow(t.len())
	}
}

func (t *groupTable) len() int {
	if len(t.keyTypes) == 0 {
		return 1
	}
	return t.keys.Len()
}

func (t *groupTable) size() int {
	size := t.keys.Size()
	for _, state := range t.states {
		size += state.Size()
	}
	return size
}

// resolve finds or adds the group of each row of keys.
func (t *groupTable) resolve(groups []uint32, keys []*vector.Vector) {
	if len(keys) == 0 {
		clear(groups)
		return
	}
	t.keys.Add(groups, keys)
	for _, state := range t.states {
		state.Grow(t.len())
	}
}

// add takes a batch whose leading columns are the keys.
func (t *groupTable) add(batch *vector.Batch, calls []call) error {
	keys := batch.Columns[:len(t.keyTypes)]
	bySlot := t.slots.Assign(batch, keys, t.firstSummed(batch, calls))
	t.groups = t.groups[:0]
	if bySlot {
		t.resolve(t.slots.Groups, t.slots.Keys(keys))
	} else {
		t.groups = vector.Resize(t.groups, t.chooseLive(batch))
		t.resolve(t.groups, t.liveRows(batch, keys))
	}
	for _, c := range calls {
		state, args := t.states[c.function], batch.Columns[c.from:c.to]
		if bySlot && state.AddSlots(args, &t.slots) {
			continue
		}
		if len(t.groups) == 0 {
			t.chooseLive(batch)
			t.groups = t.slots.RowGroups(t.groups)
		}
		if err := t.addValid(state, t.liveRows(batch, args)); err != nil {
			return err
		}
	}
	return t.memory.cover(t.size())
}

// firstSummed returns the first argument that some call totals, or nil.
func (t *groupTable) firstSummed(batch *vector.Batch, calls []call) *vector.Vector {
	for _, c := range calls {
		if t.functions[c.function].Sums {
			return batch.Columns[c.from]
		}
	}
	return nil
}

// chooseLive prepares liveRows, and returns how many it will give.
func (t *groupTable) chooseLive(batch *vector.Batch) int {
	if batch.Live == nil {
		return batch.Len
	}
	t.live.choose(batch.Live)
	return len(t.live.rows)
}

func (t *groupTable) liveRows(batch *vector.Batch, columns []*vector.Vector) []*vector.Vector {
	if batch.Live == nil {
		return columns
	}
	return t.live.gather(columns)
}

// addValid gives state those of the live rows in which no argument is NULL.
func (t *groupTable) addValid(state aggregate.State, args []*vector.Vector) error {
	t.validMask = t.validMask.Filled(len(t.groups))
	for _, arg := range args {
		t.validMask.AndNot(arg.Nulls)
	}
	if t.validMask.Count() == len(t.groups) {
		return state.Add(args, t.groups)
	}
	t.valid.choose(t.validMask)
	t.validGroups = vector.Resize(t.validGroups, len(t.valid.rows))
	kernel.Gather(t.validGroups, t.groups, t.valid.rows)
	return state.Add(t.valid.gather(args), t.validGroups)
}

// decode makes dst the keys of the listed groups. It only reads the table.
func (t *groupTable) decode(dst []*vector.Vector, groups []uint32) {
	for i, column := range dst {
		t.keys.Decode(column, i, groups)
	}
}

// merge adds the listed groups of another table.
func (t *groupTable) merge(w *worker, other *groupTable, groups []uint32) error {
	if t.decoded == nil {
		t.decoded = newVectors(len(t.keyTypes))
	}
	return w.eachRange(len(groups), func(from, to int) error {
		other.decode(t.decoded, groups[from:to])
		t.groups = vector.Resize(t.groups, to-from)
		t.resolve(t.groups, t.decoded)
		for i, state := range t.states {
			state.Merge(other.states[i], groups[from:to], t.groups)
		}
		return t.memory.cover(t.size())
	})
}
