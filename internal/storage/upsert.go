package storage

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
	*finder
	editor  editor
	rowsets []*rowset

	sequence, storedSequence []*vector.Vector
	scratch                  []vector.Vector
	unsettled                vector.Mask
	wanted, replaced, lost   []uint32
	tally                    merge.Tally
	signs                    vector.Vector
}

func resolveKeys(ctx context.Context, schema *catalog.Schema, e editor, rowsets []*rowset, counts *conflictCounts) error {
	last := len(rowsets) - 1
	if last == 0 {
		return nil
	}
	if err := rowsets[last].open(); err != nil {
		return err
	}
	u := upsert{finder: newFinder(schema), editor: e, rowsets: rowsets}
	defer u.close()
	for i, p := range rowsets[last].parts {
		for block := range p.Blocks() {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := u.resolveBlock(p, block); err != nil {
				return err
			}
			e.kill(rowsets, last, place{part: i, block: block}, u.lost)
		}
	}
	counts.addApplied(u.tally)
	return nil
}

func (u *upsert) resolveBlock(p *part, block int) error {
	u.lost = u.lost[:0]
	err := u.seekKeysOf(p, block, segment.Scan)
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
		err := u.find(u.rowsets[older], u.wanted, older > 0, func(at place, incoming, rows []uint32) error {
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
func (u *upsert) settle(older int, at place, incoming, rows []uint32) (err error) {
	p := u.rowsets[older].parts[at.part]
	if len(u.sequence) == 0 {
		u.editor.kill(u.rowsets, older, at, rows)
		u.tally.Replaced += int64(len(rows))
		return nil
	}
	leading := u.sequence[0]
	newest, known := u.newestIn(p, at.block)
	known = known && leading.Layout == vector.Ints && leading.Nulls == nil
	u.replaced, u.storedSequence = u.replaced[:0], u.storedSequence[:0]
	var signs *vector.Vector
	for i, row := range rows {
		wins := known && leading.Int(int(incoming[i])) > newest
		if !wins && len(u.storedSequence) == 0 {
			u.scratch = vector.Resize(u.scratch, len(u.sequence))
			if u.storedSequence, err = u.ranksIn(u.storedSequence, p, at.block, u.scratch); err != nil {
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
			if signs, err = p.page(u.schema, u.schema.WithRole(catalog.DeleteSign), at.block, segment.Scan, &u.signs); err != nil {
				return err
			}
		}
		u.tally.Count(verdict, signs.Int(int(row)) != 0)
	}
	u.editor.kill(u.rowsets, older, at, u.replaced)
	return nil
}

// ranksIn appends the sequence by which the rows of a block rank. It may be in scratch, unless that is nil.
func (u *upsert) ranksIn(dst []*vector.Vector, p *part, block int, scratch []vector.Vector) ([]*vector.Vector, error) {
	for i, position := range u.schema.Sequence {
		var room *vector.Vector
		if scratch != nil {
			room = &scratch[i]
		}
		v, err := p.rank(u.schema, position, block, segment.Scan, room)
		if err != nil {
			return nil, err
		}
		dst = append(dst, v)
	}
	return dst, nil
}

// newestIn bounds the first sequence column of a block from above.
func (u *upsert) newestIn(p *part, block int) (newest int64, known bool) {
	zone, stored := p.zone(u.schema, u.schema.Sequence[0], block)
	newest, fits := zone.High.Int.Int64()
	return newest, stored && fits && !zone.High.Null && !p.inherits(u.schema)
}
