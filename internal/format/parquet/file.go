// Package parquet reads and writes Apache Parquet files.
//
// The metadata is decoded by parquet-go, once its shape is known to be harmless. Pages are decoded here,
// a batch at a time and straight into vectors, so no count in a file decides how much is allocated.
package parquet

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	meta "github.com/parquet-go/parquet-go/format"

	"tidemark/internal/format"
	"tidemark/internal/format/columnar"
	"tidemark/internal/memory"
)

// Format is Parquet.
type Format struct{}

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	// tailBytes is the footer's length and the magic.
	tailBytes = 8
)

// footer is as much of a file's metadata as is needed to read all its rows.
type footer struct {
	Schema    []meta.SchemaElement `thrift:"2,required"`
	Rows      int64                `thrift:"3,required"`
	RowGroups []rowGroup           `thrift:"4"`
}

type rowGroup struct {
	Columns []columnChunk `thrift:"1,required"`
	Rows    int64         `thrift:"3,required"`
}

type columnChunk struct {
	OtherFile string `thrift:"1"`
	Pages     pages  `thrift:"3"`
	Encrypted []byte `thrift:"9"`
}

type pages struct {
	Codec            meta.CompressionCodec `thrift:"4,required"`
	Values           int64                 `thrift:"5,required"`
	Size             int64                 `thrift:"6,required"`
	StoredSize       int64                 `thrift:"7,required"`
	DataOffset       int64                 `thrift:"9,required"`
	DictionaryOffset int64                 `thrift:"11"`
	Statistics       statistics            `thrift:"12"`
}

type file struct {
	data    *io.SectionReader
	account *memory.Account
	footer
	columns []node
	chunks  int // in each row group
	next    int // row group
}

// Open implements format.Format.
func (Format) Open(_ context.Context, input *format.Input) (format.Reader, error) {
	data, err := input.Whole()
	if err != nil {
		return nil, err
	}
	f, columns, err := open(data, input.Account.Part())
	if err != nil {
		return nil, err
	}
	return columnar.NewReader(f, columns, f.account)
}

func open(data *io.SectionReader, account *memory.Account) (*file, []columnar.Column, error) {
	f := &file{data: data, account: account}
	if err := f.readFooter(); err != nil {
		return nil, nil, fmt.Errorf("the input cannot be read as Parquet: %w", err)
	}
	columns := make([]columnar.Column, len(f.columns))
	for i := range f.columns {
		columns[i] = f.columns[i].Column
	}
	return f, columns, nil
}

func (f *file) readFooter() error {
	var tail [tailBytes]byte
	end := f.data.Size() - tailBytes
	if end < int64(len(magic)) {
		return errors.New("it is too short")
	}
	if err := columnar.ReadAt(f.data, tail[:], end); err != nil {
		return err
	}
	if ending := string(tail[4:]); ending == encryptedMagic {
		return errors.New("it is encrypted")
	} else if ending != magic {
		return errors.New("it does not end with " + magic + ", so it is cut off or of another format")
	}
	size := int64(binary.LittleEndian.Uint32(tail[:]))
	if size > end-int64(len(magic)) {
		return fmt.Errorf("its footer claims %d bytes, and the file has %d", size, f.data.Size())
	}
	if err := columnar.CheckSize("its footer", size, columnar.MaxMetadataBytes); err != nil {
		return err
	}
	encoded, err := new(columnar.Buffer).Resize(f.account, int(size))
	if err != nil {
		return err
	}
	if err := columnar.ReadAt(f.data, encoded, end-size); err != nil {
		return err
	}
	if _, err := decodeThrift(encoded, &f.footer, f.account); err != nil {
		return fmt.Errorf("its footer, at byte %d: %w", end-size, err)
	}
	if f.columns, f.chunks, err = readSchema(f.Schema); err != nil {
		return err
	}
	return f.checkRowGroups()
}

// checkRowGroups also keeps the work in proportion to the file, whose bytes no two chunks can then share.
func (f *file) checkRowGroups() error {
	rows, unclaimed := int64(0), f.data.Size()
	for i, group := range f.RowGroups {
		if len(group.Columns) != f.chunks {
			return fmt.Errorf("row group %d has %d columns, and the schema has %d", i+1, len(group.Columns), f.chunks)
		}
		for _, chunk := range group.Columns {
			size := chunk.Pages.StoredSize
			if size < 0 || size > unclaimed {
				return fmt.Errorf("a column of row group %d claims %d bytes, and the file has %d left", i+1, size, unclaimed)
			}
			unclaimed -= size
		}
		rows += group.Rows
	}
	if rows != f.footer.Rows {
		return fmt.Errorf("its footer claims %d rows, and its row groups %d", f.footer.Rows, rows)
	}
	return nil
}

func (f *file) Drained() bool { return f.next == len(f.RowGroups) }

func (f *file) NextGroup() (*columnar.Group[[]columnChunk], error) {
	if f.Drained() {
		return nil, io.EOF
	}
	var readable []int
	for i := range f.columns {
		if f.columns[i].Unreadable == nil {
			readable = append(readable, i)
		}
	}
	f.next++
	return f.Group(f.next-1, readable)
}

func (f *file) NewCursor(column int) columnar.Cursor[[]columnChunk] {
	if leaf := f.columns[column].leaf; leaf != nil {
		return &cursor{file: f, leaf: leaf}
	}
	return newNestedCursor(f, &f.columns[column])
}
