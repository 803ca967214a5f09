package function

import (
	"encoding/binary"

	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// SortKey binds the mapping of values, NULL among them, to strings whose bytes sort in the order
// asked for. None is a prefix of another, so the keys of several terms can be joined.
func SortKey(t types.Type, descending, nullsFirst bool) (*Bound, error) {
	if !t.IsComparable() {
		return nil, sqlerr.New(sqlerr.General, "cannot sort by %s", t)
	}
	const valueTag = 1
	name, nullTag := "ascending", byte(valueTag-1)
	if descending {
		name = "descending"
	}
	if !nullsFirst {
		nullTag = valueTag + 1
		name += "_nulls_last"
	}
	b := binding{Bound: &Bound{Name: name, Params: []types.Type{t}}}
	b.origin = Origin{Kind: fromSortKey, Args: argsOfTypes(t), Descending: descending, NullsFirst: nullsFirst}
	return b.Bound, b.returns(stringType, toText(func(dst []byte, f *frame) []byte {
		if f.isNull(0) {
			return append(dst, nullTag)
		}
		start := len(dst) + 1
		dst = appendAscending(append(dst, valueTag), f, t)
		for i := start; descending && i < len(dst); i++ {
			dst[i] = ^dst[i]
		}
		return dst
	}))
}

func appendAscending(dst []byte, f *frame, t types.Type) []byte {
	const signBit = 1 << 63
	switch {
	case t.Class() == types.Bytes: // 0 becomes 0 1, and 0 0 ends the string
		for _, c := range f.text(0) {
			if dst = append(dst, c); c == 0 {
				dst = append(dst, 1)
			}
		}
		return append(dst, 0, 0)
	case t.Class() == types.Floating:
		return binary.BigEndian.AppendUint64(dst, uint64(types.FloatKey(f.float(0)))^signBit)
	case t.IsWide():
		v := f.wide(0)
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(v.Hi)^signBit), v.Lo)
	default:
		return binary.BigEndian.AppendUint64(dst, f.wide(0).Lo^signBit)
	}
}
