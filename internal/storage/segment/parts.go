package segment

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/page"
	"tidemark/internal/storage/shred"
	"tidemark/internal/storage/wire"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// The page of a nested column is a tree of parts: see package shred. The parts that have one name in the
// blocks of a segment are an implicit column. Its index is a page with a storedPart for each block, and the
// column's directory is a page that locates those indexes. Neither is read until a query needs it.

// storedPart locates and bounds one part of one block.
type storedPart struct {
	traits shred.Traits
	extent
	// zone means nothing if the part holds Mixed values.
	zone Zone
}

// extentBytes is the size of an extent, which is fixed so that it can follow a name.
const extentBytes = 16

func (e extent) appendTo(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(e.offset))
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, e.size), e.checksum)
}

func extentOf(data []byte) extent {
	return extent{int64(binary.LittleEndian.Uint64(data)), binary.LittleEndian.Uint32(data[8:]), binary.LittleEndian.Uint32(data[12:])}
}

const traitBytes = 3

// traitsOf reads the start of an encoded storedPart, which is empty if the block lacks the part.
func traitsOf(encoded []byte) shred.Traits {
	if len(encoded) < traitBytes {
		return shred.Traits{}
	}
	return shred.Traits{Flags: shred.Flags(encoded[0]), Holds: shred.Contents(encoded[1]), Scale: encoded[2]}
}

func appendStoredPart(w *wire.Writer, part *shred.Part, offset int64) {
	*w = append(*w, byte(part.Traits.Flags), byte(part.Traits.Holds), part.Traits.Scale)
	*w = extent{offset, uint32(len(part.Bytes)), checksum(part.Bytes)}.appendTo(*w)
	if part.Bounds == nil {
		return
	}
	zone, class := measureZone(part.Bounds), part.Bounds.Class()
	w.Bool(zone.HasNull || part.Sparse)
	w.Bool(zone.HasValue)
	w.Count(int(class))
	for _, end := range []types.Value{zone.Low, zone.High} {
		switch w.Bool(end.Null); {
		case end.Null:
		case class == types.Integral:
			w.Int(end.Int.Hi)
			w.Int(int64(end.Int.Lo))
		case class == types.Floating:
			w.Uint(math.Float64bits(end.Float))
		default:
			w.Bytes([]byte(end.Bytes))
		}
	}
}

// read decodes a part that is stored.
func (p *storedPart) read(encoded []byte) error {
	if len(encoded) < traitBytes+extentBytes {
		return wire.Corrupt("the index of a path is cut short")
	}
	*p = storedPart{traits: traitsOf(encoded), extent: extentOf(encoded[traitBytes:])}
	if p.traits.Holds == shred.Mixed {
		return nil
	}
	r := wire.NewReader(encoded[traitBytes+extentBytes:])
	p.zone.HasNull, p.zone.HasValue = r.Bool(), r.Bool()
	class := types.Class(r.Count(int(types.Bytes)))
	for _, end := range [...]*types.Value{&p.zone.Low, &p.zone.High} {
		switch end.Null = r.Bool(); {
		case end.Null:
		case class == types.Integral:
			end.Int.Hi = r.Int()
			end.Int.Lo = uint64(r.Int())
		case class == types.Floating:
			end.Float = math.Float64frombits(r.Uint())
		default:
			end.Bytes = string(r.Bytes())
		}
	}
	return r.Err()
}

// partIndexes collects those of one column's implicit columns, by name, while a segment is written.
type partIndexes map[string]*partIndex

type partIndex struct {
	encoded wire.Writer
	// The part of blocks[i] ends at ends[i].
	blocks, ends []uint32
}

// appendNested writes the page of a nested column, and returns its zone.
func (w *Writer) appendNested(i int) Zone {
	s, start, v := w.current, len(w.unwritten), w.builders[i].Packed(&w.cold)
	if w.parts[i] == nil {
		w.parts[i] = partIndexes{}
	}
	// Splitting takes some words for each entry, which may be only a few bytes.
	working := 4 * int64(v.Size())
	w.dir.cache.budget.Charge(working)
	defer w.dir.cache.budget.Release(working)
	found := func(part *shred.Part) {
		index := w.parts[i][string(part.Name)]
		if index == nil {
			index = new(partIndex)
			w.parts[i][string(part.Name)] = index
		}
		appendStoredPart(&index.encoded, part, s.Size+int64(part.Start-start))
		index.blocks, index.ends = append(index.blocks, uint32(s.Blocks())), append(index.ends, uint32(len(index.encoded)))
	}
	shred.Append(&w.unwritten, w.column(i).Type, v, shred.Options{Tuning: w.Paths, Style: w.style(), Settled: w.Settled, Found: found})
	s.columns[i].add(w.place(start))
	zone := cheapZone(v)
	zone.HasValue = v.Nulls.Count() < v.Len
	return zone
}

// appendDirectory writes the indexes of a column's parts, and then its directory.
func (w *Writer) appendDirectory(i int) {
	var directory, rows vector.Vector
	directory.ResetStrings()
	for _, name := range slices.Sorted(maps.Keys(w.parts[i])) {
		index := w.parts[i][name]
		rows.SizeStrings(w.current.Blocks(), 0)
		rows.Data, rows.Offsets[0] = index.encoded, 0
		for block, next := 0, 0; block < rows.Len; block++ {
			if rows.Offsets[block+1] = rows.Offsets[block]; next < len(index.blocks) && int(index.blocks[next]) == block {
				rows.Offsets[block+1], next = index.ends[next], next+1
			}
		}
		start := len(w.unwritten)
		page.Append(&w.unwritten, &rows, catalog.LZ4)
		directory.Data = w.place(start).appendTo(append(directory.Data, name...))
		directory.EndString()
	}
	start := len(w.unwritten)
	page.Append(&w.unwritten, &directory, catalog.LZ4)
	w.current.columns[i].nested = newNestedColumn(w.place(start), directory.Len)
}

// encodeColumnar returns columns in which Lists and Structs have become bytes, whose size shows.
func (w *Writer) encodeColumnar(columns []vector.Selection) []vector.Selection {
	for i, column := range columns {
		if !column.Vector.IsColumnar() {
			continue
		}
		if w.encoded == nil {
			w.encoded = make([]vector.Vector, len(columns))
		}
		w.slice.Gather(column.Vector, column.Rows)
		w.encoded[i].Encode(&w.slice, nil, math.MaxInt)
		columns = slices.Clone(columns)
		columns[i] = vector.Selection{Vector: &w.encoded[i], Rows: vector.Sequence(nil, 0, len(column.Rows)), Whole: true}
	}
	return columns
}
