package randsql

// form is one way to build a value. Each letter of args is an argument: a kind, or one of those
// below. The pattern is as for fill.
type form struct{ args, pattern string }

const (
	ofResult    = 'r' // a value of the result's kind
	ofAny       = 'x' // a value of any kind, the same one throughout the form
	anyLiteral  = 'l' // a literal of that kind
	anyColumn   = 'c' // a column of that kind, if there is one
	smallCount  = 'n' // a literal from 1 to 4
	likePattern = 'p'
	comparator  = 'o'
)

// commonForms give any exact kind.
var commonForms = []form{
	{"rr", "coalesce($1, $2)"},
	{"rr", "ifnull($1, $2)"},
	{"rr", "nullif($1, $2)"},
	{"brr", "if($1, $2, $3)"},
	{"br", "CASE WHEN $1 THEN $2 END"},
	{"brbrr", "CASE WHEN $1 THEN $2 WHEN $3 THEN $4 ELSE $5 END"},
	{"xlrr", "CASE $1 WHEN $2 THEN $3 ELSE $4 END"},
	{"rr", "greatest($1, $2) => if($1 IS NULL OR $2 IS NULL, NULL, greatest($1, $2))"},
	{"rrrn", "[$1, $2, $3][$4]"},
	{"rrr", "array_max([$1, $2, $3]) => list_max([$1, $2, $3])"},
	{"rrrn", "array_sort([$1, $2, $3])[$4] => list_sort([$1, $2, $3], 'ASC', 'NULLS FIRST')[$4]"},
	{"rx", "struct_element(named_struct('p', $1, 'q', $2), 'p') => struct_extract({'p': $1, 'q': $2}, 'p')"},
	{"rrn", "map(1, $1, 2, $2)[$3] => [$1, $2][$3]"},
	{"rr", "least($1, $2) => if($1 IS NULL OR $2 IS NULL, NULL, least($1, $2))"},
}

// simpleTests are the conditions that a scan can use to skip rows.
var simpleTests = []form{
	{"col", "($1 $2 $3)"},
	{"col", "($1 $2 $3)"},
	{"loc", "($1 $2 $3)"},
	{"coc", "($1 $2 $3)"},
	{"c", "($1 IS NULL)"},
	{"c", "($1 IS NOT NULL)"},
	{"clll", "($1 IN ($2, $3, $4))"},
	{"cll", "($1 NOT IN ($2, $3))"},
	{"cll", "($1 BETWEEN $2 AND $3)"},
	{"cl", "($1 <=> $2) => ($1 IS NOT DISTINCT FROM $2)"},
}

var connectives = []form{
	{"bb", "($1 AND $2)"},
	{"bb", "($1 OR $2)"},
	{"bb", "($1 OR $2)"},
	{"b", "(NOT $1)"},
	{"bbb", "($1 AND $2 OR $3 AND $1)"},
	{"bbbb", "($1 AND $2 OR $3 AND $4)"},
}

