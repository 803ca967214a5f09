// Package csv turns delimited text into column vectors.
//
// A reader cuts a stream into chunks of whole rows, which any number of parsers then convert at the
// same time. A parser first finds the bounds of every field and then converts a column at a time.
package csv

import (
	"errors"
	"strings"
	"unicode/utf8"
)

// Dialect says how rows and fields are written.
type Dialect struct {
	Separator string
	// LineEnd ends a row. If it is "\n", a CR before it is dropped.
	LineEnd string
	// Enclose and Escape are one byte each, or empty for none.
	Enclose, Escape string
	// TrimQuotes drops one pair of outer double quotes from each field that is not enclosed.
	TrimQuotes bool
	// EmptyAsNull makes an empty field NULL in a string column too.
	EmptyAsNull bool
	// OnlyMarkedNulls makes an empty field NULL in no column.
	OnlyMarkedNulls bool
	// SkipSpaces drops the spaces that start a field, which may then be enclosed. The separator must not start with one.
	SkipSpaces bool
}

// maxDelimiterBytes bounds the work that matching a delimiter does at each byte of the input.
const maxDelimiterBytes = 50

// Validate reports why text in the dialect could not be read in just one way.
func (d Dialect) Validate() error {
	switch {
	case d.Separator == "" || d.LineEnd == "" || max(len(d.Separator), len(d.LineEnd)) > maxDelimiterBytes:
		return errors.New("column_separator and line_delimiter must have from 1 to 50 bytes")
	case strings.Contains(d.Separator, d.LineEnd):
		return errors.New("column_separator must not contain the line_delimiter")
	case d.dropsCR() && strings.HasSuffix(d.Separator, "\r"):
		return errors.New("column_separator must not end in a CR when the line_delimiter is LF")
	case len(d.Enclose) > 1:
		return errors.New("enclose must be one byte")
	case len(d.Escape) > 1:
		return errors.New("escape must be one byte")
	case d.Enclose != "" && (strings.Contains(d.Separator+d.LineEnd, d.Enclose) || d.Enclose == "\r"):
		return errors.New("enclose must not be a CR or a part of column_separator or line_delimiter")
	}
	return nil
}

func (d Dialect) dropsCR() bool { return d.LineEnd == "\n" }

// hasSimpleDelimiters reports whether they can be found a byte at a time.
func (d Dialect) hasSimpleDelimiters() bool {
	isOneCharacter := func(delimiter string) bool { return len(delimiter) == 1 && delimiter[0] < utf8.RuneSelf }
	return isOneCharacter(d.Separator) && isOneCharacter(d.LineEnd)
}
