// Package vector holds columns of values in the forms that kernels compute on.
//
// A vector is physical only: the logical type lives in the schema or expression beside it. Every
// integral type shares the Ints and Wides layouts, chosen by the values and not by the type.
package vector

import (
	"bytes"
	"cmp"
	"unsafe"

	"tidemark/internal/types"
	"tidemark/internal/vector/kernel"
)

// Layout says how a vector's Data is read.
type Layout uint8

// The layouts. Ints and Wides hold integral values, Strings and Dict hold bytes.
const (
	// Ints holds Base() plus an unsigned offset of Width bytes. Width 0 is a constant, and
	// width 8 is plain int64.
	Ints Layout = iota
	// Wides holds types.Int128 values.
	Wides
	// Floats holds float64 values.
	Floats
	// Strings holds row i at Data[Offsets[i]:Offsets[i+1]].
	Strings
	// Dict holds row numbers of Dict, stored as Ints of width 0 to 4 with Min 0.
	Dict
	// Lists holds ARRAYs or MAPs, and Structs holds STRUCTs, as columns of their parts: see Nest. They
	// are a second form of what Strings and Dict hold encoded, and reach only code that asks for them.
	Lists
	Structs
)

// Vector is one column of rows. Only its owner, who filled it, may change it; it reuses its own
// buffers each time it is filled. A NULL row holds some value that is valid for the layout and
// within the bounds, so kernels need not branch on it.
type Vector struct {
	Layout Layout
	Width  uint8
	Len    int
	// Min and Max bound every row of Ints, and every code of Dict. They need not be attained.
	Min, Max int64
	// Nulls marks the NULL rows. It may be nil when there are none.
	Nulls   Mask
	Data    []byte
	Offsets []uint32
	// Dict is a Strings vector without NULLs. Its entries may repeat, and may be unused.
	Dict *Vector
	Nest *Nest // of Lists and Structs
	// ID is not zero once the vector is frozen. Work done on a dictionary may be cached under it.
	ID uint64

	own buffers
}

// buffers is the memory that a vector may overwrite, as opposed to what it merely views.
type buffers struct {
	_       noCopy
	data    []byte
	offsets []uint32
	nulls   Mask
	nest    *nestBuffers
	bulk    bool // see NewBulk
	growing bool // Data and Offsets are being appended to, and may have outgrown data and offsets
}

// noCopy makes go vet refuse a copy of the struct, which would share its buffers. Use View.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}

// Element is what Data can be an array of.
type Element interface {
	kernel.Unsigned | int64 | float64 | types.Int128
}

// As returns Data as the array that Layout and Width say it is.
func As[T Element](v *Vector) []T {
	return Cast[T](v.Data)
}

// Cast reinterprets aligned bytes as an array of T, in the machine's byte order.
func Cast[T Element](data []byte) []T {
	size := int(unsafe.Sizeof(*new(T)))
	if cap(data) < size {
		return nil
	}
	all := unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), cap(data)/size)
	return all[:len(data)/size]
}

// Raw is the inverse of Cast.
func Raw[T Element](values []T) []byte {
	size := int(unsafe.Sizeof(*new(T)))
	all := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), cap(values)*size)
	return all[:len(values)*size]
}

// Class returns the class of the types that the layout can hold.
func (v *Vector) Class() types.Class {
	switch v.Layout {
	case Ints, Wides:
		return types.Integral
	case Floats:
		return types.Floating
	default:
		return types.Bytes
	}
}

// Base returns what the offsets of Ints are relative to.
func (v *Vector) Base() int64 {
	if v.Width == 8 {
		return 0
	}
	return v.Min
}

// IsConst reports whether the layout alone shows that all rows that are not NULL are equal.
func (v *Vector) IsConst() bool {
	return v.Width == 0 && (v.Layout == Ints || v.Layout == Dict)
}

// Size returns the bytes that the vector's contents occupy.
func (v *Vector) Size() int {
	size := int(unsafe.Sizeof(*v)) + len(v.Data) + 4*len(v.Offsets) + 8*len(v.Nulls)
	if v.Layout == Dict {
		size += v.Dict.Size()
	} else if v.IsColumnar() {
		size += v.Nest.size()
	}
	return size
}

// IsNull reports whether row i is NULL.
func (v *Vector) IsNull(i int) bool { return v.Nulls != nil && v.Nulls.Has(i) }

// Int returns row i of Ints, or its code in a Dict.
func (v *Vector) Int(i int) int64 {
	switch v.Width {
	case 0:
		return v.Min
	case 1:
		return v.Min + int64(v.Data[i])
	case 2:
		return v.Min + int64(*(*uint16)(unsafe.Pointer(&v.Data[2*i])))
	case 4:
		return v.Min + int64(*(*uint32)(unsafe.Pointer(&v.Data[4*i])))
	default:
		return *(*int64)(unsafe.Pointer(&v.Data[8*i]))
	}
}

