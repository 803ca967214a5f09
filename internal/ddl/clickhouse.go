package ddl

import (
	"fmt"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// mergeTreeSteps build one of ClickHouse's tables. Its key is the terms of ORDER BY and then, where
// rows merge, those of PARTITION BY. A term that is a function becomes a Derived column.
func (b *builder) mergeTreeSteps() []func() error {
	return []func() error{b.addColumns, b.setZeroDefaults, b.setMergeTreeKey, b.setSums, b.setVersion, b.applyChangeableProperties}
}

func (b *builder) setZeroDefaults() error {
	for i := range b.schema.Columns {
		column := &b.schema.Columns[i]
		if b.create.Columns[i].Generation != nil {
			return fmt.Errorf("column '%s': a MergeTree table has no generated columns", column.Name)
		}
		if err := setZeroDefault(column); err != nil {
			return fmt.Errorf("column '%s': %w", column.Name, err)
		}
	}
	return nil
}

func setZeroDefault(column *catalog.Column) error {
	if column.Type.Kind.IsSketch() {
		return fmt.Errorf("a MergeTree table cannot hold the type %s", column.Type)
	}
	if column.Default == catalog.NoDefault && !column.Nullable {
		column.Default, column.DefaultText = catalog.ConstantDefault, zeroText(column.Type)
		column.DefaultValue = zeroValue(column.Type)
	}
	return nil
}

// zeroValue is what ClickHouse gives a column that has no default.
func zeroValue(t types.Type) (zero types.Value) {
	if t.Kind.IsDocument() {
		zero, _ = types.Parse(t, []byte("{}"), types.ParseOptions{})
	}
	if t.Kind == types.Struct {
		for _, field := range t.Fields() {
			zero.Bytes += string(types.AppendElement(nil, field.Type.Class(), zeroValue(field.Type)))
		}
	}
	return zero
}

func derivedName(function, source string) string {
	return catalog.HiddenPrefix + function + "(" + source + ")"
}

func zeroText(t types.Type) string { return string(types.AppendText(nil, t, zeroValue(t))) }

func (b *builder) setMergeTreeKey() (err error) {
	tree, schema, table := b.create.MergeTree, b.schema, b.table
	schema.Model = catalog.Model(slices.Index(modelWords[:], b.create.Model))
	merges := schema.Model != catalog.Duplicate
	if schema.Key, err = b.termColumns(tree.OrderBy, "ORDER BY", !merges); err != nil {
		return err
	}
	primary, err := b.termColumns(tree.PrimaryKey, "PRIMARY KEY", !merges)
	if err != nil {
		return err
	}
	if len(primary) > len(schema.Key) || !slices.Equal(primary, schema.Key[:len(primary)]) {
		return fmt.Errorf("the PRIMARY KEY of table '%s' must be a prefix of its ORDER BY", table.Name)
	}
	if table.PartitionBy, err = b.termColumns(tree.PartitionBy, "PARTITION BY", false); err != nil {
		return err
	}
	if merges && len(schema.Key) == 0 {
		schema.Key = []int{addColumn(schema, catalog.Column{
			Name: catalog.HiddenPrefix + "tuple()", Type: types.Of(types.TinyInt), Role: catalog.Derived, Default: catalog.ConstantDefault,
		})}
	}
	// The partitions do not count towards a row's bucket, so that FINAL finds a key in the same one of each.
	table.Buckets, table.HashBy, table.HashesKey = usualBuckets, impliedHash(schema), true
	if len(table.PartitionBy) == 0 {
		return nil
	}
	table.Partitioning, table.Automatic = catalog.ByList, true
	if !merges {
		return nil
	}
	var free []int
	for _, position := range table.PartitionBy {
		switch {
		case slices.Contains(table.HashBy, position):
		case determined(schema, position, table.HashBy):
			schema.Key = append(slices.Clip(schema.Key), position)
		default:
			free = append(free, position)
		}
	}
	if free != nil {
		table.MergeKey, schema.Key = len(schema.Key), slices.Concat(schema.Key, free)
	}
	return nil
}

// fineness ranks the functions of keys: the value of one settles those of all that rank no higher.
var fineness = map[string]int{"toYear": 1, "toYYYYMM": 2, "toStartOfMonth": 2, "toYYYYMMDD": 3, "toDate": 3}

// determined reports whether rows that agree in some columns must agree in the one at a position.
func determined(schema *catalog.Schema, position int, by []int) bool {
	derivation := schema.Columns[position].Derivation
	return slices.ContainsFunc(by, func(known int) bool {
		column := &schema.Columns[known]
		finer := column.Follows(derivation.Source) && fineness[column.Derivation.Function] >= fineness[derivation.Function]
		return derivation.Function != "" && (known == derivation.Source || finer)
	})
}

// termColumns returns the position of the column that holds each term.
func (b *builder) termColumns(terms []sql.KeyTerm, clause string, takesFloats bool) ([]int, error) {
	var positions []int
	for _, term := range terms {
		found, err := findColumns(b.schema, []string{term.Column}, clause)
		if err != nil {
			return nil, err
		}
		position := found[0]
		column := &b.schema.Columns[position]
		switch {
		case term.Function != "" && !column.Type.Kind.IsDate():
			return nil, fmt.Errorf("%s in %s takes a date or a time, and column '%s' is of type %s", term.Function, clause, column.Name, column.Type)
		case column.Type.Kind.IsFloat() && !takesFloats:
			return nil, fmt.Errorf("column '%s' of type %s cannot be in %s of this table", column.Name, column.Type, clause)
		case term.Function != "":
			if position, err = b.derivedColumn(catalog.Derivation{Function: term.Function, Source: position}); err != nil {
				return nil, err
			}
		}
		if slices.Contains(positions, position) {
			return nil, fmt.Errorf("%s has %s twice", clause, termText(b.schema, position))
		}
		positions = append(positions, position)
	}
	return positions, nil
}

// derivedColumn returns the position of the column with a derivation, which it adds if there is none.
func (b *builder) derivedColumn(derivation catalog.Derivation) (int, error) {
	if position := slices.IndexFunc(b.schema.Columns, func(c catalog.Column) bool { return c.Derivation == derivation }); position >= 0 {
		return position, nil
	}
	source := b.schema.Columns[derivation.Source]
	value, err := derivation.Of(expr.NewColumn(0, source.Name, source.Type))
	if err != nil {
		return 0, err
	}
	return addColumn(b.schema, catalog.Column{
		Name: derivedName(derivation.Function, source.Name),
		Type: value.Type(), Nullable: source.Nullable, Role: catalog.Derived, Derivation: derivation,
	}), nil
}

// setSums gives each value column of a SummingMergeTree its way to merge.
func (b *builder) setSums() error {
	if b.schema.Model != catalog.Aggregate {
		return nil
	}
	listed, err := findColumns(b.schema, b.create.MergeTree.Summed, "the columns to sum")
	if err != nil {
		return err
	}
	for position := range b.schema.Columns {
		column, isListed := &b.schema.Columns[position], slices.Contains(listed, position)
		switch isKey, numeric := slices.Contains(b.schema.Key, position), column.Type.Kind.IsNumeric(); {
		case isListed && isKey:
			return fmt.Errorf("column '%s' is in ORDER BY or PARTITION BY, so it cannot be summed", column.Name)
		case isListed && !numeric:
			return fmt.Errorf("column '%s' of type %s cannot be summed", column.Name, column.Type)
		case isKey:
		case isListed || listed == nil && numeric:
			column.Merge, b.schema.HidesZeroTotals = catalog.MergeSum, true
		default:
			column.Merge = catalog.MergeFirst
		}
	}
	return nil
}

// setVersion gives a ReplacingMergeTree its sequence and its delete sign.
func (b *builder) setVersion() error {
	tree, schema := b.create.MergeTree, b.schema
	if schema.Model != catalog.Unique {
		return nil
	}
	names := slices.DeleteFunc([]string{tree.Version, tree.Deleted}, func(name string) bool { return name == "" })
	positions, err := findColumns(schema, names, "the arguments of ReplacingMergeTree")
	if err != nil {
		return err
	}
	if tree.Deleted != "" {
		sign := &schema.Columns[positions[1]]
		switch {
		case clickHouseTypeText(sign) != "UInt8":
			return fmt.Errorf("column '%s' marks deletes, so it must be UInt8 and not %s", sign.Name, clickHouseTypeText(sign))
		case slices.Contains(schema.Key, positions[1]):
			return fmt.Errorf("column '%s' marks deletes, so it cannot be in ORDER BY or PARTITION BY", sign.Name)
		case sign.DefaultValue != types.Value{}:
			return fmt.Errorf("column '%s' marks deletes, so its default must be 0", sign.Name)
		}
		sign.Role, sign.Visible = catalog.DeleteSign, true
	}
	schema.MergeOnWrite = true
	addHiddenColumns(schema)
	if tree.Version == "" {
		return nil
	}
	if version := &schema.Columns[positions[0]]; version.Nullable {
		return fmt.Errorf("the version column '%s' cannot be Nullable", version.Name)
	}
	schema.SequenceOptional = true
	return useSequence(schema, positions[:1])
}

// applyChangeableProperties takes only the properties that ALTER TABLE could set: the engine says the rest.
func (b *builder) applyChangeableProperties() error {
	return applyProperties(b.schema, b.create.Properties, true)
}
