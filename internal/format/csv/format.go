package csv

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/format"
	"tidemark/internal/format/text"
	"tidemark/internal/types"
)

// Format is delimited text.
type Format struct {
	Dialect Dialect
	// HeaderRows is 1 if the input starts with names, and 2 if types follow them.
	HeaderRows int
	// SkipLines are dropped from the start of an input that has no HeaderRows.
	SkipLines int
}

// Open implements format.Format.
func (f Format) Open(_ context.Context, input *format.Input) (format.Reader, error) {
	if err := f.Dialect.Validate(); err != nil {
		return nil, err
	}
	r := newReader(input.Stream, f.Dialect, text.ChunkBytes)
	var err error
	if f.HeaderRows == 0 {
		err = r.skipLines(f.SkipLines)
	} else if r.names, err = r.readHeader(); err == nil && f.HeaderRows > 1 {
		_, err = r.readHeader()
	}
	if errors.Is(err, text.ErrRowTooLong) || errors.Is(err, errNeverClosed) || errors.Is(err, errAfterEnclose) {
		return nil, &format.LineError{Line: r.lines + 1, Err: err}
	} else if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(r.names, func(name string) bool { return strings.ContainsAny(name, "\r\n") }) {
		return nil, &format.LineError{Line: 1, Err: errors.New(`a name holds a line end, so the rows would be taken for names too; ` +
			`if lines end with CR alone, send the header "line_delimiter: \r"`)}
	}
	return r, nil
}

func (r *reader) Shape() format.Shape {
	return format.Shape{Access: format.ByPosition, Fields: textFields(r.names), Lines: r.lines}
}

// Discover names the fields of an input without a header c1, c2 and so on.
func (r *reader) Discover() ([]format.Field, error) {
	if r.names != nil {
		return textFields(r.names), nil
	}
	head, err := r.Peek()
	if err != nil {
		return nil, err
	}
	s := &r.scanner
	for s.reset(head); s.skipEmptyLine(); {
	}
	var names []string
	for f := (field{}); !s.done() && f.ending == atSeparator && len(names) < maxHeaderFields; s.next(&f) {
		names = append(names, "c"+strconv.Itoa(len(names)+1))
	}
	return textFields(names), nil
}

func textFields(names []string) []format.Field {
	var fields []format.Field
	for _, name := range names {
		fields = append(fields, format.Field{Name: name, Type: types.Of(types.String)})
	}
	return fields
}