// Wide returns row i of Ints or Wides.
func (v *Vector) Wide(i int) types.Int128 {
	if v.Layout == Wides {
		return As[types.Int128](v)[i]
	}
	return types.Int128From(v.Int(i))
}

// Float returns row i of Floats.
func (v *Vector) Float(i int) float64 { return As[float64](v)[i] }

// Bytes returns row i of Strings or Dict, or encodes that of Lists or Structs in new memory.
func (v *Vector) Bytes(i int) []byte {
	switch v.Layout {
	case Strings:
		return v.Flat(i)
	case Dict:
		return v.Dict.Flat(int(v.Int(i)))
	default:
		return v.encoded(i)
	}
}

// Flat returns row i of Strings.
func (v *Vector) Flat(i int) []byte { return v.Data[v.Offsets[i]:v.Offsets[i+1]] }

// Value returns a copy of row i.
func (v *Vector) Value(i int) types.Value {
	switch {
	case v.IsNull(i):
		return types.Value{Null: true}
	case v.Layout == Floats:
		return types.Value{Float: v.Float(i)}
	case v.Layout >= Strings:
		return types.Value{Bytes: string(v.Bytes(i))}
	default:
		return types.Value{Int: v.Wide(i)}
	}
}

// Int64s returns all rows of Ints, or all codes of a Dict: in place, or widened into *scratch.
func (v *Vector) Int64s(scratch *[]int64) []int64 {
	if v.Width == 8 {
		return As[int64](v)
	}
	*scratch = Resize(*scratch, v.Len)
	v.widen(*scratch)
	return *scratch
}

func (v *Vector) widen(dst []int64) {
	switch v.Width {
	case 0:
		fill(dst[:v.Len], v.Min)
	case 1:
		kernel.Widen(dst, As[uint8](v), v.Min)
	case 2:
		kernel.Widen(dst, As[uint16](v), v.Min)
	case 4:
		kernel.Widen(dst, As[uint32](v), v.Min)
	default:
		copy(dst, As[int64](v))
	}
}

// Int128s returns all rows of Ints or Wides: in place, or widened into *scratch.
func (v *Vector) Int128s(scratch *[]types.Int128) []types.Int128 {
	if v.Layout == Wides {
		return As[types.Int128](v)
	}
	*scratch = Resize(*scratch, v.Len)
	wides := *scratch
	narrow := Cast[int64](Raw(wides))[v.Len:] // in the upper half, so that each is read before it is overwritten
	v.widen(narrow)
	for i, value := range narrow {
		wides[i] = types.Int128From(value)
	}
	return wides
}

// Codes returns all codes of a Dict, or all offsets of Ints up to width 4: in place, or widened
// into *scratch.
func (v *Vector) Codes(scratch *[]uint32) []uint32 {
	if v.Width == 4 {
		return As[uint32](v)
	}
	*scratch = Resize(*scratch, v.Len)
	switch v.Width {
	case 0:
		clear(*scratch)
	case 1:
		kernel.Widen32(*scratch, As[uint8](v), 0)
	default:
		kernel.Widen32(*scratch, As[uint16](v), 0)
	}
	return *scratch
}

// Compare orders row i of a against row j of b, which is of the same class. NULL is least.
func Compare(a *Vector, i int, b *Vector, j int) int {
	if aNull, bNull := a.IsNull(i), b.IsNull(j); aNull || bNull {
		switch {
		case aNull && bNull:
			return 0
		case aNull:
			return -1
		default:
			return 1
		}
	}
	switch {
	case a.Layout == Ints && b.Layout == Ints:
		return cmp.Compare(a.Int(i), b.Int(j))
	case a.Layout >= Strings:
		return bytes.Compare(a.Bytes(i), b.Bytes(j))
	case a.Layout == Floats:
		return types.CompareFloats(a.Float(i), b.Float(j))
	default:
		return a.Wide(i).Cmp(b.Wide(j))
	}
}

// CompareRows orders row i of a against row j of b, column by column.
func CompareRows(a []*Vector, i int, b []*Vector, j int) int {
	for c, column := range a {
		if order := Compare(column, i, b[c], j); order != 0 {
			return order
		}
	}
	return 0
}

func fill[T any](dst []T, value T) {
	if len(dst) == 0 {
		return
	}
	dst[0] = value
	for done := 1; done < len(dst); done *= 2 {
		copy(dst[done:], dst[:done])
	}
}

// NewVectors returns n empty vectors.
func NewVectors(n int) []*Vector {
	all, pointers := make([]Vector, n), make([]*Vector, n)
	for i := range all {
		pointers[i] = &all[i]
	}
	return pointers
}
