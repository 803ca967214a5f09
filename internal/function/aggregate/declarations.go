package aggregate

import (
	"tidemark/internal/types"
	"tidemark/internal/types/sketch"
)

var declarations = []Declaration{
	{
		Names:   []string{"count"},
		Doc:     "count(*) counts rows, count(x) those where x is not NULL, and count(DISTINCT x, ...) distinct values.",
		Example: `SELECT count(DISTINCT number % 3) FROM numbers("number" = "10")`, Gives: "3",
		resolve: resolveCount,
	},
	{
		Names:   []string{"sum"},
		Doc:     "sum([DISTINCT] x) adds numbers. A total that its type cannot hold is an error.",
		Example: `SELECT sum(number) FROM numbers("number" = "10")`, Gives: "45",
		resolve: total(false),
	},
	{
		Names:   []string{"avg"},
		Doc:     "avg([DISTINCT] x) is the mean: a DECIMAL of at least four decimals for a DECIMAL, else a DOUBLE.",
		Example: `SELECT avg(number) FROM numbers("number" = "10")`, Gives: "4.5",
		resolve: total(true),
	},
	{
		Names:   []string{"min"},
		Doc:     "min(x) is the least value.",
		Example: `SELECT min(number) FROM numbers("number" = "10")`, Gives: "0",
		resolve: ordered(false),
	},
	{
		Names:   []string{"max"},
		Doc:     "max(x) is the greatest value.",
		Example: `SELECT max(number) FROM numbers("number" = "10")`, Gives: "9",
		resolve: ordered(true),
	},
	{
		Names:   []string{"any_value"},
		Doc:     "any_value(x) is one of the values that are not NULL.",
		Example: `SELECT any_value(number) FROM numbers("number" = "1")`, Gives: "0",
		resolve: unary(func(arg types.Type, _ bool) *Function { return extreme(arg, false) }),
	},
	{
		Names:   []string{"approx_count_distinct", "ndv"},
		Doc:     "approx_count_distinct(x) estimates the number of distinct values, to about 1%.",
		Example: `SELECT approx_count_distinct(number % 3) FROM numbers("number" = "10")`, Gives: "3",
		resolve: unary(resolveEstimate),
	},
	{
		Names:   []string{"bitmap_union"},
		Doc:     "bitmap_union(b) is the union of bitmaps.",
		Example: `SELECT bitmap_to_string(bitmap_union(to_bitmap(number))) FROM numbers("number" = "3")`, Gives: "0,1,2",
		resolve: union[sketch.Bitmap](types.Bitmap, types.Bitmap),
	},
	{
		Names:   []string{"bitmap_union_count"},
		Doc:     "bitmap_union_count(b), or count(DISTINCT b), counts the members of the union of bitmaps.",
		Example: `SELECT bitmap_union_count(to_bitmap(number % 3)) FROM numbers("number" = "10")`, Gives: "3",
		resolve: countBitmaps,
	},
	{
		Names:   []string{"hll_union", "hll_raw_agg"},
		Doc:     "hll_union(h) is the union of HLL sketches.",
		Example: `SELECT hll_cardinality(hll_union(hll_hash(number % 3))) FROM numbers("number" = "10")`, Gives: "3",
		resolve: union[sketch.HLL](types.HLL, types.HLL),
	},
	{
		Names:   []string{"hll_union_agg"},
		Doc:     "hll_union_agg(h), or count(DISTINCT h), estimates the distinct values in the union of HLL sketches.",
		Example: `SELECT hll_union_agg(hll_hash(number % 3)) FROM numbers("number" = "10")`, Gives: "3",
		resolve: countHLLs,
	},
}

var (
	countBitmaps = union[sketch.Bitmap](types.Bitmap, types.BigInt)
	countHLLs    = union[sketch.HLL](types.HLL, types.BigInt)
)

// unary makes a resolver for a function of one argument.
func unary(resolve func(arg types.Type, distinct bool) *Function) resolver {
	return func(args []types.Type, distinct bool) *Function {
		if len(args) != 1 {
			return nil
		}
		return resolve(args[0], distinct)
	}
}
