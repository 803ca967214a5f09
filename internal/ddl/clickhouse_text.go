package ddl

import (
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// mergeTreeClauses returns what follows the column list in the table's definition.
func mergeTreeClauses(table *catalog.Table) []string {
	schema := table.Schema
	engine, arguments, orderBy := "MergeTree", []int(nil), table.HashBy
	switch schema.Model {
	case catalog.Duplicate:
		orderBy = schema.Key
	case catalog.Unique:
		engine, arguments = "ReplacingMergeTree", slices.Clone(schema.Sequence)
		if sign := schema.WithRole(catalog.DeleteSign); schema.Columns[sign].Visible {
			arguments = append(arguments, sign)
		}
	case catalog.Aggregate:
		engine, arguments = "SummingMergeTree", schema.Sums()
	}
	switch {
	case schema.Model == catalog.Aggregate && len(arguments) > 1:
		engine += "(" + columnList(schema, arguments) + ")"
	case len(arguments) > 0:
		engine += columnList(schema, arguments)
	}
	clauses := []string{"ENGINE = " + engine}
	if table.Automatic {
		clauses = append(clauses, "PARTITION BY "+termsText(schema, table.PartitionBy))
	}
	return append(clauses, "ORDER BY "+termsText(schema, orderBy))
}

func termsText(schema *catalog.Schema, positions []int) string {
	terms := make([]string, len(positions))
	for i, position := range positions {
		terms[i] = termText(schema, position)
	}
	switch len(terms) {
	case 0:
		return "tuple()"
	case 1:
		return terms[0]
	}
	return "(" + strings.Join(terms, ", ") + ")"
}

func termText(schema *catalog.Schema, position int) string {
	switch column := &schema.Columns[position]; {
	case column.Role != catalog.Derived:
		return sql.QuoteName(column.Name)
	case column.Derivation.Function == "":
		return "tuple()"
	default:
		return column.Derivation.Function + "(" + termText(schema, column.Derivation.Source) + ")"
	}
}

var clickHouseKindNames = map[types.Kind]string{
	types.Boolean: "Bool", types.Float: "Float32", types.Double: "Float64", types.Date: "Date", types.DateTime: "DateTime", types.String: "String",
	types.Array: "Array", types.Map: "Map", types.Struct: "Tuple",
}

func clickHouseTypeText(column *catalog.Column) string {
	t, domain := column.Type, column.Domain
	text := clickHouseKindNames[t.Kind]
	switch {
	case t.Kind.IsInteger() && domain.Bits == 24, t.Kind == types.Decimal && domain.Unsigned:
		text = mysqlTypeText(column)
	case t.Kind.IsInteger() && domain.Unsigned:
		text = fmt.Sprint("UInt", domain.IntegerBits(t))
	case t.Kind.IsInteger():
		text = fmt.Sprint("Int", domain.IntegerBits(t))
	case t.Kind == types.Decimal:
		text = fmt.Sprintf("Decimal(%d, %d)", t.Precision, t.Scale)
	case t == types.Of(types.Variant):
		text = "JSON"
	case t.Kind == types.JSON:
		text = "JSONB"
	case t.Kind.IsNested():
		text = clickHouseNestedText(t, domain)
	case !t.Kind.IsScalar():
		text = t.String()
	case t.Scale > 0:
		text = fmt.Sprintf("DateTime64(%d)", t.Scale)
	}
	if column.Nullable {
		return "Nullable(" + text + ")"
	}
	return text
}

func clickHouseNestedText(t types.Type, domain types.Domain) string {
	var parts []string
	domains := domain.Split(t)
	for i, field := range t.Fields() {
		text := clickHouseTypeText(&catalog.Column{Type: field.Type, Domain: domains[i]})
		if t.Kind == types.Struct {
			text = sql.QuoteName(field.Name) + " " + text
		}
		parts = append(parts, text)
	}
	return clickHouseKindNames[t.Kind] + "(" + strings.Join(parts, ", ") + ")"
}

func clickHouseColumnText(column *catalog.Column, mode sql.Mode) string {
	words := []string{sql.QuoteName(column.Name), clickHouseTypeText(column)}
	switch {
	case column.Default == catalog.ClockDefault && column.Type.Kind == types.Date:
		words = append(words, "DEFAULT today()")
	case column.Default == catalog.ClockDefault && column.ClockScale == 0:
		words = append(words, "DEFAULT now()")
	case column.Default == catalog.ClockDefault:
		words = append(words, fmt.Sprintf("DEFAULT now64(%d)", column.ClockScale))
	case column.Default == catalog.ConstantDefault && (column.Nullable || column.DefaultText != zeroText(column.Type)):
		words = append(words, "DEFAULT", mode.QuoteString(column.DefaultText))
	}
	if column.Comment != "" {
		words = append(words, "COMMENT", mode.QuoteString(column.Comment))
	}
	return strings.Join(words, " ")
}
