// Package columnar is what the readers of Parquet, ORC and Arrow share.
//
// Such an input is a series of groups of rows, in which each column can only be read from front to
// back. A chunk is the next few thousand rows, and has no bytes of its own. Each column has one Cursor,
// and whichever decoder holds it fills that column of all chunks up to its own. So decoders work on
// different columns at once, and memory follows the size of a page and not of a group.
package columnar

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"tidemark/internal/format"
	"tidemark/internal/memory"
	"tidemark/internal/vector"
)

// Limits on what an input may claim.
const (
	MaxMetadataBytes = 64 << 20
	// MaxPieceBytes is for whatever must be held whole: a page, a dictionary, one column of a chunk.
	MaxPieceBytes = 512 << 20
	MaxColumns    = 1 << 16
	MaxNesting    = 64
	maxGroupRows  = 1 << 31
)

// chunkBytes is about the most that a chunk's rows occupy.
const chunkBytes = 4 << 20

// Group is a row group, a stripe or a record batch. L tells a format's cursors where its columns lie.
type Group[L any] struct {
	Layout L
	// Place names the group in messages.
	Place string
	Rows  int64
	// Bytes estimates the size of its uncompressed data.
	Bytes int64
	// Release, if not nil, is called once all its rows have been read.
	Release func()

	unread atomic.Int64
}

func (g *Group[L]) checkRows() error {
	if g.Rows < 0 || g.Rows > maxGroupRows {
		return fmt.Errorf("%s claims %d rows, and the limit is %d", g.Place, g.Rows, int64(maxGroupRows))
	}
	return nil
}

// chunkRows returns how many of the group's rows to take at once, and about the bytes of each.
func (g *Group[L]) chunkRows(columns int) (rows, rowBytes int64) {
	const codeBytes = 4 // what a value takes in a vector even if it takes nothing in the file
	rowBytes = min(max(g.Bytes, 0)/max(g.Rows, 1), chunkBytes) + codeBytes*int64(max(columns, 1))
	return min(vector.BatchRows, max(chunkBytes/rowBytes, 1)), rowBytes
}

// Source is one input.
type Source[L any] interface {
	// NextGroup returns io.EOF at the end.
	NextGroup() (*Group[L], error)
	// Drained reports whether NextGroup is known to have nothing more.
	Drained() bool
	// NewCursor may run beside NextGroup.
	NewCursor(column int) Cursor[L]
}

// Cursor reads one column, group after group.
type Cursor[L any] interface {
	Start(group *Group[L]) error
	// Read adds the next rows of the group to empty values.
	Read(rows int, values *Values) error
}

type reader[L any] struct {
	source  Source[L]
	columns []Column
	account *memory.Account

	group *Group[L]
	left  int64 // rows of group that are in no chunk yet
	last  *chunk[L]

	// The first decoder makes the lanes, which start after origin. All decoders have the same request.
	planned sync.Once
	origin  *chunk[L]
	lanes   []*lane[L]
	laneOf  []int // for each column of the request

	spareMutex sync.Mutex
	spare      [][]slot
}

// NewReader returns a reader of a source that has these columns.
func NewReader[L any](source Source[L], columns []Column, account *memory.Account) (format.Reader, error) {
	if len(columns) == 0 {
		return nil, errors.New("the input has no columns")
	}
	origin := new(chunk[L])
	return &reader[L]{source: source, columns: columns, account: account, origin: origin, last: origin}, nil
}

func (r *reader[L]) Shape() format.Shape {
	shape := format.Shape{Access: format.Typed, Unit: "row"}
	for i := range r.columns {
		shape.Fields = append(shape.Fields, r.columns[i].Field)
	}
	return shape
}

func (r *reader[L]) Discover() ([]format.Field, error) { return r.Shape().Fields, nil }

func (r *reader[L]) Drained() bool { return r.left == 0 && r.source.Drained() }

