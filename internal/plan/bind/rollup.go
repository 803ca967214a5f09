package bind

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/plan/rewrite"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage/derive"
	"tidemark/internal/types"
)

// SyncViewTable returns the table that the query of a synchronous view reads, unless the query has a form that
// no such view can have.
func SyncViewTable(query *sql.Select) (*sql.TableRef, error) {
	ref, fromTable := query.From.(*sql.TableRef)
	for _, rule := range []struct {
		broken bool
		by     string
	}{
		{len(query.With) > 0, "WITH"},
		{len(query.Branches) > 0, "a set operation"},
		{!fromTable, "a join, a subquery, a LATERAL VIEW or anything but one table in FROM"},
		{fromTable && (ref.Partitions != nil || ref.Final), "PARTITION or FINAL"},
		{fromTable && ref.AsOf != nil, "FOR SEQUENCE AS OF"},
		{query.Distinct, "SELECT DISTINCT, for which GROUP BY serves"},
		{query.GroupingSets != nil, "grouping sets"},
		{query.Having != nil, "HAVING"},
		{query.Qualify != nil, "QUALIFY"},
		{query.Limit != nil, "LIMIT"},
		{slices.ContainsFunc(query.Items, func(item sql.SelectItem) bool { return item.Expr == nil }), "a star in place of its columns"},
	} {
		if rule.broken {
			return nil, notInSyncView(rule.by)
		}
	}
	return ref, nil
}

func notInSyncView(what string) error {
	return sqlerr.New(sqlerr.Unsupported, "a synchronous materialized view cannot have %s; an asynchronous one (with BUILD or REFRESH) can", what)
}

// DefineSyncView implements derive.Definer. The query sees only the view's Columns, or all if those are nil.
func DefineSyncView(table *catalog.Schema, view *catalog.Rollup) (*derive.Definition, error) {
	query, err := parse.Query(view.Mode, view.Query)
	if err != nil {
		return nil, err
	}
	zone, err := types.LoadZone(view.Zone)
	if err != nil {
		return nil, err
	}
	env := &plan.Env{Database: view.Database, Zone: zone, StrictCast: view.StrictCast, Now: time.Now()}
	env.Variable = func(sql.Variable) (types.Type, types.Value, error) {
		return types.Type{}, types.Value{}, errors.New("a materialized view cannot use a variable")
	}
	d := &viewDefiner{planner: newPlanner(env), table: table, Definition: &derive.Definition{Zone: zone}}
	if err := d.bind(query, view); err != nil {
		return nil, err
	}
	return d.Definition, nil
}

// viewDefiner binds a synchronous view. The table's columns come first, so that their IDs are their positions.
type viewDefiner struct {
	*planner
	*derive.Definition
	table *catalog.Schema
}

func (d *viewDefiner) bind(query *sql.Select, view *catalog.Rollup) error {
	ref, err := SyncViewTable(query)
	if err != nil {
		return err
	}
	relation := &sql.TableName{Database: cmp.Or(ref.Table.Database, view.Database), Name: cmp.Or(ref.Alias, ref.Table.Name)}
	visible := scope{relations: []*sql.TableName{relation}}
	for i := range d.table.Columns {
		stored := &d.table.Columns[i]
		column := d.NewColumn(stored.Type, stored.Nullable)
		if splitter, indexed := d.table.SplitterOf(stored.ID); indexed {
			d.SetSplitter(column, splitter)
		}
		if !stored.Hidden() && (view.Columns == nil || slices.Contains(view.Columns, stored.ID)) {
			visible.fields = append(visible.fields, field{relation: relation, name: stored.Name, column: column})
		}
	}
	if err := checkSyncSyntax(query); err != nil {
		return err
	}
	where := binder{planner: d.planner, scope: visible, clause: whereClause}
	if d.Where, err = where.conditions(query.Where); err != nil {
		return err
	}
	bound, err := d.bindBlock(query, visible)
	if err != nil {
		return err
	}
	if d.unsteady != "" {
		return fmt.Errorf("a synchronous materialized view cannot use %s, whose value does not follow from the row", d.unsteady)
	}
	if err := d.describe(query, bound); err != nil {
		return err
	}
	if d.Aggregates = bound.grouping.aggregates(); d.Aggregates {
		err = d.takeGroups(bound)
	} else {
		err = d.takeRows(bound)
	}
	return cmp.Or(err, d.checkModel())
}

