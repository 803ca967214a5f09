package jointable

import (
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// maxMergedBytes is the size of a dictionary beyond which its strings are no longer searched for
// repeats. A larger one would miss the cache, and its users gain little from equal codes.
const maxMergedBytes = 1 << 20

// entriesOf returns the dictionary of a column of strings, or the column itself if it is flat.
func entriesOf(v *vector.Vector) *vector.Vector {
	if v.Layout == vector.Dict {
		return v.Dict
	}
	return v
}

func (c *construction) placePayload() error {
	t := c.table
	if cap(t.payload) < len(c.Payload) {
		t.payload = make([]vector.Vector, len(c.Payload))
	}
	t.payload = t.payload[:len(c.Payload)]
	for i, position := range c.Payload {
		if err := c.placeColumn(&t.payload[i], position); err != nil {
			return err
		}
	}
	return nil
}

// placeColumn puts each row's value at its position in dst.
func (c *construction) placeColumn(dst *vector.Vector, position int) (err error) {
	column, positions := &c.columns[position], c.table.Positions()
	var place func(src *vector.Vector, at []uint32)
	switch {
	case column.class == types.Bytes:
		if place, err = c.stringPlacer(dst, position); err != nil {
			return err
		}
	case column.class == types.Floating:
		values := dst.ResetFloats(positions)
		place = func(src *vector.Vector, at []uint32) { scatter(values, vector.As[float64](src), at) }
	case column.wide:
		values := dst.ResetWides(positions)
		var wides []types.Int128
		place = func(src *vector.Vector, at []uint32) { scatter(values, src.Int128s(&wides), at) }
	default:
		dst.ResetInts(positions, column.least, column.greatest)
		place = func(src *vector.Vector, at []uint32) { scatterInts(dst, src.Int64s(&c.table.ints), at) }
	}
	if err := c.fillGaps(dst); err != nil {
		return err
	}
	if column.hasNulls {
		dst.OwnNulls()
	}
	return c.eachChunk(func(chunk *vector.Batch, at []uint32) {
		src := chunk.Columns[position]
		place(src, at)
		for row := range src.Nulls.All() {
			dst.Nulls.Set(int(at[row]))
		}
	})
}

// fillGaps gives the positions that have no row a valid value, since probes that miss read them too.
func (c *construction) fillGaps(dst *vector.Vector) error {
	const bytesPerStep = 8 << 20
	data := dst.Data
	switch {
	case !c.table.unique:
		return nil
	case c.table.full:
		data = data[:dst.Width]
	}
	for {
		part := data[:min(len(data), bytesPerStep)]
		if dst.Layout == vector.Ints && dst.Width == 8 {
			fillWith(vector.Cast[int64](part), dst.Min)
		} else {
			clear(part)
		}
		if data = data[len(part):]; len(data) == 0 {
			return nil
		}
		if err := c.step(); err != nil {
			return err
		}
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

// stringPlacer makes dst codes into one dictionary for all chunks. The function that it returns
// must be called for each chunk in order.
func (c *construction) stringPlacer(dst *vector.Vector, position int) (func(src *vector.Vector, at []uint32), error) {
	dict, merged, err := c.joinDictionaries(position)
	if err != nil {
		return nil, err
	}
	dst.ResetInts(c.table.Positions(), 0, int64(dict.Len-1))
	dst.UseDict(dict)
	next := int64(merged.Len())
	var own []uint32
	return func(src *vector.Vector, at []uint32) {
		codes := vector.Resize(c.table.ints, src.Len)
		c.table.ints = codes
		var entries []uint32
		if src.Layout == vector.Dict {
			entries = src.Codes(&own)
		} else {
			own = vector.Sequence(own, 0, src.Len)
			entries = own
		}
		if len(merged.translations) > 0 {
			translation := merged.translations[0]
			merged.translations = merged.translations[1:]
			for row, entry := range entries {
				codes[row] = int64(translation[entry])
			}
		} else {
			for row, entry := range entries {
				codes[row] = next + int64(entry)
			}
			next += int64(entriesOf(src).Len)
		}
		scatterInts(dst, codes, at)
	}, nil
}

// mergedStrings is the distinct strings of the leading chunks, with the number of each of their entries.
type mergedStrings struct {
	vector.StringSet
	translations [][]uint32
}

// joinDictionaries returns the merged strings, followed by the entries of each later chunk as they are.
func (c *construction) joinDictionaries(position int) (*vector.Vector, *mergedStrings, error) {
	merged, rest := new(mergedStrings), c.chunks
	count, size := c.columns[position].strings, c.columns[position].textBytes
	for ; len(rest) > 0; rest = rest[1:] {
		entries := entriesOf(rest[0].Columns[position])
		if len(c.chunks) == 1 || merged.Size()+entries.Size() > maxMergedBytes {
			break
		}
		if err := c.step(); err != nil {
			return nil, nil, err
		}
		translation := make([]uint32, entries.Len)
		for entry := range translation {
			translation[entry] = merged.Add(entries.Bytes(entry))
		}
		merged.translations = append(merged.translations, translation)
		count, size = count-entries.Len, size-len(entries.Data)
	}

	dict := new(vector.Vector)
	dict.SizeStrings(merged.Len()+count, len(merged.Entries().Data)+size)
	filled := copyEntries(dict, 0, merged.Entries())
	for i, chunk := range rest {
		if i > 0 {
			if err := c.step(); err != nil {
				return nil, nil, err
			}
		}
		filled = copyEntries(dict, filled, entriesOf(chunk.Columns[position]))
	}
	return dict.Freeze(), merged, nil
}

// copyEntries puts the strings of src after those filled in dst, and returns how many are filled then.
func copyEntries(dst *vector.Vector, filled int, src *vector.Vector) int {
	start := dst.Offsets[filled]
	copy(dst.Data[start:], src.Data[src.Offsets[0]:src.Offsets[src.Len]])
	shift, ends := start-src.Offsets[0], dst.Offsets[filled+1:]
	for i, end := range src.Offsets[1 : src.Len+1] {
		ends[i] = end + shift
	}
	return filled + src.Len
}
