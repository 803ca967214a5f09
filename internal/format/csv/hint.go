package csv

import (
	"bytes"
	"fmt"

	"tidemark/internal/types"
)

const encloseHint = `; if fields are quoted, set the header enclose to "`

// commonSeparators are those that a hint may suggest, each as it is written in a header.
var commonSeparators = []struct{ text, written string }{
	{",", ","}, {"\t", `\t`}, {";", ";"}, {"|", "|"}, {"\x01", `\x01`},
}

// fieldCountError describes a row with the wrong number of fields, and the likely cause.
func (d Dialect) fieldCountError(row []byte, expected, found int) error {
	return fmt.Errorf("expected %s but found %d in %s%s",
		countFields(expected), found, types.Quote(string(row)), d.fieldCountHint(row, expected, found))
}

func countFields(n int) string {
	if n == 1 {
		return "1 field"
	}
	return fmt.Sprintf("%d fields", n)
}

func (d Dialect) fieldCountHint(row []byte, expected, found int) string {
	for _, separator := range commonSeparators {
		count := bytes.Count(row, []byte(separator.text))
		if separator.text != d.Separator && count > 0 && (count == expected-1 || (found == 1 && count >= expected)) {
			return fmt.Sprintf(`; the row seems to need the header "column_separator: %s"`, separator.written)
		}
	}
	switch {
	case d.Enclose == "" && holdsByte(row, `"`):
		return encloseHint
	case d.dropsCR() && holdsByte(bytes.TrimSuffix(row, []byte("\r")), "\r"):
		return `; the lines seem to need the header "line_delimiter: \r"`
	default:
		return `; the header "columns" names the fields of a file that differs from the table`
	}
}

// valueError describes a field that is no value of type t, and the likely cause.
func (d Dialect) valueError(t types.Type, text []byte) error {
	err := types.InvalidText(t, text)
	if d.Enclose == "" && bytes.HasPrefix(text, []byte(`"`)) {
		return fmt.Errorf("%w%s", err, encloseHint)
	}
	return err
}
