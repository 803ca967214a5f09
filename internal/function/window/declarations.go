package window

// fourthOfFive ends an example, and picks the row whose number is 3.
const fourthOfFive = ` AS w FROM numbers("number" = "5") ORDER BY number LIMIT 3, 1`

var declarations = []Declaration{
	{
		Names:   []string{"row_number"},
		Doc:     "row_number() numbers the rows of a partition from 1.",
		Example: "SELECT row_number() OVER (ORDER BY number DESC)" + fourthOfFive, Gives: "2",
		kind: RowNumber,
	},
	{
		Names:   []string{"rank"},
		Doc:     "rank() is one more than the number of rows that sort before this one.",
		Example: "SELECT rank() OVER (ORDER BY number DIV 3)" + fourthOfFive, Gives: "4",
		kind: Rank,
	},
	{
		Names:   []string{"dense_rank"},
		Doc:     "dense_rank() numbers the groups of rows that sort alike from 1.",
		Example: "SELECT dense_rank() OVER (ORDER BY number DIV 3)" + fourthOfFive, Gives: "2",
		kind: DenseRank,
	},
	{
		Names:   []string{"percent_rank"},
		Doc:     "percent_rank() is (rank - 1) / (rows - 1), or 0 in a partition of one row.",
		Example: "SELECT percent_rank() OVER (ORDER BY number)" + fourthOfFive, Gives: "0.75",
		kind: PercentRank,
	},
	{
		Names:   []string{"cume_dist"},
		Doc:     "cume_dist() is the share of the rows that do not sort after this one.",
		Example: "SELECT cume_dist() OVER (ORDER BY number)" + fourthOfFive, Gives: "0.8",
		kind: CumeDist,
	},
	{
		Names:   []string{"ntile"},
		Doc:     "ntile(n) deals the rows into n buckets numbered from 1, the larger ones first.",
		Example: "SELECT ntile(3) OVER (ORDER BY number)" + fourthOfFive, Gives: "2",
		kind: Ntile, fewest: 1, most: 1,
	},
	{
		Names:   []string{"lag"},
		Doc:     "lag(x [, n [, default]]) is x from n rows before, or from 1, and else the default or NULL.",
		Example: "SELECT lag(number, 2) OVER (ORDER BY number)" + fourthOfFive, Gives: "1",
		kind: Lag, fewest: 1, most: 3,
	},
	{
		Names:   []string{"lead"},
		Doc:     "lead(x [, n [, default]]) is x from n rows after, or from 1, and else the default or NULL.",
		Example: "SELECT lead(number, 2, -1) OVER (ORDER BY number)" + fourthOfFive, Gives: "-1",
		kind: Lead, fewest: 1, most: 3,
	},
	{
		Names:   []string{"first_value"},
		Doc:     "first_value(x [, skip_nulls]) is x from the first row of the frame.",
		Example: "SELECT first_value(nullif(number, 0), true) OVER (ORDER BY number)" + fourthOfFive, Gives: "1",
		kind: FirstValue, fewest: 1, most: 2,
	},
	{
		Names:   []string{"last_value"},
		Doc:     "last_value(x [, skip_nulls]) is x from the last row of the frame.",
		Example: "SELECT last_value(nullif(number, 3), true) OVER (ORDER BY number)" + fourthOfFive, Gives: "2",
		kind: LastValue, fewest: 1, most: 2,
	},
	{
		Names:   []string{"nth_value"},
		Doc:     "nth_value(x, n) is x from row n of the frame, counting from 1.",
		Example: "SELECT nth_value(number, 3) OVER (ORDER BY number)" + fourthOfFive, Gives: "2",
		kind: NthValue, fewest: 2, most: 2,
	},
}
