package fileload

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"tidemark/internal/fileload/spelling"
	"tidemark/internal/format"
	"tidemark/internal/memory"
	"tidemark/internal/types"
)

// readerMemory is the limit on what reading the description of a Parquet, ORC or Arrow file holds.
const readerMemory = 4 << 30

// namedHeaders describes a file whose rows name their own fields: any but CSV.
func (l *loader) namedHeaders(s *source) map[string]string {
	headers := map[string]string{"format": s.format, "compress_type": string(s.codec)}
	head := bytes.TrimSpace(s.head)
	first, _, ended := bytes.Cut(head, []byte("\n"))
	first = bytes.TrimSpace(first)
	switch _, rooted := l.headers["json_root"]; {
	case s.format != "json":
	case bytes.HasPrefix(head, []byte("[")):
		headers["strip_outer_array"] = "true"
		if ended && json.Valid(first) {
			headers["read_json_by_line"] = "true"
		}
	case ended && !bytes.HasSuffix(first, []byte("}")) && bytes.HasPrefix(head, []byte("{")) && !rooted:
		headers["read_json_by_line"] = "false"
	}
	return l.headersWith(headers)
}

// readNamed lends the reader that a server would use.
func (l *loader) readNamed(ctx context.Context, s *source, raw io.Reader, use func(format.Reader) error) error {
	options, err := parseHeaders(l.namedHeaders(s))
	if err != nil {
		return err
	}
	f, err := options.NewFormat()
	if err != nil {
		return err
	}
	input := &format.Input{Stream: format.Decompress(s.codec, raw), Account: memory.NewBudget(readerMemory).NewAccount()}
	defer input.Account.Close()
	if !s.isText() {
		if s.codec != format.Plain {
			plain := &source{}
			defer plain.close()
			if err := plain.spool(ctx, copier(input.Stream)); err != nil {
				return err
			}
			s = plain
		}
		input.Stream, input.File = s.raw(), s.raw()
	}
	reader, err := f.Open(ctx, input)
	if err != nil {
		return err
	}
	if err = use(reader); err != nil && inOwnWords(err.Error()) != err.Error() {
		return errors.New(inOwnWords(err.Error()))
	}
	return err
}

func namesOf(fields []format.Field) (names []string) {
	for _, f := range fields {
		names = append(names, f.Name)
	}
	return names
}

// visitDocuments shows each value of the next chunk of JSON that is not null, and returns the chunk's lines.
// A malformed row has the field -1, and its reason for a text.
func visitDocuments(reader format.Reader, fields []format.Field, before int, visit func(field, line int, text []byte) error) (lines int, err error) {
	chunk, err := reader.Next()
	if err != nil {
		return 0, err
	}
	names := namesOf(fields)
	decoder, err := reader.NewDecoder(asText(names, allOf(names)))
	if err != nil {
		return 0, err
	}
	defer decoder.Close()
	err = decode(decoder, chunk, before, func(batch rows) error {
		return batch.each(func(row, line int, source []byte, malformed error) error {
			if malformed != nil {
				return visit(-1, line, []byte(reasonFor(source, malformed).Error()))
			}
			for i, column := range batch.Columns {
				if column.IsNull(row) {
					continue
				}
				if err := visit(i, line, column.Bytes(row)); err != nil {
					return err
				}
			}
			return nil
		})
	})
	return decoder.Lines(), err
}

// matchNamed compares the names in a file with the table's.
func (l *loader) matchNamed(ctx context.Context, s *source) (*matching, error) {
	var names []string
	err := l.readNamed(ctx, s, s.raw(), func(reader format.Reader) (err error) {
		if s.isText() {
			names, err = l.checkDocuments(ctx, reader)
			return err
		}
		fields, err := reader.Discover()
		names = namesOf(fields)
		return err
	})
	if err != nil || names == nil { // the server will say what is wrong with rows that have no keys
		return nil, err
	}
	return l.columns.match(names, l.columns.named)
}

// checkDocuments returns the keys of all rows of JSON, and refuses a date that the server would misread.
func (l *loader) checkDocuments(ctx context.Context, reader format.Reader) (names []string, _ error) {
	const mostNames = 1 << 16
	seen := map[string]bool{}
	for before := 0; ctx.Err() == nil; {
		fields, err := reader.Discover()
		if err != nil {
			return names, endOfInput(err, before)
		}
		var dated []format.Field
		for _, field := range fields {
			column := l.columns.named(field.Name)
			if folded := strings.ToLower(field.Name); !seen[folded] && (column != nil || len(names) < mostNames) {
				names, seen[folded] = append(names, field.Name), true
			}
			if column != nil && notationOf(column) == dates {
				dated = append(dated, field)
			}
		}
		if dated == nil { // one is enough to count the lines by
			fields = fields[:min(len(fields), 1)]
		} else {
			fields = dated
		}
		lines, err := visitDocuments(reader, fields, before, func(field, line int, text []byte) error {
			if field < 0 || dated == nil || spelling.IsPlainDate(text) {
				return nil
			}
			if _, isDate := spelling.ParseDate(text); isDate && !startsWithYear(text) {
				return fmt.Errorf("row %d: column %s: %s does not start with its year; in JSON, write dates as 2031-05-17",
					line, types.Quote(fields[field].Name), types.Quote(string(text)))
			}
			return nil
		})
		if err != nil {
			return names, endOfInput(err, before)
		}
		before += lines
	}
	return nil, ctx.Err()
}

func startsWithYear(date []byte) bool {
	return len(date)-len(bytes.TrimLeft(date, "0123456789")) == len("2031")
}
