// Package history writes the queries that replay a table's changes. They are ordinary SQL, so they spill and spread
// over a cluster as any other does. Which row wins they leave to the window functions that ask package merge.
//
// Whoever binds one has checked the user's rights, and checks none within it.
package history

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
)

// The queries name their own columns with the prefix that no table's may have.
const (
	version = "coalesce(" + catalog.HistoryRestored + ", " + catalog.VersionName + ")"
	arrival = "IF(" + catalog.HistoryOperation + " = '" + string(catalog.Existing) + "', NULL, " + version + "), " +
		catalog.HistoryTime + ", " + catalog.HistoryRow
	isMarker = catalog.HistoryRow + " = 0"
	isChange = catalog.HistoryRow + " > 0"
)

// Subject is a Unique table.
type Subject struct {
	Database *catalog.Database
	Table    *catalog.Table
}

func (s Subject) name(position int) string {
	return sql.QuoteName(s.Table.Schema.Columns[position].Name)
}

func (s Subject) names(positions []int) []string { return each(positions, s.name) }

func (s Subject) sign() string { return s.name(s.Table.Schema.WithRole(catalog.DeleteSign)) }

func (s Subject) qualified(table string) string { return qualified(s.Database.Name, table) }

func qualified(database, table string) string {
	return sql.QuoteName(database) + "." + sql.QuoteName(table)
}

// history returns the name of the table's history, for a query.
func (s Subject) history() (string, error) {
	history, err := s.Database.HistoryOf(s.Table)
	if err != nil {
		return "", err
	}
	return s.qualified(history.Name), nil
}

// positions lists the columns that pass a test.
func (s Subject) positions(test func(position int, column *catalog.Column) bool) (positions []int) {
	for position := range s.Table.Schema.Columns {
		if test(position, &s.Table.Schema.Columns[position]) {
			positions = append(positions, position)
		}
	}
	return positions
}

// recorded lists the columns that a history has too.
func (s Subject) recorded() []int {
	return s.positions(func(_ int, column *catalog.Column) bool { return column.Written() && column.Role != catalog.SkipBitmap })
}

// group is some value columns, and the sequence that decides them.
type group struct {
	sequence, values []int
}

// groups has only one unless the table has sequence mappings.
func (s Subject) groups() (groups []group) {
	schema := s.Table.Schema
	for _, mapped := range schema.Groups {
		groups = append(groups, group{sequence: []int{mapped.Sequence}, values: append([]int{mapped.Sequence}, mapped.Members...)})
	}
	if groups != nil {
		return groups
	}
	return []group{{sequence: schema.Sequence, values: s.positions(func(position int, column *catalog.Column) bool {
		return (column.Role == catalog.Declared || column.Role == catalog.HiddenSequence) && !slices.Contains(schema.Key, position)
	})}}
}

// rank returns the value by which a row of the history ranks in a sequence column.
func (s Subject) rank(position int) string {
	if inherited := s.Table.Schema.InheritedFor(position); inherited >= 0 {
		return "coalesce(" + s.name(inherited) + ", " + s.name(position) + ")"
	}
	return s.name(position)
}

// changes returns a query for the rows of the history that still count: those that went to one of the partitions, or
// to a formal one if they are nil, since it was last emptied.
func (s Subject) changes(partitions []*catalog.Partition) (string, error) {
	history, err := s.history()
	columns := append(s.names(s.recorded()), catalog.VersionName, catalog.HistoryRestored, catalog.HistoryTime, catalog.HistoryRow, catalog.HistoryOperation)
	return fmt.Sprintf(`SELECT %[1]s FROM %[2]s LEFT JOIN (
			SELECT %[3]s AS __DORIS_EMPTIED__, max(%[4]s) AS __DORIS_EMPTIED_AT__ FROM %[2]s WHERE %[5]s GROUP BY 1
		) emptied ON %[3]s = __DORIS_EMPTIED__
		WHERE %[6]s AND %[7]s AND (__DORIS_EMPTIED_AT__ IS NULL OR %[4]s >= __DORIS_EMPTIED_AT__ AND %[8]s != '%[9]s')`,
		list(columns), history, catalog.HistoryPartition, version, isMarker,
		isChange, wentTo(s.Table.Among(partitions)), catalog.HistoryOperation, catalog.Existing), err
}

// wentTo is the condition that a row of a history is about one of the partitions.
func wentTo(partitions []*catalog.Partition) string {
	if len(partitions) == 0 {
		return "FALSE"
	}
	ids := each(partitions, func(p *catalog.Partition) string { return strconv.FormatUint(uint64(p.ID), 10) })
	return catalog.HistoryPartition + " IN (" + list(ids) + ")"
}

// wins is the condition that a row holds its key in the end. With no order, it is true of all that might.
func (s Subject) wins(ranks []string, order string) string {
	if order != "" {
		order = " ORDER BY " + order
	}
	return fmt.Sprintf("unique_winner(%s) OVER (PARTITION BY %s%s)", list(ranks), list(s.names(s.Table.Schema.Key)), order)
}

// AsOf returns a query for the rows that the partitions would hold had no change arrived whose sequence is past a bound.
// It has the table's columns at the positions. The bound must be a constant.
func (s Subject) AsOf(partitions []*catalog.Partition, bound sql.Expr) (_ *sql.Select, positions []int, _ error) {
	schema := s.Table.Schema
	changes, err := s.changes(partitions)
	if err != nil {
		return nil, nil, err
	}
	if len(schema.Sequence) == 0 {
		return nil, nil, fmt.Errorf("FOR SEQUENCE AS OF needs a table with one sequence for the whole row, and '%s' has none", s.Table.Name)
	}
	positions = s.positions(func(_ int, column *catalog.Column) bool { return column.Listed(true) })
	items := each(positions, func(position int) string {
		if schema.Columns[position].Role == catalog.SequenceMirror {
			return s.rank(schema.Sequence[0])
		}
		return s.name(position)
	})
	query, err := parseQuery(fmt.Sprintf("SELECT %s FROM (%s) changes WHERE %s <= 0 OR %[3]s IS NULL QUALIFY %s AND %s = 0",
		list(items), changes, s.rank(schema.Sequence[0]), s.wins(each(schema.Sequence, s.rank), arrival), s.sign()))
	if err != nil {
		return nil, nil, err
	}
	query.Where.(*sql.Logical).Operands[0].(*sql.Binary).Right = bound
	return query, positions, nil
}

func parseQuery(text string) (*sql.Select, error) { return parse.Query(sql.Mode{}, text) }

func list(items []string) string { return strings.Join(items, ", ") }

func each[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}
