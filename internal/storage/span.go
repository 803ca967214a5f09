package storage

import (
	"slices"
	"sort"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/segment"
	"tidemark/internal/vector"
)

// span is the rows from..to of one block.
type span struct {
	part            *part
	block, from, to int
	// unchecked leaves it to the reader to ask the zone maps about the block.
	unchecked bool
}

func (sp span) whole() bool { return sp.to-sp.from == sp.part.BlockRows(sp.block) }

// keyRange is the keys from low to high. An end may name only leading key columns, and is open if
// it names none. Low is always included.
type keyRange struct {
	low, high   segment.Key
	excludeHigh bool
}

func (r *keyRange) beyond(key segment.Key) bool {
	order := r.high.Compare(key)
	return order < 0 || order == 0 && r.excludeHigh
}

// selector picks the spans of a rowset that a scan has to read.
type selector struct {
	schema      *catalog.Schema
	keys        keyRange
	constraints []catalog.Constraint
	// lazy leaves spans unchecked once there are eagerSpans: so many are read by several workers, who
	// can then share the checking.
	lazy bool
}

const eagerSpans = 32

// appendSpans adds the chosen spans of rs to spans, in key order.
func (sel *selector) appendSpans(spans []span, rs *rowset) ([]span, error) {
	if err := rs.open(); err != nil {
		return nil, err
	}
	at, ok := rs.seek(sel.keys.low)
	if !ok {
		return spans, nil
	}
	for i, p := range rs.parts[at.part:] {
		block := at.block
		if at.block = 0; !sel.admits(p, segment.Whole) {
			continue
		}
		inside := sel.lazy && sel.keys.low.Compare(p.firstKey()) <= 0 && !sel.keys.beyond(p.lastKey())
		for ; block < p.Blocks(); block++ {
			if inside && len(spans) >= eagerSpans {
				if len(spans) == cap(spans) {
					spans = slices.Grow(spans, blocksIn(rs.parts[at.part+i:]))
				}
				spans = append(spans, span{part: p, block: block, to: p.BlockRows(block), unchecked: true})
				continue
			}
			if sel.keys.beyond(p.FirstKey(block)) {
				return spans, nil
			}
			if !sel.admits(p, block) {
				continue
			}
			sp, err := sel.trim(p, block)
			if err != nil {
				return nil, err
			}
			if sp.from < sp.to && (sp.to-sp.from > 1 || p.deadIn(block) == nil || !p.deadIn(block).Has(sp.from)) {
				spans = append(spans, sp)
			}
		}
	}
	return spans, nil
}

func blocksIn(parts []*part) (blocks int) {
	for _, p := range parts {
		blocks += p.Blocks()
	}
	return blocks
}

// admits asks the zone maps whether a block may hold a row that meets the constraints.
func (sel *selector) admits(p *part, block int) bool {
	for i := range sel.constraints {
		constraint := &sel.constraints[i]
		zone, ok := p.zone(sel.schema, constraint.Column, block)
		if ok && !zone.Admits(sel.schema.Columns[constraint.Column].Type.Class(), constraint) {
			return false
		}
	}
	return true
}

// trim returns the rows of a block that lie in the key range.
func (sel *selector) trim(p *part, block int) (span, error) {
	sp := span{part: p, block: block, to: p.BlockRows(block)}
	if sel.keys.low.Compare(p.FirstKey(block)) <= 0 && !sel.keys.beyond(p.LastKey(block)) {
		return sp, nil
	}
	named := max(len(sel.keys.low.Columns), len(sel.keys.high.Columns))
	key, err := p.pages(nil, sel.schema, sel.schema.Key[:named], block, segment.Lookup)
	if err != nil {
		return sp, err
	}
	sp.from = sort.Search(sp.to, func(row int) bool { return sel.keys.low.Compare(segment.Key{Columns: key, Row: row}) <= 0 })
	sp.to = sp.from + gallop(sp.to-sp.from, func(i int) bool { return sel.keys.beyond(segment.Key{Columns: key, Row: sp.from + i}) })
	return sp, nil
}

// blockSource reads each page of one block once.
type blockSource struct {
	schema *catalog.Schema
	use    segment.Use
	part   *part
	block  int
	pages  []*vector.Vector
	// partition is as in a run.
	partition int
}

// Column implements merge.Source.
func (b *blockSource) Column(position int) (v *vector.Vector, err error) {
	if b.pages == nil {
		b.pages = make([]*vector.Vector, len(b.schema.Columns))
	}
	if b.pages[position] == nil {
		b.pages[position], err = b.part.page(b.schema, position, b.block, b.use, nil)
	}
	return b.pages[position], err
}
