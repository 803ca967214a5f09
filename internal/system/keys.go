package system

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/listing"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

const primaryName = "PRIMARY"

// primaryKey returns the positions of the columns whose values no two rows share, if there are such.
// The table may be nil.
func primaryKey(table *catalog.Table) []int {
	if table == nil || table.Schema.Model == catalog.Duplicate {
		return nil
	}
	if slices.ContainsFunc(table.Schema.Key, func(position int) bool { return table.Schema.Columns[position].Hidden() }) {
		return nil
	}
	return table.Schema.Key
}

// keyPart is one column of an index or, if that is nil, of the primary key.
type keyPart struct {
	relation
	index   *catalog.Index
	ordinal int
	column  *catalog.Column
}

func (p keyPart) isPrimary() bool { return p.index == nil }

func (p keyPart) place() int { return p.ordinal }

func (p keyPart) columnName() string { return p.column.Name }

func addPrimaryParts(of relation, add func(keyPart)) {
	for i, position := range primaryKey(of.table) {
		add(keyPart{relation: of, ordinal: i + 1, column: &of.table.Schema.Columns[position]})
	}
}

func statisticsTable(r *Request) listing.Listing {
	ofIndex := func(name, ofPrimary string, text func(*catalog.Index) string) listing.Column[keyPart] {
		return listing.Text(name, func(p keyPart) string {
			if p.isPrimary() {
				return ofPrimary
			}
			return text(p.index)
		})
	}
	return perRelation(r, namingTable(
		listing.Bit("NON_UNIQUE", func(p keyPart) bool { return !p.isPrimary() }),
		schemaOf[keyPart]("INDEX_SCHEMA"),
		ofIndex("INDEX_NAME", primaryName, func(index *catalog.Index) string { return index.Name }),
		listing.Int("SEQ_IN_INDEX", keyPart.place),
		listing.Text("COLUMN_NAME", keyPart.columnName),
		listing.FixedText[keyPart]("COLLATION", "A").NullIf(func(p keyPart) bool { return !p.isPrimary() }),
		listing.Null[keyPart]("CARDINALITY", types.BigInt),
		listing.Null[keyPart]("SUB_PART", types.BigInt),
		listing.Null[keyPart]("PACKED", types.Varchar),
		listing.Flag("NULLABLE", "YES", "", func(p keyPart) bool { return p.column.Nullable }),
		ofIndex("INDEX_TYPE", "BTREE", func(index *catalog.Index) string { return index.Method }),
		listing.FixedText[keyPart]("COMMENT", ""),
		ofIndex("INDEX_COMMENT", "", func(index *catalog.Index) string { return index.Comment }),
		listing.FixedText[keyPart]("IS_VISIBLE", "YES"),
		listing.Null[keyPart]("EXPRESSION", types.Varchar),
	), func(of relation, add func(keyPart)) {
		if addPrimaryParts(of, add); of.table == nil {
			return
		}
		schema := of.table.Schema
		for _, index := range ddl.DeclaredIndexes(schema) {
			add(keyPart{relation: of, index: &index, ordinal: 1, column: &schema.Columns[schema.Indexed(&index)]})
		}
	})
}

func namingConstraint[R part](others ...listing.Column[R]) []listing.Column[R] {
	return append([]listing.Column[R]{
		listing.FixedText[R]("CONSTRAINT_CATALOG", sql.InternalCatalog), schemaOf[R]("CONSTRAINT_SCHEMA"), listing.FixedText[R]("CONSTRAINT_NAME", primaryName),
	}, others...)
}

func keyColumnUsageTable(r *Request) listing.Listing {
	return perRelation(r, namingConstraint(namingTable(
		listing.Text("COLUMN_NAME", keyPart.columnName),
		listing.Int("ORDINAL_POSITION", keyPart.place),
		listing.Null[keyPart]("POSITION_IN_UNIQUE_CONSTRAINT", types.BigInt),
		listing.Null[keyPart]("REFERENCED_TABLE_SCHEMA", types.Varchar),
		listing.Null[keyPart]("REFERENCED_TABLE_NAME", types.Varchar),
		listing.Null[keyPart]("REFERENCED_COLUMN_NAME", types.Varchar),
	)...), addPrimaryParts)
}

func tableConstraintsTable(r *Request) listing.Listing {
	return perRelation(r, namingConstraint(
		schemaOf[relation](tableSchema), nameOf[relation](tableName),
		listing.FixedText[relation]("CONSTRAINT_TYPE", "PRIMARY KEY"), listing.FixedText[relation]("ENFORCED", "YES"),
	), func(of relation, add func(relation)) {
		if primaryKey(of.table) != nil {
			add(of)
		}
	})
}
