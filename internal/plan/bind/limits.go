package bind

import "tidemark/internal/sqlerr"

// Limits on a statement, beyond those of the parser.
const (
	// MaxColumns limits each of the columns, grouping keys, aggregates, window calls and sort keys of one SELECT.
	MaxColumns = 4096
	// MaxWindows limits the different pairs of PARTITION BY and ORDER BY in one SELECT.
	MaxWindows = 256
	// MaxQueries limits the SELECTs and set operations, counting those of a view at each use.
	MaxQueries = 5000
	// MaxPlanColumns limits the columns of all tables and queries together.
	MaxPlanColumns = 250_000
	// MaxDeferred limits the subqueries in expressions, together with the volatile calls in select lists.
	MaxDeferred = 1000
	// MaxViewDepth limits how deeply views use views.
	MaxViewDepth = 64
	// MaxViewBytes limits the text of all the views used, counting each at each use.
	MaxViewBytes = 4 << 20
	// MaxConstantBytes limits the constants that a plan holds, written or computed.
	MaxConstantBytes = 64 << 20
	// MaxCorrelatedSize limits the nodes of an expression that moves out of a correlated subquery,
	// once the columns that it uses are written out.
	MaxCorrelatedSize = 10_000
)

func checkLimit(count, limit int, what string) error {
	if count > limit {
		return sqlerr.New(sqlerr.General, "statement too complex: more than %d %s", limit, what)
	}
	return nil
}

func checkWidth(count int, what string) error {
	if count > MaxColumns {
		return sqlerr.New(sqlerr.TooManyColumns, "Too many columns: a SELECT may have at most %d %s", MaxColumns, what)
	}
	return nil
}

func unsupported(feature string) error {
	return sqlerr.New(sqlerr.Unsupported, "%s is not supported", feature)
}
