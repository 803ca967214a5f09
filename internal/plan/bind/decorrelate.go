package bind

import (
	"maps"
	"math"
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/function/window"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
)

// lifted is a plan with its uses of outer columns moved out. For any outer row, the original's rows
// are those of node that meet the conditions.
type lifted struct {
	// node uses no outer column.
	node       plan.Node
	conditions []expr.Expr
	// values gives those of the original's columns that node lacks, as they depend on the outer row.
	values map[expr.ColumnID]expr.Expr
}

func (l *lifted) independent() bool { return len(l.conditions) == 0 && len(l.values) == 0 }

func unsupportedCorrelation(place string) error {
	return unsupported("a subquery that uses a column of an enclosing query " + place)
}

func (s *subquery) usesOuter(e expr.Expr) bool {
	return slices.ContainsFunc(expr.Columns(e), s.around.owns)
}

func (s *subquery) usesInner(e expr.Expr) bool {
	return slices.ContainsFunc(expr.Columns(e), func(id expr.ColumnID) bool { return !s.around.owns(id) })
}

// lift takes node apart. It refuses any shape for which it knows no equivalent.
func (s *subquery) lift(node plan.Node) (lifted, error) {
	switch node := node.(type) {
	case *plan.Filter:
		rows, err := s.lift(node.Input)
		if err != nil {
			return rows, err
		}
		return s.liftConditions(rows, node.Conditions)
	case *plan.Project:
		return s.liftProject(node)
	case *plan.Join:
		return s.liftJoin(node)
	case *plan.Aggregate:
		return s.liftAggregate(node, false)
	case *plan.Window:
		return s.liftWindow(node)
	case *plan.Generate:
		return s.liftGenerate(node)
	case *plan.Limit:
		return s.liftLimit(node)
	case *plan.Sort:
		rows, err := s.lift(node.Input)
		if err != nil || !rows.independent() {
			return rows, err
		}
		node.Input = rows.node
		return lifted{node: node}, nil
	}
	for _, input := range node.Children() {
		rows, err := s.lift(*input)
		if err != nil {
			return rows, err
		}
		if !rows.independent() {
			return rows, unsupportedCorrelation("under a set operation or grouping sets")
		}
		*input = rows.node
	}
	return lifted{node: node}, nil
}

// liftConditions filters rows. What all branches of an OR require comes out first, since it may be
// the equality that makes the join cheap, or possible.
func (s *subquery) liftConditions(rows lifted, conditions []expr.Expr) (lifted, error) {
	conditions, err := substitutedAll(conditions, rows.values)
	if err != nil {
		return rows, err
	}
	correlated, local := split(conditions, s.usesOuter)
	correlated, factors := split(expr.Factored(correlated), s.usesOuter)
	rows.node = plan.Filtered(rows.node, slices.Concat(local, factors))
	rows.conditions = slices.Concat(rows.conditions, correlated)
	return rows, nil
}

func (s *subquery) liftProject(node *plan.Project) (lifted, error) {
	rows, err := s.lift(node.Input)
	if err != nil {
		return rows, err
	}
	exprs, err := substitutedAll(node.Exprs, rows.values)
	if err != nil {
		return rows, err
	}
	project := &plan.Project{Input: rows.node}
	values := map[expr.ColumnID]expr.Expr{}
	moved := slices.Clone(rows.conditions)
	for i, e := range exprs {
		if s.usesOuter(e) {
			values[node.Output[i].ID], moved = e, append(moved, e)
		} else {
			project.Exprs, project.Output = append(project.Exprs, e), append(project.Output, node.Output[i])
		}
	}
	var used plan.ColumnSet
	used.AddUsedBy(moved...)
	produced := plan.SetOf(project.Output)
	for _, column := range rows.node.Columns() {
		if used.Has(column.ID) && !produced.Has(column.ID) {
			project.Exprs, project.Output = append(project.Exprs, column.Ref()), append(project.Output, column)
		}
	}
	return lifted{node: project, conditions: rows.conditions, values: values}, nil
}

