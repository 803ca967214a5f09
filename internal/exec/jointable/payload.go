package jointable

import (
	"math"
	"slices"
	"sync/atomic"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

const (
	// maxMergedBytes is the size of a dictionary beyond which its strings are no longer searched for
	// repeats. A larger one would miss the cache, and its users gain little from equal codes.
	maxMergedBytes = 1 << 20
	// variedRows is the length from which a chunk whose strings are flat has shown that few repeat.
	variedRows = 1024
	// columnPadding follows a column, so that a kernel may load a whole word at its last row.
	columnPadding = 8
)

// entriesOf returns the dictionary of a column of strings, or the column itself if it is flat.
func entriesOf(v *vector.Vector) *vector.Vector {
	if v.Layout == vector.Dict {
		return v.Dict
	}
	return v
}

// placePayload puts each row's values at its position. Tasks that run at once have different columns
// where they can, so that they seldom write to the same lines.
func (c *construction) placePayload() error {
	t, columns := c.table, len(c.Payload)
	if columns == 0 {
		return nil
	}
	t.payload = vector.NewVectors(columns)
	dictionaries := make([]jointDictionary, columns)
	for i, position := range c.Payload {
		if err := c.shapeColumn(t.payload[i], position, &dictionaries[i]); err != nil {
			return err
		}
	}
	if c.crew.tasksFor(c.rows*columns) == 1 {
		return c.crew.eachChunk(len(c.chunks), 1, func(_, chunk int, s *scratch) {
			for i := range columns {
				c.placeChunk(i, chunk, &dictionaries[i], s)
			}
		})
	}
	shares := (c.crew.tasksFor(c.rows*columns) + columns - 1) / columns
	return c.crew.run(shares*columns, func(task int, step func() error) error {
		s := scratches.Get().(*scratch)
		defer scratches.Put(s)
		from, to := share(len(c.chunks), task/columns, shares)
		return inPieces(from, to, 1, step, func(chunk, _ int) { c.placeChunk(task%columns, chunk, &dictionaries[task%columns], s) })
	})
}

// shapeColumn gives dst its layout and memory. The positions that have no row get a valid value, since
// probes that miss read them too.
func (c *construction) shapeColumn(dst *vector.Vector, position int, strings *jointDictionary) error {
	t, column := c.table, &c.columns[position]
	switch {
	case column.class == types.Bytes:
		if err := c.joinDictionaries(strings, position); err != nil {
			return err
		}
		dst.ResetInts(0, 0, int64(strings.dict.Len-1))
		dst.UseDict(strings.dict)
	case column.class == types.Floating:
		dst.ResetFloats(0)
	case column.wide:
		dst.ResetWides(0)
	default:
		dst.ResetInts(0, column.least, column.greatest)
	}
	dst.Len = t.Positions()
	size := dst.Len * int(dst.Width)
	words, err := take[int64](c.crew, &t.memory, (size+columnPadding+7)/8)
	if err == nil && column.hasNulls {
		dst.Nulls, err = takeZeros[uint64](c.crew, &t.memory, vector.MaskWords(dst.Len))
	}
	if err != nil {
		return err
	}
	if dst.Data = vector.Raw(words)[:size]; !t.unique {
		return nil
	}
	if t.entries == t.rows+1 {
		words = words[:min(2, len(words))] // only entry 0 has no row
	}
	return c.crew.eachRange(len(words), c.crew.tasksFor(len(words)/4), func(_, from, to int) {
		if dst.Layout == vector.Ints && dst.Width == 8 {
			fillWith(words[from:to], dst.Min)
		} else {
			clear(words[from:to])
		}
	})
}

// placeChunk places the rows of a chunk in the i-th column of the payload.
func (c *construction) placeChunk(i, chunk int, strings *jointDictionary, s *scratch) {
	dst, src, at := c.table.payload[i], c.chunks[chunk].Columns[c.Payload[i]], c.placesOf(chunk)
	switch dst.Layout {
	case vector.Dict:
		scatterInts(dst, strings.codesOf(chunk, src, s), at)
	case vector.Floats:
		scatter(vector.As[float64](dst), vector.As[float64](src), at)
	case vector.Wides:
		values := vector.As[types.Int128](dst)
		for row, position := range at {
			values[position] = src.Wide(row)
		}
	default:
		scatterInts(dst, src.Int64s(&s.ints), at)
	}
	for row := range src.Nulls.All() {
		atomic.OrUint64(&dst.Nulls[at[row]/64], 1<<(at[row]%64))
	}
}

func scatter[T any](dst, src []T, at []uint32) {
	for i, value := range src[:len(at)] {
		dst[at[i]] = value
	}
}

// scatterInts stores values, or codes, that lie within the bounds of dst.
func scatterInts(dst *vector.Vector, values []int64, at []uint32) {
	switch dst.Width {
	case 1:
		scatterOffsets(vector.As[uint8](dst), values, dst.Min, at)
	case 2:
		scatterOffsets(vector.As[uint16](dst), values, dst.Min, at)
	case 4:
		scatterOffsets(vector.As[uint32](dst), values, dst.Min, at)
	case 8:
		scatter(vector.As[int64](dst), values, at)
	}
}

func scatterOffsets[T uint8 | uint16 | uint32](dst []T, values []int64, base int64, at []uint32) {
	for i, value := range values[:len(at)] {
		dst[at[i]] = T(value - base)
	}
}

// jointDictionary is one dictionary for the strings of all chunks: the distinct ones of some, followed
// by the entries of the others as they are.
type jointDictionary struct {
	dict   *vector.Vector
	chunks []chunkEntries
}

// chunkEntries says where the entries of a chunk are: at the codes in translation unless that is nil,
// and else in order from a code and a byte.
type chunkEntries struct {
	translation          []uint32
	firstCode, firstByte int
}

// joinDictionaries leaves it to codesOf to copy the entries that it does not merge.
func (c *construction) joinDictionaries(joint *jointDictionary, position int) error {
	var merged vector.StringSet
	joint.chunks = make([]chunkEntries, len(c.chunks))
	if err := c.mergeEntries(joint, position, &merged); err != nil {
		return err
	}
	count, size := merged.Len(), len(merged.Entries().Data)
	for i, chunk := range c.chunks {
		if joint.chunks[i].translation == nil {
			entries := entriesOf(chunk.Columns[position])
			joint.chunks[i] = chunkEntries{firstCode: count, firstByte: size}
			count, size = count+entries.Len, size+int(entries.Offsets[entries.Len]-entries.Offsets[0])
		}
	}
	dict := new(vector.Vector)
	if err := c.crew.Allocate(size+4*count, func() { dict.SizeStrings(count, size) }); err != nil {
		return err
	}
	joint.dict = dict.Freeze()
	joint.copyEntries(chunkEntries{}, merged.Entries())
	return nil
}

// mergeEntries translates the entries of the chunks whose strings seem to repeat, while merged has room.
// It goes in rounds of doubling length. In each, all workers look up the entries that are known by then,
// and only the others are added serially.
func (c *construction) mergeEntries(joint *jointDictionary, position int, merged *vector.StringSet) error {
	const unknown = math.MaxUint32
	for from := 0; from < len(c.chunks) && len(c.chunks) > 1 && merged.Size() < maxMergedBytes; from = 2*from + 1 {
		chunks := c.chunks[from:min(2*from+1, len(c.chunks))]
		err := c.crew.eachChunk(len(chunks), c.crew.tasksFor(len(chunks)*merged.Len()), func(_, i int, _ *scratch) {
			column := chunks[i].Columns[position]
			if entries := entriesOf(column); entries != column || column.Len < variedRows {
				translation := make([]uint32, entries.Len)
				for entry := range translation {
					if number, known := merged.Find(entries.Bytes(entry)); known {
						translation[entry] = number
					} else {
						translation[entry] = unknown
					}
				}
				joint.chunks[from+i].translation = translation
			}
		})
		if err != nil {
			return err
		}
		for i, chunk := range chunks {
			place, entries := &joint.chunks[from+i], entriesOf(chunk.Columns[position])
			if merged.Size()+entries.Size() > maxMergedBytes && slices.Contains(place.translation, unknown) {
				place.translation = nil
			}
			for entry, number := range place.translation {
				if number == unknown {
					place.translation[entry] = merged.Add(entries.Bytes(entry))
				}
			}
		}
	}
	return nil
}

// codesOf returns the codes of a chunk's rows. It must be called once for each chunk.
func (d *jointDictionary) codesOf(chunk int, src *vector.Vector, s *scratch) []int64 {
	var entries []uint32
	if src.Layout == vector.Dict {
		entries = src.Codes(&s.numbers)
	} else {
		s.numbers = vector.Sequence(s.numbers, 0, src.Len)
		entries = s.numbers
	}
	s.ints = vector.Resize(s.ints, src.Len)
	codes, place := s.ints[:len(entries)], d.chunks[chunk]
	if place.translation != nil {
		for row, entry := range entries {
			codes[row] = int64(place.translation[entry])
		}
		return codes
	}
	d.copyEntries(place, entriesOf(src))
	for row, entry := range entries {
		codes[row] = int64(place.firstCode) + int64(entry)
	}
	return codes
}

func (d *jointDictionary) copyEntries(to chunkEntries, src *vector.Vector) {
	copy(d.dict.Data[to.firstByte:], src.Data[src.Offsets[0]:src.Offsets[src.Len]])
	shift, ends := uint32(to.firstByte)-src.Offsets[0], d.dict.Offsets[to.firstCode+1:]
	for i, end := range src.Offsets[1 : src.Len+1] {
		ends[i] = end + shift
	}
}
