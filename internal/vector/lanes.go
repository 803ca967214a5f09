package vector

import "tidemark/internal/vector/kernel"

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
