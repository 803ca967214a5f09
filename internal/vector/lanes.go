package vector

import (
	"tidemark/internal/types"
	"tidemark/internal/vector/kernel"
)

// Lanes returns the values of Ints, the codes of a Dict or the bits of Floats, to read or to fill.
func (v *Vector) Lanes() kernel.Lanes {
	return kernel.Lanes{Data: v.Data, Width: int(v.Width), Base: v.Base()}
}

// LanesOf returns plain integers as lanes.
func LanesOf(values []int64) kernel.Lanes { return kernel.Lanes{Data: Raw(values), Width: 8} }

// Extents returns where in Data each row of Strings starts, and where it ends.
func (v *Vector) Extents() (starts, ends kernel.Lanes) {
	return kernel.Lanes{Data: Raw(v.Offsets), Width: 4}, kernel.Lanes{Data: Raw(v.Offsets[1:]), Width: 4}
}

// SetFlags makes v n Ints that are 1 where mask is set, and 0 elsewhere.
func (v *Vector) SetFlags(mask Mask, n int) {
	v.ResetInts(n, 0, 1)
	kernel.Choose(v.Lanes(), kernel.Constant(1), kernel.Constant(0), mask, n)
}

// AppendShort is append, and faster for a short text that has memory after it, as a row of Strings does.
func AppendShort(dst, text []byte) []byte {
	const word = 32
	if len(text) > word || min(cap(text), cap(dst)-len(dst)) < word {
		return append(dst, text...)
	}
	moved := [word]byte(text[:word])
	*(*[word]byte)(dst[len(dst):cap(dst)]) = moved
	return dst[:len(dst)+len(text)]
}

// LookUp makes v the rows of table, which is not Strings, that the offsets of narrow Ints number. It
// gives no NULLs.
func (v *Vector) LookUp(table, rows *Vector) {
	v.reset(table.Layout, table.Width, rows.Len)
	v.Min, v.Max, v.Dict = table.Min, table.Max, table.Dict
	switch table.Width {
	case 1:
		lookUp[uint8](v, table, rows)
	case 2:
		lookUp[uint16](v, table, rows)
	case 4:
		lookUp[uint32](v, table, rows)
	case 8:
		lookUp[uint64](v, table, rows)
	case 16:
		lookUp[types.Int128](v, table, rows)
	}
}

func lookUp[T Element](v, table, rows *Vector) {
	switch dst, entries := As[T](v), As[T](table); rows.Width {
	case 0:
		fill(dst, entries[0])
	case 1:
		lookUpEach(dst, entries, As[uint8](rows))
	case 2:
		lookUpEach(dst, entries, As[uint16](rows))
	default:
		lookUpEach(dst, entries, As[uint32](rows))
	}
}

func lookUpEach[T Element, R kernel.Unsigned](dst, entries []T, rows []R) {
	for ; len(rows) >= 4 && len(dst) >= 4; dst, rows = dst[4:], rows[4:] {
		dst[0], dst[1], dst[2], dst[3] = entries[rows[0]], entries[rows[1]], entries[rows[2]], entries[rows[3]]
	}
	for i, row := range rows {
		dst[i] = entries[row]
	}
}