// liftJoin passes up the correlation of a side whose rows the join neither pads nor hides.
func (s *subquery) liftJoin(node *plan.Join) (lifted, error) {
	refusal := unsupportedCorrelation("within an outer join, or within a further subquery,")
	rows := lifted{node: node, values: map[expr.ColumnID]expr.Expr{}}
	node.Output = nil
	for side, input := range node.Children() {
		below, err := s.lift(*input)
		if err != nil {
			return rows, err
		}
		if !below.independent() && !preserves(node.Kind, plan.Side(side)) {
			return rows, refusal
		}
		*input, rows.conditions = below.node, append(rows.conditions, below.conditions...)
		maps.Copy(rows.values, below.values)
		if node.Kind.Shows(plan.Side(side)) {
			node.Output = append(node.Output, below.node.Columns()...)
		}
	}
	if node.Kind == plan.MarkJoin {
		node.Output = append(node.Output, node.Mark)
	}
	conditions := node.Residual
	if node.Kind == plan.InnerJoin {
		node.Residual = nil
		return s.liftConditions(rows, conditions)
	}
	for _, key := range node.Keys {
		conditions = append(slices.Clip(conditions), key.Left, key.Right)
	}
	if s.dependsOnOuter(rows, conditions) {
		return rows, refusal
	}
	return rows, nil
}

// preserves reports whether filtering a side's rows after a join is the same as doing so before.
func preserves(kind plan.JoinKind, side plan.Side) bool { return kind.Shows(side) && !kind.Pads(side) }

// dependsOnOuter reports whether any of the expressions, over the original of rows, varies with the
// outer row.
func (s *subquery) dependsOnOuter(rows lifted, exprs []expr.Expr) bool {
	return slices.ContainsFunc(expr.Columns(exprs...), func(id expr.ColumnID) bool { return s.varies(rows, id) })
}

func (s *subquery) varies(rows lifted, id expr.ColumnID) bool {
	return s.around.owns(id) || rows.values[id] != nil
}

// partitioning divides rows so that an outer row matches all the rows of a part, or none.
type partitioning struct {
	keys    []expr.Expr
	columns []plan.Column
	// conditions are the correlation, restated over columns, which are to hold the keys' values.
	conditions []expr.Expr
}

func (s *subquery) partition(conditions []expr.Expr) (partitioning, error) {
	var parts partitioning
	for _, condition := range conditions {
		if s.usesInner(condition) {
			key := s.innerSideOf(condition)
			if key == nil {
				return parts, unsupportedCorrelation("other than in an equality, under an aggregate, DISTINCT, a window or LIMIT,")
			}
			column := s.ColumnFor(key)
			parts.keys, parts.columns = append(parts.keys, key), append(parts.columns, column)
			condition = expr.Rewrite(condition, func(e expr.Expr) expr.Expr {
				if e == key {
					return column.Ref()
				}
				return nil
			})
		}
		parts.conditions = append(parts.conditions, condition)
	}
	return parts, nil
}

// innerSideOf returns nil unless the condition equates an inner expression with an outer one.
func (s *subquery) innerSideOf(condition expr.Expr) expr.Expr {
	equality, ok := condition.(*expr.Compare)
	switch {
	case !ok || equality.Op != sql.OpEqual && equality.Op != sql.OpNullSafeEqual:
		return nil
	case !s.usesOuter(equality.Left) && !s.usesInner(equality.Right):
		return equality.Left
	case !s.usesInner(equality.Left) && !s.usesOuter(equality.Right):
		return equality.Right
	}
	return nil
}

