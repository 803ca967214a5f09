package fileload

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"tidemark/internal/fileload/spelling"
	"tidemark/internal/format"
	"tidemark/internal/format/csv"
	"tidemark/internal/types"
)

// sampleRows is how many rows show a file's separator and header.
const sampleRows = 50

var (
	// separators are tried in this order, and the first of equals wins.
	separators    = []string{"\t", ";", ",", "|"}
	separatorLine = regexp.MustCompile(`^"?(?i:sep)=([^\r\n])"?[\r\n]`)
	firstLineEnd  = regexp.MustCompile(`\r\r\n|\r?\n`)
)

// record is one of the first rows of a file.
type record struct {
	// The row starts on line, and ends on last.
	line, last int
	cells      []string
	source     []byte
}

func (r *record) filled() (n int) {
	for _, cell := range r.cells {
		if strings.TrimSpace(cell) != "" {
			n++
		}
	}
	return n
}

// value returns a cell that is a number or a date, and so is unlikely to be a name, or else "".
func (r *record) value() string {
	for _, cell := range r.cells {
		text := bytes.TrimSpace([]byte(cell))
		_, _, withPoint := spelling.AppendNumber(nil, text, spelling.Point)
		_, _, withComma := spelling.AppendNumber(nil, text, spelling.Comma)
		if _, isDate := spelling.ParseDate(text); withPoint || withComma || isDate {
			return cell
		}
	}
	return ""
}

// sample is the start of a file as one dialect reads it, less blank rows.
type sample struct {
	dialect csv.Dialect
	records []record
	// width is the usual number of fields, which agreeing records have.
	width, agreeing int
}

// takeSample finds the dialect in which the most rows have the same number of fields.
func takeSample(s *source, dialect csv.Dialect, separatorGiven bool) (*sample, error) {
	switch end := firstLineEnd.Find(s.head); {
	case len(end) == len("\r\r\n"):
		dialect.LineEnd = string(end)
	case end == nil && bytes.Contains(s.head, []byte("\r")):
		dialect.LineEnd = "\r"
	}
	candidates, skip := separators, 0
	if hint := separatorLine.FindSubmatch(s.head); hint != nil {
		candidates, skip = []string{string(hint[1])}, 1
	}
	if separatorGiven {
		candidates = []string{dialect.Separator}
	}
	head := s.head
	if end := bytes.LastIndex(head, []byte(dialect.LineEnd)); !s.whole && end > 0 {
		head = head[:end]
	}
	var best *sample
	for _, dialect.Separator = range candidates {
		if err := dialect.Validate(); err != nil {
			return nil, err
		}
		dialect.SkipSpaces = dialect.Separator[0] != ' '
		if next := readSample(head, dialect, skip); best == nil || next.beats(best) {
			best = next
		}
	}
	if best.score() == 0 && len(candidates) > 1 {
		dialect.Separator = ","
		best = readSample(head, dialect, skip)
	}
	return best, nil
}

func (s *sample) beats(other *sample) bool {
	return cmp.Or(cmp.Compare(s.score(), other.score()), cmp.Compare(s.widthIfSplit(), other.widthIfSplit())) > 0
}

func (s *sample) score() int {
	if s.width < 2 {
		return 0
	}
	return s.agreeing
}

// widthIfSplit settles ties, except for commas: those that every row has as well as another separator are in its values.
func (s *sample) widthIfSplit() int {
	if s.dialect.Separator[0] == ',' {
		return min(s.width, 2)
	}
	return s.width
}

