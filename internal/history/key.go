package history

import (
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/function/window"
	"tidemark/internal/sql"
)

// ExplainKey returns a query for the changes of a key in arrival order, each with what became of it. The key has a
// constant for each of its declared columns, or nil for NULL. Keys that differ only in derived ones are listed together.
func (s Subject) ExplainKey(key []sql.Expr) (*sql.Select, error) {
	schema := s.Table.Schema
	history, err := s.history()
	if err != nil {
		return nil, err
	}
	isDerived := func(position int) bool { return schema.Columns[position].Role == catalog.Derived }
	declared := slices.DeleteFunc(slices.Clone(schema.Key), isDerived)
	derived := s.positions(func(position int, _ *catalog.Column) bool { return isDerived(position) })
	if len(key) != len(declared) {
		return nil, fmt.Errorf("the key of table '%s' is (%s), so it takes %d values and not %d", s.Table.Name, list(s.names(declared)), len(declared), len(key))
	}
	// An era of a partition ends when it is emptied. The marker that says so has an odd number of its own.
	era := "PARTITION BY " + list(append(s.names(derived), catalog.HistoryPartition, "__DORIS_ERA__")) + " ORDER BY " + arrival
	var verdicts, wins, holds, sequences []string
	for i, g := range s.groups() {
		ranks, verdict := each(g.sequence, s.rank), fmt.Sprintf("__DORIS_VERDICT_%d__", i)
		verdicts = append(verdicts, fmt.Sprintf("unique_verdict(%s) OVER (%s) AS %s", list(append([]string{s.sign() + " != 0"}, ranks...)), era, verdict))
		wins = append(wins, fmt.Sprintf("%s NOT IN ('%s', '%s')", verdict, window.Late, window.Deleted))
		holds = append(holds, fmt.Sprintf("unique_winner(%s) OVER (%s)", list(ranks), era))
		sequences = append(sequences, each(ranks, func(rank string) string { return "ifnull(CAST(" + rank + " AS STRING), 'NULL')" })...)
	}
	sequence := "CAST(NULL AS STRING)"
	if sequences != nil {
		sequence = fmt.Sprintf("IF(%s, NULL, concat_ws(', ', %s))", isMarker, list(sequences))
	}
	columns := list(append(s.names(s.recorded()), catalog.VersionName, catalog.HistoryRestored,
		catalog.HistoryTime, catalog.HistoryRow, catalog.HistoryLabel, catalog.HistoryOperation, catalog.HistoryPartition))
	inPartition := "PARTITION BY " + catalog.HistoryPartition + " ORDER BY " + arrival
	query, err := parseQuery(strings.NewReplacer(
		"{columns}", columns, "{history}", history, "{marker}", isMarker, "{change}", isChange, "{in partition}", inPartition,
		"{verdicts}", list(verdicts), "{holds}", strings.Join(holds, " OR "), "{wins}", strings.Join(wins, " OR "),
		"{reason}", s.reason(), "{sequence}", sequence, "{sign}", s.sign(), "{arrival}", arrival, "{version}", version,
		"{formal}", wentTo(s.Table.Partitions), "{temporary}", wentTo(s.Table.Temporary),
		"{declared}", list(s.names(s.positions(func(_ int, column *catalog.Column) bool { return !column.Hidden() }))),
	).Replace(`WITH changes AS (SELECT {columns} FROM {history} WHERE {change}),
		eras AS (
			SELECT *, 2 * sum(IF({marker}, 1, 0)) OVER ({in partition}) - IF({marker}, 1, 0) AS __DORIS_ERA__,
				lag(__DORIS_ROW__, 1, 0) OVER ({in partition}) AS __DORIS_PREVIOUS__
			FROM (SELECT * FROM changes UNION ALL SELECT {columns} FROM {history} WHERE {marker}) events
		),
		judged AS (
			SELECT *, {verdicts}, ({holds}) AND __DORIS_ERA__ = max(__DORIS_ERA__) OVER (PARTITION BY __DORIS_PARTITION__) AS __DORIS_HOLDS__
			FROM eras
		)
		SELECT {version} AS Version, convert_tz(__DORIS_TIME__, 'UTC', @@time_zone) AS Time, __DORIS_LABEL__ AS Label,
			IF({change} AND {sign} != 0 AND __DORIS_OPERATION__ != 'existing', 'delete', __DORIS_OPERATION__) AS Operation,
			{wins} AS Won,
			CASE WHEN {marker} THEN 'truncated' WHEN {formal} THEN {reason} WHEN {temporary} THEN 'temporary partition'
				ELSE 'partition dropped' END AS Reason,
			{change} AND __DORIS_HOLDS__ AND {formal} AS Holds, {sequence} AS Sequence, {declared}
		FROM judged WHERE {change} OR __DORIS_PREVIOUS__ > 0 ORDER BY {arrival}`))
	if err != nil {
		return nil, err
	}
	changes := query.With[0].Query
	conditions := []sql.Expr{changes.Where}
	for i, position := range declared {
		column := &sql.ColumnRef{Name: schema.Columns[position].Name}
		if key[i] == nil {
			conditions = append(conditions, &sql.Is{Operand: column, Test: sql.IsNull})
		} else {
			conditions = append(conditions, &sql.Binary{Op: sql.OpEqual, Left: column, Right: key[i]})
		}
	}
	changes.Where = &sql.Logical{Op: sql.OpAnd, Operands: conditions}
	return query, nil
}

// reason returns the verdict on a change, or with sequence mappings that of each.
func (s Subject) reason() string {
	var parts []string
	for i, mapped := range s.Table.Schema.Groups {
		label := sql.Mode{}.QuoteSingly(s.Table.Schema.Columns[mapped.Sequence].Name + ": ")
		parts = append(parts, fmt.Sprintf("concat(%s, __DORIS_VERDICT_%d__)", label, i))
	}
	if parts == nil {
		return "__DORIS_VERDICT_0__"
	}
	return "concat_ws(', ', " + list(parts) + ")"
}
