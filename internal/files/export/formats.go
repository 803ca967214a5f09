package export

import (
	"cmp"
	"fmt"
	"io"
	"slices"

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

// newEncoder also returns about the memory that it holds, out of a budget.
func (e *Export) newEncoder(columns []plan.Output, budget int64) (_ encoder, held int64, err error) {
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
		p := &parquetEncoder{export: e, groupBytes: min(parquet.GroupBytes, budget/16, e.maxFileSize)}
		p.schema, err = parquet.NewSchema(fields, e.codec)
		return p, 2 * p.groupBytes, err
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

type parquetEncoder struct {
	export     *Export
	schema     *parquet.Schema
	groupBytes int64
	file       *parquet.Writer
}

func (p *parquetEncoder) newWorker(add func(int, func() error) error) func(*vector.Batch) error {
	// pieceRows keeps the values in the processor's cache.
	const pieceRows = 1024
	var rows parquet.Rows
	var listed []uint32
	write := func() error { return p.file.Write(&rows) }
	return func(batch *vector.Batch) error {
		listed = batch.LiveRows(listed)
		for piece := range slices.Chunk(listed, pieceRows) {
			if err := p.schema.Shred(&rows, batch.Columns, piece); err != nil {
				return err
			}
			if err := add(len(piece), write); err != nil {
				return err
			}
		}
		return nil
	}
}

func (p *parquetEncoder) begin() error {
	p.file = p.schema.NewWriter(p.export, p.groupBytes)
	return nil
}

func (p *parquetEncoder) end() error { return p.file.Close() }
