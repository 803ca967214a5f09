package load

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/format"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// UpdateMode says which columns of a stored row a load's row replaces.
type UpdateMode uint8

// The modes.
const (
	WholeRows UpdateMode = iota
	// FixedColumns replaces those that the load names.
	FixedColumns
	// FlexibleColumns replaces those that the row itself has.
	FlexibleColumns
)

// Rules say what a load makes of its input's fields. The zero value takes them as the table's
// declared columns.
type Rules struct {
	// Columns names the fields, and computes further values from them.
	Columns []sql.ColumnMapping
	// OnlyColumns refuses a name in Columns that would be a temporary.
	OnlyColumns bool
	// Hidden lists hidden columns whose fields follow the declared ones. Columns overrides it.
	Hidden []string
	// Sequence names the column or field that gives the table's sequence.
	Sequence string
	// DeleteAll deletes the key of every row, and DeleteOn that of the rows that meet it.
	DeleteAll bool
	DeleteOn  sql.Expr
	// Preceding selects the rows to load by their fields, and then Where by their finished columns.
	Preceding, Where sql.Expr
	// Lenient makes NULL of a value that does not convert.
	Lenient bool
	Update  UpdateMode
	// RefuseNewKeys fails an update of some columns at a key that has no live row.
	RefuseNewKeys bool
}

func isField(entry sql.ColumnMapping) bool { return entry.Expr == nil }

func hasEntry(entries []sql.ColumnMapping, name string) bool {
	return slices.ContainsFunc(entries, func(entry sql.ColumnMapping) bool { return strings.EqualFold(entry.Name, name) })
}

// entries returns the list of columns that the rules amount to, for an input of some shape. One that
// only computes values leaves the fields as they would be without it.
func (r *Rules) entries(schema *catalog.Schema, shape format.Shape) ([]sql.ColumnMapping, error) {
	entries := slices.Clone(r.Columns)
	for _, entry := range entries {
		if r.OnlyColumns && schema.Find(entry.Name) < 0 {
			return nil, sqlerr.New(sqlerr.UnknownColumn, "Unknown column '%s'", entry.Name)
		}
	}
	if !slices.ContainsFunc(entries, isField) {
		names, err := r.impliedFields(schema, shape)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			entries = append(entries, sql.ColumnMapping{Name: name})
		}
	}
	for _, name := range shape.Hidden {
		given := slices.ContainsFunc(entries, func(entry sql.ColumnMapping) bool {
			return strings.EqualFold(entry.Name, name) && (isField(entry) || name != catalog.DeleteSignName) // see orDeleted
		})
		if !given {
			entries = append(entries, sql.ColumnMapping{Name: name})
		}
	}
	if r.Sequence != "" && shape.Access != format.ByPosition && r.Columns == nil && !hasEntry(entries, r.Sequence) {
		entries = append(entries, sql.ColumnMapping{Name: r.Sequence})
	}
	return entries, nil
}

// impliedFields names the fields of a load that does not.
func (r *Rules) impliedFields(schema *catalog.Schema, shape format.Shape) ([]string, error) {
	if names := headerNames(schema, shape); names != nil {
		return names, nil
	}
	var hidden []string
	switch {
	case r.Update == FixedColumns && shape.Access == format.ByName:
		return nil, errors.New("a partial update of JSON needs columns, to name those that it changes; " +
			"with unique_key_update_mode UPDATE_FLEXIBLE_COLUMNS, each row changes the ones that it has")
	case r.Update == FlexibleColumns && schema.WithRole(catalog.HiddenSequence) >= 0:
		hidden = []string{catalog.DeleteSignName, catalog.SequenceName}
	case r.Update == FlexibleColumns:
		hidden = []string{catalog.DeleteSignName}
	case r.Columns == nil:
		hidden = r.Hidden
	}
	var names []string
	positions := withoutGenerated(schema, declaredColumns(schema))
	for _, position := range positions {
		if column := &schema.Columns[position]; r.Update != FlexibleColumns || !column.Type.Kind.IsSketch() {
			names = append(names, column.Name)
		}
	}
	for _, name := range hidden {
		// Connectors send the header to every table.
		if position := schema.Find(name); position >= 0 && !slices.Contains(positions, position) {
			names = append(names, name)
		}
	}
	if shape.Access != format.Typed {
		return names, nil
	}
	names = slices.DeleteFunc(names, func(name string) bool { return findField(shape.Fields, name) < 0 && !slices.Contains(hidden, name) })
	if len(names) == 0 {
		return nil, fmt.Errorf("no column of the file has the name of one of the table's; it has %s", listFields(shape.Fields))
	}
	return names, nil
}

// headerNames returns those in a line of names, or nil unless all are columns.
func headerNames(schema *catalog.Schema, shape format.Shape) (names []string) {
	if shape.Access != format.ByPosition {
		return nil
	}
	for _, field := range shape.Fields {
		name := strings.TrimSpace(field.Name)
		if schema.Find(name) < 0 {
			return nil
		}
		names = append(names, name)
	}
	return names
}

// findField returns the index of a file's column, or -1. It ignores case unless that finds several.
func findField(fields []format.Field, name string) int {
	if i := slices.IndexFunc(fields, func(field format.Field) bool { return field.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(fields, func(field format.Field) bool { return strings.EqualFold(field.Name, name) })
}

func listFields(fields []format.Field) string {
	var list []byte
	for i := 0; i < len(fields) && len(list) <= maxDescribedBytes; i++ {
		list = fmt.Appendf(list, ", '%s'", fields[i].Name)
	}
	return strings.TrimPrefix(Shorten(list), ", ")
}
