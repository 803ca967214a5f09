package fileload

import (
	"bytes"
	"context"
	"io"
	"strings"
)

const nullField = `\N`

// tidier writes a surveyed sheet again, in its own dialect and with every row on its own line still, but with
// empty lines for all that is not data, and with numbers and dates in their plain forms.
type tidier struct {
	*survey
	out io.Writer
	// lines counts those that are written.
	lines       int
	text, value []byte
}

func (s *survey) writeTidy(ctx context.Context, raw io.Reader, out io.Writer) error {
	t := &tidier{survey: s, out: out}
	return s.scan(ctx, raw, allOf(s.names), t.visit)
}

func (t *tidier) visit(batch rows) error {
	t.text = t.text[:0]
	lineEnd := []byte(t.reading.Dialect.LineEnd)
	err := batch.each(func(row, line int, source []byte, malformed error) error {
		if t.isFiller(line, source) {
			return nil
		}
		for ; t.lines < line-1; t.lines++ {
			t.text = append(t.text, lineEnd...)
		}
		start := len(t.text)
		if malformed != nil {
			t.text = append(t.text, source...) // for the server to count and reject
		} else {
			t.appendRow(batch, row)
		}
		t.text = append(t.text, lineEnd...)
		t.lines += bytes.Count(t.text[start:], lineEnd)
		return nil
	})
	if err == nil {
		_, err = t.out.Write(t.text)
	}
	return err
}

func (t *tidier) appendRow(batch rows, row int) {
	for i, column := range batch.Columns {
		if i > 0 {
			t.text = append(t.text, t.reading.Dialect.Separator...)
		}
		f := &t.fields[i]
		switch value, isNull := t.clean(column.Bytes(row), f.notation != nil); {
		case isNull || column.IsNull(row):
			t.text = append(t.text, nullField...)
		case f.notation != nil:
			t.value = f.notation.appendPlain(t.value[:0], value, f.choice)
			t.appendField(t.value)
		default:
			t.appendField(value)
		}
	}
}

func (t *tidier) appendField(value []byte) {
	dialect := &t.reading.Dialect
	separator := dialect.Separator[0]
	needsQuotes := string(value) == nullField
	for _, c := range value {
		needsQuotes = needsQuotes || c == separator || c == '"' || c == '\n' || c == '\r'
	}
	if !needsQuotes {
		t.text = append(t.text, value...)
		return
	}
	t.text = append(t.text, '"')
	for _, c := range value {
		if c == '"' || strings.IndexByte(dialect.Escape, c) >= 0 {
			t.text = append(t.text, c)
		}
		t.text = append(t.text, c)
	}
	t.text = append(t.text, '"')
}
