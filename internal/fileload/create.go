package fileload

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/client"
	"tidemark/internal/fileload/spelling"
	"tidemark/internal/format"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// draft is the columns of a new table, in the order of their first appearance.
type draft struct {
	columns []*draftColumn
	byName  map[string]*draftColumn
}

// draftColumn has the type that files declare, or else the profile of its text.
type draftColumn struct {
	name     string
	declared types.Type
	profile  profile
	inText   bool
}

func (d *draft) column(name string) *draftColumn {
	key := strings.ToLower(name)
	if d.byName[key] == nil {
		d.byName[key] = &draftColumn{name: name}
		d.columns = append(d.columns, d.byName[key])
	}
	return d.byName[key]
}

// create reads every row of every file, and makes a table that holds them all.
func (l *loader) create(ctx context.Context, names []string) error {
	d := &draft{byName: map[string]*draftColumn{}}
	for _, name := range names {
		if err := l.withSource(ctx, name, func(s *source) error { return l.draw(ctx, d, s) }); err != nil {
			return err
		}
	}
	statement, err := l.definition(d)
	if err != nil {
		return err
	}
	l.print("%s;", statement)
	database := l.options.Table.Database
	// A user may be allowed to create the table, though not the database that exists already.
	failure := l.client.Execute(ctx, "CREATE DATABASE IF NOT EXISTS "+sql.QuoteName(database))
	if err := l.client.Execute(ctx, statement); err != nil {
		return errors.Join(failure, fmt.Errorf("cannot create %s: %w", l.options.Table, err))
	}
	return nil
}

func (l *loader) draw(ctx context.Context, d *draft, s *source) error {
	raw := l.terminal.track("reading", s)
	defer raw.finish()
	switch {
	case s.isEmpty():
		return nil
	case s.format == "csv":
		return l.drawSheet(ctx, d, s, raw)
	case s.format == "json":
		return l.readNamed(ctx, s, raw, func(reader format.Reader) error { return l.drawDocuments(ctx, d, reader) })
	case s.isText():
		return fmt.Errorf("--create cannot infer a table from %s", s.format)
	}
	return l.readNamed(ctx, s, raw, d.declare)
}

func (l *loader) drawSheet(ctx context.Context, d *draft, s *source, raw *tracked) error {
	sh, err := l.openSheet(ctx, s, nil)
	if err != nil {
		return err
	}
	v, seen := &survey{sheet: sh}, map[string]int{}
	for i, name := range sh.names {
		if name == "" {
			v.fields = append(v.fields, field{dropped: true})
			continue
		}
		if earlier := seen[strings.ToLower(name)]; earlier > 0 {
			return fmt.Errorf("fields %d and %d are both named %s; give other names with --columns", earlier, i+1, types.Quote(name))
		}
		v.fields, seen[strings.ToLower(name)] = append(v.fields, field{name: name, profile: new(profile)}), i+1
	}
	if err := v.run(ctx, raw); err != nil {
		return err
	}
	if err := l.refuseMalformed(v.malformed, "line"); err != nil {
		return err
	}
	if l.options.Header == Unset && sh.header != nil && !slices.ContainsFunc(v.fields, func(f field) bool { return f.notation == numbers || f.notation == dates }) {
		l.note("%s: every field is text, so the first row may be data; it is taken for the names, unless you add --header 0", s.name)
	}
	for _, f := range v.fields {
		if f.dropped {
			continue
		}
		if f.notation == numbers {
			f.profile.keep(f.choice)
		}
		column := d.column(f.name)
		column.profile.merge(f.profile)
		column.inText = true
	}
	return nil
}

// refuseMalformed spares the user a table that the files would then fail to load into.
func (l *loader) refuseMalformed(first example, unit string) error {
	if first.line == 0 || l.options.MaxFilterRatio > 0 {
		return nil
	}
	return errors.New(inOwnWords(unit + " " + strconv.Itoa(first.line) + ": " + first.text))
}

func (l *loader) drawDocuments(ctx context.Context, d *draft, reader format.Reader) error {
	var malformed example
	for before := 0; ctx.Err() == nil; {
		fields, err := reader.Discover()
		if err != nil {
			return endOfInput(err, before)
		}
		columns := make([]*draftColumn, len(fields))
		for i, f := range fields {
			columns[i] = d.column(f.Name)
			columns[i].inText = true
		}
		lines, err := visitDocuments(reader, fields, before, func(field, line int, text []byte) error {
			if field < 0 {
				malformed.offer(line, text)
			} else {
				columns[field].profile.addJSON(line, text, fields[field].Type.Kind)
			}
			return nil
		})
		if err := l.refuseMalformed(malformed, cmp.Or(reader.Shape().Unit, "line")); err != nil {
			return err
		}
		if err != nil {
			return endOfInput(err, before)
		}
		before += lines
	}
	return ctx.Err()
}

