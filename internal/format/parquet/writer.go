package parquet

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"

	"tidemark/internal/vector"
)

// GroupBytes of values, or GroupRows, suit a row group, which is held in memory until it ends.
const (
	GroupBytes = 64 << 20
	GroupRows  = 16 * vector.BatchRows
)

// Writer writes one file.
type Writer struct {
	out    io.Writer
	size   int64
	footer meta.FileMetaData
}

// NewWriter starts a file.
func (s *Schema) NewWriter(out io.Writer) (*Writer, error) {
	_, err := io.WriteString(out, magic)
	return &Writer{out: out, size: int64(len(magic)), footer: s.empty}, err
}

// Write adds a row group.
func (w *Writer) Write(group *Encoded) error {
	placed := group.RowGroup
	placed.FileOffset, placed.Ordinal, placed.Columns = w.size, int16(len(w.footer.RowGroups)), slices.Clone(group.Columns)
	for i := range placed.Columns {
		chunk := &placed.Columns[i].MetaData
		if chunk.DataPageOffset += w.size; slices.Contains(chunk.Encoding, meta.RLEDictionary) {
			chunk.DictionaryPageOffset += w.size
		}
	}
	w.footer.RowGroups = append(w.footer.RowGroups, placed)
	w.footer.NumRows, w.size = w.footer.NumRows+group.NumRows, w.size+int64(len(group.data))
	_, err := w.out.Write(group.data)
	return err
}

// Close writes the footer.
func (w *Writer) Close() error {
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &w.footer)
	if err == nil {
		_, err = w.out.Write(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...))
	}
	return err
}
