package ddl

import (
	"errors"
	"fmt"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// setGenerated notes what each generated column is computed from. Whether its expression has a meaning
// shows only when that is bound.
func (b *builder) setGenerated() error {
	for position, definition := range b.create.Columns {
		if definition.Generation == nil {
			continue
		}
		if err := b.generate(position, &definition); err != nil {
			return fmt.Errorf("generated column '%s': %w", definition.Name, err)
		}
	}
	return nil
}

func (b *builder) generate(position int, definition *sql.ColumnDefinition) error {
	column := &b.schema.Columns[position]
	switch {
	case definition.Default != nil || definition.OnUpdate != nil || definition.AutoIncrement:
		return errors.New("it cannot have DEFAULT, ON UPDATE or AUTO_INCREMENT")
	case column.Merge != catalog.MergeNone && column.Merge != catalog.MergeReplace && column.Merge != catalog.MergeReplaceIfNotNull:
		return errors.New("in an Aggregate table it must be a key, REPLACE or REPLACE_IF_NOT_NULL")
	}
	column.Generation = &catalog.Generation{Text: definition.Generation.Text, Mode: definition.Generation.Mode}
	if err := b.addSources(position, definition.Generation.Expr); err != nil {
		return err
	}
	for _, group := range b.schema.Groups {
		together := append([]int{group.Sequence}, group.Members...)
		apart := func(source int) bool {
			return !slices.Contains(together, source) && !slices.Contains(b.schema.Key, source)
		}
		if slices.Contains(together, position) && slices.ContainsFunc(column.Generation.Sources, apart) {
			return errors.New("it can use only keys and the columns of its own sequence mapping")
		}
	}
	return nil
}

func (b *builder) addSources(position int, e sql.Expr) error {
	err := checkSelfContained(e)
	for _, name := range sql.FreeNames(e) {
		if err == nil {
			err = b.addSource(position, name)
		}
	}
	return err
}

func checkSelfContained(e sql.Expr) error {
	switch e.(type) {
	case *sql.Variable:
		return errors.New("it cannot use a variable")
	case *sql.Subquery:
		return errors.New("it cannot use a subquery")
	}
	for _, child := range sql.Children(e) {
		if err := checkSelfContained(child); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) addSource(position int, name string) error {
	source, generation := b.schema.Find(name), b.schema.Columns[position].Generation
	switch {
	case source < 0 || source >= len(b.create.Columns):
		return sqlerr.New(sqlerr.UnknownColumn, "Unknown column '%s'", name)
	case b.create.Columns[source].AutoIncrement:
		return fmt.Errorf("it cannot use the AUTO_INCREMENT column '%s'", name)
	case b.create.Columns[source].Generation != nil && source >= position:
		return fmt.Errorf("it cannot use the generated column '%s', which does not come before it", name)
	case !slices.Contains(generation.Sources, source):
		generation.Sources = append(generation.Sources, source)
	}
	return nil
}
