package optimize

import (
	"math"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

const (
	// maxRows keeps the product of two estimates finite.
	maxRows = 1e100
	// nullShare is the guess for a column that has some NULLs.
	nullShare = 0.03
	// recursionSteps is the guess for how often the step of a recursion runs.
	recursionSteps = 10
	// generatedRows is the guess for how many rows a LATERAL VIEW makes of one.
	generatedRows = 5
)

func clampRows(rows float64) float64 { return min(max(rows, 1), maxRows) }

// Estimator guesses how many rows the nodes of one plan produce, from the statistics of its tables.
// It remembers its answers, and so misses changes to a node that it has been asked about.
type Estimator struct {
	env *plan.Env
	// shared holds the place of the node that stands for each shared result.
	shared    map[plan.SharedID]*plan.Node
	recursive map[plan.SharedID]bool
	rows      map[plan.Node]float64
	joins     map[*plan.Join]joinEstimate
	columns   map[nodeColumn]columnEstimate
}

type nodeColumn struct {
	node plan.Node
	id   expr.ColumnID
}

// NewEstimator returns an estimator for the nodes under root.
func NewEstimator(env *plan.Env, root plan.Node) *Estimator {
	e := &Estimator{
		env: env, shared: map[plan.SharedID]*plan.Node{}, recursive: map[plan.SharedID]bool{},
		rows: map[plan.Node]float64{}, joins: map[*plan.Join]joinEstimate{}, columns: map[nodeColumn]columnEstimate{},
	}
	plan.Walk(root, func(node plan.Node) {
		switch node := node.(type) {
		case *plan.With:
			e.shared[node.ID] = &node.Definition
		case *plan.Recursive:
			e.shared[node.ID], e.recursive[node.ID] = &node.Seed, true
		}
	})
	return e
}

// Rows estimates the rows of a node. It is at least 1.
func (e *Estimator) Rows(node plan.Node) float64 {
	rows, known := e.rows[node]
	if !known {
		rows = clampRows(e.countRows(node))
		e.rows[node] = rows
	}
	return rows
}

// listedRows is a guess at the rows of a listing.
const listedRows = 1000

func (e *Estimator) countRows(node plan.Node) float64 {
	switch node := node.(type) {
	case *plan.Scan:
		return e.tableRows(node) * selectivity(node.Filters, e.stored(node))
	case *plan.FileScan:
		return e.Rows(&node.Scan)
	case *plan.Values:
		return float64(len(node.Rows))
	case *plan.Listing:
		return listedRows
	case *plan.Numbers:
		return float64(node.Count)
	case *plan.Filter:
		return e.Rows(node.Input) * selectivity(node.Conditions, e.columnsOf(node.Input))
	case *plan.Aggregate:
		return e.groups(node.Input, node.Keys)
	case *plan.Join:
		return e.join(node).rows
	case *plan.Limit:
		return min(e.Rows(node.Input)-float64(node.Offset), float64(node.Count))
	case *plan.Sort:
		if node.Limit != plan.NoLimit {
			return min(e.Rows(node.Input), float64(node.Limit))
		}
	case *plan.Expand:
		return e.Rows(node.Input) * float64(len(node.Sets))
	case *plan.Generate:
		return e.Rows(node.Input) * generated(node)
	case *plan.With:
		return e.Rows(node.Body)
	case *plan.SharedScan:
		if e.recursive[node.ID] { // most steps see few rows
			return e.Rows(*e.shared[node.ID]) / recursionSteps
		}
		return e.Rows(*e.shared[node.ID])
	case *plan.Recursive:
		return e.Rows(node.Seed) + recursionSteps*e.Rows(node.Step)
	}
	var rows float64
	for _, input := range node.Children() {
		rows += e.Rows(*input)
	}
	return rows
}

// generated estimates how many rows a LATERAL VIEW makes of one.
func generated(node *plan.Generate) float64 {
	if first, ok := node.Args[0].(*expr.Constant); ok {
		if rows, known := node.Function.RowsFor(first.Value); known {
			return max(float64(rows), 1)
		}
	}
	return generatedRows
}

// tableRows estimates the rows of a scan before its filters.
func (e *Estimator) tableRows(scan *plan.Scan) float64 {
	if scan.Files != nil {
		return clampRows(float64(scan.Files.Rows()))
	}
	rows := float64(e.env.RowCount(scan.Table))
	if scan.Partitions != nil {
		rows *= float64(len(scan.Partitions)) / float64(max(len(scan.Table.Partitions), 1))
	}
	return clampRows(rows)
}

// groups estimates how many distinct tuples the expressions give over the rows of input.
func (e *Estimator) groups(input plan.Node, exprs []expr.Expr) float64 {
	keys := make([]columnEstimate, len(exprs))
	for i, key := range exprs {
		keys[i] = estimateExpr(key, e.columnsOf(input))
	}
	rows, possible, most := e.Rows(input), 1.0, 1.0
	for _, key := range keys {
		possible, most = min(possible*key.distinct, maxRows), max(most, key.distinct)
	}
	// The rows fall at random among the possible tuples, so some of those stay empty.
	return min(max(-possible*math.Expm1(-rows/possible), most), combinations(keys), rows)
}

// columnEstimate describes the values of a column or an expression among the rows of some node.
type columnEstimate struct {
	// distinct counts the values, which were drawn from domain many by filters on other columns.
	distinct, domain float64
	// nulls is the share of rows that are NULL.
	nulls float64
	// low and high bound the physical values if low < high.
	low, high float64
	// source is the node whose rows the values come from. Columns of one source are seldom independent.
	// It had sourceRows rows, of which liveRows are still there.
	source               plan.Node
	sourceRows, liveRows float64
}

// columnLookup estimates the columns of some node.
type columnLookup func(expr.ColumnID) columnEstimate

// opaque describes a column of node of which nothing is known.
func opaque(node plan.Node, rows float64) columnEstimate {
	return columnEstimate{distinct: rows, domain: rows}.from(node, rows)
}

func (c columnEstimate) from(source plan.Node, rows float64) columnEstimate {
	c.source, c.sourceRows, c.liveRows = source, rows, rows
	return c.among(rows)
}

// among caps the estimate at a number of rows.
func (c columnEstimate) among(rows float64) columnEstimate {
	c.distinct, c.liveRows = clampRows(min(c.distinct, rows)), clampRows(min(c.liveRows, rows))
	return c
}

// sampled describes the column after a random share of its rows is kept.
func (c columnEstimate) sampled(rows, share float64) columnEstimate {
	if share < 1 {
		surviving := func(values float64) float64 { return -values * math.Expm1(max(rows/values, 1)*math.Log1p(-share)) }
		c.distinct, c.liveRows = surviving(c.distinct), surviving(c.liveRows)
	}
	return c.among(rows * share)
}

func (e *Estimator) columnsOf(node plan.Node) columnLookup {
	return func(id expr.ColumnID) columnEstimate { return e.column(node, id) }
}

func (e *Estimator) column(node plan.Node, id expr.ColumnID) columnEstimate {
	estimate, known := e.columns[nodeColumn{node, id}]
	if !known {
		estimate = e.deriveColumn(node, id).among(e.Rows(node))
		e.columns[nodeColumn{node, id}] = estimate
	}
	return estimate
}

func (e *Estimator) deriveColumn(node plan.Node, id expr.ColumnID) columnEstimate {
	rows, position := e.Rows(node), plan.IndexOf(node.Columns(), id)
	if position < 0 { // the mark of a join that is still to be placed
		return opaque(node, rows)
	}
	switch node := node.(type) {
	case *plan.Scan:
		return filteredColumn(id, node.Filters, e.stored(node), e.tableRows(node), rows)
	case *plan.FileScan:
		return e.column(&node.Scan, id)
	case *plan.Join:
		return e.joinColumn(node, id)
	case *plan.Numbers:
		return columnEstimate{distinct: rows, domain: rows, high: rows - 1}.from(node, rows)
	case *plan.Filter:
		return filteredColumn(id, node.Conditions, e.columnsOf(node.Input), e.Rows(node.Input), rows)
	case *plan.Project:
		return estimateExpr(node.Exprs[position], e.columnsOf(node.Input))
	case *plan.Aggregate:
		if position < len(node.Keys) {
			return estimateExpr(node.Keys[position], e.columnsOf(node.Input)).from(node, rows)
		}
	case *plan.Sort, *plan.Limit, *plan.Barrier, *plan.Window, *plan.Exchange:
		if input := *node.Children()[0]; position < len(input.Columns()) {
			return e.column(input, id)
		}
	case *plan.Generate:
		if position < len(node.Passed) {
			return e.column(node.Input, id)
		}
	case *plan.Expand:
		inSet := func(set []expr.Expr) columnEstimate { return estimateExpr(set[position], e.columnsOf(node.Input)) }
		return widest(node.Sets, inSet).from(node, rows)
	case *plan.UnionAll:
		return e.unionColumn(node, position).from(node, rows)
	case *plan.With:
		return e.column(node.Body, id)
	case *plan.SharedScan:
		shared := *e.shared[node.ID]
		return e.column(shared, shared.Columns()[node.Positions[position]].ID).from(node, rows)
	}
	return opaque(node, rows)
}

// unionColumn takes the branches to draw on one domain, except that each constant is another value.
func (e *Estimator) unionColumn(union *plan.UnionAll, position int) columnEstimate {
	total := 0.0
	estimate := widest(union.Inputs, func(input plan.Node) columnEstimate {
		branch := e.column(input, input.Columns()[position].ID)
		total += branch.distinct
		return branch
	})
	estimate.domain = max(estimate.domain, float64(len(union.Inputs)))
	estimate.distinct = min(total, estimate.domain)
	return estimate
}

// widest returns an estimate that covers those of all the alternatives.
func widest[T any](alternatives []T, estimate func(T) columnEstimate) (all columnEstimate) {
	for _, alternative := range alternatives {
		next := estimate(alternative)
		all.distinct, all.domain = max(all.distinct, next.distinct), max(all.domain, next.domain)
		all.nulls += next.nulls / float64(len(alternatives))
		if all.low >= all.high {
			all.low, all.high = next.low, next.high
		} else if next.low < next.high {
			all.low, all.high = min(all.low, next.low), max(all.high, next.high)
		}
	}
	return all
}

// stored estimates the columns that a scan reads, before its filters.
func (e *Estimator) stored(scan *plan.Scan) columnLookup {
	return func(id expr.ColumnID) columnEstimate {
		index, schema := plan.IndexOf(scan.Read, id), scan.Table.Schema
		position, rows := scan.Positions[index], e.tableRows(scan)
		var stats catalog.ColumnStats
		if scan.Files != nil {
			stats = scan.Files.Stats(position)
		} else if path := scan.PathAt(position); path != nil {
			stats = e.env.PathStats(scan.Table, path)
		} else {
			stats = e.env.ColumnStats(scan.Table, position)
		}
		estimate := columnEstimate{distinct: stats.Distinct}
		if schema.Model != catalog.Duplicate && len(schema.Key) == 1 && schema.Key[0] == position {
			estimate.distinct = rows
		}
		if stats.HasNull {
			estimate.nulls = nullShare
		}
		if !stats.Range.Low.Null && !stats.Range.High.Null {
			class := scan.Read[index].Type.Class()
			estimate.low, estimate.high = numberOf(class, stats.Range.Low), numberOf(class, stats.Range.High)
		}
		if math.IsNaN(estimate.high-estimate.low) || math.IsInf(estimate.high-estimate.low, 0) {
			estimate.low, estimate.high = 0, 0
		}
		estimate = estimate.from(scan, rows)
		estimate.domain = estimate.distinct
		return estimate
	}
}

// combinations estimates how many distinct tuples the columns can form.
func combinations(columns []columnEstimate) float64 {
	bySource := map[plan.Node]float64{}
	total := 1.0
	for _, column := range columns {
		before := max(bySource[column.source], 1)
		after := max(min(before*column.distinct, column.liveRows), before, column.distinct)
		bySource[column.source], total = after, min(total*after/before, maxRows)
	}
	return total
}
