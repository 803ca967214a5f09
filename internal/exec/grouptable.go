package exec

import (
	"math"

	"tidemark/internal/exec/hashtable"
	"tidemark/internal/exec/spill"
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
	adder  aggregate.Adder
	// room is the groups that the states have memory for, and groupSize the bytes of each, or 0 until
	// they are needed. settled is the table's size after the last batch.
	room, groupSize, settled int
	// These serve a frozen table.
	finder  *hashtable.Finder
	entries []uint32
	known   vector.Mask
	// byPart lists the groups by the part that holds the rest of their rows.
	byPart  *[spill.Fanout][]uint32
	decoded []*vector.Vector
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
	if t.len() > t.room {
		t.room = max(t.len(), 2*t.room)
	}
}

// makeRoom reserves what the table may need for so many more rows, counting both the old and the new
// memory of whatever doubles, or reports that it must take no more groups.
func (t *groupTable) makeRoom(rows int) bool {
	if len(t.keyTypes) == 0 {
		return true
	}
	if t.groupSize == 0 {
		for _, function := range t.functions {
			t.groupSize += function.GroupSize()
		}
	}
	// What the states hold beyond their cells, such as strings, may double at any time.
	growth := t.keys.Growth(rows) + max(t.settled-t.keys.Size()-t.groupSize*t.room, 0)
	if groups := t.len() + rows; groups > t.room {
		growth += t.groupSize * max(groups, 2*t.room)
	}
	return t.fits(&t.memory, t.settled+growth, t.len(), t.level)
}

// growAhead does any doubling of a large table that so many more rows may need, in a way that a
// cancelled query does not wait for.
func (t *groupTable) growAhead(w *worker, rows int) error {
	groups := t.len() + rows
	if t.settled < promptBytes || len(t.keyTypes) == 0 || groups <= t.room && t.keys.Growth(rows) == 0 {
		return nil
	}
	if groups > t.room {
		t.room = max(groups, 2*t.room)
	}
	return w.abandonable(2*t.settled, func(func() error) error {
		t.keys.Reserve(rows)
		for _, state := range t.states {
			state.Grow(groups)
		}
		return nil
	})
}

// settle makes the reservation the table's size, if that has changed.
func (t *groupTable) settle() error {
	size := t.size()
	if size == t.settled {
		return nil
	}
	t.settled = size
	t.memory.trim(size)
	return t.memory.cover(size)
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
		if err := t.adder.Add(state, t.liveRows(batch, args), t.groups); err != nil {
			return err
		}
	}
	return t.settle()
}

// addKnown takes those of the absent rows whose groups the table has, and unmarks them. The table
// must take no more groups.
func (t *groupTable) addKnown(batch *vector.Batch, absent vector.Mask, calls []call) error {
	if t.finder == nil {
		t.finder = t.keys.NewFinder()
	}
	t.entries = vector.Resize(t.entries, batch.Len)
	t.finder.Find(t.entries, batch.Columns[:len(t.keyTypes)])
	t.known = vector.Resize(t.known, len(absent))
	kernel.Between(t.known, t.entries, 1, math.MaxUint32)
	if t.known.And(absent); !t.known.Any() {
		return nil
	}
	absent.AndNot(t.known)
	t.live.choose(t.known)
	t.groups = vector.Resize(t.groups, len(t.live.rows))
	for i, row := range t.live.rows {
		t.groups[i] = t.entries[row] - 1
	}
	for _, c := range calls {
		if err := t.adder.Add(t.states[c.function], t.live.gather(batch.Columns[c.from:c.to]), t.groups); err != nil {
			return err
		}
	}
	return t.settle()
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

// decode makes dst the keys of the listed groups. It only reads the table.
func (t *groupTable) decode(dst []*vector.Vector, groups []uint32) {
	for i, column := range dst {
		t.keys.Decode(column, i, groups)
	}
}

// merge adds the listed groups of another table.
func (t *groupTable) merge(w *worker, other *groupTable, groups []uint32) error {
	if t.decoded == nil {
		t.decoded = vector.NewVectors(len(t.keyTypes))
	}
	return w.eachRange(len(groups), func(from, to int) error {
		other.decode(t.decoded, groups[from:to])
		t.groups = vector.Resize(t.groups, to-from)
		t.resolve(t.groups, t.decoded)
		for i, state := range t.states {
			state.Merge(other.states[i], groups[from:to], t.groups)
		}
		return t.settle()
	})
}
