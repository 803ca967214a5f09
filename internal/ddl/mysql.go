package ddl

import (
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// inPrimaryKey reports whether a MySQL table's key has the named column.
func (b *builder) inPrimaryKey(name string) bool {
	return b.create.Dialect == sql.MySQL && slices.ContainsFunc(b.create.Keys, func(key string) bool { return strings.EqualFold(key, name) })
}

// setPrimaryKey makes a MySQL table Unique, or leaves it Duplicate and unsorted if it has no key.
func (b *builder) setPrimaryKey() (err error) {
	if _, err := findColumns(b.schema, distinctNames(b.create.Indexed), "an index"); err != nil {
		return err
	}
	if b.create.Keys != nil {
		b.schema.Model = catalog.Unique
	}
	b.schema.Key, err = b.sortKey(b.create.Keys, "the PRIMARY KEY")
	return err
}

func distinctNames(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		repeated := seen[strings.ToLower(name)]
		seen[strings.ToLower(name)] = true
		return repeated
	})
}

// sortKey resolves a key whose columns may stand anywhere, and may be of type STRING.
func (b *builder) sortKey(names []string, clause string) ([]int, error) {
	positions, err := findColumns(b.schema, names, clause)
	for _, position := range positions {
		if column := &b.schema.Columns[position]; !canBeKey(column.Type) && column.Type.Kind != types.String {
			return nil, fmt.Errorf("column '%s' of type %s cannot be in %s", column.Name, column.Type, clause)
		}
	}
	return positions, err
}

var mysqlIntegerNames = map[int]string{8: "tinyint", 16: "smallint", 24: "mediumint", 32: "int", 64: "bigint", 128: "largeint"}

func mysqlTypeText(column *catalog.Column) string {
	t, domain := column.Type, column.Domain
	text := TypeText(t)
	switch {
	case t.Kind.IsInteger():
		text = mysqlIntegerNames[domain.IntegerBits(t)]
	case t.Kind == types.String:
		text = "text"
	case domain.Characters != 0:
		t.Length = domain.Characters
		text = TypeText(t)
	}
	if domain.Unsigned {
		text += " unsigned"
	}
	return text
}
