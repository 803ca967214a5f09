package ddl

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// CreateTableText returns a statement that, read under mode, defines the table as it now is.
func CreateTableText(table *catalog.Table, mode sql.Mode) string {
	schema, text := table.Schema, "CREATE TABLE "+sql.QuoteName(table.Name)+" "
	var columns, clauses []string
	for i := range schema.Columns {
		if column := &schema.Columns[i]; !column.Hidden() {
			columns = append(columns, columnText(table.Dialect, column, mode))
		}
	}
	columns = append(columns, indexTexts(schema, mode)...)
	switch table.Dialect {
	case sql.ClickHouse:
		clauses = mergeTreeClauses(table)
	case sql.MySQL:
		clauses = []string{"ENGINE=InnoDB" + counterOption(schema)}
		if len(schema.Key) > 0 {
			columns = append(columns, "PRIMARY KEY "+columnList(schema, schema.Key))
		}
	default:
		clauses = []string{"ENGINE=OLAP"}
		if len(schema.Key) > 0 {
			clauses = append(clauses, string(modelWords[schema.Model])+" KEY"+columnList(schema, schema.Key))
		}
	}
	if table.Comment != "" {
		clauses = append(clauses, "COMMENT "+mode.QuoteString(table.Comment))
	}
	if table.Dialect != sql.ClickHouse {
		clauses = slices.Concat(clauses, placementClauses(table, mode), rollupClauses(schema))
	}
	if len(table.Properties) > 0 {
		clauses = append(clauses, "PROPERTIES "+block(propertyTexts(table.Properties, mode)))
	}
	return text + block(columns) + " " + strings.Join(clauses, "\n")
}

func propertyTexts(properties map[string]string, mode sql.Mode) (texts []string) {
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		texts = append(texts, mode.QuoteString(key)+" = "+mode.QuoteString(properties[key]))
	}
	return texts
}

// placementClauses leaves out of a MySQL table's definition the distribution that it gets by default.
func placementClauses(table *catalog.Table, mode sql.Mode) (clauses []string) {
	if table.Partitioning != catalog.Unpartitioned {
		clauses = append(clauses, partitioningText(table, mode))
	}
	implied := !table.Random && !table.AutoBuckets && table.Buckets == chosenBuckets(table) && slices.Equal(table.HashBy, impliedHash(table.Schema))
	if table.Dialect == sql.Doris || !implied {
		clauses = append(clauses, distributionText(table))
	}
	return clauses
}

func distributionText(table *catalog.Table) string {
	if table.AutoBuckets && table.Buckets == chosenBuckets(table) {
		return "DISTRIBUTED BY " + methodText(table) + " BUCKETS AUTO"
	}
	return bucketsText(table, table.Buckets)
}

func bucketsText(table *catalog.Table, buckets int) string {
	return fmt.Sprintf("DISTRIBUTED BY %s BUCKETS %d", methodText(table), buckets)
}

// block lays out a parenthesised list with an entry on each line.
func block(entries []string) string {
	if len(entries) == 0 {
		return "()"
	}
	return "(\n  " + strings.Join(entries, ",\n  ") + "\n)"
}

func columnList(schema *catalog.Schema, positions []int) string {
	names := make([]string, len(positions))
	for i, position := range positions {
		names[i] = sql.QuoteName(schema.Columns[position].Name)
	}
	return "(" + strings.Join(names, ", ") + ")"
}

// TypeText returns a type as DESC and SHOW CREATE TABLE spell it.
func TypeText(t types.Type) string {
	var quote rune // the paths of a VARIANT keep their case
	return strings.Map(func(c rune) rune {
		switch {
		case quote == 0 && (c == '\'' || c == '`'):
			quote = c
		case quote == 0:
			return unicode.ToLower(c)
		case c == quote:
			quote = 0
		}
		return c
	}, t.String())
}

// ColumnTypeText returns the type of a column as DESC spells it.
func ColumnTypeText(dialect sql.Dialect, column *catalog.Column) string {
	if dialect == sql.MySQL {
		return mysqlTypeText(column)
	}
	return TypeText(column.Type)
}

// MergeText returns how the value column at a position merges, as DESC shows it. A key has "".
func MergeText(schema *catalog.Schema, position int) string {
	switch {
	case slices.Contains(schema.Key, position):
		return ""
	case schema.Model == catalog.Aggregate:
		return mergeWords[schema.Columns[position].Merge]
	case schema.MergesOnRead():
		return mergeWords[catalog.MergeReplace]
	}
	return "NONE"
}

