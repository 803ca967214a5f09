package aggregate

import (
	"tidemark/internal/types"
)

var declarations = []declaration{
	declare("count", "(* or [DISTINCT] x, ...)", "The number of rows, of values, or of distinct values. 0 for none.",
		"count(DISTINCT number % 3)", "3", resolveCount),
	declare("multi_distinct_count", "(x, ...)", "The same as count(DISTINCT x, ...).", "multi_distinct_count(number % 4)", "4",
		func(args []types.Type, _ bool) *Function { return resolveCount(args, true) }),
	declare("approx_count_distinct ndv", "(x)", "The number of distinct values: exact up to 256, then within about 1%.",
		"approx_count_distinct(number % 3)", "3", unary(resolveEstimate)),
	declare("sum", "([DISTINCT] x)", "The total. One that its type cannot hold is an error.", "sum(number)", "45", total(false)),
	declare("sum0", "([DISTINCT] x)", "As sum, but 0 for no values.", "sum0(if(number > 20, number, NULL))", "0", resolveSum0),
	declare("avg", "([DISTINCT] x)", "The mean: a DECIMAL of at least four decimals for a DECIMAL, else a DOUBLE.",
		"avg(number)", "4.5", total(true)),
	declare("avg_weighted", "(x, weight)", "The total of x times weight, over that of the weights; NULL if that is 0.",
		"avg_weighted(number, number % 2)", "5", ofDoubles(2, func() State { return new(weightedAverages) })),
	declare("min", "(x)", "The least value.", "min(number)", "0", ordered(false)),
	declare("max", "(x)", "The greatest value.", "max(number)", "9", ordered(true)),
	declare("any_value", "(x)", "One of the values.", "any_value(number DIV 10)", "0",
		unary(func(arg types.Type, _ bool) *Function { return extreme(arg, false) })),
	declare("min_by", "(x, key)", "x in the row with the least key; on a tie, in any of them.",
		"min_by(number, abs(number - 6))", "6", byKey(false)),
	declare("max_by", "(x, key)", "x in the row with the greatest key; on a tie, in any of them.",
		"max_by(number, number % 7)", "6", byKey(true)),

	declare("variance var_pop variance_pop", "(x)", "The variance of a population.", "variance(number)", "8.25",
		resolveVariance(population, false)),
	declare("var_samp variance_samp", "(x)", "The variance of a sample; NULL for one value.", "round(var_samp(number), 3)", "9.167",
		resolveVariance(sample, false)),
	declare("stddev stddev_pop std", "(x)", "The standard deviation of a population.", "stddev(number % 2)", "0.5",
		resolveVariance(population, true)),
	declare("stddev_samp", "(x)", "The standard deviation of a sample; NULL for one value.", "round(stddev_samp(number), 3)", "3.028",
		resolveVariance(sample, true)),
	declare("covar covar_pop", "(x, y)", "The covariance of a population.", "covar(number, -2 * number)", "-16.5",
		resolveCovariance(population)),
	declare("covar_samp", "(x, y)", "The covariance of a sample; NULL for one pair.", "covar_samp(number, 9 * (number % 2))", "2.5",
		resolveCovariance(sample)),
	declare("corr", "(x, y)", "Pearson's correlation; 0 if x or y does not vary.", "corr(number, 7 - number)", "-1",
		ofDoubles(2, newCorrelations)),
	declare("percentile", "(x, fraction)",
		"The value at a constant fraction of the way from the least to the greatest, interpolated between neighbours.",
		"percentile(number, 0.25)", "2.25", percentile(false)),
	declare("median", "(x)", "The same as percentile(x, 0.5).", "median(number)", "4.5",
		ofDoubles(1, func() State { return &percentiles{fraction: 0.5} })),
	declare("percentile_approx", "(x, fraction [, compression])",
		"As percentile, but in bounded memory. Past 7 times the compression (100 to 10000, by default 1000) values it is an estimate.",
		"percentile_approx(number, 0.75)", "6.75", percentile(true)),

	declare("group_concat", "([DISTINCT] x [, separator] [ORDER BY ...])",
		"The values joined by a constant separator, a comma by default. It may also come last, after SEPARATOR.",
		"group_concat(DISTINCT number % 3, '/' ORDER BY number % 3 DESC)", "2/1/0", resolveConcat),
	declare("bool_and", "(condition)", "Whether the condition is always true.", "bool_and(number < 9)", "0", logical(false)),
	declare("bool_or", "(condition)", "Whether the condition is ever true.", "bool_or(number = 9)", "1", logical(true)),
	declare("group_bit_and", "(n)", "The bits that are set in every integer.", "group_bit_and(number + 16)", "16",
		bitwise(bitRule{flip: allBits, keeps: allBits})),
	declare("group_bit_or", "(n)", "The bits that are set in any integer.", "group_bit_or(number)", "15",
		bitwise(bitRule{keeps: allBits})),
	declare("group_bit_xor", "(n)", "The bits that are set an odd number of times.", "group_bit_xor(number)", "1",
		bitwise(bitRule{})),
	declare("window_funnel", "(seconds, mode, t, condition, ...)",
		"How many of up to 64 conditions are met by rows in order of t, within so many seconds of the first. "+
			"Mode default ignores other rows, deduplication stops at a repeat of a step, fixed stops at any other row, "+
			"and increase needs t to rise.",
		"window_funnel(300, 'default', minutes_add('2031-05-17', number), number = 1, number = 4, number = 8)", "2", resolveFunnel),
	declare("retention", "(condition, ...)",
		"An array with a flag for each of up to 63 conditions: whether some row meets it, and some row meets the first.",
		"retention(number = 1, number = 20, number = 5)", "[1, 0, 1]", resolveRetention),

	declare("collect_list group_array", "(x [, limit])", "The array of the values, or of a constant number of them at most, in any order; `[]` for none.",
		"array_sort(collect_list(nullif(number DIV 3, 1)))", "[0, 0, 0, 2, 2, 2, 3]", collect(false)),
	declare("collect_set group_uniq_array", "(x [, limit])", "As collect_list, but of the distinct values.",
		"array_sort(collect_set(number % 3))", "[0, 1, 2]", collect(true)),
	declare("array_agg", "([DISTINCT] x [ORDER BY ...])", "As collect_list, but it keeps NULLs, and may have an order.",
		"array_sort(array_agg(DISTINCT nullif(number % 3, 1)))", "[null, 0, 2]", unary(resolveArrayAgg)),
	declare("map_agg", "(key, value)", "The map of the pairs, NULLs too, in any order. A key that repeats has any of its values.",
		"map_agg(number, number * number)[7]", "49", resolveMapAgg),
	declare("json_arrayagg", "([DISTINCT] x)", "The JSON array of the values, NULLs too, in any order. Each is as `to_json` makes it.",
		"json_arrayagg(DISTINCT number DIV 10)", "[0]", resolveJSONAgg(types.Array)),
	declare("json_objectagg", "(key, value)", "As map_agg, but a JSON object. A key may not be NULL.",
		"json_objectagg(number, number * number)->'$.\"7\"'", "49", resolveJSONAgg(types.Map)),
	declare("topn_array", "(x, n)", "The n most frequent values, from the most frequent down; on a tie, the least first. n is a constant.",
		"topn_array(least(number, 6), 2)", "[6, 0]", resolveTopN),
	declare("percentile_array", "(x, fractions)", "The percentile for each of a constant array of fractions.",
		"percentile_array(number, [0.25, 1])", "[2.25, 9]", resolvePercentileArray),

	declare("bitmap_agg", "(n)", "The set of the integers that are not negative.", "bitmap_to_string(bitmap_agg(number - 7))", "0,1,2",
		unary(resolveCollect)),
	declare("bitmap_union", "(bitmap)", "The members of any of the sets.",
		"bitmap_to_string(bitmap_union(to_bitmap(number % 3)))", "0,1,2", bitmapUnion(types.Bitmap)),
	declare("bitmap_intersect", "(bitmap)", "The members of all the sets; empty for none.",
		"bitmap_to_string(bitmap_intersect(bitmap_or(to_bitmap(number), to_bitmap(4))))", "4",
		union[intersection](types.Bitmap, types.Bitmap)),
	declare("bitmap_union_count", "(bitmap)", "The number of members of the union, as is count(DISTINCT bitmap).",
		"bitmap_union_count(to_bitmap(number % 3))", "3", countBitmaps),
	declare("intersect_count", "(bitmap, x, value, ...)", "The number of members that occur with each of these constant values of x.",
		"intersect_count(to_bitmap(number % 6), number DIV 5, 0, 1)", "4", resolveIntersectCount),
	declare("hll_union hll_raw_agg", "(hll)", "The sketch of the values of all the sketches.",
		"hll_cardinality(hll_union(hll_hash(number % 3)))", "3", hllUnion(types.HLL)),
	declare("hll_union_agg", "(hll)", "The number of distinct values in the union, as is count(DISTINCT hll).",
		"hll_union_agg(hll_hash(number % 3))", "3", countHLLs),
}

var (
	countBitmaps = bitmapUnion(types.BigInt)
	countHLLs    = hllUnion(types.BigInt)
)

// The types that most signatures use.
var (
	booleanType = types.Of(types.Boolean)
	bigintType  = types.Of(types.BigInt)
	doubleType  = types.Of(types.Double)
	stringType  = types.Of(types.String)
	bitmapType  = types.Of(types.Bitmap)
)

func isSketch(t types.Type) bool { return t.Kind.IsSketch() }

func isUnordered(t types.Type) bool { return t.Kind.IsNested() && !t.IsComparable() }

// isNumber reports whether values of type t can be read as numbers.
func isNumber(t types.Type) bool {
	return t.Kind <= types.Decimal || t.Kind.IsFloat() || t.Kind.IsString()
}

// unary makes a resolver for a function of one argument.
func unary(resolve func(arg types.Type, distinct bool) *Function) resolver {
	return func(args []types.Type, distinct bool) *Function {
		if len(args) != 1 {
			return nil
		}
		return resolve(args[0], distinct)
	}
}
