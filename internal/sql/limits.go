package sql

// Limits on a statement. Later passes recurse, and rely on them.
const (
	MaxDepth           = 1000      // levels of parentheses, operators, calls, joins and derived tables
	MaxJoinedTables    = 64        // tables in one FROM
	MaxBranches        = 1000      // queries in one set operation
	MaxCommonTables    = 1000      // entries of one WITH
	MaxArguments       = 1 << 16   // of one call
	MaxGroupingSets    = 4096      // of one GROUP BY, as in a CUBE of 12
	MaxGroupingSetKeys = 63        // in one grouping set
	MaxMergeClauses    = 100       // WHEN clauses in one MERGE
	MaxParameters      = 1<<16 - 1 // question marks in a prepared statement
)
