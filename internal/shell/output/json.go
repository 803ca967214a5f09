package output

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"tidemark/internal/client"
	"tidemark/internal/display"
)

// jsonRows writes an object for each row, on a line of its own, and perhaps an array around them.
type jsonRows struct {
	columns []client.Field
	keys    [][]byte // each with its colon
	isArray bool
	count   int64
}

// newJSON numbers a repeated name, since readers of JSON would keep only one of its values.
func newJSON(columns []client.Field, isArray bool) *jsonRows {
	j := &jsonRows{columns: columns, isArray: isArray}
	names, copies := make([]string, len(columns)), map[string]int{}
	for i, column := range columns {
		names[i] = strings.ToValidUTF8(column.Name, "\uFFFD")
		copies[names[i]] = 0
	}
	for _, name := range names {
		key := name
		for taken := copies[name] > 0; taken; _, taken = copies[key] {
			copies[name]++
			key = fmt.Sprintf("%s_%d", name, copies[name])
		}
		copies[key] = 1
		quoted, _ := jsontext.AppendQuote(nil, key) // it is valid
		j.keys = append(j.keys, append(quoted, ':'))
	}
	return j
}

func (j *jsonRows) begin(dst []byte) []byte {
	if j.isArray {
		return append(dst, '[')
	}
	return dst
}

func (j *jsonRows) row(dst []byte, values [][]byte) (_ []byte, err error) {
	if j.isArray {
		if j.count > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, '\n')
	}
	j.count++
	start, separator := len(dst), byte('{')
	for i, value := range values {
		dst, separator = append(append(dst, separator), j.keys[i]...), ','
		if dst, err = appendValue(dst, j.columns[i].Kind, value); err != nil {
			return nil, fmt.Errorf("row %d of the column %s is not UTF-8, which JSON must be; select its hex(), or use CSV", j.count, j.columns[i].Name)
		}
	}
	if dst = append(escapeControls(dst, start), '}'); !j.isArray {
		dst = append(dst, '\n')
	}
	return dst, nil
}

// end leaves the array of a failed statement open, so that no reader takes a part for the whole.
func (j *jsonRows) end(dst []byte, whole bool) []byte {
	switch {
	case !j.isArray:
		return dst
	case !whole:
		return append(dst, '\n')
	case j.count > 0:
		dst = append(dst, '\n')
	}
	return append(dst, "]\n"...)
}

func appendValue(dst []byte, kind client.Kind, value []byte) ([]byte, error) {
	switch {
	case value == nil:
		return append(dst, "null"...), nil
	case kind == client.Boolean && string(value) == "0":
		return append(dst, "false"...), nil
	case kind == client.Boolean && string(value) == "1":
		return append(dst, "true"...), nil
	case kind == client.Number && isFinite(value), kind == client.JSON && utf8.Valid(value):
		return append(dst, value...), nil
	}
	return jsontext.AppendQuote(dst, value)
}

func isFinite(number []byte) bool {
	return len(number) > 0 && '0' <= number[len(number)-1] && number[len(number)-1] <= '9'
}

// escapeControls escapes, in text[start:], the control characters that JSON lets stand in a string.
func escapeControls(text []byte, start int) []byte {
	for start < len(text) && text[start] <= '~' {
		start++
	}
	if start == len(text) {
		return text
	}
	rest, text := string(text[start:]), text[:start]
	for _, r := range rest {
		if display.IsControl(r) {
			text = fmt.Appendf(text, `\u%04x`, r)
		} else {
			text = utf8.AppendRune(text, r)
		}
	}
	return text
}
