package exec

import (
	"tidemark/internal/exec/hashtable"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/vector"
)

// groupTable is one worker's groups and their states. Without keys it has exactly one group.
type groupTable struct {
	*grouping
	// level counts the times that its rows have been split by hash.
	level  int
	keys   hashtable.KeySet
	states []aggregate.State
	memory reservation

	// taken counts the rows that it has aggregated, and limit the groups from which it may close.
	taken, limit int
	// closed tells that it takes no more groups, so that their rows go to the backlog.
	closed  bool
	backlog groupBacklog
	// parts lists the groups by hash, once the table is sealed.
	parts *hashtable.Parts

	// room is the groups that the states have memory for, and groupSize the bytes of each, or 0 until
	// they are needed. settled is the table's size after the last batch.
	room, groupSize, settled int

	slots aggregate.Slots
	adder aggregate.Adder
	// groups holds the group of each live row of the current batch, and live gathers those rows.
	groups []uint32
	live   gatherer
	args   []*vector.Vector
	merged hashtable.Rows
	reader hashtable.Reader
}

// newGroupTable returns an empty table. Tables that exchange rows must have different places.
func newGroupTable(g *grouping, level, place int) *groupTable {
	t := &groupTable{grouping: g, level: level, states: make([]aggregate.State, len(g.functions))}
	t.memory.account, t.backlog.memory.account = g.Account, g.Account
	if len(g.keyTypes) > 0 {
		spare := int(2 * g.Account.Allowance() / int64(len(g.workers)))
		scope := hashtable.Scope{Place: place, SharedBits: level * g.partBits(), SpareBytes: spare, Vocabulary: &g.vocabulary}
		t.keys.ResetIn(scope, g.keyTypes)
	}
	t.clear()
	return t
}

// clear empties the table, which keeps most of its memory.
func (t *groupTable) clear() {
	if t.keys.Len() > 0 {
		t.keys.Clear()
	}
	t.backlog.free()
	t.taken, t.closed, t.parts, t.limit = 0, false, nil, t.cachedGroups()
	if t.level > 0 {
		t.limit *= heirGrowth
	}
	for i, function := range t.functions {
		t.states[i] = function.Renew(t.states[i])
		t.states[i].Grow(t.len())
	}
}

func (t *groupTable) free() {
	t.backlog.free()
	t.memory.free()
	t.keys.Release()
}

func (t *groupTable) inherit(other *groupTable) { t.keys.Inherit(&other.keys) }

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

func (t *groupTable) workingBytes() int { return t.Account.WorkingBytes(len(t.workers)) }

// groupsAtOnce returns how many make a batch, which is few if they are large.
func (t *groupTable) groupsAtOnce() int {
	return max(t.workingBytes()/(t.settled/max(t.len(), 1)+1), 1)
}

// growStates follows the adding of keys.
func (t *groupTable) growStates() {
	for _, state := range t.states {
		state.Grow(t.len())
	}
	if t.len() > t.room {
		t.room = max(t.len(), 2*t.room)
	}
}

// resolve finds or adds the group of each chosen row of keys, or of all if chosen is nil.
func (t *groupTable) resolve(groups []uint32, keys []*vector.Vector, chosen []uint32) {
	if len(keys) == 0 {
		clear(groups)
		return
	}
	t.keys.AddChosen(groups, keys, chosen)
	t.growStates()
}

// resolveRows sets groups for encoded keys.
func (t *groupTable) resolveRows(keys *hashtable.Rows) {
	t.groups = vector.Resize(t.groups, keys.Len())
	t.keys.AddRows(t.groups, keys)
	t.growStates()
}

// makeRoom reserves what the table may need for so many more rows, counting both the old and the new
// memory of whatever doubles, or reports that it must take no more groups.
func (t *groupTable) makeRoom(rows, mostStringBytes int) bool {
	if t.groupSize == 0 {
		for _, function := range t.functions {
			t.groupSize += function.GroupSize()
		}
	}
	// What the states hold beyond their cells, such as strings, may double at any time.
	growth := t.keys.Growth(rows) + max(t.settled-t.keys.Size()-t.groupSize*t.room, 0)
	growth += min(t.keys.StringBytes()/max(t.len(), 1)*rows, mostStringBytes)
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
	// The work may outlive the query, so it shares nothing with free.
	return w.abandonable(2*t.settled, func(func() error) error {
		t.keys.Reserve(rows)
		for _, state := range t.states {
			state.Grow(groups)
		}
		return nil
	})
}

