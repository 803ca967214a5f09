// Package fileload is the command `tidemark load`: it works out how files are written, and sends each by Stream Load.
//
// Rows are read only by the server's own readers. A CSV file is surveyed while it is sent as it is, and its last byte
// is held back until that is known to be right. If it is not, a tidy copy is sent instead.
package fileload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strconv"
	"strings"

	"tidemark/internal/client"
	"tidemark/internal/display"
	"tidemark/internal/sql"
)

// loader is one run of the command.
type loader struct {
	client   *client.Client
	options  *Options
	terminal *Terminal
	// headers are those that the flags ask for.
	headers map[string]string
	// These describe the table, once it exists.
	columns    columnSet
	generation string
	unique     bool
	// kept has the sources that could not be opened again, by name.
	kept map[string]*source
}

// Run loads files in order, each in its own transaction, and stops at the first that fails. The options must be valid.
func Run(ctx context.Context, c *client.Client, o *Options, patterns []string, terminal *Terminal) (err error) {
	l := &loader{client: c, options: o, terminal: terminal, kept: map[string]*source{}}
	defer func() {
		for _, s := range l.kept {
			s.close()
		}
		if err != nil && ctx.Err() != nil {
			err = fmt.Errorf("interrupted (%w); run the command again to load what is left", ctx.Err())
		}
	}()
	if l.headers, err = o.headers(); err != nil {
		return err
	}
	names, err := expand(patterns)
	if err != nil {
		return err
	}
	if err := l.findTable(ctx, names); err != nil {
		return err
	}
	for i, name := range names {
		if err := l.withSource(ctx, name, func(s *source) error { return l.load(ctx, s) }); err != nil {
			if left := len(names) - i - 1; left > 0 {
				l.note("%s not tried; run the command again, and it loads only what it has not yet", display.Count(int64(left), "later file"))
			}
			return err
		}
	}
	return nil
}

func (l *loader) findTable(ctx context.Context, names []string) error {
	schema, err := l.client.Schema(ctx, l.options.Table)
	refusal, refused := errors.AsType[*client.RefusalError](err)
	switch {
	case err == nil && l.options.Create:
		l.note("%s exists already, and stays as it is defined", l.options.Table)
	case !refused || refusal.OfLogin:
	case !l.options.Create:
		return fmt.Errorf("%w; --create makes a table from the files", err)
	default:
		if err := l.create(ctx, names); err != nil {
			return err
		}
		schema, err = l.client.Schema(ctx, l.options.Table)
	}
	if err == nil {
		l.columns, l.generation, l.unique = schema.Columns, schema.Generation, schema.Model == "UNIQUE_KEYS"
	}
	return err
}

// withSource names the file in any error.
func (l *loader) withSource(ctx context.Context, name string, use func(*source) error) (err error) {
	s := l.kept[name]
	if s == nil {
		if s, err = l.openSource(ctx, name); err != nil {
			return err
		}
		if s.fleeting {
			l.kept[name] = s
		} else {
			defer s.close()
		}
	}
	if err := use(s); err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	return nil
}

// headersWith adds the flags' headers to some, in place of any of the same name.
func (l *loader) headersWith(headers map[string]string) map[string]string {
	maps.Copy(headers, l.headers)
	return headers
}

func (s *source) isEmpty() bool { return s.whole && len(bytes.TrimSpace(s.head)) == 0 }

func (l *loader) load(ctx context.Context, s *source) error {
	switch {
	case s.isEmpty():
		l.print("%s: the file is empty, so no rows were loaded", s.name)
		return nil
	case s.format == "csv":
		return l.loadSheet(ctx, s)
	case s.format == "debezium_json":
		return l.send(ctx, s, l.namedHeaders(s), nil)
	}
	m, err := l.matchNamed(ctx, s)
	if err == nil && m != nil {
		err = l.accept(s, m)
	}
	if err != nil {
		return err
	}
	headers := l.namedHeaders(s)
	if m != nil {
		headers["hidden_columns"] = m.hidden()
	}
	return l.send(ctx, s, headers, nil)
}

// accept says which columns a file leaves to their defaults, or refuses it.
func (l *loader) accept(s *source, m *matching) error {
	if err := m.check(l.options); err != nil {
		return err
	}
	if hidden := m.hidden(); hidden != "" && !l.unique {
		return fmt.Errorf("the file has %s, which needs a table with a unique key", hidden)
	}
	if m.missing != nil {
		l.note("%s: it has no column %s", s.name, list(m.missing))
	}
	return nil
}

func (l *loader) loadSheet(ctx context.Context, s *source) error {
	sh, err := l.openSheet(ctx, s, l.columns)
	if err != nil {
		return err
	}
	m, err := l.columns.match(sh.names, l.columns.resembling)
	if err != nil {
		return err
	}
	if err := l.accept(s, m); err != nil {
		return err
	}
	if sh.above > 0 {
		l.note("%s: left out %s above the names", s.name, display.Count(int64(sh.above), "row"))
	}
	v, headers := l.newSurvey(sh, m)
	if err := l.send(ctx, s, headers, v); !errors.Is(err, errUntidy) {
		return err
	}
	for _, remark := range v.deductions() {
		l.note("%s: %s", s.name, remark)
	}

	tidy, raw := &source{name: s.name}, l.terminal.track("tidying", s)
	defer tidy.close()
	err = tidy.spool(ctx, func(out io.Writer) error { return v.writeTidy(ctx, raw, out) })
	if raw.finish(); err != nil {
		return err
	}
	delete(headers, "skip_lines")
	delete(headers, "compress_type")
	return l.send(ctx, tidy, headers, nil)
}

// newSurvey also returns the headers with which a sheet loads as it is.
func (l *loader) newSurvey(sh *sheet, m *matching) (*survey, map[string]string) {
	v, entries := &survey{sheet: sh}, make([]string, len(m.targets))
	for i, column := range m.targets {
		f := field{name: sh.names[i], dropped: column == nil}
		if entries[i] = fmt.Sprintf("__unused_field_%d__", i+1); column != nil {
			entries[i], f.notation = sql.QuoteName(column.Name), notationOf(column)
		}
		v.fields = append(v.fields, f)
	}
	dialect := sh.reading.Dialect
	return v, l.headersWith(map[string]string{
		"format": "csv", "compress_type": string(sh.codec), "enclose": dialect.Enclose, "columns": strings.Join(entries, ","),
		"column_separator": fmt.Sprintf(`\x%x`, dialect.Separator), "line_delimiter": fmt.Sprintf(`\x%x`, dialect.LineEnd),
		"skip_lines": strconv.Itoa(sh.reading.SkipLines),
	})
}
