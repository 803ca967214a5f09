package lineage

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/types"
)

// follow traces a column down to a table's partition column, through nodes that never mix rows which differ in it.
func (l *Lineage) follow(node plan.Node, column plan.Column, unit string) error {
	if unit != "" {
		if l.units = []string{unit}; !column.Type.Kind.IsDate() {
			return fmt.Errorf("date_trunc needs a DATE or a DATETIME, and it is of type %s", column.Type)
		}
	}
	for id := column.ID; l.Followed == nil; {
		var err error
		if node, id, err = l.source(node, id); err != nil {
			return err
		}
	}
	return nil
}

var errNotPartitionColumn = errors.New("it is neither a partition column of a table nor the date_trunc of one")

// source returns the input and the column from which a column of node comes. At a scan it sets Followed.
func (l *Lineage) source(node plan.Node, id expr.ColumnID) (plan.Node, expr.ColumnID, error) {
	at := plan.IndexOf(node.Columns(), id)
	switch node := node.(type) {
	case *plan.Scan:
		return nil, id, l.followScan(node, node.Positions[at])
	case *plan.Filter, *plan.Sort, *plan.Barrier:
		return *node.Children()[0], id, nil
	case *plan.With:
		return node.Body, id, nil
	case *plan.Project:
		id, err := l.truncated(node.Exprs[at])
		return node.Input, id, err
	case *plan.Aggregate:
		if at >= len(node.Keys) {
			return nil, id, errors.New("the query does not group by it")
		}
		id, err := l.truncated(node.Keys[at])
		return node.Input, id, err
	case *plan.Window:
		if !slices.Contains(node.PartitionBy, id) {
			return nil, id, errors.New("a window is not partitioned by it")
		}
		return node.Input, id, nil
	case *plan.Generate:
		if at < len(node.Passed) {
			return node.Input, id, nil
		}
	case *plan.Join:
		for side, input := range node.Children() {
			if plan.IndexOf((*input).Columns(), id) < 0 {
				continue
			}
			if node.Kind.Pads(plan.Side(side)) {
				return nil, id, errors.New("it is on the side of an outer join that may be NULL")
			}
			return *input, id, nil
		}
	case *plan.Limit, *plan.UnionAll, *plan.Expand, *plan.SharedScan:
		return nil, id, errors.New("it comes through LIMIT, a set operation, grouping sets, or an entry of WITH that is read twice")
	}
	return nil, id, errNotPartitionColumn
}

// truncated returns the column that e is, or cuts to the start of a period.
func (l *Lineage) truncated(e expr.Expr) (expr.ColumnID, error) {
	switch e := e.(type) {
	case *expr.Column:
		return e.ID, nil
	case *expr.Call:
		f, unit := e.Function, "day"
		if f.Name == "date_trunc" {
			unit = strings.ToLower(e.Args[1-f.RisesWith].(*expr.Constant).Value.Bytes)
		} else if f.Result.Kind != types.Date || !slices.Contains([]string{"cast", "date", "to_date", "todate"}, f.Name) {
			break
		}
		if types.IsPeriod(unit) && e.Args[f.RisesWith].Type().Kind.IsDate() {
			l.units = slices.Insert(l.units, 0, unit)
			return l.truncated(e.Args[f.RisesWith])
		}
	}
	return 0, errNotPartitionColumn
}

func (l *Lineage) followScan(scan *plan.Scan, position int) error {
	table := scan.Table
	switch l.column = slices.Index(table.PartitionBy, position); {
	case l.column < 0:
		return errNotPartitionColumn
	case l.column > 0 && table.Partitioning == catalog.ByRange:
		return fmt.Errorf("it is not the first of the columns by whose ranges table '%s' is partitioned", table.Name)
	case scan.Partitions != nil || scan.AcrossPartitions:
		return fmt.Errorf("the query reads table '%s' with PARTITION or FINAL", table.Name)
	}
	l.Followed = scan
	return nil
}

// Partitioning returns how the view is partitioned. Values that are truncated go by ranges, however their table's do.
func (l *Lineage) Partitioning() catalog.Partitioning {
	if l.Followed == nil {
		return catalog.Unpartitioned
	}
	if l.units != nil {
		return catalog.ByRange
	}
	return l.Followed.Table.Partitioning
}