func expressionsIn(query *sql.Select) []sql.Expr {
	exprs := slices.Clone(query.GroupBy)
	for _, item := range query.Items {
		exprs = append(exprs, item.Expr)
	}
	for _, key := range query.OrderBy {
		exprs = append(exprs, key.Expr)
	}
	if query.Where != nil {
		exprs = append(exprs, query.Where)
	}
	return exprs
}

func walkSyntax(exprs []sql.Expr, visit func(sql.Expr)) {
	for _, e := range exprs {
		visit(e)
		walkSyntax(sql.Children(e), visit)
	}
}

func checkSyncSyntax(query *sql.Select) (err error) {
	walkSyntax(expressionsIn(query), func(e sql.Expr) {
		if _, is := e.(*sql.Subquery); is {
			err = notInSyncView("a subquery")
		} else if call, is := e.(*sql.Call); is && call.Over != nil {
			err = notInSyncView("a window function")
		}
	})
	return err
}

// ColumnsNamed returns the declared columns of a table that a query of it may mean by its names.
func ColumnsNamed(table *catalog.Schema, query *sql.Select) (columns []catalog.ColumnID) {
	walkSyntax(expressionsIn(query), func(e sql.Expr) {
		ref, is := e.(*sql.ColumnRef)
		if !is {
			return
		}
		// The first parts of a dotted name may be a column, and the rest a path in it.
		for _, name := range []string{ref.Database, ref.Table, ref.Name} {
			if position := table.Find(name); position >= 0 && !table.Columns[position].Hidden() && !slices.Contains(columns, table.Columns[position].ID) {
				columns = append(columns, table.Columns[position].ID)
			}
		}
	})
	return columns
}

func (d *viewDefiner) describe(query *sql.Select, bound *block) error {
	for i, value := range bound.values {
		name := bound.names[i]
		if isConstant(value) {
			return notInSyncView("the constant column '" + name + "'")
		}
		if slices.ContainsFunc(bound.names[:i], func(other string) bool { return strings.EqualFold(other, name) }) {
			return sqlerr.New(sqlerr.DuplicateColumn, "Duplicate column name '%s'", name)
		}
		column := catalog.Column{Name: name, Type: value.Type(), Nullable: d.nullable(value)}
		d.Fields = append(d.Fields, derive.Field{Column: column, Text: query.Items[i].Text})
	}
	return nil
}