// settle makes the reservation the table's size.
func (t *groupTable) settle() error {
	t.settled = t.size()
	t.memory.trim(t.settled)
	return t.memory.cover(t.settled)
}

// add takes a batch of a feed.
func (t *groupTable) add(w *worker, feed *groupFeed, batch *vector.Batch) error {
	keys, values := batch.Columns[:len(t.keyTypes)], batch.Columns[len(t.keyTypes):][:len(feed.values)]
	if !t.admits(batch.Len) {
		live := batch.Live
		if len(feed.calls) == 0 {
			live = t.keys.WithoutRepeats(keys, live)
		}
		chosen := t.choose(live)
		return t.postpone(w, feed, t.keys.Encode(keys, chosen), values, chosen)
	}
	if err := t.growAhead(w, batch.Len); err != nil {
		return err
	}
	count := batch.Count()
	if !t.slots.Assign(batch, keys, t.firstSummed(feed, values)) {
		chosen := t.choose(batch.Live)
		t.groups = vector.Resize(t.groups, count)
		t.resolve(t.groups, keys, chosen)
		if batch.Live != nil {
			values = t.live.selectRows(values, batch.Live)
		}
		return t.update(feed, values, nil)
	}
	t.resolve(t.slots.Groups, t.slots.Keys(keys), nil)
	t.groups, t.taken = t.groups[:0], t.taken+count
	for _, c := range feed.calls {
		state, args := t.states[c.function], t.argsOf(c, values)
		if state.AddSlots(args, &t.slots) {
			continue
		}
		if len(t.groups) == 0 {
			t.groups = t.slots.RowGroups(t.groups)
		}
		if batch.Live != nil {
			args = t.live.selectRows(args, batch.Live)
		}
		if err := t.adder.Add(state, args, t.groups); err != nil {
			return err
		}
	}
	return t.settle()
}

// addEncoded takes rows from a backlog.
func (t *groupTable) addEncoded(w *worker, feed *groupFeed, keys *hashtable.Rows, values []*vector.Vector) error {
	if !t.admits(keys.Len()) {
		return t.postpone(w, feed, keys, values, nil)
	}
	if err := t.growAhead(w, keys.Len()); err != nil {
		return err
	}
	t.resolveRows(keys)
	return t.update(feed, values, nil)
}

// update adds the chosen rows of values, or all if chosen is nil, to groups.
func (t *groupTable) update(feed *groupFeed, values []*vector.Vector, chosen []uint32) error {
	if chosen != nil {
		values = t.live.gatherRows(values, chosen)
	}
	for _, c := range feed.calls {
		if err := t.adder.Add(t.states[c.function], t.argsOf(c, values), t.groups); err != nil {
			return err
		}
	}
	t.taken += len(t.groups)
	return t.settle()
}

func (t *groupTable) argsOf(c call, values []*vector.Vector) []*vector.Vector {
	t.args = t.args[:0]
	for _, arg := range c.args {
		t.args = append(t.args, values[arg])
	}
	return t.args
}

// firstSummed returns the first argument that some call totals, or nil.
func (t *groupTable) firstSummed(feed *groupFeed, values []*vector.Vector) *vector.Vector {
	for _, c := range feed.calls {
		if t.functions[c.function].Sums {
			return values[c.args[0]]
		}
	}
	return nil
}

// choose lists the live rows. Nil stands for all.
func (t *groupTable) choose(live vector.Mask) []uint32 {
	if live == nil {
		return nil
	}
	t.live.choose(live)
	return t.live.rows
}

// merge adds the listed groups of a table that it has inherited from.
func (t *groupTable) merge(w *worker, other *groupTable, groups []uint32) error {
	return w.eachRange(len(groups), func(from, to int) error {
		if len(t.keyTypes) == 0 {
			t.groups = append(t.groups[:0], 0)
		} else {
			other.keys.Gather(&t.merged, groups[from:to])
			t.resolveRows(&t.merged)
		}
		for i, state := range t.states {
			state.Merge(other.states[i], groups[from:to], t.groups)
		}
		return t.settle()
	})
}
