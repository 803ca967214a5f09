package fileload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"unicode/utf8"

	"tidemark/internal/fileload/spelling"
	"tidemark/internal/format"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

var (
	errNotUTF8 = errors.New("the text is not UTF-8; name its encoding, as in --encoding windows-1252")
	totalsRow  = regexp.MustCompile(`^[\s",;|]*(?i:(grand |sub)?totals?|sum|summe|gesamt):?[\s"]*[,;|\t]`)
)

// field is a field of a sheet, and what its values show.
type field struct {
	name string
	// notation is nil for text. A field that is dropped goes to no column.
	notation *notation
	dropped  bool
	// profile is not nil if the field's type is to be found. It then has the evidence.
	profile  *profile
	evidence evidence
	// choice is the notation's, once the survey has ended.
	choice int
}

// survey is a look at every row of a sheet, or at one goroutine's share of them.
type survey struct {
	*sheet
	fields []field
	// wanted lists the fields that are decoded.
	wanted []int
	// untidy is set if the server would not read the sheet rightly as it is. onUntidy may be told so early.
	untidy   bool
	onUntidy func()
	// last is the last row, and malformed the reason of the first that has the wrong shape.
	last      example
	malformed example
}

// run reads the sheet from raw, and settles how each field is spelled.
func (s *survey) run(ctx context.Context, raw io.Reader) error {
	for i, f := range s.fields {
		unnamed := f.dropped && f.name == "" && !s.options.SkipUnknown
		if f.notation != nil || f.profile != nil || unnamed || (!f.dropped && (s.trims || s.options.Null != nil)) {
			s.wanted = append(s.wanted, i)
		}
	}
	s.untidy = s.reading.Dialect.SkipSpaces
	shares, visitors := make([]survey, scanWorkers()), []func(rows) error{}
	for i := range shares {
		shares[i] = *s
		shares[i].fields = slices.Clone(s.fields)
		for k := range s.fields {
			if s.fields[k].profile != nil {
				shares[i].fields[k].profile = new(profile)
			}
		}
		visitors = append(visitors, shares[i].visit)
	}
	if err := s.scan(ctx, raw, s.wanted, visitors...); err != nil {
		return err
	}
	for i := range shares {
		s.merge(&shares[i])
	}
	if s.options.Footer == Unset && s.looksLikeTotals() {
		return fmt.Errorf("line %d looks like a row of totals; add --footer 1 to leave it out, or --footer 0 to load it", s.last.line)
	}
	return s.settle()
}

func (s *survey) looksLikeTotals() bool {
	return totalsRow.MatchString(s.last.text) && slices.ContainsFunc(s.fields, func(f field) bool { return f.notation == numbers || f.profile != nil })
}

func (s *survey) merge(share *survey) {
	for i := range s.fields {
		if s.fields[i].evidence.merge(&share.fields[i].evidence); s.fields[i].profile != nil {
			s.fields[i].profile.merge(share.fields[i].profile)
		}
	}
	if s.untidy = s.untidy || share.untidy; share.last.line > s.last.line {
		s.last = share.last
	}
	s.malformed.merge(share.malformed)
}

func (s *survey) visit(batch rows) error {
	var unusual []int
	for i, column := range batch.Columns {
		if s.options.Null != nil || !s.fields[s.wanted[i]].allPlain(column) {
			unusual = append(unusual, i)
		}
	}
	lastLine, lastRow := 0, []byte(nil)
	err := batch.each(func(row, line int, source []byte, malformed error) error {
		if s.isFiller(line, source) {
			s.untidy = true
			return nil
		}
		if lastLine, lastRow = line, source; malformed != nil {
			// A server skips no spaces, and so might find the fields that this row lacks.
			if s.reading.Dialect.SkipSpaces || (!utf8.Valid(source) && s.options.MaxFilterRatio == 0) {
				return &format.LineError{Line: line, Err: errors.New(inOwnWords(reasonFor(source, malformed).Error()))}
			}
			s.malformed.offer(line, []byte(malformed.Error()))
			return nil
		}
		for _, i := range unusual {
			column := batch.Columns[i]
			if column.IsNull(row) {
				continue
			}
			if err := s.add(s.wanted[i], line, column.Bytes(row)); err != nil {
				return err
			}
		}
		return nil
	})
	if lastLine > 0 {
		s.last = example{lastLine, string(lastRow)}
	}
	hopeless := func(f field) bool { return f.notation != nil && f.evidence.respelled == f.notation.all() }
	if s.onUntidy != nil && (s.untidy || slices.ContainsFunc(s.fields, hopeless)) {
		s.onUntidy()
	}
	return err
}

