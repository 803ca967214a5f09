package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/filestore"
	"tidemark/internal/format/columnar"
	"tidemark/internal/memory"
	"tidemark/internal/plan"
	"tidemark/internal/storage/segment"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// reading deals a scan's files to its readers. Each takes a file of its own while there are any, and then helps with those
// of the others, by row group or chunk of text.
type reading struct {
	*Table
	ctx         context.Context
	cancel      context.CancelFunc
	scan        *plan.Scan
	constraints []catalog.Constraint
	// preferred is nil if parts are read in their own order.
	preferred *preference

	mu      sync.Mutex
	waiting []File
	// open has the files that have been started and may have parts left.
	open    []*openFile
	readers []*reader
}

// preference is for the least or the greatest values of the column at a position of the table.
type preference struct {
	position int
	greatest bool
}

// Prefer takes files to ascend with their names, as they mostly do in time.
func (r *reading) Prefer(column int, greatest bool) {
	if r.preferred = (&preference{r.scan.Positions[column], greatest}); greatest {
		slices.Reverse(r.waiting)
	}
}

// openFile is closed by the last of its readers.
type openFile struct {
	File
	readers int
	account *memory.Account
	opening sync.Once
	parts   parts
	err     error
}

// parts is the contents of an open file, which its readers share out.
type parts interface {
	join(r *reader) (blocks, error)
	io.Closer
}

// blocks is one reader's way through a file. It knows columns by their positions in the table.
type blocks interface {
	// next returns the rows of another block, or 0 once the file has no part left.
	next() (int, error)
	// column returns nil if the file lacks it.
	column(position int, wanted vector.Mask) (*vector.Vector, error)
	zone(position int) (zone segment.Zone, known bool)
	zonesAreTight() bool
	close()
}

func (r *reading) Morsels() (morsels int) {
	const morselBytes = 64 << 10
	for _, file := range r.waiting {
		morsels += 1 + int(min(file.Size/morselBytes, 1<<20))
	}
	return morsels
}

func (r *reading) NewReader(aside func(func() error) error) plan.FileReader {
	r.mu.Lock()
	defer r.mu.Unlock()
	own := &reader{reading: r, aside: aside, constants: vector.NewVectors(len(r.scan.Positions))}
	r.readers = append(r.readers, own)
	return own
}

func (r *reading) Close() {
	r.cancel()
	for _, own := range r.readers {
		own.leave()
	}
}

// filePositions lists, once each, the columns that the scan wants from within the files.
func (r *reading) filePositions() []int {
	positions := slices.Compact(slices.Sorted(slices.Values(r.scan.Positions)))
	return slices.DeleteFunc(positions, func(position int) bool { return position >= len(r.Columns) })
}

// reader implements plan.FileReader.
type reader struct {
	*reading
	aside func(func() error) error

	// These are nil between files. The account holds what blocks does.
	file    *openFile
	blocks  blocks
	account *memory.Account

	rows      int
	wanted    vector.Mask
	constants []*vector.Vector
}

// wait runs work that reads the current file.
func (r *reader) wait(work func() error) error {
	if _, isLocal := r.file.Source.(*filestore.Local); isLocal {
		return work()
	}
	return r.aside(work)
}

func (r *reader) Next() (_ int, err error) {
	for r.wanted = nil; r.file != nil || r.choose(); r.leave() {
		if r.blocks == nil {
			err = r.enter()
		}
		if err == nil {
			r.rows, err = r.blocks.next()
		}
		if r.rows > 0 || err != nil {
			return r.rows, r.explain(err)
		}
		if r.ctx.Err() != nil {
			return 0, context.Cause(r.ctx)
		}
	}
	return 0, nil
}

func (r *reader) explain(err error) error {
	if err == nil || r.ctx.Err() != nil && errors.Is(err, context.Cause(r.ctx)) {
		return err
	}
	return fmt.Errorf("reading %s: %w", r.file.url(), err)
}

func (r *reader) choose() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.waiting) > 0 {
		r.open, r.waiting = append(r.open, &openFile{File: r.waiting[0], account: r.Budget.NewAccount()}), r.waiting[1:]
	}
	if len(r.open) == 0 {
		return false
	}
	r.file = r.open[len(r.open)-1]
	r.file.readers++
	return true
}

func (r *reader) enter() error {
	f := r.file
	err := r.wait(func() error {
		f.opening.Do(func() {
			f.err = errors.New("it could not be opened") // stays if the opening panics
			if format, isColumnar := f.Layout.Format.(columnar.FileFormat); isColumnar {
				f.parts, f.err = r.openGroups(f, format)
			} else {
				f.parts, f.err = r.openText(f)
			}
		})
		return f.err
	})
	if err != nil {
		return err
	}
	for _, constant := range r.constants {
		constant.Len = 0
	}
	r.account = r.Budget.NewAccount()
	r.blocks, err = f.parts.join(r)
	return err
}

func (r *reader) leave() {
	f := r.file
	if f == nil {
		return
	}
	if r.blocks != nil {
		r.blocks.close()
	}
	if r.account != nil {
		r.account.Close()
	}
	r.file, r.blocks, r.account = nil, nil, nil
	r.mu.Lock()
	r.open = slices.DeleteFunc(r.open, func(other *openFile) bool { return other == f })
	f.readers--
	last := f.readers == 0
	r.mu.Unlock()
	if last {
		if f.parts != nil {
			_ = f.parts.Close() // nothing was written
		}
		f.account.Close()
	}
}

func (r *reader) Want(rows vector.Mask) { r.wanted = rows }

func (r *reader) Column(i int) (*vector.Vector, error) {
	position, value := r.scan.Positions[i], types.NullValue()
	if position >= len(r.Columns) {
		value = r.file.Keys[position-len(r.Columns)]
	} else if v, err := r.blocks.column(position, r.wanted); v != nil || err != nil {
		return v, r.explain(err)
	}
	if r.constants[i].Len != r.rows {
		r.constants[i].SetConst(r.scan.Read[i].Type.Class(), value, r.rows)
	}
	return r.constants[i], nil
}

func (r *reader) Zone(i int) (segment.Zone, bool) {
	if position := r.scan.Positions[i]; position < len(r.Columns) {
		return r.blocks.zone(position)
	}
	return segment.Zone{}, false
}

// ZonesAreTight is false under any filter, since a zone is that of all the blocks of a row group.
func (r *reader) ZonesAreTight() bool {
	return len(r.scan.Filters)+len(r.scan.RuntimeFilters) == 0 && r.blocks.zonesAreTight()
}
