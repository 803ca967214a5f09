// Package orc reads Apache ORC files of versions 0.11 and 0.12.
//
// A file is stripes and then a footer. A stripe keeps each column in up to four streams, and each stream
// is compressed in blocks, of which a cursor holds one.
package orc

import (
	"context"
	"errors"
	"fmt"
	"io"

	"tidemark/internal/format"
	"tidemark/internal/format/columnar"
	"tidemark/internal/memory"
)

// Format is ORC.
type Format struct{}

const (
	magic             = "ORC"
	defaultBlockBytes = 256 << 10
	// maxBlockBytes is as much as a block's header can describe.
	maxBlockBytes = 8 << 20
	// usualRatio guesses how much a stripe has been compressed, which the file does not say.
	usualRatio = 4
)

var codecs = map[uint64]*columnar.Codec{0: nil, 1: columnar.Deflate, 2: columnar.Snappy, 4: columnar.LZ4Block, 5: columnar.Zstd}

type file struct {
	data       *io.SectionReader
	account    *memory.Account
	codec      *columnar.Codec
	blockBytes int
	footer
	columns []column
	// metadata reads the footers.
	metadata stream
	next     int // stripe
}

// Open implements format.Format.
func (Format) Open(_ context.Context, input *format.Input) (format.Reader, error) {
	data, err := input.Whole()
	if err != nil {
		return nil, err
	}
	f, err := open(data, input.Account.Part())
	if err != nil {
		return nil, err
	}
	return columnar.NewReader(f, columnsOf(f.columns), f.account)
}

func open(data *io.SectionReader, account *memory.Account) (*file, error) {
	f := &file{data: data, account: account}
	if err := f.readTail(); err != nil {
		return nil, fmt.Errorf("the input cannot be read as ORC: %w", err)
	}
	return f, nil
}

func (f *file) readTail() error {
	place, err := f.readPostscript()
	if err != nil {
		return err
	}
	encoded, err := f.readMetadata(place)
	if err == nil {
		err = f.decode(encoded, f.account)
	}
	if err != nil {
		return fmt.Errorf("its footer, at byte %d: %w", place.offset, err)
	}
	if f.encrypted {
		return errors.New("it is encrypted")
	}
	var rows, end int64
	for i, stripe := range f.stripes {
		start := end
		if end = stripe.offset + stripe.indexBytes + stripe.dataBytes + stripe.footerBytes; stripe.offset < start || end > place.offset {
			return fmt.Errorf("stripe %d claims bytes %d to %d, which overlap another or the footer", i+1, stripe.offset, end)
		}
		rows += stripe.rows
	}
	if rows != f.rows {
		return fmt.Errorf("its footer claims %d rows, and its stripes %d", f.rows, rows)
	}
	f.columns, err = f.readSchema()
	return err
}

// readPostscript returns where the footer lies.
func (f *file) readPostscript() (extent, error) {
	head, tail := make([]byte, len(magic)), make([]byte, min(256, f.data.Size()))
	if columnar.ReadAt(f.data, head, 0) != nil || string(head) != magic {
		return extent{}, errors.New("it does not start with " + magic)
	}
	if err := columnar.ReadAt(f.data, tail, f.data.Size()-int64(len(tail))); err != nil {
		return extent{}, err
	}
	last := len(tail) - 1
	start := last - int(tail[last])
	p := postscript{blockBytes: defaultBlockBytes, magic: magic}
	if start < 0 || p.decode(tail[start:last]) != nil || p.magic != magic || p.footerBytes == 0 {
		return extent{}, errors.New("it does not end with a postscript, so it is cut off or damaged")
	}
	var known bool
	if f.codec, known = codecs[p.codec]; !known {
		return extent{}, fmt.Errorf("the codec number %d is not supported; use zlib, snappy, zstd, lz4 or none", p.codec)
	}
	if p.majorVersion != 0 {
		return extent{}, fmt.Errorf("version %d is not supported", p.majorVersion)
	}
	if f.blockBytes = defaultBlockBytes; f.codec != nil {
		if err := columnar.CheckSize("its size of blocks", p.blockBytes, maxBlockBytes); err != nil {
			return extent{}, err
		}
		f.blockBytes = int(p.blockBytes)
	}
	end := f.data.Size() - int64(len(tail)-start)
	if p.footerBytes > end {
		return extent{}, fmt.Errorf("its footer claims %d bytes, and the file has %d", p.footerBytes, f.data.Size())
	}
	return extent{end - p.footerBytes, p.footerBytes}, nil
}

// readMetadata returns bytes that are valid until the next call.
func (f *file) readMetadata(place extent) ([]byte, error) {
	if err := columnar.CheckSize("it", place.length, columnar.MaxMetadataBytes); err != nil {
		return nil, err
	}
	f.metadata.start(f, place)
	data, err := f.metadata.peek(columnar.MaxMetadataBytes + 1)
	if err != nil {
		return nil, err
	}
	return data, columnar.CheckSize("it", int64(len(data)), columnar.MaxMetadataBytes)
}

func (f *file) Drained() bool { return f.next == len(f.stripes) }

func (f *file) NextGroup() (*columnar.Group[*stripeLayout], error) {
	if f.Drained() {
		return nil, io.EOF
	}
	f.next++
	return f.Group(f.next-1, nil)
}

func (f *file) Group(number int, _ []int) (*columnar.Group[*stripeLayout], error) {
	stripe := f.stripes[number]
	group := &columnar.Group[*stripeLayout]{Place: fmt.Sprintf("stripe %d", number+1), Rows: stripe.rows, Bytes: stripe.dataBytes}
	if f.codec != nil {
		group.Bytes *= usualRatio
	}
	streams := extent{stripe.offset, stripe.indexBytes + stripe.dataBytes}
	encoded, err := f.readMetadata(extent{streams.end(), stripe.footerBytes})
	if err == nil {
		group.Layout, err = decodeLayout(encoded, streams, len(f.types))
	}
	if err != nil {
		return nil, fmt.Errorf("the footer of %s, at byte %d: %w", group.Place, streams.end(), err)
	}
	return group, nil
}

func (f *file) NewCursor(column int) columnar.Cursor[*stripeLayout] {
	return newCursor(f, &f.columns[column], false)
}
