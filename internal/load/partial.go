package load

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/plan"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage/merge"
	"tidemark/internal/txn"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// partial is the rule of a partial update.
type partial struct {
	*overlay
	table *catalog.Table
	sign  int
	// refusesNewKeys is set by the user. Lacking a needed column, which has no value to start from, has the same effect.
	refusesNewKeys bool
	needed         []int
	touched        []touch
	// regeneration is for the generated columns that follow from kept ones. Its writer was in zone.
	regeneration *regeneration
	zone         *time.Location

	fresh, revived, upserted vector.Mask
}

// completePartial is complete for a write that changes only the columns that it has supplied. It
// returns the rule that fills in the others. If it is flexible, each row may lack any of the supplied.
func (b *binder) completePartial(refusesNewKeys, flexible bool) (*partial, error) {
	if !b.schema.MergeOnWrite {
		return nil, sqlerr.New(sqlerr.Unsupported,
			"a partial update needs a merge-on-write table, and '%s' merges on read; set enable_unique_key_partial_update = false", b.table.Name)
	}
	b.adoptMirror()
	p := &partial{table: b.table, sign: b.schema.WithRole(catalog.DeleteSign), refusesNewKeys: refusesNewKeys, zone: b.env.Zone}
	settled := b.settledByWrite(flexible)
	if err := b.checkGeneratedSequence(settled); err != nil {
		return nil, err
	}
	var listed []int
	for position, slot := range b.columns {
		column := &b.schema.Columns[position]
		_, err := defaultValue(b.env, column)
		switch {
		case slot != noSlot && flexible && !b.schema.DecidesKey(position):
			if err != nil {
				p.needed = append(p.needed, position)
			}
		case slot != noSlot || settled[position]:
			listed = append(listed, position)
		case column.Generation != nil:
			b.columns[position] = b.addConstant(column.Type, types.Value{Null: column.Nullable})
		case !column.Written() || column.Hidden() && slices.Contains(b.schema.Key, position):
		case b.schema.DecidesKey(position) && column.Default != catalog.CounterDefault:
			return nil, fmt.Errorf("a partial update must list every key column of table '%s', and leaves out '%s'", b.table.Name, column.Name)
		case err != nil:
			b.columns[position], p.needed = b.addConstant(column.Type, types.Value{}), append(p.needed, position)
		}
		if (slot == noSlot || flexible) && column.ClockOnUpdate && !b.schema.DecidesKey(position) {
			p.touched = append(p.touched, newTouch(b.schema, position))
		}
	}
	if err := p.layOver(b.schema, listed, flexible); err != nil {
		return nil, err
	}
	return p, b.complete(false)
}

func (p *partial) layOver(schema *catalog.Schema, listed []int, flexible bool) (err error) {
	if p.overlay = newOverlay(schema, listed); flexible {
		p.bitmap = schema.WithRole(catalog.SkipBitmap)
	}
	p.regeneration, err = newRegeneration(p.zone, schema, p.kept)
	return err
}

func (p *partial) MayRefuse() bool {
	return p.refusesNewKeys || p.needed != nil || p.regeneration != nil
}

// prepare sets the time of the statement.
func (p *partial) prepare(env *plan.Env) {
	for i := range p.touched {
		p.touched[i].now = clockValue(env, &p.schema.Columns[p.touched[i].position])
	}
}

func (p *partial) Apply(staged *vector.Batch, stored *txn.Found) (*vector.Batch, error) {
	if p.MayRefuse() {
		if err := p.checkNewKeys(staged, stored); err != nil {
			return nil, err
		}
	}
	whole, err := p.overlay.Apply(staged, stored)
	for i := range p.touched {
		t := &p.touched[i]
		now := t.over(stored.Columns[t.position], staged.Len)
		whole.Columns[t.position] = blend(&p.blenders, t.position, p.lacking(staged, t.position, stored.Live), now, staged.Columns[t.position])
	}
	for _, inherited := range p.schema.Inherited {
		if slices.Contains(p.kept, inherited) {
			p.inherit(whole, staged, stored, inherited)
		}
	}
	if p.regeneration == nil || err != nil {
		return whole, err
	}
	p.upserted = p.upserted.Cleared(staged.Len)
	for row := range staged.Len {
		if staged.Columns[p.sign].Wide(row).IsZero() {
			p.upserted.Set(row)
		}
	}
	return whole, p.regeneration.apply(whole, p.upserted)
}

// inherit moves the sequence that rows have taken from tombstones out of sight. Their column shows what
// it would for a new key.
func (p *partial) inherit(whole, staged *vector.Batch, stored *txn.Found, inherited int) {
	p.revived = p.revived.CopyOfLive(stored.Held, staged.Len)
	p.revived.AndNot(stored.Live)
	if p.revived.And(p.lacking(staged, inherited, p.revived)); !p.revived.Any() {
		return
	}
	// The blenders at the columns' own positions are in use.
	own, spare := p.schema.ShownFor(inherited), len(p.schema.Columns)
	effective := merge.Effective(stored.Columns[own], stored.Columns[inherited])
	whole.Columns[inherited] = blend(&p.blenders, spare+inherited, p.revived, effective, whole.Columns[inherited])
	whole.Columns[own] = blend(&p.blenders, spare+own, p.revived, staged.Columns[own], whole.Columns[own])
}

// checkNewKeys fails at a row that would make a new one and cannot.
func (p *partial) checkNewKeys(staged *vector.Batch, stored *txn.Found) error {
	p.fresh = p.fresh.Cleared(staged.Len)
	for row := range staged.Len {
		if !stored.Live.Has(row) && staged.Columns[p.sign].Wide(row).IsZero() {
			if p.fresh.Set(row); p.refusesNewKeys {
				return fmt.Errorf("table '%s' has no row with %s, and partial_update_new_key_behavior is ERROR", p.table.Name, p.keyText(staged, row))
			}
		}
	}
	for _, position := range p.needed {
		for row := range p.lacking(staged, position, p.fresh).All() {
			return sqlerr.New(sqlerr.NullNotAllowed, "table '%s' has no row with %s, and a new one needs a value for column '%s', "+
				"which is NOT NULL and has no default", p.table.Name, p.keyText(staged, row), p.schema.Columns[position].Name)
		}
	}
	return nil
}

func (p *partial) keyText(staged *vector.Batch, row int) string {
	var terms []string
	for _, position := range p.schema.Key {
		column, value := &p.schema.Columns[position], staged.Columns[position].Value(row)
		if value.Null {
			terms = append(terms, column.Name+" = NULL")
		} else {
			terms = append(terms, column.Name+" = "+types.Quote(string(types.AppendText(nil, column.Type, value))))
		}
	}
	return strings.Join(terms, ", ")
}
