package parquet

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"

	"tidemark/internal/format/columnar"
	"tidemark/internal/memory"
)

// itemBytes is more than any struct takes that is decoded as an item of a list.
const itemBytes = 192

// decodeThrift decodes the struct at the start of data, which its strings then view, and returns its
// length. The library believes the length of a list and recurses without limit, so a survey goes first.
func decodeThrift[T any](data []byte, into *T, account *memory.Account) (int, error) {
	reader := new(thrift.CompactProtocol).NewReaderFromBytes(data)
	s := survey{reader: reader}
	if err := s.value(thrift.STRUCT, 0); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return 0, columnar.ErrCutOff
	} else if err != nil {
		return 0, err
	}
	if s.items > 0 {
		if err := account.Hold(s.items * itemBytes); err != nil {
			return 0, err
		}
	}
	reader.ResetBytes(data)
	if err := thrift.NewDecoder(reader).Decode(into); err != nil {
		return 0, fmt.Errorf("it is malformed: %v", err) //nolint:errorlint // io.EOF must not pass for the input's end
	}
	return reader.BytesRead(), nil
}

// survey walks over values without keeping them.
type survey struct {
	reader thrift.Reader
	// items counts the structs in lists, down to the depth of a column chunk.
	items int64
}

const columnChunkDepth = 4

func (s *survey) value(t thrift.Type, depth int) (err error) {
	if depth > columnar.MaxNesting {
		return fmt.Errorf("it nests past the limit of %d levels", columnar.MaxNesting)
	}
	switch t {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		_, err = s.reader.ReadInt8()
	case thrift.I16, thrift.I32, thrift.I64:
		_, err = s.reader.ReadInt64()
	case thrift.DOUBLE:
		_, err = s.reader.ReadFloat64()
	case thrift.BINARY:
		_, err = s.reader.ReadBytes()
	case thrift.LIST, thrift.SET:
		err = s.list(depth + 1)
	case thrift.STRUCT:
		err = s.fields(depth + 1)
	default:
		err = fmt.Errorf("it has a value of the unknown type %d", t)
	}
	return err
}

func (s *survey) list(depth int) error {
	list, err := s.reader.ReadList()
	for i := int32(0); i < list.Size && err == nil; i++ {
		err = s.value(list.Type, depth)
	}
	if list.Type == thrift.STRUCT && depth <= columnChunkDepth {
		s.items += int64(list.Size)
	}
	return err
}

func (s *survey) fields(depth int) error {
	for {
		field, err := s.reader.ReadField()
		if err != nil || field.Type == thrift.STOP {
			return err
		}
		if field.Type == thrift.TRUE || field.Type == thrift.FALSE { // the type is the value
			continue
		}
		if err := s.value(field.Type, depth); err != nil {
			return err
		}
	}
}