// addJSON takes a value among others of a kind. A JSON string is a date or else text, whatever it looks like.
func (p *profile) addJSON(line int, text []byte, kind types.Kind) {
	p.containers.add(line, text, kind)
	p.booleans.add(kind == types.Boolean, line, text)
	p.dates.add(kind == types.String && spelling.IsPlainDate(text) && p.addDate(line, text, new(Options)), line, text)
	if !kind.IsNumeric() || kind == types.BigInt && len(text) <= min(p.digits[0].whole, doubleDigits) { // it shows no more digits
		p.numbers.add(kind.IsNumeric(), line, text)
		return
	}
	plain, n, ok := spelling.AppendNumber(p.numberEvidence.readings[0][:0], text, spelling.Point)
	if p.numbers.add(ok, line, text); ok {
		e := extentOf(plain, n)
		e.scaled = bytes.ContainsAny(text, "eE") // JSON is sent as it is written
		p.digits[0].merge(e)
	}
	p.numberEvidence.readings[0] = plain
}

func (d *draft) declare(reader format.Reader) error {
	fields, err := reader.Discover()
	for _, f := range fields {
		column := d.column(f.Name)
		if f.Unreadable != nil {
			return fmt.Errorf("column %s: %w; create the table without it, and add --skip-unknown", types.Quote(f.Name), f.Unreadable)
		}
		if column.declared.Kind != types.Null && column.declared != f.Type {
			return fmt.Errorf("column %s is %s here, and was %s before", types.Quote(f.Name), f.Type, column.declared)
		}
		column.declared = f.Type
	}
	return err
}

// definition writes CREATE TABLE, with the key's columns first.
func (l *loader) definition(d *draft) (string, error) {
	o := l.options
	d.columns = slices.DeleteFunc(d.columns, func(c *draftColumn) bool { return hiddenColumns.named(c.name) != nil })
	if len(d.columns) == 0 {
		return "", errors.New("the files have no columns to infer a table from")
	}
	var set columnSet
	for _, column := range d.columns {
		set = append(set, client.Column{Name: column.name})
	}
	find := func(flag, name string) (*draftColumn, error) {
		if found := set.resembling(name); found != nil && hiddenColumns.named(name) == nil {
			return d.column(found.Name), nil
		}
		return nil, fmt.Errorf("%s: the files have no column %s; they have %s", flag, types.Quote(name), list(set.names()))
	}
	var ordered []*draftColumn
	var key, lines []string
	for _, name := range o.Key {
		column, err := find("--key", name)
		if err != nil {
			return "", err
		}
		ordered, key = append(ordered, column), append(key, sql.QuoteName(column.name))
	}
	for _, column := range d.columns {
		if !slices.Contains(ordered[:len(key)], column) {
			ordered = append(ordered, column)
		}
	}
	for i, column := range ordered {
		line, err := l.columnDefinition(column, i < len(key))
		if err != nil {
			return "", err
		}
		lines = append(lines, line)
	}
	statement := fmt.Sprintf("CREATE TABLE %s.%s (\n%s\n)", sql.QuoteName(o.Table.Database), sql.QuoteName(o.Table.Name), strings.Join(lines, ",\n"))
	if key != nil {
		statement += "\nUNIQUE KEY (" + strings.Join(key, ", ") + ")"
	}
	if o.Sequence == "" {
		return statement, nil
	}
	sequence, err := find("--sequence", o.Sequence)
	if err != nil {
		return "", err
	}
	return statement + "\nPROPERTIES (\"function_column.sequence_col\" = " + sql.Mode{}.QuoteString(sequence.name) + ")", nil
}

func (l *loader) columnDefinition(column *draftColumn, isKey bool) (string, error) {
	t, remark := column.profile.typ()
	switch {
	case column.declared.Kind != types.Null && column.inText:
		return "", fmt.Errorf("column %s is both in text and in a typed file; create the table from one kind", types.Quote(column.name))
	case column.declared.Kind != types.Null:
		t = storable(column.declared)
	case remark != "":
		l.note("column %s %s", types.Quote(column.name), remark)
	}
	if isKey && t.Kind == types.String {
		t = types.VarcharOf(types.MaxVarcharLength)
	}
	return "    " + sql.QuoteName(column.name) + " " + t.String(), nil
}
