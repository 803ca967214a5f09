package load

import (
	"cmp"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/wire"
	"tidemark/internal/txn"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// The flags of a column in a stored partial update.
const (
	listedFlag = 1 << iota
	neededFlag
	touchedFlag
)

var _ txn.DurableRule = (*partial)(nil)

// Encode names columns by id, so that the rule outlasts changes to its table.
func (p *partial) Encode() []byte {
	times := make(map[int]int64)
	for i := range p.touched {
		times[p.touched[i].position], _ = p.touched[i].now.Int.Int64()
	}
	var w wire.Writer
	w.Bool(p.refusesNewKeys)
	w.Bytes([]byte(p.zone.String()))
	w.Bool(p.bitmap >= 0)
	w.Count(len(p.schema.Columns))
	for position := range p.schema.Columns {
		var flags uint64
		if !slices.Contains(p.kept, position) {
			flags |= listedFlag
		}
		if slices.Contains(p.needed, position) {
			flags |= neededFlag
		}
		now, touched := times[position]
		if touched {
			flags |= touchedFlag
		}
		w.Uint(uint64(p.schema.Columns[position].ID))
		w.Int(int64(p.bitOf(position)))
		w.Uint(flags)
		w.Int(now)
	}
	return w
}

// For implements txn.PortableRule.
func (p *partial) For(table *catalog.Table) (txn.Rule, error) { return DecodeRule(table, p.Encode()) }

// StandIns implements txn.PortableRule.
func (p *partial) StandIns(staged *vector.Batch, position int) vector.Mask {
	if !slices.Contains(p.kept, position) {
		return nil
	}
	return p.lacking(staged, position, vector.Mask(nil).Filled(staged.Len))
}

// DecodeRule is the txn.RuleDecoder of loads.
func DecodeRule(table *catalog.Table, encoded []byte) (txn.Rule, error) {
	r, schema := wire.NewReader(encoded), table.Schema
	p := &partial{table: table, sign: schema.WithRole(catalog.DeleteSign), refusesNewKeys: r.Bool()}
	var err error
	if p.zone, err = types.LoadZone(string(r.Bytes())); err != nil {
		return nil, err
	}
	flexible, columns := r.Bool(), r.Items()
	var listed []int
	bits := slices.Repeat([]int{-1}, len(schema.Columns))
	for i := 0; i < columns && r.Err() == nil; i++ {
		position, bit, flags, now := schema.Position(catalog.ColumnID(r.Uint())), r.Int(), r.Uint(), r.Int()
		if position < 0 {
			continue
		}
		bits[position] = int(bit)
		if flags&listedFlag != 0 {
			listed = append(listed, position)
		}
		if flags&neededFlag != 0 {
			p.needed = append(p.needed, position)
		}
		if flags&touchedFlag != 0 {
			p.touched = append(p.touched, touch{position: position, now: types.IntValue(now)})
		}
	}
	err = cmp.Or(r.Err(), p.layOver(schema, listed, flexible))
	p.bits = bits
	return p, err
}
