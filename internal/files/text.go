package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"

	"tidemark/internal/filestore"
	"tidemark/internal/format"
	"tidemark/internal/memory"
	"tidemark/internal/storage/segment"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// stream is a text file that is being read from its start.
type stream struct {
	format.Reader
	io.Closer
}

func openStream(ctx context.Context, f *File, account *memory.Account) (*stream, error) {
	codec := format.CodecOfFile(f.Name)
	if f.Layout.Codec != nil {
		codec = *f.Layout.Codec
	}
	if err := account.Grow(codec.Memory()); err != nil {
		return nil, err
	}
	body, err := f.Source.Read(ctx, f.Name, 0, filestore.ToEnd)
	if err != nil {
		return nil, err
	}
	rows, err := f.Layout.Format.Open(ctx, &format.Input{Stream: format.Decompress(codec, body), Account: account})
	if err != nil {
		return nil, errors.Join(err, body.Close())
	}
	return &stream{rows, body}, nil
}

// named gives a field whose header is empty the name that it would have without a header.
func named(fields []format.Field) []format.Field {
	for i := range fields {
		fields[i].Name = cmp.Or(fields[i].Name, "c"+strconv.Itoa(i+1))
	}
	return fields
}

// textFile is a file whose parts are chunks of whole rows.
type textFile struct {
	*stream
	request format.Request
	// columnOf has, by position in the table, the column of the request, or -1.
	columnOf []int

	mu     sync.Mutex
	chunks int // that have been cut
	failed error
}

func (r *reading) openText(f *openFile) (parts, error) {
	s, err := openStream(r.ctx, &f.File, f.account)
	if err != nil {
		return nil, err
	}
	tolerant := f.Layout.Tolerant
	t := &textFile{stream: s, columnOf: slices.Repeat([]int{-1}, len(r.Columns))}
	t.request = format.Request{PadsShort: true, CutsLong: tolerant, Lenient: tolerant}
	t.request.Options = types.ParseOptions{Zone: r.Now.Location(), Fractions: types.ZeroFractions, NullElements: tolerant}
	if tolerant {
		t.request.Options.Fractions = types.DropFractions
	}
	fields := named(s.Shape().Fields)
	if len(fields) == 0 || f.Layout.IgnoresHeader {
		fields = r.Columns
	}
	fieldOf, err := r.match(fields, false)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	for _, field := range fields {
		t.request.Fields = append(t.request.Fields, field.Name)
	}
	for _, position := range r.filePositions() {
		if field := fieldOf[position]; field >= 0 {
			t.columnOf[position] = len(t.request.Columns)
			t.request.Columns = append(t.request.Columns, format.Column{Field: field, Type: r.Columns[position].Type})
		}
	}
	return t, nil
}

// cut returns the next chunk and its number, or io.EOF.
func (t *textFile) cut() (format.Chunk, int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var chunk format.Chunk
	if t.failed == nil {
		if chunk, t.failed = t.Next(); t.failed == nil {
			t.chunks++
			return chunk, t.chunks - 1, nil
		}
	}
	return nil, t.chunks, t.failed
}

type textBlocks struct {
	*textFile
	reader  *reader
	decoder format.Decoder
	chunk   format.Chunk
	number  int // of the chunk
	batch   *format.Batch
}

func (t *textFile) join(r *reader) (blocks, error) {
	decoder, err := t.NewDecoder(&t.request)
	if err != nil {
		return nil, err
	}
	return &textBlocks{textFile: t, reader: r, decoder: decoder}, nil
}

func (b *textBlocks) next() (_ int, err error) {
	for {
		if b.chunk == nil {
			err = b.reader.wait(func() (err error) {
				b.chunk, b.number, err = b.cut()
				return err
			})
			if errors.Is(err, io.EOF) {
				return 0, nil
			} else if err != nil {
				return 0, b.locate(err)
			}
			b.decoder.Reset(b.chunk)
		}
		switch b.batch, err = b.decoder.Next(); {
		case err != nil:
			return 0, b.locate(err)
		case b.batch == nil:
			b.chunk.Release()
			b.chunk = nil
		case len(b.batch.Rejects) > 0:
			return 0, b.locate(b.firstReject())
		case b.batch.Len > 0:
			return b.batch.Len, nil
		}
	}
}

func (b *textBlocks) firstReject() error {
	reject := slices.MinFunc(b.batch.Rejects, func(a, b format.Reject) int { return cmp.Compare(a.Line, b.Line) })
	if reject.Column != format.NoColumn {
		reject.Reason = fmt.Errorf("column '%s': %w", b.request.Fields[b.request.Columns[reject.Column].Field], reject.Reason)
	}
	return &format.LineError{Line: reject.Line, Err: reject.Reason}
}

// locate has a fault's line count from the start of the file. Only now are the lines of the earlier chunks counted, by reading them again.
func (b *textBlocks) locate(err error) error {
	fault, hasLine := errors.AsType[*format.LineError](err)
	if !hasLine {
		return err
	}
	var before int
	if b.reader.wait(func() (err error) { before, err = b.linesBefore(); return err }) != nil {
		return fault.Err
	}
	return fmt.Errorf("%s %d: %w", cmp.Or(b.Shape().Unit, "line"), before+fault.Line, fault.Err)
}

func (b *textBlocks) linesBefore() (int, error) {
	again, err := openStream(b.reader.ctx, &b.reader.file.File, b.reader.account)
	if err != nil {
		return 0, err
	}
	defer again.Close()
	decoder, err := again.NewDecoder(&format.Request{Fields: b.request.Fields, PadsShort: true, CutsLong: true})
	if err != nil {
		return 0, err
	}
	defer decoder.Close()
	lines := again.Shape().Lines
	for range b.number {
		chunk, err := again.Next()
		if err = cmp.Or(err, b.reader.ctx.Err()); err != nil {
			return 0, err
		}
		decoder.Reset(chunk)
		for batch := new(format.Batch); batch != nil; {
			if batch, err = decoder.Next(); err != nil {
				return 0, err
			}
		}
		lines += decoder.Lines()
		chunk.Release()
	}
	return lines, nil
}

func (b *textBlocks) column(position int, _ vector.Mask) (*vector.Vector, error) {
	if column := b.columnOf[position]; column >= 0 {
		return b.batch.Columns[column], nil
	}
	return nil, nil
}

func (*textBlocks) zone(int) (segment.Zone, bool) { return segment.Zone{}, false }

func (*textBlocks) zonesAreTight() bool { return false }

func (b *textBlocks) close() {
	if b.decoder.Close(); b.chunk != nil {
		b.chunk.Release()
	}
}
