package rowset

import (
	"context"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/merge"
	"tidemark/internal/storage/segment"
	"tidemark/internal/vector"
)

// upsert is merge-on-write. It looks up each key of the last rowset in those before it and marks
// the loser, old or new, as deleted, so that every key again has exactly one live row.
type upsert struct {
	*Finder
	editor  Editor
	rowsets []*Rowset

	sequence, storedSequence []*vector.Vector
	scratch                  []vector.Vector
	unsettled                vector.Mask
	wanted, replaced, lost   []uint32
	tally                    merge.Tally
	signs                    vector.Vector
}

// ResolveKeys leaves each key of the last rowset one live row, and returns what became of the rows that met.
func ResolveKeys(ctx context.Context, schema *catalog.Schema, e Editor, rowsets []*Rowset) (met merge.Tally, _ error) {
	last := len(rowsets) - 1
	if last == 0 {
		return met, nil
	}
	if err := rowsets[last].Open(); err != nil {
		return met, err
	}
	u := upsert{Finder: NewFinder(schema), editor: e, rowsets: rowsets}
	defer u.Close()
	for i, p := range rowsets[last].Parts {
		for block := range p.Blocks() {
			if err := ctx.Err(); err != nil {
				return met, err
			}
			if err := u.resolveBlock(p, block); err != nil {
				return met, err
			}
			e.Kill(rowsets, last, Place{Part: i, Block: block}, u.lost)
		}
	}
	return u.tally, nil
}

func (u *upsert) resolveBlock(p *Part, block int) error {
	u.lost = u.lost[:0]
	err := u.SeekKeysOf(p, block, segment.Scan)
	if err == nil {
		u.sequence, err = u.ranksIn(u.sequence[:0], p, block, nil)
	}
	if err != nil {
		return err
	}
	// Recent rowsets come first: they hold the keys most likely to change again.
	u.unsettled = u.unsettled.Filled(p.BlockRows(block))
	for older := len(u.rowsets) - 2; older >= 0 && u.unsettled.Any(); older-- {
		u.wanted = u.unsettled.Rows(u.wanted)
		err := u.Find(u.rowsets[older], u.wanted, older > 0, func(at Place, incoming, rows []uint32) error {
			for _, row := range incoming {
				u.unsettled.Unset(int(row))
			}
			return u.settle(older, at, incoming, rows)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// settle decides between incoming rows and the stored rows that have their keys. The block's zone
// map shows most winners, so that only events which may be late read a stored sequence.
func (u *upsert) settle(older int, at Place, incoming, rows []uint32) (err error) {
	p := u.rowsets[older].Parts[at.Part]
	if len(u.sequence) == 0 {
		u.editor.Kill(u.rowsets, older, at, rows)
		u.tally.Replaced += int64(len(rows))
		return nil
	}
	leading := u.sequence[0]
	newest, known := u.newestIn(p, at.Block)
	known = known && leading.Layout == vector.Ints && leading.Nulls == nil
	u.replaced, u.storedSequence = u.replaced[:0], u.storedSequence[:0]
	var signs *vector.Vector
	for i, row := range rows {
		wins := known && leading.Int(int(incoming[i])) > newest
		if !wins && len(u.storedSequence) == 0 {
			u.scratch = vector.Resize(u.scratch, len(u.sequence))
			if u.storedSequence, err = u.ranksIn(u.storedSequence, p, at.Block, u.scratch); err != nil {
				return err
			}
		}
		verdict := merge.Newer
		if !wins {
			verdict = merge.Judge(u.sequence, int(incoming[i]), u.storedSequence, int(row))
		}
		if verdict.Wins() {
			u.replaced = append(u.replaced, row)
			u.tally.Count(verdict, false)
			continue
		}
		if u.lost = append(u.lost, incoming[i]); signs == nil {
			if signs, err = p.Values(u.Schema, u.Schema.WithRole(catalog.DeleteSign), at.Block, segment.Scan, &u.signs); err != nil {
				return err
			}
		}
		u.tally.Count(verdict, signs.Int(int(row)) != 0)
	}
	u.editor.Kill(u.rowsets, older, at, u.replaced)
	return nil
}

// ranksIn appends the sequence by which the rows of a block rank. It may be in scratch, unless that is nil.
func (u *upsert) ranksIn(dst []*vector.Vector, p *Part, block int, scratch []vector.Vector) ([]*vector.Vector, error) {
	for i, position := range u.Schema.Sequence {
		var room *vector.Vector
		if scratch != nil {
			room = &scratch[i]
		}
		v, err := p.rank(u.Schema, position, block, segment.Scan, room)
		if err != nil {
			return nil, err
		}
		dst = append(dst, v)
	}
	return dst, nil
}

// newestIn bounds the first sequence column of a block from above.
func (u *upsert) newestIn(p *Part, block int) (newest int64, known bool) {
	zone, stored := p.ZoneOf(u.Schema, u.Schema.Sequence[0], block)
	newest, fits := zone.High.Int.Int64()
	return newest, stored && fits && !zone.High.Null && !p.Inherits(u.Schema)
}
