package aggregate

import (
	"sync"

	"tidemark/internal/types/sketch"
	"tidemark/internal/vector"
	"tidemark/internal/vector/order"
)

// The first directMembers of a set are inserted at once. Later ones wait until they are twice as many as
// the set has, within these bounds.
const directMembers, minWaiting, maxWaiting = 32, 1 << 10, 1 << 16

var sorters = sync.Pool{New: func() any { return new(order.Sorter) }}

// gathering is a bitmap whose newest members wait in a list. An insertion at random is dear, and
// uniting with many sorted members is not.
type gathering struct {
	set     sketch.Bitmap
	waiting []uint64
	direct  int32
	// room is the length of waiting at which it is delivered.
	room int32
}

func (g *gathering) add(member uint64) {
	if g.direct < directMembers {
		g.direct++
		g.set.Add(member)
		return
	}
	if g.waiting = append(g.waiting, member); len(g.waiting) >= max(int(g.room), minWaiting) {
		g.deliver()
	}
}

func (g *gathering) deliver() {
	if len(g.waiting) == 0 {
		return
	}
	sorter := sorters.Get().(*order.Sorter)
	defer sorters.Put(sorter)
	sorter.SortWords(g.waiting)
	g.set.AddAscending(g.waiting)
	g.waiting, g.room = g.waiting[:0], int32(min(2*g.set.Count(), maxWaiting))
}

// Union takes in the members of other, and leaves it as it is.
func (g *gathering) Union(other *gathering) {
	g.set.Union(&other.set)
	if g.waiting = append(g.waiting, other.waiting...); len(g.waiting) >= maxWaiting {
		g.deliver()
	}
}

func (g *gathering) Merge(serialized []byte) error {
	return g.set.MergeUnlessScattered(serialized, g.add)
}

func (g *gathering) Size() int { return g.set.Size() + 8*cap(g.waiting) }

func (g *gathering) Count() int64 {
	g.deliver()
	return g.set.Count()
}

func (g *gathering) AppendTo(dst []byte) []byte {
	g.deliver()
	return g.set.AppendTo(dst)
}

type gatherings = sets[gathering, *gathering]

// members adds integers to bitmaps. If it has an addRow, the values are bitmaps too.
type members struct{ gatherings }

func (m *members) Add(args []*vector.Vector, groups []uint32) error {
	for row, group := range groups {
		var member uint64
		if m.addRow != nil {
			var sole bool
			if member, sole = sketch.SoleMember(args[0].Bytes(row)); !sole {
				return m.gatherings.Add(args, groups) // adding a member twice does no harm
			}
		} else if wide := args[0].Wide(row); wide.Hi == 0 {
			member = wide.Lo
		} else {
			continue
		}
		// Measuring a set walks it, so that is left out while its size stays the same.
		if cell := &m.of[group]; cell.set.hasPlace() {
			cell.set.waiting = append(cell.set.waiting, member)
		} else {
			m.changing(group).add(member)
		}
	}
	m.measure(groups)
	return nil
}

// hasPlace reports whether a member can wait with nothing else to do.
func (g *gathering) hasPlace() bool {
	return len(g.waiting)+1 < min(cap(g.waiting), max(int(g.room), minWaiting))
}

func (m *members) Merge(other State, from, into []uint32) {
	m.gatherings.Merge(&other.(*members).gatherings, from, into)
}
