package aggregate

import (
	"sync"

	"tidemark/internal/types"
	"tidemark/internal/types/sketch"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
	"tidemark/internal/vector/order"
)

// Members wait until there are waitingPerGroup for each group, or maxWaiting in all.
const waitingPerGroup, maxWaiting = 1 << 14, 1 << 19

type bitmapSets = sets[sketch.Bitmap, *sketch.Bitmap]

// members adds integers to bitmaps. If it has an addRow, the values are bitmaps too. An insertion at
// random is dear, so members wait, and each group then takes its own in order.
type members struct {
	bitmapSets
	// mu lets the first of the state's readers deliver those that wait.
	mu                     sync.Mutex
	waiting, groups, taken []uint64
	sorter                 order.Sorter
}

func (m *members) Size() int {
	return m.bitmapSets.Size() + cap(m.waiting)*(3*8+order.BytesPerRow)
}

func (m *members) Add(args []*vector.Vector, groups []uint32) error {
	for row, group := range groups {
		var member types.Int128
		if m.addRow == nil {
			member = args[0].Wide(row)
		} else if sole, ok := sketch.SoleMember(args[0].Bytes(row)); ok {
			member.Lo = sole
		} else {
			return m.bitmapSets.Add(args, groups) // adding a member twice does no harm
		}
		if member.Hi == 0 {
			m.waiting, m.groups = append(m.waiting, member.Lo), append(m.groups, uint64(group))
		}
	}
	if len(m.waiting) >= min(len(m.of)*waitingPerGroup, maxWaiting) {
		m.deliver()
	}
	return nil
}

func (m *members) deliver() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.waiting) == 0 {
		return
	}
	column := func(words []uint64) order.Key {
		return order.Key{Column: &vector.Vector{Layout: vector.Ints, Width: 8, Len: len(words), Data: vector.Raw(words)}}
	}
	// Members beyond 2^63 come first, which only costs time.
	m.sorter.Sort([]order.Key{column(m.groups), column(m.waiting)}, len(m.waiting))
	rows := m.sorter.Rows
	m.taken = vector.Resize(m.taken, len(rows))
	kernel.Gather(m.taken, m.waiting, rows)
	for from, to := 0, 0; from < len(rows); from = to {
		group := m.groups[rows[from]]
		for to < len(rows) && m.groups[rows[to]] == group {
			to++
		}
		m.changing(uint32(group)).AddAscending(m.taken[from:to])
		m.measure([]uint32{uint32(group)})
	}
	m.waiting, m.groups = m.waiting[:0], m.groups[:0]
}

func (m *members) Merge(other State, from, into []uint32) {
	theirs := other.(*members)
	theirs.deliver()
	m.bitmapSets.Merge(&theirs.bitmapSets, from, into)
}

func (m *members) Finish(dst *vector.Builder, from, to int) error {
	m.deliver()
	return m.bitmapSets.Finish(dst, from, to)
}