// liftAggregate groups by the correlation too. That loses the row which an aggregation without keys
// has even for no input, so padded must tell that the caller restores it.
func (s *subquery) liftAggregate(node *plan.Aggregate, padded bool) (lifted, error) {
	rows, err := s.lift(node.Input)
	if err != nil {
		return rows, err
	}
	switch {
	case s.dependsOnOuter(rows, aggregateInputs(node)):
		return rows, unsupportedCorrelation("in an aggregate's argument, GROUP BY or DISTINCT")
	case len(node.Keys) == 0 && len(rows.conditions) > 0 && !padded:
		return rows, unsupportedCorrelation("under an aggregate without GROUP BY whose result is joined, cut or aggregated again")
	}
	parts, err := s.partition(rows.conditions)
	grouped := &plan.Aggregate{
		Input: rows.node, Keys: slices.Concat(parts.keys, node.Keys), Calls: node.Calls,
		Output: slices.Concat(parts.columns, node.Output),
	}
	return lifted{node: grouped, conditions: parts.conditions}, err
}

func (s *subquery) liftWindow(node *plan.Window) (lifted, error) {
	rows, err := s.lift(node.Input)
	if err != nil {
		return rows, err
	}
	return s.partitionWindow(node, rows)
}

// partitionWindow puts a window over rows, and partitions it by their correlation too.
func (s *subquery) partitionWindow(node *plan.Window, rows lifted) (lifted, error) {
	used := slices.Clone(node.PartitionBy)
	for _, key := range node.OrderBy {
		used = append(used, key.Column)
	}
	for _, call := range node.Calls {
		used = append(used, expr.Columns(call.Args...)...)
	}
	if slices.ContainsFunc(used, func(id expr.ColumnID) bool { return s.varies(rows, id) }) {
		return rows, unsupportedCorrelation("in a window, or in an ORDER BY with LIMIT,")
	}
	parts, err := s.partition(rows.conditions)
	node.Input = extended(rows.node, parts.keys, parts.columns)
	for _, column := range parts.columns {
		node.PartitionBy = append(node.PartitionBy, column.ID)
	}
	return lifted{node: node, conditions: parts.conditions, values: rows.values}, err
}

// liftLimit numbers the rows that each outer row matches, and keeps the wanted numbers.
func (s *subquery) liftLimit(node *plan.Limit) (lifted, error) {
	numbering, input := &plan.Window{}, &node.Input
	if sort, sorted := node.Input.(*plan.Sort); sorted {
		numbering.OrderBy, input = sort.Keys, &sort.Input
	}
	rows, err := s.lift(*input)
	if err != nil {
		return rows, err
	}
	if rows.independent() {
		*input = rows.node
		return lifted{node: node}, nil
	}
	rowNumber, err := window.Resolve("row_number", nil, nil)
	if err != nil {
		return rows, err
	}
	number := s.NewColumn(rowNumber.Result, false)
	numbering.Calls, numbering.Output = []plan.WindowCall{{Function: rowNumber, Frame: defaultFrame}}, []plan.Column{number}
	if rows, err = s.partitionWindow(numbering, rows); err != nil {
		return rows, err
	}
	skipped := min(node.Offset, math.MaxInt64-1)
	wanted, err := s.Build.Between(number.Ref(), bigint(skipped+1), bigint(skipped+min(node.Count, math.MaxInt64-skipped)), false)
	if err != nil {
		return rows, err
	}
	rows.node = plan.Filtered(rows.node, expr.Conjuncts(wanted))
	return rows, nil
}

// substitutedAll refuses to go on where repeated substitution would grow without bound.
func substitutedAll(exprs []expr.Expr, values map[expr.ColumnID]expr.Expr) ([]expr.Expr, error) {
	if len(values) == 0 {
		return exprs, nil
	}
	results := make([]expr.Expr, len(exprs))
	for i, e := range exprs {
		results[i] = expr.Substitute(e, values)
		if results[i] == e {
			continue
		}
		nodes := 0
		expr.Walk(results[i], func(expr.Expr) bool {
			nodes++
			return nodes <= MaxCorrelatedSize
		})
		if err := checkLimit(nodes, MaxCorrelatedSize, "terms in an expression of a correlated subquery"); err != nil {
			return nil, err
		}
	}
	return results, nil
}
