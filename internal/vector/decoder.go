package vector

import (
	"tidemark/internal/types"
	"tidemark/internal/types/nested"
)

// Decoder turns encoded nested values into Lists or Structs, one level down: parts that are nested
// themselves stay encoded. The zero value is ready.
type Decoder struct {
	typ      types.Type
	classes  []types.Class
	builders []Builder
	parts    []*Vector
	offsets  []uint32
	// constant is the dictionary whose first entry is all that decoded holds, or 0.
	constant uint64

	// places holds, by code, one more than the row of decoded that has the entry. It is clear between calls.
	places, used, rows []uint32
	decoded, out       Vector
}

// Decode returns v, whose values are of the nested type t, as Lists or Structs. Only its rows in live, where
// nil stands for all, are right. From Strings the Lists are packed, with no unused element. The
// result is valid until the next call, while v is.
func (d *Decoder) Decode(t types.Type, v *Vector, live Mask) *Vector {
	if v.IsColumnar() {
		return v
	}
	if d.typ != t {
		d.typ, d.constant, d.classes = t, 0, d.classes[:0]
		for _, field := range t.Fields() {
			d.classes = append(d.classes, field.Type.Class())
		}
		d.builders, d.parts = make([]Builder, len(d.classes)), make([]*Vector, len(d.classes))
	}
	wanted := func(row int) bool { return (live == nil || live.Has(row)) && !v.IsNull(row) }
	switch {
	case v.Layout == Strings:
		d.begin()
		for row := range v.Len {
			if wanted(row) {
				d.add(v.Flat(row))
			} else {
				d.add(nil)
			}
		}
		d.end()
		d.out.View(&d.decoded)
	case v.IsConst() && d.constant != 0 && d.constant == v.Dict.ID:
		d.rows = Resize(d.rows, v.Len)
		clear(d.rows)
		d.out.Gather(&d.decoded, d.rows)
	default:
		d.decodeEntries(v, wanted)
		d.out.Gather(&d.decoded, d.rows)
	}
	d.out.Nulls = v.Nulls
	return &d.out
}

// decodeEntries decodes each entry of a dictionary that a wanted row has, once, and sets rows.
func (d *Decoder) decodeEntries(v *Vector, wanted func(row int) bool) {
	d.begin()
	d.places, d.used, d.rows = Resize(d.places, v.Dict.Len), d.used[:0], Resize(d.rows, v.Len)
	for row := range v.Len {
		if d.rows[row] = 0; !wanted(row) {
			continue
		}
		code := v.Int(row)
		if d.places[code] == 0 {
			d.add(v.Dict.Flat(int(code)))
			d.used = append(d.used, uint32(code))
			d.places[code] = uint32(len(d.used))
		}
		d.rows[row] = d.places[code] - 1
	}
	for _, code := range d.used {
		d.places[code] = 0
	}
	if len(d.used) == 0 {
		d.add(nil)
	} else if v.IsConst() {
		d.constant = v.Dict.ID
	}
	d.end()
}

func (d *Decoder) begin() {
	d.constant, d.offsets = 0, append(d.offsets[:0], 0)
	for i, class := range d.classes {
		if d.builders[i].Reset(class); class == types.Bytes {
			d.builders[i].ShunDictionary()
		}
	}
}

func (d *Decoder) add(value []byte) {
	part := 0
	if b := &d.builders[0]; len(d.builders) == 1 && b.layout == Ints && len(value) > 0 {
		b.ints, value = nested.ReadInt64s(b.ints, value)
		if b.rows = len(b.ints); len(value) == 0 {
			d.offsets = append(d.offsets, uint32(b.rows))
			return
		}
	}
	for _, e := range nested.Elements(value) {
		d.builders[part].AppendElement(e)
		if part++; part == len(d.builders) {
			part = 0
		}
	}
	for i := 0; len(value) == 0 && d.typ.Kind == types.Struct && i < len(d.builders); i++ {
		d.builders[i].AppendNull()
	}
	d.offsets = append(d.offsets, uint32(d.builders[0].Len()))
}

func (d *Decoder) end() {
	for i := range d.builders {
		d.parts[i] = d.builders[i].View()
	}
	if d.typ.Kind == types.Struct {
		d.decoded.SetStructs(d.parts...)
	} else {
		d.decoded.SetLists(d.offsets, d.parts...)
	}
}
