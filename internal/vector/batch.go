package vector

// BatchRows is the most rows in a batch that passes between operators, and in a stored block.
const BatchRows = 8192

// Batch is a set of rows, by column. A batch passed to a function is borrowed: it is read-only,
// and valid only during the call.
type Batch struct {
	Columns []*Vector
	Len     int
	// Live marks the rows that count. It is nil when all do.
	Live Mask
}

// Count returns the number of live rows.
func (b *Batch) Count() int {
	if b.Live == nil {
		return b.Len
	}
	return b.Live.Count()
}

// IsLive reports whether row i counts.
func (b *Batch) IsLive(i int) bool { return b.Live == nil || b.Live.Has(i) }

// LiveRows returns the positions of the live rows, in buf's memory if it has room.
func (b *Batch) LiveRows(buf []uint32) []uint32 {
	if b.Live != nil {
		return b.Live.Rows(buf)
	}
	return Sequence(buf, 0, b.Len)
}

// Size returns the bytes that the batch's columns occupy.
func (b *Batch) Size() int {
	size := 0
	for _, column := range b.Columns {
		if column != nil {
			size += column.Size()
		}
	}
	return size
}

// Sequence returns the row numbers from..to, in buf's memory if it has room.
func Sequence(buf []uint32, from, to int) []uint32 {
	buf = Resize(buf, to-from)
	for i := range buf {
		buf[i] = uint32(from + i)
	}
	return buf
}
