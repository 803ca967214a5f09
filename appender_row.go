package tidemark

import (
	"fmt"
	"strings"
	"time"

	"tidemark/internal/types"
	"tidemark/internal/types/itoa"
)

// rowEnd is rare in values, unlike a newline, so that the line which an error names is the row of its batch.
const rowEnd = 0x1e

// rowOptions returns the options under which a load reads what appendRow writes.
func rowOptions() map[string]string {
	return map[string]string{"format": "csv", "column_separator": ",", "line_delimiter": `\x1e`, "enclose": `"`, "strict_nulls": "true"}
}

// appendRow appends a line of CSV. Text needs no knowledge of the table, so its columns may change between batches.
func appendRow(dst []byte, values []any) (_ []byte, err error) {
	for i, value := range values {
		if dst, err = appendField(dst, value); err != nil {
			return nil, fmt.Errorf("tidemark: value %d of the row: %w", i+1, err)
		}
		dst = append(dst, ',')
	}
	dst[len(dst)-1] = rowEnd
	return dst, nil
}

func appendField(dst []byte, value any) ([]byte, error) {
	switch v := value.(type) {
	case nil:
		return append(dst, `\N`...), nil
	case bool:
		return append(dst, digitOf(v)...), nil
	case int:
		return itoa.AppendInt(dst, int64(v)), nil
	case int32:
		return itoa.AppendInt(dst, int64(v)), nil
	case int64:
		return itoa.AppendInt(dst, v), nil
	case wideInteger:
		return append(dst, v...), nil
	case float64:
		return types.AppendFloat(dst, v, types.Double), nil
	case string:
		return appendEnclosed(dst, v), nil
	case time.Time:
		return append(appendClock(dst, v.UTC()), 'Z'), nil
	}
	plain, err := plainValue(value)
	if err != nil {
		return nil, err
	}
	return appendField(dst, plain)
}

func appendEnclosed(dst []byte, text string) []byte {
	if strings.IndexByte(text, '"') >= 0 {
		text = strings.ReplaceAll(text, `"`, `""`)
	}
	return append(append(append(dst, '"'), text...), '"')
}