func readSample(head []byte, dialect csv.Dialect, skip int) *sample {
	s, widths := &sample{dialect: dialect}, map[int]int{}
	lines := bytes.SplitAfter(head, []byte(dialect.LineEnd))
	at, offset := 0, 0
	advance := func(to int) {
		for ; at < min(to, len(lines)); at++ {
			offset += len(lines[at])
		}
	}
	for advance(skip); at < len(lines) && len(s.records) < sampleRows; {
		r, from := record{line: at + 1}, offset
		if len(bytes.TrimSpace(lines[at])) == 0 {
			advance(at + 1)
			continue
		}
		cells, length, err := csv.FirstRow(dialect, head[offset:])
		if err != nil { // a title may have stray quotes
			cells, length = []string{string(lines[at])}, len(lines[at])
		}
		for offset < from+length {
			advance(at + 1)
		}
		r.cells, r.last, r.source = cells, at, bytes.TrimRight(head[from:offset], "\r\n")
		if r.filled() == 0 {
			continue
		}
		s.records = append(s.records, r)
		if widths[len(cells)]++; widths[len(cells)] >= s.agreeing {
			s.width, s.agreeing = len(cells), widths[len(cells)]
		}
	}
	return s
}

// firstOfTable returns the index of the first record that is no title: it fills more than half of the columns in use.
func (s *sample) firstOfTable() int {
	used := map[int]bool{}
	for _, r := range s.records {
		for i, cell := range r.cells {
			if len(r.cells) == s.width && strings.TrimSpace(cell) != "" {
				used[i] = true
			}
		}
	}
	return max(0, slices.IndexFunc(s.records, func(r record) bool {
		isComment := bytes.HasPrefix(r.source, []byte("#")) && len(r.cells) != s.width
		return 2*r.filled() > len(used) && !isComment
	}))
}

// findHeader returns the record of names, or with hasNames false the first of data. columns is nil for a new table.
func (s *sample) findHeader(o *Options, columns columnSet) (_ *record, hasNames bool, err error) {
	first := s.firstOfTable()
	r := &s.records[first]
	switch {
	case o.Header > 0:
		if i := slices.IndexFunc(s.records, func(r record) bool { return r.line == o.Header }); i >= 0 {
			return &s.records[i], true, nil
		}
		return nil, false, fmt.Errorf("--header: none of the first %d rows that have text starts on line %d", sampleRows, o.Header)
	case o.Header == 0:
		return &s.records[0], false, nil
	case o.Columns != nil && r.value() == "":
		return nil, false, fmt.Errorf("line %d may be names or data; with --columns, add --header %[1]d or --header 0", r.line)
	case o.Columns != nil:
		return &s.records[0], false, nil
	case columns == nil && r.value() != "":
		return nil, false, fmt.Errorf("line %d holds %s, so it may be data; if it holds the names, add --header %[1]d, "+
			"and if the file has none, --columns or --header 0", r.line, types.Quote(r.value()))
	case columns == nil:
		return r, true, nil
	}
	for i := range s.records {
		if other := &s.records[i]; 2*columns.count(other.cells) > other.filled() && (i >= first || other.filled() > 1) {
			return other, true, nil
		} else if i >= first && len(other.cells) == s.width && other.value() != "" {
			break
		}
	}
	if columns.count(r.cells) == 0 && r.value() != "" {
		return nil, false, fmt.Errorf("line %d names no column of the table; if the file has no names, add --header 0 for the table's order, "+
			"or name the fields with --columns", r.line)
	}
	return r, true, nil
}

// sheet is a CSV file, and how it is laid out.
type sheet struct {
	*source
	options *Options
	// reading skips the header and all above it. Rows from endLine on, unless that is 0, are a footer.
	reading csv.Format
	endLine int
	// header is the line of names as it is written. above counts the rows of text that precede it.
	header []byte
	above  int
	// names has "" for a field without one.
	names []string
	// trims drops the spaces around text.
	trims bool
}

var errEmpty = errors.New("the file is empty")

