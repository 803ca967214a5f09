package output

import (
	"bytes"

	"tidemark/internal/client"
	"tidemark/internal/display"
)

const csvSpecials = ",\"\r\n"

// csv writes RFC 4180 with line feeds. It differs from encoding/csv in that it quotes a text which
// would pass for NULL.
type csv struct {
	Options
	columns   []client.Field
	printable []byte
}

func (c *csv) begin(dst []byte) []byte {
	if c.NoHeader {
		return dst
	}
	return c.appendLine(dst, namesOf(c.columns))
}

func namesOf(columns []client.Field) [][]byte {
	names := make([][]byte, len(columns))
	for i, column := range columns {
		names[i] = []byte(column.Name)
	}
	return names
}

func (c *csv) row(dst []byte, values [][]byte) ([]byte, error) { return c.appendLine(dst, values), nil }

func (*csv) end(dst []byte, _ bool) []byte { return dst }

func (c *csv) appendLine(dst []byte, values [][]byte) []byte {
	for i, value := range values {
		if i > 0 {
			dst = append(dst, ',')
		}
		if c.Terminal && len(value) > 0 {
			c.printable = display.AppendPrintable(c.printable[:0], value)
			value = c.printable
		}
		switch {
		case value == nil:
			dst = append(dst, c.Null...)
		case len(value) == 0 || string(value) == c.Null || hasSpecials(value):
			dst = appendQuoted(dst, value)
		default:
			dst = append(dst, value...)
		}
	}
	return append(dst, '\n')
}

var isSpecial = func() (set [256]bool) {
	for _, c := range csvSpecials {
		set[c] = true
	}
	return set
}()

func hasSpecials(value []byte) bool {
	for _, c := range value {
		if isSpecial[c] {
			return true
		}
	}
	return false
}

func appendQuoted(dst, value []byte) []byte {
	for part := range bytes.SplitSeq(value, []byte{'"'}) {
		dst = append(append(append(dst, '"'), part...), '"')
	}
	return dst
}
