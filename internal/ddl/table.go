// Package ddl checks definitions and turns them into catalog entries, and entries back into text.
package ddl

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// Limits on a definition.
const (
	MaxNameLength = 256 // bytes
	MaxColumns    = 2048
)

// CheckName refuses a name that a database, table, column or partition cannot have.
func CheckName(kind, name string) error {
	if len(name) > MaxNameLength {
		return fmt.Errorf("the %s name %s is longer than %d bytes", kind, types.Quote(name), MaxNameLength)
	}
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("the %s name %q is not printable UTF-8", kind, name)
	}
	if (kind == "database" || kind == "catalog") && strings.Contains(name, ".") {
		return fmt.Errorf("the %s name %s has a dot, which parts a catalog from its database", kind, types.Quote(name))
	}
	return nil
}

// NewTable returns the table that a statement defines. Times in it that name a zone are converted
// to the given one.
func NewTable(create *sql.CreateTable, zone *time.Location) (*catalog.Table, error) {
	if err := CheckName("table", create.Table.Name); err != nil {
		return nil, err
	}
	properties, err := propertyMap(create.Properties)
	if err != nil {
		return nil, err
	}
	b := builder{create: create, editor: editor{schema: &catalog.Schema{}, options: types.ParseOptions{Zone: zone}}}
	b.table = &catalog.Table{Name: create.Table.Name, Comment: create.Comment, Dialect: create.Dialect, Schema: b.schema, Properties: properties}
	steps := []func() error{b.addColumns, b.setKey, b.checkMerges, b.setCounter, b.applyProperties, b.setGenerated, b.setPartitioning, b.distribute}
	if create.Dialect == sql.ClickHouse {
		steps = b.mergeTreeSteps()
	}
	for _, step := range append(steps, b.addPartitions, b.addIndexes, b.addRollups) {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return b.table, checkRules(b.table)
}

// builder fills in a table step by step.
type builder struct {
	editor
	create *sql.CreateTable
}

var modelWords = [...]sql.KeyModel{
	catalog.Duplicate: sql.DuplicateKey, catalog.Aggregate: sql.AggregateKey, catalog.Unique: sql.UniqueKey,
}

func (b *builder) setKey() error {
	if b.create.Dialect == sql.MySQL {
		return b.setPrimaryKey()
	}
	length, err := b.chooseModel()
	if err != nil {
		return err
	}
	if length == 0 && b.schema.Model != catalog.Duplicate {
		return fmt.Errorf("an Aggregate table needs a key column before '%s'", b.schema.Columns[0].Name)
	}
	for i, column := range b.create.Columns {
		switch {
		case i >= length && column.Key:
			return fmt.Errorf("column '%s' is marked KEY but is not among the leading key columns", column.Name)
		case i >= length:
		case !canBeKey(column.Type):
			return fmt.Errorf("column '%s' of type %s cannot be a key", column.Name, column.Type)
		default:
			b.schema.Key = append(b.schema.Key, i)
		}
	}
	return nil
}

// chooseModel sets the model and returns how many leading columns are the key.
func (b *builder) chooseModel() (keyLength int, err error) {
	columns := b.create.Columns
	if b.create.Model != sql.NoKeyClause {
		b.schema.Model = catalog.Model(slices.Index(modelWords[:], b.create.Model))
		return len(b.create.Keys), b.checkKeyList()
	}
	if first := slices.IndexFunc(columns, func(c sql.ColumnDefinition) bool { return c.Aggregation != "" }); first >= 0 {
		b.schema.Model = catalog.Aggregate
		return first, nil
	}
	for keyLength < len(columns) && columns[keyLength].Key {
		keyLength++
	}
	if keyLength > 0 || strings.EqualFold(b.table.Properties[withoutKeysProperty], "true") {
		return keyLength, nil
	}
	return impliedKeyLength(b.schema.Columns), nil
}

func (b *builder) checkKeyList() error {
	positions, err := findColumns(b.schema, b.create.Keys, "the key")
	if err != nil {
		return err
	}
	for i, position := range positions {
		if position != i {
			return fmt.Errorf("the key must be the leading columns in their order: it has '%s' where the table has '%s'",
				b.create.Keys[i], b.schema.Columns[i].Name)
		}
	}
	return nil
}

func canBeKey(t types.Type) bool {
	return t.Kind.IsScalar() && !t.Kind.IsFloat() && t.Kind != types.String
}

// impliedKeyLength chooses the sort key of a Duplicate table that declares none.
func impliedKeyLength(columns []catalog.Column) int {
	const mostColumns, mostBytes = 3, 36
	length, bytes := 0, 0
	for _, column := range columns[:min(mostColumns, len(columns))] {
		bytes += keyBytes(column.Type)
		if !canBeKey(column.Type) || bytes > mostBytes && length > 0 {
			break
		}
		length++
		if column.Type.Kind == types.Varchar {
			break
		}
	}
	return length
}

// keyBytes is what a column counts towards an implied key.
func keyBytes(t types.Type) int {
	const varcharPrefix = 20
	switch kind := t.Kind; {
	case kind == types.Char:
		return int(t.Length)
	case kind == types.Varchar:
		return min(int(t.Length), varcharPrefix)
	case kind <= types.TinyInt:
		return 1
	case kind == types.SmallInt:
		return 2
	case kind == types.Int, kind == types.Date, kind == types.Decimal && t.Precision <= 9:
		return 4
	case kind == types.LargeInt, t.Precision > 18:
		return 16
	}
	return 8
}

// findColumns resolves a list of distinct declared columns. The place is for messages.
func findColumns(schema *catalog.Schema, names []string, place string) ([]int, error) {
	var positions []int
	for _, name := range names {
		position := schema.Find(name)
		if position < 0 || schema.Columns[position].Hidden() {
			return nil, sqlerr.New(sqlerr.UnknownColumn, "Unknown column '%s' in %s", name, place)
		}
		if slices.Contains(positions, position) {
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "Duplicate column name '%s' in %s", name, place)
		}
		positions = append(positions, position)
	}
	return positions, nil
}

// placementColumns resolves columns that choose a row's tablet, where the rows of a key must meet.
func (b *builder) placementColumns(names []string, clause string, allowed func(types.Kind) bool) ([]int, error) {
	positions, err := findColumns(b.schema, names, clause)
	if err != nil {
		return nil, err
	}
	for _, position := range positions {
		column := &b.schema.Columns[position]
		if b.schema.Model != catalog.Duplicate && !slices.Contains(b.schema.Key, position) {
			return nil, fmt.Errorf("column '%s' in %s must be a key column, so that the rows of one key stay together",
				column.Name, clause)
		}
		if !allowed(column.Type.Kind) {
			return nil, fmt.Errorf("column '%s' of type %s cannot be used in %s", column.Name, column.Type, clause)
		}
	}
	return positions, nil
}
