package aggregate

import (
	"slices"
	"unsafe"

	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/types/sketch"
	"tidemark/internal/vector"
)

func resolveCollect(arg types.Type, _ bool) *Function {
	switch {
	case !isNumber(arg):
		return nil
	case arg.Kind > types.LargeInt:
		arg = types.Of(types.LargeInt)
	}
	return &Function{Params: []types.Type{arg}, Result: bitmapType, newState: func() State {
		return &members{gatherings: gatherings{finish: appendSet[gathering]}}
	}}
}

// bitmapUnion is union for bitmaps, most of which hold one member.
func bitmapUnion(result types.Kind) resolver {
	return unionBy(types.Bitmap, result, func(empty *gatherings) State { return &members{gatherings: *empty} })
}

// intersection is the common members of the sets that it has been given, and empty before the first.
type intersection struct {
	sketch.Bitmap
	started bool
}

func (i *intersection) meet(set *sketch.Bitmap) {
	if i.started {
		i.Intersect(set)
	} else {
		i.Bitmap.Union(set)
	}
	i.started = true
}

// Merge takes in a serialized set.
func (i *intersection) Merge(serialized []byte) error {
	var set sketch.Bitmap
	err := set.Merge(serialized)
	i.meet(&set)
	return err
}

// Union takes in the sets that other has been given.
func (i *intersection) Union(other *intersection) {
	if other.started {
		i.meet(&other.Bitmap)
	}
}

// unions holds a set for each of the labels of intersect_count, or none before its first row.
type unions []sketch.Bitmap

func (u *unions) at(label, labels int) *sketch.Bitmap {
	if *u == nil {
		*u = make(unions, labels)
	}
	return &(*u)[label]
}

func (u *unions) Union(other *unions) {
	for label := range *other {
		u.at(label, len(*other)).Union(&(*other)[label])
	}
}

func (u *unions) Size() int {
	size := len(*u) * int(unsafe.Sizeof(sketch.Bitmap{}))
	for label := range *u {
		size += (*u)[label].Size()
	}
	return size
}

func resolveIntersectCount(args []types.Type, _ bool) *Function {
	const firstLabel = 2
	if len(args) <= firstLabel || (args[0].Kind != types.Bitmap && args[0].Kind != types.Null) {
		return nil
	}
	common, ok := labelType(args[1], args[firstLabel:])
	if !ok {
		return nil
	}
	add := func(sets *unions, args []*vector.Vector, row int) error {
		labels := args[firstLabel:]
		for i, label := range labels {
			if vector.Compare(args[1], row, label, row) != 0 {
				continue
			}
			if err := sets.at(i, len(labels)).Merge(args[0].Bytes(row)); err != nil {
				return err
			}
		}
		return nil
	}
	count := func(dst *vector.Builder, sets *unions, _ *[]byte) {
		var all intersection
		for i := range *sets {
			all.meet(&(*sets)[i])
		}
		appendCount(dst, &all, nil)
	}
	f := &Function{
		Params: append([]types.Type{bitmapType}, slices.Repeat([]types.Type{common}, len(args)-1)...),
		Result: bigintType, newState: newSets(add, count),
	}
	f.configure = func(constants []*types.Value) error {
		if slices.Contains(constants[firstLabel:], nil) {
			return f.needsConstant("for each value after the column")
		}
		return nil
	}
	return f
}

// labelType returns the type in which a column is compared with labels. Text is read as the
// column's sort of value.
func labelType(column types.Type, labels []types.Type) (types.Type, bool) {
	common := column
	for _, label := range labels {
		switch {
		case label.Kind.IsString() && column.Kind.IsDate():
			label = types.DateTimeOf(types.MaxTimeScale)
		case label.Kind.IsString() && column.Kind.IsNumeric():
			label = column
		}
		var err error
		if common, err = function.CommonType(common, label); err != nil {
			return common, false
		}
	}
	return common, common.IsComparable()
}
