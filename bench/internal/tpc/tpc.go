// Package tpc defines the TPC-H and TPC-DS suites. DuckDB supplies their data and their query texts.
package tpc

import (
	"fmt"
	"strings"

	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/suite"
)

// benchmark is what tells TPC-H from TPC-DS.
type benchmark struct {
	name     string // also names DuckDB's function that gives the queries
	generate string // DuckDB's call that makes the tables, with %g for the scale
	// keys gives the primary keys. DuckDB's catalog supplies those that it lacks.
	keys         map[string][]string
	enumerations []string // the text columns with few values
	rewrites     func(scale float64) []rewrite
}

// rewrite changes a query's text for every engine.
type rewrite struct {
	query    int
	from, to string
}

// H returns the TPC-H suite.
func H() suite.Definition {
	b := benchmark{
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
		enumerations: []string{
			"c_mktsegment", "l_returnflag", "l_linestatus", "l_shipinstruct", "l_shipmode", "n_name", "o_orderstatus",
			"o_orderpriority", "p_mfgr", "p_brand", "p_type", "p_container", "r_name",
		},
		rewrites: func(scale float64) []rewrite {
			// TPC-H divides this fraction by the scale.
			return []rewrite{{11, "0.0001000000", fmt.Sprintf("%.10f", 0.0001/scale)}}
		},
	}
	return suite.Definition{Name: b.name, Scale: 5, Engines: []engine.Kind{engine.Tidemark, engine.DuckDB, engine.ClickHouse}, Open: b.open}
}

// DS returns the TPC-DS suite.
func DS() suite.Definition {
	b := benchmark{
		name:     "tpcds",
		generate: "CALL dsdgen(sf = %g, keys = true)",
		rewrites: func(float64) []rewrite {
			return []rewrite{
				{49, ") CATALOG", ") catalog"},
				{72, "d1.d_date + 5", "d1.d_date + INTERVAL 5 DAY"},
				{78, "(ss_qty*1.00)", "CAST(ss_qty AS DOUBLE)"},
			}
		},
	}
	return suite.Definition{Name: b.name, Scale: 1, Engines: []engine.Kind{engine.Tidemark, engine.DuckDB}, Open: b.open}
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