func (r *reader[L]) Next() (format.Chunk, error) {
	for r.left == 0 {
		group, err := r.source.NextGroup()
		if err != nil {
			return nil, err
		}
		if err := group.checkRows(); err != nil {
			return nil, err
		}
		if group.Rows == 0 && group.Release != nil {
			group.Release()
		}
		group.unread.Store(group.Rows)
		r.group, r.left = group, group.Rows
	}
	rows, rowBytes := r.group.chunkRows(len(r.columns))
	rows = min(rows, r.left)
	r.left -= rows
	next := &chunk[L]{reader: r, group: r.group, number: r.last.number + 1, rows: int(rows), size: int(rows * rowBytes)}
	r.last.next, r.last = next, next
	return next, nil
}

func (r *reader[L]) NewDecoder(request *format.Request) (format.Decoder, error) {
	r.planned.Do(func() { r.plan(request) })
	if len(r.lanes) == 0 {
		return nil, errors.New("no column of the input can be read")
	}
	d := &decoder[L]{reader: r, values: Values{Account: r.account}}
	d.batch.Columns = make([]*vector.Vector, len(r.laneOf))
	return d, nil
}

func (r *reader[L]) plan(request *format.Request) {
	lanes := map[int]int{}
	add := func(field int) int {
		if _, known := lanes[field]; !known {
			lanes[field] = len(r.lanes)
			finisher := newFinisher(&r.columns[field], request, r.account)
			r.lanes = append(r.lanes, &lane[L]{cursor: r.source.NewCursor(field), finisher: finisher, filled: r.origin})
		}
		return lanes[field]
	}
	for _, column := range request.Columns {
		r.laneOf = append(r.laneOf, add(column.Field))
	}
	// Some column must bear out the number of rows that the metadata claims.
	if first := slices.IndexFunc(r.columns, func(c Column) bool { return c.Unreadable == nil }); len(r.lanes) == 0 && first >= 0 {
		add(first)
	}
	r.origin = nil
}

// chunk is a run of rows within one group.
type chunk[L any] struct {
	reader     *reader[L]
	group      *Group[L]
	next       *chunk[L]
	number     int
	rows, size int

	equipped sync.Once
	slots    []slot // one for each lane
	complete bool
}

func (c *chunk[L]) Size() int { return c.size }

// Release keeps hold of a chunk that was never decoded, since the cursors have yet to pass through it.
func (c *chunk[L]) Release() {
	if !c.complete {
		return
	}
	r := c.reader
	r.spareMutex.Lock()
	r.spare = append(r.spare, c.slots)
	r.spareMutex.Unlock()
	c.slots, c.complete = nil, false
	if c.group.unread.Add(-int64(c.rows)) == 0 && c.group.Release != nil {
		c.group.Release()
	}
}

func (c *chunk[L]) slot(lane int) *slot {
	c.equipped.Do(func() {
		r := c.reader
		r.spareMutex.Lock()
		defer r.spareMutex.Unlock()
		if last := len(r.spare) - 1; last >= 0 {
			c.slots, r.spare = r.spare[last], r.spare[:last]
		} else {
			c.slots = make([]slot, len(r.lanes))
		}
	})
	return &c.slots[lane]
}

// ErrCutOff is for data that ends before all that it promised.
var ErrCutOff = errors.New("the data ends too soon")

// ReadAt fills dst from a file.
func ReadAt(file *io.SectionReader, dst []byte, offset int64) error {
	if offset < 0 || offset > file.Size()-int64(len(dst)) {
		return fmt.Errorf("%d bytes at byte %d lie outside the file, which has %d", len(dst), offset, file.Size())
	}
	if n, err := file.ReadAt(dst, offset); n < len(dst) {
		return fmt.Errorf("reading byte %d: %v", offset+int64(n), err) //nolint:errorlint // io.EOF must not pass for the input's end
	}
	return nil
}

// CheckSize refuses a claimed number of bytes that is past a limit of whole MiB.
func CheckSize(what string, size, limit int64) error {
	if size < 0 || size > limit {
		return fmt.Errorf("%s claims %d bytes, and the limit is %d MiB", what, size, limit>>20)
	}
	return nil
}