// A factor is always small, so that nothing overflows.
var forms = map[kind][]form{
	integer: {
		{"ii", "($1 + $2)"},
		{"ii", "($1 - $2)"},
		{"in", "($1 + $2)"},
		{"in", "($1 * $2)"},
		{"ii", "($1 * ($2 % 5))"},
		{"ii", "($1 % $2) => ($1 % nullif($2, 0))"},
		{"ii", "($1 DIV $2) => ($1 // nullif($2, 0))"},
		{"ii", "($1 & $2)"},
		{"ii", "($1 | $2)"},
		{"i", "(- $1)"},
		{"i", "abs($1)"},
		{"iin", "array_sum(array_map(e_ -> e_ + $3, [$1, $2])) => coalesce($1 + $2 + 2 * $3, $1 + $3, $2 + $3)"},
		{"xxc", "array_count(e_ -> e_ < $3, [$1, $2]) => (if($1 < $3, 1, 0) + if($2 < $3, 1, 0))"},
		{"b", "CAST($1 AS INT)"},
		{"d", "CAST($1 AS BIGINT) => CAST(trunc($1) AS BIGINT)"},
		{"f", "CAST($1 AS BIGINT) => CAST(trunc($1) AS BIGINT)"},
		{"d", "CAST(floor($1) AS BIGINT)"},
		{"d", "CAST(round($1) AS BIGINT)"},
		{"f", "CAST(ceil($1) AS BIGINT)"},
		{"s", "length($1) => strlen($1)"},
		{"s", "char_length($1)"},
		{"ss", "instr($1, $2)"},
		{"t", "year($1)"},
		{"t", "month($1)"},
		{"t", "dayofyear($1)"},
		{"t", "weekday($1) => (isodow($1) - 1)"},
		{"m", "hour($1)"},
		{"m", "extract(DAY FROM $1) => day($1)"},
		{"tt", "datediff($1, $2) => date_diff('day', $2, $1)"},
	},
	decimal: {
		{"dd", "($1 + $2)"},
		{"dd", "($1 - $2)"},
		{"di", "($1 * ($2 % 5))"},
		{"dn", "($1 + $2)"},
		{"dn", "($1 % $2)"},
		{"dn", "coalesce($1, $2)"},
		{"d", "CAST($1 * 0.35 AS DECIMAL(18,2))"},
		{"d", "CAST(round($1, 1) AS DECIMAL(18,2))"},
		{"d", "(- $1)"},
		{"d", "abs($1)"},
		{"i", "CAST($1 AS DECIMAL(18,2))"},
	},
	double: {
		{"ff", "($1 + $2)"},
		{"fi", "($1 - $2)"},
		{"fn", "($1 * $2)"},
		{"bfi", "if($1, $2, $3)"},
		{"f", "abs($1)"},
		{"f", "floor($1)"},
		{"i", "($1 / 4)"},
		{"i", "CAST($1 AS DOUBLE)"},
	},
	varchar: {
		{"ss", "concat($1, $2) => ($1 || $2)"},
		{"ss", "concat_ws('-', $1, $2)"},
		{"s", "upper($1)"},
		{"s", "lower($1)"},
		{"s", "trim($1)"},
		{"s", "reverse($1)"},
		{"snn", "substring($1, $2, $3)"},
		{"sn", "left($1, $2)"},
		{"sn", "right($1, $2)"},
		{"sn", "lpad($1, $2, 'xy')"},
		{"s", "replace($1, 'a', 'ba')"},
		{"i", "CAST($1 AS VARCHAR)"},
		{"t", "CAST($1 AS VARCHAR)"},
		{"m", "date_format($1, '%Y/%m %H') => strftime($1, '%Y/%m %H')"},
	},
	date: {
		{"ti", "date_add($1, INTERVAL ($2 % 40) DAY) => CAST($1 + INTERVAL ($2 % 40) DAY AS DATE)"},
		{"tn", "($1 - INTERVAL $2 MONTH) => CAST($1 - INTERVAL $2 MONTH AS DATE)"},
		{"t", "date_trunc($1, 'month') => CAST(date_trunc('month', $1) AS DATE)"},
		{"t", "last_day($1)"},
		{"m", "CAST($1 AS DATE)"},
	},
	datetime: {
		{"mi", "($1 + INTERVAL ($2 % 40) HOUR)"},
		{"mn", "($1 + INTERVAL $2 YEAR)"},
		{"m", "date_trunc('week', $1)"},
		{"t", "CAST($1 AS DATETIME)"},
		{"mt", "coalesce($1, $2)"},
	},
	boolean: {
		{"xox", "($1 $2 $3)"},
		{"xol", "($1 $2 $3)"},
		{"iod", "($1 $2 $3)"},
		{"dod", "($1 * 0.5 $2 $3)"},
		{"id", "($1 IN (2, $2, 0.5))"},
		{"tm", "($1 BETWEEN $2 AND '2024-06-01 12:00:00') => ($1 BETWEEN $2 AND TIMESTAMP '2024-06-01 12:00:00')"},
		{"to", "(year($1) $2 2024)"},
		{"mot", "(date($1) $2 $3) => (CAST($1 AS DATE) $2 $3)"},
		{"mo", "(date_trunc('month', $1) $2 DATE '2024-03-01')"},
		{"fod", "($1 $2 $3)"},
		{"iof", "($1 $2 $3)"},
		{"tom", "($1 $2 $3)"},
		{"to", "($1 $2 '2024-03-31')"},
		{"xx", "($1 <=> $2) => ($1 IS NOT DISTINCT FROM $2)"},
		{"x", "($1 IS NULL)"},
		{"x", "($1 IS NOT NULL)"},
		{"xxl", "($1 IN ($2, $3))"},
		{"xl", "($1 IN ($2, NULL))"},
		{"xl", "($1 NOT IN ($2, NULL))"},
		{"xxx", "($1 NOT BETWEEN $2 AND $3)"},
		{"sp", "($1 LIKE $2)"},
		{"sp", "($1 NOT LIKE $2)"},
		{"ss", "($1 LIKE $2)"},
		{"s", "($1 REGEXP '^a.*[b2]$') => regexp_matches($1, '^a.*[b2]$')"},
		{"ss", "starts_with($1, $2)"},
		{"bb", "($1 XOR $2) => ($1 <> $2)"},
		{"b", "($1 IS TRUE)"},
		{"b", "($1 IS NOT FALSE)"},
	},
	inexact: {
		{"ii", "($1 / $2) => ($1 / nullif($2, 0))"},
		{"dd", "($1 / $2) => ($1 / nullif($2, 0))"},
		{"fi", "($1 / $2) => ($1 / nullif($2, 0))"},
		{"i", "sqrt(abs($1))"},
	},
}

