package shred

import (
	"encoding/binary"
	"sync"

	"tidemark/internal/storage/page"
	"tidemark/internal/storage/wire"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Options says how a block is written.
type Options struct {
	Tuning Tuning
	Style  page.Style
	// Settled is as for vector.Builder.FavourDictionary.
	Settled bool
	// Found is told of each part that a path can lead to, once its bytes are final.
	Found func(*Part)
}

// Part describes some bytes that were just written. It is valid during the call that gets it.
type Part struct {
	Name   []byte
	Bytes  []byte
	Start  int // in the record being written
	Traits Traits
	// Bounds is a packed page that has the extremes of the values. It is nil if they are Mixed.
	Bounds *vector.Vector
	// Sparse says that some rows lack the path.
	Sparse bool
}

// writer holds the scratch memory of writing a block.
type writer struct {
	Options
	out *wire.Writer
	// spareKeys is how many more keys may get parts.
	spareKeys int
	name      []byte
	levels    [maxDepth + 1]*level

	builder                vector.Builder
	packed, marks, written vector.Vector
	codes                  []uint32
}

// level is the scratch memory of a node, which has to outlast the writing of its children.
type level struct {
	decoder vector.Decoder
	entries
	documents
}

// place says where the values of a node are.
type place struct {
	// rows has the row of each value, ascending. It is nil if there is one in each of the space.
	rows  []uint32
	space int
	depth int
	// objects counts the levels of a document above.
	objects int
	// named is set while the space is the block's rows, and rare within an overflow, where keys get no parts.
	named, rare bool
	flags       Flags
}

// within returns the place of n values that have no row of their own.
func (at place) within(n int) place {
	return place{space: n, depth: at.depth + 1, objects: at.objects, rare: at.rare}
}

// below returns the place of a child whose values are in the given rows.
func (at place) below(rows []uint32) place {
	at.rows, at.depth, at.flags = rows, at.depth+1, 0
	return at
}

func (at place) row(value int) uint32 {
	if at.rows == nil {
		return uint32(value)
	}
	return at.rows[value]
}

var spareWriters = sync.Pool{New: func() any { return new(writer) }}

// Append adds one block of a column to out. Its values are encoded, as Strings or a Dict.
func Append(out *wire.Writer, t types.Type, v *vector.Vector, options Options) {
	w := spareWriters.Get().(*writer)
	w.Options, w.out, w.spareKeys, w.name = options, out, options.Tuning.Keys, w.name[:0]
	if v.Layout == vector.Dict && w.writtenOutSize(v) <= maxWrittenOut {
		w.written.Gather(v.Dict, v.Codes(&w.codes))
		w.written.Nulls, v = v.Nulls, &w.written
	}
	w.part(t, v, place{space: v.Len, named: true})
	w.Options, w.out = Options{}, nil
	spareWriters.Put(w)
}

func (w *writer) writtenOutSize(v *vector.Vector) (size int) {
	for _, code := range v.Codes(&w.codes) {
		size += len(v.Dict.Flat(int(code)))
	}
	return size
}

func (w *writer) level(at place) *level {
	if w.levels[at.depth] == nil {
		w.levels[at.depth] = new(level)
	}
	return w.levels[at.depth]
}

// outcome is what writing a node has shown of its values.
type outcome struct {
	Traits
	bounds *vector.Vector
}

// part writes the part that has the current name.
func (w *writer) part(t types.Type, v *vector.Vector, at place) {
	start := len(*w.out)
	w.presence(at)
	w.report(start, at, w.node(t, v, at, start))
}

func (w *writer) report(start int, at place, found outcome) {
	if at.named {
		found.Flags |= stored | at.flags
		w.Found(&Part{
			Name: w.name, Bytes: (*w.out)[start:], Start: start, Traits: found.Traits, Bounds: found.bounds,
			Sparse: at.rows != nil && len(at.rows) < at.space,
		})
	}
}

// child writes a part after its size, by which a reader can pass it over.
func (w *writer) child(write func()) {
	*w.out = append(*w.out, make([]byte, sizeBytes)...)
	start, name := len(*w.out), len(w.name)
	write()
	w.name = w.name[:name]
	// A varint of fixed length, as the size is known only now.
	size := len(*w.out) - start
	var padded [sizeBytes]byte
	for i := binary.PutUvarint(padded[:], uint64(size)) - 1; i < sizeBytes-1; i++ {
		padded[i] |= 0x80
	}
	copy((*w.out)[start-sizeBytes:], padded[:])
}

const sizeBytes = 5

// presence writes a page whose NULLs are the rows without a value.
func (w *writer) presence(at place) {
	w.marks.ResetInts(at.space, 0, 0)
	if at.rows != nil && len(at.rows) < at.space {
		absent := w.marks.OwnNulls()
		absent.SetAll(at.rows)
		absent.Invert(at.space)
	}
	page.AppendAs(w.out, &w.marks, w.Style)
}

// node writes values. start is where their part begins.
func (w *writer) node(t types.Type, v *vector.Vector, at place, start int) outcome {
	switch {
	case !Splits(t):
		w.out.Count(leafNode)
		return outcome{Traits{Holds: Scalars}, w.leaf(v)}
	case v.Layout == vector.Dict:
		w.out.Count(leafNode)
		page.AppendAs(w.out, v, w.Style)
		return outcome{Traits: Traits{Flags: opaque | hasObjects}}
	case t.Kind == types.Array:
		w.array(t, v, at, start)
	case t.Kind == types.Struct:
		w.fields(t, v, at)
	case t.Kind == types.Map:
		w.mapEntries(t, v, at, start)
	default:
		return w.document(t, v, at)
	}
	return outcome{}
}

// leaf writes scalars as one page, which it returns. That is valid until the next.
func (w *writer) leaf(v *vector.Vector) *vector.Vector {
	if w.builder.Reset(v.Class()); w.Settled {
		w.builder.FavourDictionary()
	}
	w.builder.Append(v)
	return w.pack(&w.builder)
}

func (w *writer) pack(values *vector.Builder) *vector.Vector {
	packed := values.Packed(&w.packed)
	page.AppendAs(w.out, packed, w.Style)
	return packed
}

// counts writes how many elements or entries each value has, and returns the page.
func (w *writer) counts(starts, ends []uint32, nulls vector.Mask) *vector.Vector {
	counts := w.marks.ResetInt64s(len(ends))
	for i, end := range ends {
		counts[i] = int64(end - starts[i])
	}
	w.marks.FitBounds()
	w.marks.Nulls = nulls
	return w.leaf(&w.marks)
}

// sizes is counts for an ARRAY or a MAP. The part up to here is one of its own, for size().
func (w *writer) sizes(starts, ends []uint32, nulls vector.Mask, at place, start int) {
	counts := w.counts(starts, ends, nulls)
	w.name = append(w.name, sizeMark)
	w.report(start, at, outcome{Traits{Holds: Scalars}, counts})
	w.name = w.name[:len(w.name)-1]
}

func (w *writer) array(t types.Type, v *vector.Vector, at place, start int) {
	lists := w.level(at).decoder.Decode(t, v, nil).Nest
	w.out.Count(arrayNode)
	w.sizes(lists.Starts, lists.Ends, v.Nulls, at, start)
	w.node(t.Element(), lists.Parts[0], at.within(lists.Parts[0].Len), 0)
}

func (w *writer) fields(t types.Type, v *vector.Vector, at place) {
	fields := w.level(at).decoder.Decode(t, v, nil).Nest.Parts
	w.out.Count(structNode)
	w.marks.ResetInts(v.Len, 0, 0)
	w.marks.Nulls = v.Nulls
	page.AppendAs(w.out, &w.marks, w.Style)
	w.out.Count(len(fields))
	for i, field := range t.Fields() {
		w.child(func() {
			w.name = appendFieldName(w.name, i)
			w.part(field.Type, fields[i], at.below(at.rows))
		})
	}
}
