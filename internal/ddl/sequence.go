package ddl

import (
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// addHiddenColumns adds those that every Unique table has.
func addHiddenColumns(schema *catalog.Schema) {
	if schema.WithRole(catalog.DeleteSign) < 0 {
		addColumn(schema, catalog.Column{
			Name: catalog.DeleteSignName, Type: types.Of(types.TinyInt), Role: catalog.DeleteSign,
			Default: catalog.ConstantDefault, DefaultText: "0",
		})
	}
	addColumn(schema, catalog.Column{Name: catalog.VersionName, Type: types.Of(types.BigInt), Role: catalog.CommitVersion})
}

// setSequence gives a Unique table whichever form of sequence its properties ask for.
func (b *builder) setSequence() error {
	var given []sql.Property
	mappings := 0
	for _, property := range b.create.Properties {
		isMapping := strings.HasPrefix(property.Key, sequenceMappingProperty)
		if isMapping {
			mappings++
		}
		if isMapping || property.Key == SequenceColumnProperty || property.Key == SequenceTypeProperty {
			given = append(given, property)
		}
	}
	switch {
	case len(given) == 0:
		return nil
	case len(given) == mappings:
		return b.setSequenceGroups(given)
	case len(given) > 1:
		return fmt.Errorf("only one of the properties '%s', '%s' and '%s*' may be given",
			SequenceColumnProperty, SequenceTypeProperty, sequenceMappingProperty)
	case given[0].Key == SequenceTypeProperty:
		return addHiddenSequence(b.schema, given[0].Value)
	}
	return setSequenceColumns(b.schema, given[0])
}

func checkSequenceType(t types.Type, subject string) error {
	if t.Kind.IsInteger() || t.Kind.IsDate() {
		return nil
	}
	return fmt.Errorf("%s cannot be a sequence: expected an integer type, DATE or DATETIME, not %s", subject, t)
}

func checkSequenceColumn(column *catalog.Column) error {
	return checkSequenceType(column.Type, "column '"+column.Name+"'")
}

// listedColumns resolves the comma list that is a property's value.
func listedColumns(schema *catalog.Schema, property sql.Property) ([]int, error) {
	names := strings.Split(property.Value, ",")
	for i := range names {
		names[i] = strings.TrimSpace(names[i])
	}
	return findColumns(schema, names, "property '"+property.Key+"'")
}

func setSequenceColumns(schema *catalog.Schema, property sql.Property) error {
	positions, err := listedColumns(schema, property)
	if err != nil {
		return err
	}
	return useSequence(schema, positions)
}

// useSequence makes declared columns the sequence.
func useSequence(schema *catalog.Schema, positions []int) error {
	schema.Sequence = positions
	for _, position := range schema.Sequence {
		if err := checkSequenceColumn(&schema.Columns[position]); err != nil {
			return err
		}
	}
	first := schema.Columns[schema.Sequence[0]]
	addColumn(schema, catalog.Column{
		Name: catalog.SequenceName, Type: first.Type, Nullable: true, Role: catalog.SequenceMirror,
	})
	if schema.MergeOnWrite {
		allowInheritance(schema)
	}
	return nil
}

// allowInheritance lets a partial update keep a tombstone's sequence without showing it in its columns.
func allowInheritance(schema *catalog.Schema) {
	for i, position := range schema.Sequence {
		schema.Inherited = append(schema.Inherited, addColumn(schema, catalog.Column{
			Name: fmt.Sprintf("%sINHERITED_SEQUENCE_%d__", catalog.HiddenPrefix, i+1), Type: schema.Columns[position].Type,
			Nullable: true, Role: catalog.InheritedSequence,
		}))
	}
}

func addHiddenSequence(schema *catalog.Schema, typeName string) error {
	sequenceType, err := parse.Type(typeName)
	if err != nil {
		return fmt.Errorf("property '%s' = '%s': %w", SequenceTypeProperty, typeName, err)
	}
	if err := checkSequenceType(sequenceType, "the type in property '"+SequenceTypeProperty+"'"); err != nil {
		return err
	}
	schema.Sequence = []int{addColumn(schema, catalog.Column{
		Name: catalog.SequenceName, Type: sequenceType, Nullable: true, Role: catalog.HiddenSequence,
	})}
	return nil
}

// setSequenceGroups also makes the table merge on read, the only way that groups are merged.
func (b *builder) setSequenceGroups(mappings []sql.Property) error {
	if _, stated := b.table.Properties[mergeOnWriteProperty]; stated && b.schema.MergeOnWrite {
		return fmt.Errorf("property '%s' needs '%s' = 'false'", mappings[0].Key, mergeOnWriteProperty)
	}
	b.schema.MergeOnWrite = false
	grouped := make([]bool, len(b.create.Columns))
	for _, mapping := range mappings {
		group, err := newSequenceGroup(b.schema, mapping)
		if err != nil {
			return err
		}
		for _, position := range append([]int{group.Sequence}, group.Members...) {
			name := b.schema.Columns[position].Name
			if slices.Contains(b.schema.Key, position) {
				return fmt.Errorf("key column '%s' cannot be in property '%s'", name, mapping.Key)
			}
			if grouped[position] {
				return fmt.Errorf("column '%s' is in the sequence mappings twice", name)
			}
			grouped[position] = true
		}
		b.schema.Groups = append(b.schema.Groups, group)
	}
	for position := range grouped {
		if !grouped[position] && !slices.Contains(b.schema.Key, position) {
			return fmt.Errorf("value column '%s' is in no sequence mapping", b.schema.Columns[position].Name)
		}
	}
	return nil
}

func newSequenceGroup(schema *catalog.Schema, mapping sql.Property) (group catalog.SequenceGroup, err error) {
	name := strings.TrimPrefix(mapping.Key, sequenceMappingProperty)
	sequence, err := findColumns(schema, []string{name}, "property '"+mapping.Key+"'")
	if err != nil {
		return group, err
	}
	group.Sequence = sequence[0]
	if group.Members, err = listedColumns(schema, mapping); err != nil {
		return group, err
	}
	return group, checkSequenceColumn(&schema.Columns[group.Sequence])
}

// enableFeature adds a hidden sequence for SEQUENCE_LOAD, and the skip bitmap for UPDATE_FLEXIBLE_COLUMNS.
func (e *editor) enableFeature(enable *sql.EnableFeature) error {
	switch table := e.table; {
	case strings.EqualFold(enable.Feature, "UPDATE_FLEXIBLE_COLUMNS"):
		return e.enableFlexibleUpdates(enable)
	case !strings.EqualFold(enable.Feature, "SEQUENCE_LOAD"):
		return sqlerr.New(sqlerr.Unsupported, "the feature '%s' is not supported", enable.Feature)
	case e.schema.Model != catalog.Unique:
		return fmt.Errorf("table '%s' is not a Unique table, so it cannot have a sequence", table.Name)
	case len(e.schema.Sequence) > 0 || len(e.schema.Groups) > 0:
		return fmt.Errorf("table '%s' already has a sequence", table.Name)
	case table.Dialect == sql.ClickHouse:
		return fmt.Errorf("table '%s' takes its sequence from the argument of its engine, which cannot change", table.Name)
	case len(enable.Properties) != 1 || enable.Properties[0].Key != SequenceTypeProperty:
		return fmt.Errorf("SEQUENCE_LOAD takes exactly one property, '%s'", SequenceTypeProperty)
	}
	e.table.Properties[SequenceTypeProperty] = enable.Properties[0].Value
	return addHiddenSequence(e.schema, enable.Properties[0].Value)
}

func (e *editor) enableFlexibleUpdates(enable *sql.EnableFeature) error {
	if len(enable.Properties) > 0 {
		return fmt.Errorf("%s takes no properties", enable.Feature)
	}
	if e.table.Dialect == sql.ClickHouse {
		return fmt.Errorf("table '%s' has no PROPERTIES in which to keep %s; define it with UNIQUE KEY", e.table.Name, enable.Feature)
	}
	e.table.Properties[skipBitmapProperty] = "true"
	return addSkipBitmap(e.schema)
}