// An aggregate's pattern has $9 where OVER may follow the call.
var (
	commonAggregates = []form{{"r", "min($1)$9"}, {"r", "max($1)$9"}}

	aggregates = map[kind][]form{
		integer: {
			{"", "count(*)$9"},
			{"", "count(*)$9"},
			{"x", "count($1)$9"},
			{"i", "sum($1)$9 => CAST(sum($1)$9 AS BIGINT)"},
			{"i", "sum($1)$9 => CAST(sum($1)$9 AS BIGINT)"},
			{"i", "group_bit_xor($1)$9 => bit_xor($1)$9"},
		},
		decimal: {{"d", "sum($1)$9"}},
		double:  {{"f", "sum($1)$9"}},
		boolean: {{"b", "bool_and($1)$9"}, {"b", "bool_or($1)$9"}},
		inexact: {
			{"i", "avg($1)$9"},
			{"d", "avg($1)$9"},
			{"f", "avg($1)$9"},
			{"f", "stddev($1)$9 => stddev_pop($1)$9"},
			{"f", "var_samp($1)$9"},
			{"f", "median($1)$9"},
		},
	}

	// groupAggregates are not used with OVER.
	groupAggregates = map[kind][]form{
		integer: {
			{"x", "count(DISTINCT $1)"},
			{"xi", "count(DISTINCT $1, $2) => count(DISTINCT if($1 IS NULL OR $2 IS NULL, NULL, row($1, $2)))"},
			{"i", "sum(DISTINCT $1) => CAST(sum(DISTINCT $1) AS BIGINT)"},
		},
		decimal: {{"d", "sum(DISTINCT $1)"}},
		varchar: {{"s", "group_concat($1, '/' ORDER BY concat($1, '') DESC) => string_agg($1, '/' ORDER BY $1 || '' DESC)"}},
		inexact: {{"i", "avg(DISTINCT $1)"}},
	}
)

// rankings give peers one value, so they need no total order.
var rankings = map[kind][]form{
	integer: {{"", "rank()$9"}, {"", "dense_rank()$9"}},
	inexact: {{"", "percent_rank()$9"}, {"", "cume_dist()$9"}},
}

// These need a total order. Only framedPositions take a frame.
var (
	numberings = []form{
		{"", "row_number()$9"},
		{"", "row_number()$9"},
		{"n", "ntile($1)$9"},
		{"in", "lead($1, $2, 0)$9"},
	}
	offsets         = []form{{"r", "lag($1)$9"}, {"rn", "lag($1, $2)$9"}, {"rn", "lead($1, $2)$9"}}
	framedPositions = []form{
		{"r", "first_value($1)$9"},
		{"r", "last_value($1)$9"},
		{"r", "first_value($1, true)$9 => first_value($1 IGNORE NULLS)$9"},
		{"r", "last_value($1, true)$9 => last_value($1 IGNORE NULLS)$9"},
		{"rn", "nth_value($1, $2)$9"},
	}
)