func (s *survey) add(index, line int, written []byte) error {
	f := &s.fields[index]
	if s.options.Null == nil && f.isPlain(written) {
		return nil
	}
	text, isNull := s.clean(written, f.notation != nil)
	s.untidy = s.untidy || (!f.dropped && (len(text) != len(written) || (isNull && (f.notation == nil || len(written) > 0))))
	switch {
	case isNull || len(text) == 0:
	case f.profile != nil:
		f.profile.add(line, text, s.options)
	case f.notation != nil:
		f.evidence.add(f.notation, line, text)
	case f.dropped && len(bytes.TrimSpace(text)) > 0:
		return fmt.Errorf("line %d: field %d has the value %s but no name; give the line of the names with --header, or add --skip-unknown",
			line, index+1, types.Quote(string(text)))
	}
	return nil
}

// isPlain reports whether a value is of the usual kind, and can show nothing that earlier ones have not.
func (f *field) isPlain(text []byte) bool {
	switch {
	case f.notation == nil || len(text) == 0:
		return f.notation != nil
	case f.notation == dates:
		return spelling.IsPlainDate(text) && text[len(text)-1] > ' ' && text[len(text)-1] < utf8.RuneSelf
	}
	plain, hasPoint := spelling.IsPlainNumber(text)
	return plain && (!hasPoint || f.evidence.against[commaChoice].line > 0)
}

// allPlain spares the survey most columns of most batches.
func (f *field) allPlain(column *vector.Vector) bool {
	if column.Layout == vector.Dict {
		column = column.Dict
	}
	if f.notation == numbers && spelling.AllDigits(column.Data[:column.Offsets[column.Len]]) {
		return true
	}
	for row := range column.Len {
		if !f.isPlain(column.Flat(row)) {
			return false
		}
	}
	return true
}

func isNullWord(text []byte) bool { return len(text) == 4 && bytes.EqualFold(text, []byte("null")) }

// clean drops the spaces around a value where they cannot be data, and reports whether it stands for NULL.
func (sh *sheet) clean(text []byte, typed bool) (_ []byte, isNull bool) {
	if typed || sh.trims {
		text = bytes.TrimSpace(text)
	}
	for _, word := range sh.options.Null {
		if word == string(text) {
			return text, true
		}
	}
	return text, typed && isNullWord(text)
}

// settle makes each field's choice.
func (s *survey) settle() (err error) {
	suggested := map[*notation]choiceSet{numbers: numbers.all(), dates: dates.all()}
	for i := range s.fields {
		f := &s.fields[i]
		if f.profile != nil {
			f.notation, f.evidence = f.profile.notation()
		}
		if f.notation != nil {
			suggested[f.notation] &= f.evidence.possible(f.notation)
		}
	}
	for i := range s.fields {
		f := &s.fields[i]
		if f.notation == nil {
			continue
		}
		suggestion := suggested[f.notation]
		// Between commas, 1.234 is what it seems, unless the file has decimal commas too.
		if f.notation == numbers && suggestion != 1<<commaChoice && s.reading.Dialect.Separator[0] == ',' && !f.evidence.respelled.has(pointChoice) {
			suggestion = 1 << pointChoice
		}
		if f.choice, err = f.evidence.choose(f.notation, s.options, f.name, suggestion); err != nil {
			return err
		}
		s.untidy = s.untidy || f.evidence.respelled.has(f.choice)
	}
	return nil
}

// deductions tells of the choices that were not the user's, and on which the reading of some value depends.
func (s *survey) deductions() (remarks []string) {
	for _, f := range s.fields {
		doubted := slices.ContainsFunc(f.evidence.between[:], func(e example) bool { return e.line > 0 })
		if doubted && f.notation.given(s.options) == "" && f.evidence.respelled.has(f.choice) {
			remarks = append(remarks, fmt.Sprintf("column %s is read as under %s %s, which other values show",
				types.Quote(f.name), f.notation.flag, f.notation.choices[f.choice]))
		}
	}
	return remarks
}