func (l *loader) openSheet(ctx context.Context, s *source, columns columnSet) (*sheet, error) {
	o := l.options
	given, err := parseHeaders(l.headersWith(map[string]string{"enclose": `"`, "column_separator": o.Separator}))
	if err != nil {
		return nil, err
	}
	sample, err := takeSample(s, given.CSV.Dialect, o.Separator != "")
	if err != nil {
		return nil, err
	} else if len(sample.records) == 0 {
		return nil, errEmpty
	}
	r, hasNames, err := sample.findHeader(o, columns)
	if err != nil {
		return nil, err
	}
	sh := &sheet{source: s, options: o, reading: csv.Format{Dialect: sample.dialect, SkipLines: r.line - 1}, trims: o.Trim}
	if hasNames {
		sh.above = slices.IndexFunc(sample.records, func(other record) bool { return other.line == r.line })
		err = sh.takeNames(r)
	}
	sh.reading.Dialect.SkipSpaces = sh.reading.Dialect.SkipSpaces && sh.trims && bytes.Contains(s.head, []byte(sample.dialect.Separator+" "))
	switch {
	case err != nil:
		return nil, err
	case o.Columns != nil:
		sh.names = o.Columns
	case !hasNames && columns != nil:
		sh.names = columns.names()
	case !hasNames:
		for i := range sample.width {
			sh.names = append(sh.names, "c"+strconv.Itoa(i+1))
		}
	}
	return sh, sh.findFooter(ctx)
}

func (sh *sheet) takeNames(r *record) error {
	if !utf8.Valid(r.source) {
		return &format.LineError{Line: r.line, Err: errNotUTF8}
	}
	sh.reading.SkipLines, sh.header = r.last, r.source
	for _, cell := range r.cells {
		sh.names = append(sh.names, strings.Join(strings.Fields(cell), " "))
	}
	// If a space follows every separator between the names, such spaces are no part of the values either.
	spaced := bytes.Count(r.source, []byte(sh.reading.Dialect.Separator+" "))
	sh.trims = sh.trims || (spaced > 0 && spaced >= r.filled()-1 && !bytes.Contains(r.source, []byte(sh.reading.Dialect.Separator+`"`)))
	return nil
}

// findFooter reads the whole file if --footer counts rows from its end.
func (sh *sheet) findFooter(ctx context.Context) error {
	if sh.options.Footer <= 0 {
		return nil
	}
	var last []int
	err := sh.scan(ctx, sh.raw(), nil, func(batch rows) error {
		last = last[max(0, len(last)-sh.options.Footer):]
		return batch.each(func(_, line int, source []byte, _ error) error {
			if !sh.isFiller(line, source) {
				last = append(last, line)
			}
			return nil
		})
	})
	if len(last) > 0 {
		sh.endLine = last[max(0, len(last)-sh.options.Footer)]
	}
	return err
}

// scan decodes some fields of raw, which reads the sheet's bytes.
func (sh *sheet) scan(ctx context.Context, raw io.Reader, fields []int, visitors ...func(rows) error) error {
	reader, err := sh.reading.Open(ctx, &format.Input{Stream: format.Decompress(sh.codec, raw)})
	if err != nil {
		return err
	}
	return scan(ctx, reader, sh.reading.Dialect.LineEnd, asText(sh.names, fields), visitors...)
}

// isFiller reports whether a row is not data: it is blank, repeats the header, or is in the footer.
func (sh *sheet) isFiller(line int, source []byte) bool {
	if sh.endLine > 0 && line >= sh.endLine {
		return true
	}
	const endOfFile = 0x1a // which DOS programs write
	separator := sh.reading.Dialect.Separator
	for i := 0; i < len(source); i++ {
		switch c := source[i]; {
		case c == '"' && i+1 < len(source) && source[i+1] == '"' && (i+2 == len(source) || source[i+2] != '"'):
			i++
		case c != ' ' && c != '\t' && c != '\r' && c != endOfFile && strings.IndexByte(separator, c) < 0:
			return len(sh.names) > 1 && len(source) >= len(sh.header) && len(source) <= len(sh.header)+len("\ufeff\r") &&
				bytes.Equal(bytes.Trim(source, "\ufeff\r"), sh.header)
		}
	}
	return true
}
