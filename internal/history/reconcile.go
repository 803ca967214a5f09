package history

import (
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// Events is a table or a view whose rows are changes to a Subject.
type Events struct {
	Name    sql.TableName
	Columns []plan.Output
}

func (e *Events) column(name string) *plan.Output {
	if at := slices.IndexFunc(e.Columns, func(column plan.Output) bool { return strings.EqualFold(column.Name, name) }); at >= 0 {
		return &e.Columns[at]
	}
	return nil
}

// Reconcile returns a query for the keys whose rows are not what the events come to, or with none the table's history.
// Events have no order, so the row of any that ties for the greatest sequence is right.
func (s Subject) Reconcile(events *Events) (*sql.Select, error) {
	schema := s.Table.Schema
	if schema.Model != catalog.Unique {
		return nil, sqlerr.New(sqlerr.WrongObject, "table '%s' is not a Unique table, so it has no state to reconcile", s.Table.Name)
	}
	changes, err := s.changes(nil)
	order := arrival
	if events != nil {
		changes, err = s.changesIn(events)
		order = ""
	}
	if err != nil {
		return nil, err
	}
	keys := list(each(schema.Key, func(position int) string { return fmt.Sprintf("__DORIS_KEY_%d__", position) }))
	query := s.compare(changes, order)
	if events != nil || len(schema.Groups) > 0 {
		// A group is right if one of its candidates is, and a key if all of its groups are.
		query = fmt.Sprintf(`SELECT %[1]s, min(difference) AS difference, nullif(group_concat(nullif(names, ''), ', ' ORDER BY part), '') AS names FROM (
				SELECT %[1]s, part, min(difference) AS difference, min(names) AS names FROM (%[2]s) candidates
				GROUP BY %[1]s, part HAVING count(difference) = count(*)
			) parts GROUP BY %[1]s`, keys, query)
	}
	shown := each(schema.Key, func(position int) string {
		name := strings.TrimPrefix(schema.Columns[position].Name, catalog.HiddenPrefix) // a derived one is shown as its term
		return fmt.Sprintf("__DORIS_KEY_%d__ AS %s", position, sql.QuoteName(name))
	})
	return parseQuery(fmt.Sprintf("SELECT %s, compared.difference AS Difference, nullif(compared.names, '') AS Columns FROM (%s) compared "+
		"WHERE compared.difference IS NOT NULL ORDER BY %s", list(shown), query, keys))
}

// compare returns a query with a row for each winning change of each group, and for each stored row that has none.
func (s Subject) compare(changes, order string) string {
	schema := s.Table.Schema
	keys := each(schema.Key, func(position int) string {
		return fmt.Sprintf("IF(actual.__DORIS_FOUND__, actual.%s, expected.%[1]s) AS __DORIS_KEY_%d__", s.name(position), position)
	})
	sameKey := each(schema.Key, func(position int) string { return fmt.Sprintf("actual.%s <=> expected.%[1]s", s.name(position)) })
	var branches []string
	for part, g := range s.groups() {
		differing := each(g.values, func(position int) string {
			column, name := &schema.Columns[position], s.name(position)
			return fmt.Sprintf("IF(%s <=> %s, NULL, %s)",
				withEquality("actual."+name, column.Type), withEquality("expected."+name, column.Type), sql.Mode{}.QuoteSingly(column.Name))
		})
		columns := list(s.names(slices.Concat(schema.Key, g.values)))
		branches = append(branches, strings.NewReplacer(
			"{keys}", list(keys), "{part}", fmt.Sprint(part), "{differing}", list(append(differing, "NULL")), "{columns}", columns,
			"{table}", s.qualified(s.Table.Name), "{sign}", s.sign(), "{changes}", changes,
			"{wins}", s.wins(each(g.sequence, s.rank), order), "{same key}", strings.Join(sameKey, " AND "),
			"{all keys}", list(each(schema.Key, func(position int) string { return fmt.Sprintf("__DORIS_KEY_%d__", position) })),
		).Replace(`SELECT {all keys}, {part} AS part, IF(stored AND live, names, '') AS names,
				CASE WHEN live AND NOT stored THEN 'missing' WHEN stored AND NOT live THEN 'unexpected' WHEN stored AND names != '' THEN 'different' END AS difference
			FROM (
				SELECT {keys}, actual.__DORIS_FOUND__ IS NOT NULL AS stored, expected.{sign} <=> 0 AS live, concat_ws(', ', {differing}) AS names
				FROM (SELECT {columns}, TRUE AS __DORIS_FOUND__ FROM {table}) actual
				FULL JOIN (SELECT {columns}, {sign} FROM ({changes}) changes QUALIFY {wins}) expected ON {same key}
			) pairs`))
	}
	return strings.Join(branches, " UNION ALL ")
}

// withEquality returns a value in a form that has equality.
func withEquality(value string, t types.Type) string {
	switch {
	case t.Kind.IsScalar():
		return value
	case t.Kind == types.Bitmap:
		return "bitmap_to_string(" + value + ")"
	case t.Kind == types.HLL:
		return "hll_cardinality(" + value + ")"
	}
	return "CAST(" + value + " AS STRING)"
}

// changesIn returns a query for the events with the columns of a history. Without a delete sign, none is a delete.
func (s Subject) changesIn(events *Events) (string, error) {
	var items []string
	for _, position := range s.recorded() {
		column, value := &s.Table.Schema.Columns[position], s.name(position)
		switch given := events.column(column.Name); {
		case column.Role == catalog.InheritedSequence:
			value = fmt.Sprintf("CAST(NULL AS %s)", column.Type)
		case column.Role == catalog.Derived && column.Derivation.Function == "":
			value = "0"
		case column.Role == catalog.Derived:
			source := column.Derivation.Source
			value = fmt.Sprintf("%s(CAST(%s AS %s))", column.Derivation.Function, s.name(source), s.Table.Schema.Columns[source].Type)
		case column.Role == catalog.DeleteSign && given == nil:
			value = "0"
		case column.Role == catalog.DeleteSign:
			value = fmt.Sprintf("IF(%s != 0, 1, 0)", value)
		case given == nil:
			return "", sqlerr.New(sqlerr.UnknownColumn, "'%s' has no column '%s', which table '%s' has", events.Name.Name, column.Name, s.Table.Name)
		case !catalog.StoresAlike(given.Type, column.Type):
			value = fmt.Sprintf("CAST(%s AS %s)", value, column.Type)
		}
		items = append(items, value+" AS "+s.name(position))
	}
	query := fmt.Sprintf("SELECT %s FROM %s", list(items), qualified(events.Name.Database, events.Name.Name))
	if events.column(catalog.HistoryRow) != nil {
		query += " WHERE " + isChange
	}
	return query, nil
}
