package rowset

import (
	"slices"
	"sort"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/segment"
	"tidemark/internal/vector"
)

// Span is the rows From..To of one block.
type Span struct {
	Part            *Part
	Block, From, To int
	// Unchecked leaves it to the reader to ask the zone maps about the block.
	Unchecked bool
}

// Whole reports whether the span has all rows of its block.
func (sp Span) Whole() bool { return sp.To-sp.From == sp.Part.BlockRows(sp.Block) }

// KeyRange is the keys from Low to High. An end may name only leading key columns, and is open if
// it names none. Low is always included.
type KeyRange struct {
	Low, High   segment.Key
	ExcludeHigh bool
}

// Beyond reports whether a key lies past the range.
func (r *KeyRange) Beyond(key segment.Key) bool {
	order := r.High.Compare(key)
	return order < 0 || order == 0 && r.ExcludeHigh
}

// Selector picks the spans of a rowset that a scan has to read.
type Selector struct {
	Schema      *catalog.Schema
	Keys        KeyRange
	Constraints []catalog.Constraint
	// Lazy leaves spans unchecked once there are EagerSpans: so many are read by several workers, who
	// can then share the checking.
	Lazy bool
}

// EagerSpans is how many spans a Lazy selector checks itself.
const EagerSpans = 32

// AppendSpans adds the chosen spans of rs to spans, in key order.
func (sel *Selector) AppendSpans(spans []Span, rs *Rowset) ([]Span, error) {
	if err := rs.Open(); err != nil {
		return nil, err
	}
	at, ok := rs.seek(sel.Keys.Low)
	if !ok {
		return spans, nil
	}
	for i, p := range rs.Parts[at.Part:] {
		block := at.Block
		if at.Block = 0; !sel.Admits(p, segment.Whole) {
			continue
		}
		inside := sel.Lazy && sel.Keys.Low.Compare(p.LeastKey()) <= 0 && !sel.Keys.Beyond(p.GreatestKey())
		for ; block < p.Blocks(); block++ {
			if inside && len(spans) >= EagerSpans {
				if len(spans) == cap(spans) {
					spans = slices.Grow(spans, blocksIn(rs.Parts[at.Part+i:]))
				}
				spans = append(spans, Span{Part: p, Block: block, To: p.BlockRows(block), Unchecked: true})
				continue
			}
			if sel.Keys.Beyond(p.FirstKey(block)) {
				return spans, nil
			}
			if !sel.Admits(p, block) {
				continue
			}
			sp, err := sel.Trim(p, block)
			if err != nil {
				return nil, err
			}
			if sp.From < sp.To && (sp.To-sp.From > 1 || p.DeadIn(block) == nil || !p.DeadIn(block).Has(sp.From)) {
				spans = append(spans, sp)
			}
		}
	}
	return spans, nil
}

func blocksIn(parts []*Part) (blocks int) {
	for _, p := range parts {
		blocks += p.Blocks()
	}
	return blocks
}

// Admits asks the zone maps whether a block may hold a row that meets the constraints.
func (sel *Selector) Admits(p *Part, block int) bool {
	for i := range sel.Constraints {
		constraint := &sel.Constraints[i]
		zone, ok := p.ZoneOf(sel.Schema, constraint.Column, block)
		if ok && !zone.Admits(sel.Schema.Columns[constraint.Column].Type.Class(), constraint) {
			return false
		}
	}
	return true
}

// Trim returns the rows of a block that lie in the key range.
func (sel *Selector) Trim(p *Part, block int) (Span, error) {
	sp := Span{Part: p, Block: block, To: p.BlockRows(block)}
	if sel.Keys.Low.Compare(p.FirstKey(block)) <= 0 && !sel.Keys.Beyond(p.LastKey(block)) {
		return sp, nil
	}
	named := max(len(sel.Keys.Low.Columns), len(sel.Keys.High.Columns))
	key, err := p.AppendValues(nil, sel.Schema, sel.Schema.Key[:named], block, segment.Lookup)
	if err != nil {
		return sp, err
	}
	sp.From = sort.Search(sp.To, func(row int) bool { return sel.Keys.Low.Compare(segment.Key{Columns: key, Row: row}) <= 0 })
	sp.To = sp.From + gallop(sp.To-sp.From, func(i int) bool { return sel.Keys.Beyond(segment.Key{Columns: key, Row: sp.From + i}) })
	return sp, nil
}

// BlockSource reads each page of one block once.
type BlockSource struct {
	Schema *catalog.Schema
	use    segment.Use
	Part   *Part
	Block  int
	pages  []*vector.Vector
	// partition is as in a run.
	partition int
}

// Column implements merge.Source.
func (b *BlockSource) Column(position int) (v *vector.Vector, err error) {
	if b.pages == nil {
		b.pages = make([]*vector.Vector, len(b.Schema.Columns))
	}
	if b.pages[position] == nil {
		b.pages[position], err = b.Part.Values(b.Schema, position, b.Block, b.use, nil)
	}
	return b.pages[position], err
}