// sortOrder returns the items that ORDER BY names.
func sortOrder(bound *block) (items []int, err error) {
	for _, key := range bound.order {
		item := expr.IndexOfEqual(bound.values, key.Expr)
		if item < 0 || key.Descending || !key.NullsFirst {
			return nil, errors.New("the ORDER BY of a synchronous materialized view must name its columns, in ascending order with NULLs first")
		}
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items, nil
}

// sortedFirst returns the indexes of n items, with some of them first.
func sortedFirst(sorted []int, n int) []int {
	for item := range n {
		if !slices.Contains(sorted, item) {
			sorted = append(sorted, item)
		}
	}
	return sorted
}

func (d *viewDefiner) takeRows(bound *block) error {
	sorted, err := sortOrder(bound)
	if err != nil {
		return err
	}
	if d.Sorted = len(sorted); d.Sorted == 0 {
		d.Sorted = derive.ImpliedOrder(bound.values)
	}
	for i, item := range sortedFirst(sorted, len(bound.values)) {
		field := &d.Fields[item]
		if field.Key = i < d.Sorted; field.Key && !derive.Sorts(field.Type) {
			return fmt.Errorf("column '%s' of type %s cannot sort the rows of a view", field.Name, field.Type)
		}
		d.Plain = append(d.Plain, bound.values[item])
	}
	return nil
}

func (d *viewDefiner) takeGroups(bound *block) error {
	g := &bound.grouping
	var keys []expr.Expr
	grouped := &plan.Aggregate{}
	for i, value := range bound.values {
		key, call, field := -1, -1, &d.Fields[i]
		if column, is := value.(*expr.Column); is {
			key, call = plan.IndexOf(g.keyColumns, column.ID), plan.IndexOf(g.callColumns, column.ID)
		}
		switch {
		case key >= 0 && len(keys) < i:
			return fmt.Errorf("the grouping column '%s' must come before the aggregates", field.Name)
		case key >= 0:
			keys, field.Key = append(keys, g.keys.exprs[key]), true
		case call < 0:
			return fmt.Errorf("column '%s' must be a grouping expression or one whole aggregate, such as sum(a * b) but not sum(a) + 1", field.Name)
		default:
			field.Aggregate = g.calls[call].Function.Name
			stored, err := d.storedCalls(g.calls[call])
			if err != nil {
				return fmt.Errorf("column '%s': %w", field.Name, err)
			}
			grouped.Calls = append(grouped.Calls, stored...)
		}
	}
	if at := slices.IndexFunc(g.keys.exprs, func(key expr.Expr) bool { return expr.IndexOfEqual(keys, key) < 0 }); at >= 0 {
		return fmt.Errorf("the grouping expression %s must be a column of the view", expr.String(g.keys.exprs[at]))
	}
	sorted, err := sortOrder(bound)
	if err != nil || slices.ContainsFunc(sorted, func(item int) bool { return item >= len(keys) }) {
		return cmp.Or(err, errors.New("a synchronous materialized view cannot be ordered by an aggregate"))
	}
	for _, item := range sortedFirst(sorted, len(keys)) {
		d.Plain = append(d.Plain, keys[item])
	}
	if d.table.Model != catalog.Unique {
		rewrite.WithNegatives(d.Context, grouped)
	}
	for _, call := range grouped.Calls {
		d.Calls = append(d.Calls, derive.Call(call))
	}
	return nil
}

// storedCalls returns the calls from whose results for parts of a group that of a declared one follows.
func (d *viewDefiner) storedCalls(call plan.AggregateCall) ([]plan.AggregateCall, error) {
	name, unique := call.Function.Name, d.table.Model == catalog.Unique
	switch {
	case call.Function.Distinct && name == "count" && len(call.Args) == 1:
		if kind := call.Args[0].Type().Kind; unique || !kind.IsInteger() || kind == types.LargeInt {
			return []plan.AggregateCall{plan.AggregateCall(derive.EveryValueOf(call.Args[0]))}, nil
		}
		set, err := d.Build.Call("to_bitmap", call.Args[0])
		if err != nil {
			return nil, err
		}
		return d.callsOf(set, "bitmap_union")
	case call.Function.Distinct || len(call.Args) > 1:
	case name == "avg":
		return d.callsOf(call.Args[0], "sum", "count")
	case name == "bitmap_union_count":
		sets, err := d.callsOf(call.Args[0], "bitmap_union")
		if err != nil {
			return nil, err
		}
		return d.storedCalls(sets[0])
	case name == "hll_union_agg":
		return d.callsOf(call.Args[0], "hll_union")
	case name == "bitmap_union" && unique && !isConstant(rewrite.Collected(call)):
		return []plan.AggregateCall{call, plan.AggregateCall(derive.EveryValueOf(rewrite.Collected(call)))}, nil
	case slices.Contains([]string{"count", "sum", "min", "max", "bitmap_union", "hll_union"}, name):
		return []plan.AggregateCall{call}, nil
	}
	return nil, notInSyncView("an aggregate other than sum, count, avg, min, max, count(DISTINCT x), bitmap_union and hll_union")
}

func (d *viewDefiner) callsOf(arg expr.Expr, names ...string) (calls []plan.AggregateCall, _ error) {
	for _, name := range names {
		function, args, err := d.Build.Aggregate(name, []expr.Expr{arg}, false, nil)
		if err != nil {
			return nil, err
		}
		calls = append(calls, plan.AggregateCall{Function: function, Args: args})
	}
	return calls, nil
}

// checkModel refuses what cannot be kept of an Aggregate table, whose rows are written in parts.
func (d *viewDefiner) checkModel() error {
	if d.table.Model != catalog.Aggregate {
		return nil
	}
	if !d.Aggregates {
		return errors.New("a view of an Aggregate table must aggregate; a rollup can keep its rows in another order")
	}
	valueIn := func(exprs ...expr.Expr) *catalog.Column {
		for _, id := range expr.Columns(exprs...) {
			if !slices.Contains(d.table.Key, int(id)) {
				return &d.table.Columns[id]
			}
		}
		return nil
	}
	if value := valueIn(slices.Concat(d.Where, d.Plain)...); value != nil {
		return fmt.Errorf("a view of an Aggregate table can filter and group only by keys, and '%s' is none", value.Name)
	}
	for _, call := range d.Calls {
		name, value := call.Function.Name, valueIn(call.Args...)
		if value == nil && name != "count" && name != "sum" {
			continue
		}
		if value != nil && derive.AggregateOf(value.Merge) == name {
			own, err := d.callsOf(derive.ColumnAt(d.table, d.table.Find(value.Name)), name)
			if err != nil || sameCall(own[0], plan.AggregateCall(call)) {
				continue
			}
		}
		return fmt.Errorf("a view of an Aggregate table can apply to each value column only its own aggregate, which this %s is not", name)
	}
	return nil
}