// DefaultText returns the default that a column declares, if it declares one.
func DefaultText(column *catalog.Column) (text string, declared bool) {
	implied := column.Type.Kind.IsSketch() && column.DefaultText == ""
	return column.DefaultText, column.Default != catalog.NoDefault && column.Default != catalog.CounterDefault && !implied
}

// columnText uses single quotes, and text for STRING, since tools such as SQLAlchemy read only MySQL's forms.
func columnText(dialect sql.Dialect, column *catalog.Column, mode sql.Mode) string {
	if dialect == sql.ClickHouse {
		return clickHouseColumnText(column, mode)
	}
	words := []string{sql.QuoteName(column.Name), ColumnTypeText(dialect, column)}
	if words[1] == "string" {
		words[1] = "text"
	}
	if column.Merge != catalog.MergeNone {
		words = append(words, mergeWords[column.Merge])
	}
	if column.Generation != nil {
		words = append(words, "AS ("+column.Generation.Text+")")
	}
	if !column.Nullable {
		words = append(words, "NOT")
	}
	words = append(words, "NULL")
	if text, declared := DefaultText(column); declared {
		if column.Default == catalog.ConstantDefault && !column.Type.Kind.IsSketch() {
			text = mode.QuoteSingly(text)
		}
		words = append(words, "DEFAULT", text)
	}
	if column.Default == catalog.CounterDefault {
		words = append(words, counterText(dialect, column))
	}
	if column.ClockOnUpdate {
		words = append(words, "ON UPDATE", clockText(column.ClockScale))
	}
	if column.Comment != "" {
		words = append(words, "COMMENT", mode.QuoteSingly(column.Comment))
	}
	return strings.Join(words, " ")
}

func partitioningText(table *catalog.Table, mode sql.Mode) string {
	columns := columnList(table.Schema, table.PartitionBy)
	text := "PARTITION BY RANGE" + columns
	switch {
	case table.Partitioning == catalog.ByList:
		text = "PARTITION BY LIST" + columns
	case table.Automatic:
		text = fmt.Sprintf("PARTITION BY RANGE(date_trunc(%s, '%s'))", sql.QuoteName(table.Schema.Columns[table.PartitionBy[0]].Name), table.Period)
	}
	if table.Automatic {
		text = "AUTO " + text
	}
	entries := make([]string, len(table.Partitions))
	for i, partition := range table.Partitions {
		entries[i] = partitionText(table, partition, mode)
	}
	return text + " " + block(entries)
}

func partitionText(table *catalog.Table, partition *catalog.Partition, mode sql.Mode) string {
	text := "PARTITION " + sql.QuoteName(partition.Name)
	if !partition.Default {
		text += " VALUES " + ValuesText(table, partition, mode)
	}
	if len(partition.Properties) > 0 {
		text += " (" + strings.Join(propertyTexts(partition.Properties, mode), ", ") + ")"
	}
	if len(partition.Tablets) != table.Buckets {
		text += " " + bucketsText(table, len(partition.Tablets))
	}
	return text
}

// ValuesText returns what follows VALUES in the definition of a partition that has some.
func ValuesText(table *catalog.Table, partition *catalog.Partition, mode sql.Mode) string {
	if table.Partitioning == catalog.ByList {
		members := make([]string, len(partition.Values))
		for i, member := range partition.Values {
			members[i] = tupleText(table, member, mode)
		}
		return "IN (" + strings.Join(members, ", ") + ")"
	}
	high := "(MAXVALUE)"
	if partition.High != nil {
		high = tupleText(table, withoutMinimums(partition.High), mode)
	}
	low := withoutMinimums(partition.Low)
	if len(low) == 0 {
		return "LESS THAN " + high
	}
	return "[" + tupleText(table, low, mode) + ", " + high + ")"
}

// withoutMinimums drops the trailing values that a bound need not spell out.
func withoutMinimums(bound catalog.Tuple) catalog.Tuple {
	for len(bound) > 0 && bound[len(bound)-1].Null {
		bound = bound[:len(bound)-1]
	}
	return bound
}

func tupleText(table *catalog.Table, tuple catalog.Tuple, mode sql.Mode) string {
	values := make([]string, len(tuple))
	for i, value := range tuple {
		values[i] = "NULL"
		if !value.Null {
			columnType := table.Schema.Columns[table.PartitionBy[i]].Type
			values[i] = mode.QuoteString(string(types.AppendText(nil, columnType, value)))
		}
	}
	return "(" + strings.Join(values, ", ") + ")"
}
