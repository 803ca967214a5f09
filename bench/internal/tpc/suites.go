package tpc

import (
	"fmt"
	"strings"
)

// suite is what tells TPC-H from TPC-DS.
type suite struct {
	name     string // also names DuckDB's function that gives the queries
	generate string // DuckDB's call that makes the tables, with %g for the scale
	// keys gives the primary keys. DuckDB's catalog supplies those that it lacks.
	keys     map[string][]string
	rewrites func(scale float64) []rewrite
}

// rewrite changes a query's text for every engine.
type rewrite struct {
	query    int
	from, to string
}

// H returns the TPC-H workload.
func H() *Workload {
	return &Workload{suite: suite{
		name:     "tpch",
		generate: "CALL dbgen(sf = %g)",
		keys: map[string][]string{
			"customer": {"c_custkey"},
			"lineitem": {"l_orderkey", "l_linenumber"},
			"nation":   {"n_nationkey"},
			"orders":   {"o_orderkey"},
			"part":     {"p_partkey"},
			"partsupp": {"ps_partkey", "ps_suppkey"},
			"region":   {"r_regionkey"},
			"supplier": {"s_suppkey"},
		},
		rewrites: func(scale float64) []rewrite {
			// TPC-H divides this fraction by the scale.
			return []rewrite{{11, "0.0001000000", fmt.Sprintf("%.10f", 0.0001/scale)}}
		},
	}}
}

// DS returns the TPC-DS workload.
func DS() *Workload {
	return &Workload{suite: suite{
		name:     "tpcds",
		generate: "CALL dsdgen(sf = %g, keys = true)",
		rewrites: func(float64) []rewrite {
			return []rewrite{
				{49, ") CATALOG", ") catalog"},
				{72, "d1.d_date + 5", "d1.d_date + INTERVAL 5 DAY"},
				{78, "(ss_qty*1.00)", "CAST(ss_qty AS DOUBLE)"},
			}
		},
	}}
}

// adapt applies the rewrites to the queries, which are numbered from 1.
func adapt(queries []string, rewrites []rewrite) error {
	for _, r := range rewrites {
		text := &queries[r.query-1]
		if !strings.Contains(*text, r.from) {
			return fmt.Errorf("query %d lacks the text %q, which is to be rewritten", r.query, r.from)
		}
		*text = strings.ReplaceAll(*text, r.from, r.to)
	}
	return nil
}
