package rowset

import (
	"math"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/segment"
	"tidemark/internal/storage/shred"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
	"tidemark/internal/vector/order"
)

// storedBlock is a block of the rowset at some index in a list.
type storedBlock struct {
	*Part
	rowset int
	at     Place
}

// matcher finds the stored rows that an erasure names. It gathers the candidates of some blocks, and
// sorts them so as to look each value up once and in order.
type matcher struct {
	*Finder
	by *Rowset
	// The finder has the erasure's schema, whose columns are at these positions in the table's.
	table     *catalog.Schema
	positions []int
	// bounds has the range of each of the erasure's columns, where that holds small integers and no NULL.
	bounds []intRange
	// blocksWith passes over stored blocks by the zones of all its columns, so that it reads few cold ones.
	blocksWith Selector

	// The candidates of blocks[i] are rows[ends[i-1]:ends[i]], and their values are in gathered.
	blocks   []storedBlock
	ends     []int
	rows     []uint32
	gathered []vector.Builder

	spans                   []Span
	stored, distinct        []*vector.Vector
	bits                    vector.Vector
	live, within, hit       vector.Mask
	keys                    []order.Key
	sorter                  order.Sorter
	firsts, wanted, matched []uint32
}

type intRange struct {
	least, greatest int64
	known           bool
}

// newMatcher returns one that the caller must close.
func newMatcher(table *catalog.Schema, by *Rowset) *matcher {
	schema := by.Erases.Schema(table)
	m := &matcher{Finder: NewFinder(schema), by: by, table: table, positions: by.Erases.positions(table)}
	m.gathered, m.distinct = make([]vector.Builder, len(m.positions)), vector.NewVectors(len(m.positions))
	for position := range schema.Columns {
		r := intRange{least: math.MaxInt64, greatest: math.MinInt64, known: schema.Columns[position].Type.Class() == types.Integral}
		for _, p := range by.Parts {
			zone, _ := p.ZoneOf(schema, position, segment.Whole)
			low, lowFits := zone.Low.Int.Int64()
			high, highFits := zone.High.Int.Int64()
			r.known = r.known && lowFits && highFits && !zone.HasNull && !zone.Low.Null && !zone.High.Null
			r.least, r.greatest = min(r.least, low), max(r.greatest, high)
		}
		m.bounds = append(m.bounds, r)
	}
	m.blocksWith = Selector{Schema: table, Constraints: m.constraints()}
	m.reset()
	return m
}

// constraints bounds the erasure's values in the table's columns.
func (m *matcher) constraints() (all []catalog.Constraint) {
	for _, position := range m.positions {
		column := &m.table.Columns[position]
		class := column.Type.Class()
		if class == types.Floating || shred.Splits(column.Type) {
			continue
		}
		var zone segment.Zone
		for _, p := range m.by.Parts {
			zone = zone.Union(class, p.Bounds(p.Column(column.ID), class))
		}
		constraint := catalog.Constraint{Column: position, Null: zone.HasNull}
		if zone.HasValue {
			constraint.Ranges = []catalog.Range{zone.Range}
		}
		all = append(all, constraint)
	}
	return all
}

func (m *matcher) reset() {
	m.blocks, m.ends, m.rows = m.blocks[:0], m.ends[:0], m.rows[:0]
	for position := range m.gathered {
		m.gathered[position].Reset(m.Schema.Columns[position].Type.Class())
	}
}

// reach returns how many blocks of the erasure a stored one may meet, going by their first column.
func (m *matcher) reach(b storedBlock) (_ int, err error) {
	if !m.blocksWith.Admits(b.Part, b.at.Block) {
		return 0, nil
	}
	sel, class := Selector{Schema: m.Schema}, m.table.Columns[m.positions[0]].Type.Class()
	if zone, known := b.ZoneOf(m.table, m.positions[0], b.at.Block); known && class != types.Floating {
		end := func(value types.Value) segment.Key {
			return segment.Key{Columns: []*vector.Vector{vector.Const(class, value, 1)}}
		}
		if !zone.HasNull {
			sel.Keys.Low = end(zone.Low)
		}
		if zone.HasValue && !zone.High.Null {
			sel.Keys.High = end(zone.High)
		}
	}
	m.spans, err = sel.AppendSpans(m.spans[:0], m.by)
	return len(m.spans), err
}

// gather adds the live rows of a block that lie within the bounds.
func (m *matcher) gather(b storedBlock) (err error) {
	if m.stored, err = b.AppendValues(m.stored[:0], m.table, m.positions, b.at.Block, segment.Scan); err != nil {
		return err
	}
	m.live = m.live.Filled(b.BlockRows(b.at.Block))
	if dead := b.DeadIn(b.at.Block); dead != nil {
		m.live.AndNot(dead)
	}
	for i, column := range m.stored {
		if r := m.bounds[i]; r.known && column.Layout == vector.Ints {
			m.within = m.within.Within(column, r.least, r.greatest)
			m.live.And(m.within)
		}
	}
	if m.wanted = m.live.Rows(m.wanted); len(m.wanted) == 0 {
		return nil
	}
	for i, column := range m.stored {
		m.gathered[i].AppendRows(exact(column, &m.bits), m.wanted)
	}
	m.rows = append(m.rows, m.wanted...)
	m.blocks, m.ends = append(m.blocks, b), append(m.ends, len(m.rows))
	return nil
}

// size returns about the memory that it takes to match what has been gathered.
func (m *matcher) size() int {
	bytes := len(m.rows) * 2 * order.BytesPerRow
	for i := range m.gathered {
		bytes += 2 * m.gathered[i].Size()
	}
	return bytes
}

// match passes on the gathered rows that the erasure names, and starts anew.
func (m *matcher) match(found func(b storedBlock, rows []uint32)) error {
	if len(m.rows) == 0 {
		return nil
	}
	defer m.reset()
	m.keys = m.keys[:0]
	for i := range m.gathered {
		m.keys = append(m.keys, order.Key{Column: m.gathered[i].View()})
	}
	m.sorter.Sort(m.keys, len(m.rows))
	sorted, starts := m.sorter.Rows, m.sorter.Starts
	m.firsts = vector.Resize(m.firsts, len(starts)-1)
	kernel.Gather(m.firsts, sorted, starts[:len(m.firsts)])
	for i, key := range m.keys {
		m.distinct[i].Gather(key.Column, m.firsts)
	}

	m.Key, m.hit = m.distinct, m.hit.Cleared(len(m.rows))
	m.wanted = vector.Sequence(m.wanted, 0, len(m.firsts))
	err := m.Find(m.by, m.wanted, false, func(_ Place, groups, _ []uint32) error {
		for _, g := range groups {
			m.hit.SetAll(sorted[starts[g]:starts[g+1]])
		}
		return nil
	})
	if err != nil {
		return err
	}
	from := 0
	for i, b := range m.blocks {
		m.within = m.within.Slice(m.hit, from, m.ends[i])
		m.wanted = m.within.Rows(m.wanted)
		m.matched = vector.Resize(m.matched, len(m.wanted))
		kernel.Gather(m.matched, m.rows[from:], m.wanted)
		found(b, m.matched)
		from = m.ends[i]
	}
	return nil
}
