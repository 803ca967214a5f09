package window

// mostSequences is more than the columns of a table.
const mostSequences = 1 << 12

var declarations = []declaration{
	declare("row_number", "()", "The number of the row in its partition, from 1.",
		"row_number() OVER (ORDER BY number DESC)", "4, 3, 2, 1", RowNumber, 0, 0),
	declare("rank", "()", "One more than the number of rows that sort before this one.",
		"rank() OVER (ORDER BY number DIV 3)", "1, 1, 1, 4", Rank, 0, 0),
	declare("dense_rank", "()", "The number of this group of rows that sort alike, from 1.",
		"dense_rank() OVER (ORDER BY number DIV 3)", "1, 1, 1, 2", DenseRank, 0, 0),
	declare("percent_rank", "()", "(rank - 1) / (rows - 1), or 0 in a partition of one row.",
		"percent_rank() OVER (ORDER BY number DIV 3)", "0, 0, 0, 1", PercentRank, 0, 0),
	declare("cume_dist", "()", "The share of the rows that do not sort after this one.",
		"cume_dist() OVER (ORDER BY number)", "0.25, 0.5, 0.75, 1", CumeDist, 0, 0),
	declare("ntile", "(n)", "The bucket, from 1, when the rows are dealt into n, the larger ones first.",
		"ntile(3) OVER (ORDER BY number)", "1, 1, 2, 3", Ntile, 1, 1),
	declare("lag", "(x [, n [, default]])", "x from n rows before, by default 1; else the default, or NULL.",
		"lag(number, 2) OVER (ORDER BY number)", "NULL, NULL, 0, 1", Lag, 1, 3),
	declare("lead", "(x [, n [, default]])", "x from n rows after, by default 1; else the default, or NULL.",
		"lead(number, 2, -1) OVER (ORDER BY number)", "2, 3, -1, -1", Lead, 1, 3),
	declare("first_value", "(x [, skip_nulls])", "x from the first row of the frame.",
		"first_value(nullif(number, 0), true) OVER (ORDER BY number)", "NULL, 1, 1, 1", FirstValue, 1, 2),
	declare("last_value", "(x [, skip_nulls])", "x from the last row of the frame.",
		"last_value(nullif(number, 3), true) OVER (ORDER BY number)", "0, 1, 2, 2", LastValue, 1, 2),
	declare("nth_value", "(x, n)", "x from row n of the frame, counting from 1.",
		"nth_value(number, 3) OVER (ORDER BY number)", "NULL, NULL, 2, 2", NthValue, 2, 2),
	declare("unique_verdict", "(deletes [, sequence, ...])", "What a Unique table does with the row, if those of the partition arrive for one key in this "+
		"order. It wins as first, newer sequence or tie. It loses as late or, if a row that deletes holds the key, as deleted.",
		"unique_verdict(number = 2, number % 3) OVER (ORDER BY number)", "first, newer sequence, newer sequence, deleted", UniqueVerdict, 1, mostSequences),
	declare("unique_winner", "([sequence, ...])", "Whether a Unique table is left with the row, if those of the partition arrive for one key in this order. "+
		"Among rows that sort alike, it is true of each that would be left if it came last.",
		"unique_winner(number % 2) OVER (ORDER BY number)", "0, 0, 0, 1", UniqueWinner, 0, mostSequences),
}
