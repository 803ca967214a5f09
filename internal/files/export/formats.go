package export

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"tidemark/internal/ddl"
	"tidemark/internal/format"
	"tidemark/internal/format/csv"
	"tidemark/internal/format/parquet"
	"tidemark/internal/format/text"
	"tidemark/internal/plan"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// newEncoder also returns about the memory that it holds from the start. Each worker may take some of a share.
func (e *Export) newEncoder(columns []plan.Output, share int64) (_ encoder, held int64, err error) {
	var fields []format.Field
	for _, column := range columns {
		if column.Type.Kind.IsSketch() {
			return nil, 0, fmt.Errorf("column '%s' is a %s, which cannot be exported; turn it into text or a number", column.Name, column.Type)
		}
		if column.Type.Kind == types.Null {
			column.Type = types.Of(types.TinyInt)
		}
		fields = append(fields, format.Field{Name: column.Name, Type: column.Type})
	}
	if e.parquet {
		p := &parquetEncoder{export: e, groupBytes: min(parquet.GroupBytes, share/16, e.maxFileSize)}
		p.schema, err = parquet.NewSchema(fields, e.codec)
		return p, 0, err
	}
	c := &csvEncoder{export: e, fields: fields}
	if c.codec, err = format.CodecNamed(cmp.Or(e.codec, "plain")); err != nil || !slices.Contains([]format.Codec{format.Plain, format.Gzip, format.Zstd}, c.codec) {
		return nil, 0, fmt.Errorf("compress_type %s is not supported for CSV; use plain, gz or zstd", types.Quote(e.codec))
	}
	if e.suffix == "" && c.codec != format.Plain {
		e.suffix = "csv." + string(c.codec)
	}
	e.suffix = cmp.Or(e.suffix, "csv")
	return c, c.codec.Memory(), nil
}

type csvEncoder struct {
	export *Export
	fields []format.Field
	codec  format.Codec
	out    io.Writer
}

func (c *csvEncoder) newRows() *csv.Encoder {
	columns := make([]types.Type, len(c.fields))
	for i, field := range c.fields {
		columns[i] = field.Type
	}
	return csv.NewEncoder(c.export.dialect.Separator, c.export.dialect.LineEnd, columns)
}

func (c *csvEncoder) newWorker(add func(int, func() error) error) func(*vector.Batch) error {
	// A file passes its size by less than one piece.
	rows, pieceBytes := c.newRows(), int(min(c.export.maxFileSize/8, 256<<10))
	var piece []byte
	var listed []uint32
	write := func() error {
		_, err := c.out.Write(piece)
		return err
	}
	return func(batch *vector.Batch) error {
		listed = batch.LiveRows(listed)
		for rest := listed; len(rest) > 0; {
			count := 0
			for piece = piece[:0]; count < len(rest) && len(piece) < pieceBytes; count++ {
				piece = rows.AppendRow(piece, batch.Columns, int(rest[count]))
			}
			if err := add(count, write); err != nil {
				return err
			}
			rest = rest[count:]
		}
		return nil
	}
}

func (*csvEncoder) flush() error { return nil }

func (c *csvEncoder) begin() (err error) {
	switch c.out = struct{ io.Writer }{c.export}; c.codec {
	case format.Gzip:
		c.out = gzip.NewWriter(c.export)
	case format.Zstd:
		if c.out, err = zstd.NewWriter(c.export, zstd.WithEncoderConcurrency(1)); err != nil {
			return err
		}
	}
	var head []byte
	if c.export.withBOM {
		head = []byte(text.ByteOrderMark)
	}
	var names, kinds []string
	for _, field := range c.fields {
		names, kinds = append(names, field.Name), append(kinds, ddl.TypeText(field.Type))
	}
	for _, row := range [][]string{names, kinds}[:c.export.headerRows] {
		head = c.newRows().AppendTexts(head, row)
	}
	_, err = c.out.Write(head)
	return err
}

func (c *csvEncoder) end() error {
	if compressor, compresses := c.out.(io.Closer); compresses {
		return compressor.Close()
	}
	return nil
}

// parquetEncoder has each worker make row groups of its own.
type parquetEncoder struct {
	export     *Export
	schema     *parquet.Schema
	groupBytes int64
	file       *parquet.Writer

	mu     sync.Mutex
	groups []*parquet.Group
}

func (p *parquetEncoder) newWorker(add func(int, func() error) error) func(*vector.Batch) error {
	// A row group passes its size by less than pieceRows. With its spare room and its pages it takes heldTimes that size.
	const pieceRows, heldTimes = 512, 3
	group := p.schema.NewGroup()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.groups = append(p.groups, group)
	var listed []uint32
	var held int64
	return func(batch *vector.Batch) error {
		listed = batch.LiveRows(listed)
		for piece := range slices.Chunk(listed, pieceRows) {
			err := group.Add(batch.Columns, piece)
			size := group.Size()
			if err == nil && size > held {
				err, held = p.export.account.Grow(heldTimes*(size-held)), size
			}
			if err == nil && (size >= p.groupBytes || group.Rows() >= parquet.GroupRows) {
				err = p.write(group, add)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func (p *parquetEncoder) write(group *parquet.Group, add func(int, func() error) error) error {
	rows := group.Rows()
	if rows == 0 {
		return nil
	}
	encoded, err := group.Encode()
	if err != nil {
		return err
	}
	return add(rows, func() error { return p.file.Write(encoded) })
}

func (p *parquetEncoder) flush() error {
	for _, group := range p.groups {
		if err := p.write(group, p.export.add); err != nil {
			return err
		}
	}
	return nil
}

func (p *parquetEncoder) begin() (err error) {
	p.file, err = p.schema.NewWriter(p.export)
	return err
}

func (p *parquetEncoder) end() error { return p.file.Close() }
