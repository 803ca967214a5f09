package columnar

import (
	"fmt"
	"sync"

	"tidemark/internal/format"
	"tidemark/internal/sqlerr"
	"tidemark/internal/vector"
)

// lane is a column that is being read. Its mutex guards all of it, and its slots until they are filled.
type lane[L any] struct {
	sync.Mutex
	cursor   Cursor[L]
	finisher finisher
	filled   *chunk[L]
	// err is why the cursor cannot go on.
	err error
}

// slot is one column of one chunk.
type slot struct {
	vector vector.Vector
	// The vector may view these.
	text    []byte
	offsets []uint32
	nulls   vector.Mask
	charged int

	faults []fault
	err    error
}

// fault is a value that rejects its row.
type fault struct {
	row    int
	reason error
}

type decoder[L any] struct {
	reader    *reader[L]
	chunk     *chunk[L]
	delivered bool
	values    Values
	busy      []int
	batch     format.Batch
}

func (d *decoder[L]) Reset(c format.Chunk) { d.chunk, d.delivered = c.(*chunk[L]), false }

func (d *decoder[L]) Locate(row int) (line int, source []byte) { return row + 1, nil }

func (d *decoder[L]) Lines() int { return d.chunk.rows }

func (d *decoder[L]) Close() {}

func (d *decoder[L]) Next() (*format.Batch, error) {
	if d.delivered {
		return nil, nil
	}
	d.delivered = true
	d.fill()
	for i := range d.chunk.slots {
		if err := d.chunk.slots[i].err; err != nil {
			return nil, err
		}
	}
	batch := &d.batch
	batch.Len, batch.Live, batch.Rejects = d.chunk.rows, nil, batch.Rejects[:0]
	for column, lane := range d.reader.laneOf {
		slot := d.chunk.slot(lane)
		batch.Columns[column] = &slot.vector
		for _, fault := range slot.faults {
			batch.Reject(d, fault.row, column, fault.reason)
		}
	}
	return batch, nil
}

// fill leaves for last the lanes that another decoder holds.
func (d *decoder[L]) fill() {
	d.busy = d.busy[:0]
	for i, lane := range d.reader.lanes {
		if lane.TryLock() {
			d.advance(i)
			lane.Unlock()
		} else {
			d.busy = append(d.busy, i)
		}
	}
	for _, i := range d.busy {
		d.reader.lanes[i].Lock()
		d.advance(i)
		d.reader.lanes[i].Unlock()
	}
	d.chunk.complete = true
}

// advance fills a lane's slots up to that of the decoder's chunk.
func (d *decoder[L]) advance(i int) {
	lane := d.reader.lanes[i]
	for lane.filled.number < d.chunk.number {
		next := lane.filled.next
		slot := next.slot(i)
		if lane.err == nil {
			if err := lane.read(next, slot, &d.values); err != nil {
				lane.err = fmt.Errorf("column '%s' in %s: %w", lane.finisher.Name, next.group.Place, err)
			}
		}
		slot.err, lane.filled = lane.err, next
	}
}

func (l *lane[L]) read(c *chunk[L], s *slot, values *Values) (err error) {
	defer sqlerr.Recover(&err)
	if c.group != l.filled.group {
		if err := l.cursor.Start(c.group); err != nil {
			return err
		}
	}
	return l.fill(s, values, c.rows)
}

// fill makes a slot's vector of the cursor's next rows.
func (l *lane[L]) fill(s *slot, values *Values, rows int) error {
	if err := l.take(s, values, rows); err != nil {
		return err
	}
	err := l.finisher.finish(s, values, rows)
	s.text, s.offsets, s.nulls = values.Text, values.Offsets, values.Nulls
	return err
}

// take reads the cursor's next rows into values, which borrow the slot's memory.
func (l *lane[L]) take(s *slot, values *Values, rows int) error {
	values.Text, values.Offsets, values.Nulls = s.text, s.offsets, s.nulls.Cleared(rows)
	values.Parts = l.finisher.nest.partValues()
	values.Reset()
	err := l.cursor.Read(rows, values)
	s.text, s.offsets, s.nulls = values.Text, values.Offsets, values.Nulls
	return err
}
