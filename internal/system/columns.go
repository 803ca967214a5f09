package system

import (
	"slices"
	"strings"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/listing"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/storage/derive"
	"tidemark/internal/types"
)

// layout is the columns of a relation.
type layout struct {
	relation
	schema  *catalog.Schema
	dialect sql.Dialect
	// rollup is set if the columns are those of one of the relation's rollups.
	rollup *derive.View
}

// layoutOf fails for a view that no longer binds.
func (r *Request) layoutOf(of relation) (*layout, error) {
	if of.table != nil {
		return &layout{relation: of, schema: of.table.Schema, dialect: of.table.Dialect}, nil
	}
	outputs, err := r.outputsOf(of)
	return layoutOfOutputs(of, outputs), err
}

func layoutOfOutputs(of relation, outputs []plan.Output) *layout {
	schema := &catalog.Schema{Columns: make([]catalog.Column, len(outputs))}
	for i, output := range outputs {
		schema.Columns[i] = catalog.Column{Name: output.Name, Type: output.Type, Nullable: output.Nullable}
		if of.view != nil {
			schema.Columns[i].Comment = of.view.ColumnComments[i]
		}
	}
	return &layout{relation: of, schema: schema}
}

func (r *Request) outputsOf(of relation) ([]plan.Output, error) {
	if of.view != nil {
		return bind.ViewColumns(r.Env, of.database.Name, of.view)
	}
	source, err := r.systemTable(of.database.Name, of.name)
	if err != nil {
		return nil, err
	}
	return source.Outputs(), nil
}

// field is a column at a position of its schema. The ordinal counts only those that are listed, from 1.
type field struct {
	of *layout
	*catalog.Column
	position, ordinal int
}

func (l *layout) addFields(showHidden bool, add func(field)) {
	ordinal := 0
	for position := range l.schema.Columns {
		if column := &l.schema.Columns[position]; column.Listed(showHidden) {
			ordinal++
			add(field{of: l, Column: column, position: position, ordinal: ordinal})
		}
	}
}

func (f field) owner() relation { return f.of.relation }

func (f field) name() string { return f.Name }

func (f field) nullable() bool { return f.Nullable }

func (f field) comment() string { return f.Comment }

func (f field) isKey() bool { return slices.Contains(f.of.schema.Key, f.position) }

func (f field) notText() bool { return !f.Type.Kind.IsString() }

func (f field) declaredType() string { return ddl.ColumnTypeText(f.of.dialect, f.Column) }

func (f field) defaultValue() types.Value {
	text, declared := ddl.DefaultText(f.Column)
	return types.Value{Null: !declared, Bytes: text}
}

// extra is as in MySQL.
func (f field) extra() string {
	switch {
	case f.Default == catalog.CounterDefault:
		return "auto_increment"
	case f.Generation != nil:
		return "STORED GENERATED"
	case f.ClockOnUpdate:
		return "on update CURRENT_TIMESTAMP"
	}
	return ""
}

func (f field) merge() string { return ddl.MergeText(f.of.schema, f.position) }

// mergeAndExtra is for JDBC drivers, which learn from it which columns an INSERT need not give.
func (f field) mergeAndExtra() string { return strings.Trim(f.merge()+","+f.extra(), ",") }

func (f field) generation() string {
	if f.Generation == nil {
		return ""
	}
	return f.Generation.Text
}

func (f field) keyRole() string {
	if slices.Contains(primaryKey(f.of.table), f.position) {
		return "PRI"
	}
	return ""
}

func (r *Request) privilegesOn(f field) string {
	held := r.Rights.On(f.of.object())
	if f.of.table == nil {
		held &^= access.Load
	}
	return strings.Join(slices.Concat(only(held&access.Select != 0, "select"), only(held&access.Load != 0, "insert", "update")), ",")
}

func only(wanted bool, words ...string) []string {
	if wanted {
		return words
	}
	return nil
}

// describe lists the fields of the request's relation, and perhaps those of its rollups.
func (r *Request) describe(withRollups bool, columns []listing.Column[field]) (listing.Listing, error) {
	of, err := r.targetRelation()
	if err != nil {
		return nil, err
	}
	described, err := r.layoutOf(of)
	return listing.New(columns, func(_ *listing.Scan, add func(field)) error {
		described.addFields(r.ShowHidden, add)
		if withRollups {
			for _, rollup := range rollupLayouts(described) {
				rollup.addFields(false, add)
			}
		}
		return nil
	}), err
}

func describingColumns() []listing.Column[field] {
	return []listing.Column[field]{
		listing.Text("Field", field.name),
		listing.Text("Type", field.declaredType),
		listing.Flag("Null", "Yes", "No", field.nullable),
		listing.Flag("Key", "true", "false", field.isKey),
		listing.Typed("Default", types.Of(types.Varchar), field.defaultValue),
		listing.Text("Extra", field.aggregate),
	}
}

// afterType is the place in describingColumns at which longer forms have one more.
const afterType = 2

func showColumns(r *Request) (listing.Listing, error) {
	return r.describe(false, r.shownColumns(r.Full))
}

// Describe is SHOW COLUMNS for a relation that is not in the catalog: files, or a table of an external database.
func (r Request) Describe(name sql.TableName, outputs []plan.Output, full bool) listing.Listing {
	described := layoutOfOutputs(relation{database: &catalog.Database{Name: name.Database}, name: name.Name}, outputs)
	return listing.New(r.shownColumns(full), func(_ *listing.Scan, add func(field)) error {
		described.addFields(false, add)
		return nil
	})
}

func (r *Request) shownColumns(full bool) []listing.Column[field] {
	columns := describingColumns()
	if full {
		columns[len(columns)-1] = listing.Text("Extra", field.mergeAndExtra)
		columns = slices.Insert(columns, afterType, listing.FixedText[field]("Collation", Collation).NullIf(field.notText))
		columns = append(columns, listing.Text("Privileges", r.privilegesOn), listing.Text("Comment", field.comment))
	}
	return columns
}

var keysTypes = [...]string{catalog.Duplicate: "DUP_KEYS", catalog.Aggregate: "AGG_KEYS", catalog.Unique: "UNIQUE_KEYS"}

func describeAll(r *Request) (listing.Listing, error) {
	heading := func(name string, text func(*layout) string) listing.Column[field] {
		return listing.Text(name, func(f field) string {
			if f.ordinal > 1 || f.of.table == nil {
				return ""
			}
			return text(f.of)
		})
	}
	return r.describe(true, slices.Concat(
		[]listing.Column[field]{
			heading("IndexName", func(l *layout) string { return l.name }),
			heading("IndexKeysType", func(l *layout) string { return keysTypes[l.schema.Model] }),
		},
		slices.Insert(describingColumns(), afterType, listing.Text("InternalType", func(f field) string { return ddl.TypeText(f.Type) })),
		[]listing.Column[field]{
			listing.Flag("Visible", "false", "true", field.Hidden),
			listing.Text("DefineExpr", func(f field) string { return f.declared().Text }),
			heading("WhereClause", (*layout).whereClause),
		},
	))
}

func columnsTable(r *Request) listing.Listing {
	return perRelation(r, namingTable(
		listing.Text("COLUMN_NAME", field.name),
		listing.Int("ORDINAL_POSITION", func(f field) int { return f.ordinal }),
		listing.Typed("COLUMN_DEFAULT", types.Of(types.Varchar), field.defaultValue),
		listing.Flag("IS_NULLABLE", "YES", "NO", field.nullable),
		listing.Text("DATA_TYPE", field.dataType),
		measure("CHARACTER_MAXIMUM_LENGTH", field.characters),
		measure("CHARACTER_OCTET_LENGTH", field.octets),
		measure("NUMERIC_PRECISION", field.precision),
		measure("NUMERIC_SCALE", field.scale),
		measure("DATETIME_PRECISION", field.clockScale),
		listing.FixedText[field]("CHARACTER_SET_NAME", CharacterSet).NullIf(field.notText),
		listing.FixedText[field]("COLLATION_NAME", Collation).NullIf(field.notText),
		listing.Text("COLUMN_TYPE", field.columnType),
		listing.Text("COLUMN_KEY", field.keyRole),
		listing.Text("EXTRA", field.extra),
		listing.Text("PRIVILEGES", r.privilegesOn),
		listing.Text("COLUMN_COMMENT", field.comment),
		measure("COLUMN_SIZE", func(f field) int { return max(f.characters(), f.precision()) }),
		measure("DECIMAL_DIGITS", func(f field) int { return max(f.scale(), f.clockScale()) }),
		listing.Text("GENERATION_EXPRESSION", field.generation),
		listing.Null[field]("SRS_ID", types.BigInt),
	), func(of relation, add func(field)) {
		// One broken view must not hide every table. DESC says what is wrong with it.
		if described, err := r.layoutOf(of); err == nil {
			described.addFields(false, add)
		}
	})
}
