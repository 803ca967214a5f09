package analytic

import (
	"tidemark/internal/function/window"
	"tidemark/internal/storage/merge"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// contest takes the rows of a partition for those of one key of a Unique table, in arrival order.
type contest struct {
	*Evaluator
	// sequence lists the columns that rank rows, and deletes is the one that marks tombstones.
	sequence []int
	deletes  int
	// holder is the position of the row that holds the key of the partition which ends at end.
	holder, end int

	arrivals, holders, ahead cursor
	later, earlier           []*vector.Vector
	results                  vector.Builder
}

func (e *Evaluator) newContest(call Call) computation {
	reader := cursor{evaluator: e}
	c := &contest{Evaluator: e, sequence: call.Args, arrivals: reader, holders: reader, ahead: reader}
	if call.Function.Kind == window.UniqueWinner {
		e.needsPeers = true
		return c.winners
	}
	c.deletes, c.sequence = call.Args[0], call.Args[1:]
	return c.verdicts
}

// judge returns the verdict on the row at a position against the holder.
func (c *contest) judge(rows *cursor, position int) (merge.Verdict, error) {
	later, err := rows.seek(position)
	if err != nil {
		return 0, err
	}
	earlier, err := c.holders.seek(c.holder)
	if err != nil {
		return 0, err
	}
	c.later, c.earlier = c.later[:0], c.earlier[:0]
	for _, column := range c.sequence {
		c.later, c.earlier = append(c.later, later.columns[column]), append(c.earlier, earlier.columns[column])
	}
	return merge.Judge(c.later, position-later.start, c.earlier, c.holder-earlier.start), nil
}

func (c *contest) verdicts() (vector.Selection, error) {
	c.results.Reset(types.Bytes)
	for i, partition := range c.partitions.spans {
		word, err := c.arrive(c.from+i, partition)
		if err != nil {
			return vector.Selection{}, err
		}
		c.results.AppendValue(types.Value{Bytes: word})
	}
	return vector.Selection{Vector: c.results.View()}, nil
}

func (c *contest) arrive(position int, partition span) (word string, _ error) {
	if position == partition.start {
		c.holder = position
		return window.First, nil
	}
	verdict, err := c.judge(&c.arrivals, position)
	switch {
	case err != nil:
		return "", err
	case verdict == merge.Newer:
		c.holder = position
		return window.NewerSequence, nil
	case verdict.Wins():
		c.holder = position
		return window.Tie, nil
	}
	held, err := c.holders.seek(c.holder)
	if err != nil {
		return "", err
	}
	if signs, row := held.columns[c.deletes], c.holder-held.start; !signs.IsNull(row) && signs.Int(row) != 0 {
		return window.Deleted, nil
	}
	return window.Late, nil
}

// winners marks the row that is left in the end, and those of its peers that would be if they came last.
func (c *contest) winners() (vector.Selection, error) {
	c.results.Reset(types.Integral)
	marks := c.results.ExtendInts(c.to - c.from)
	for i, partition := range c.partitions.spans {
		if err := c.findWinner(partition); err != nil {
			return vector.Selection{}, err
		}
		position, peers := c.from+i, c.peers.spans[i]
		wins := position == c.holder
		if !wins && peers.start <= c.holder && c.holder < peers.end {
			verdict, err := c.judge(&c.arrivals, position)
			if err != nil {
				return vector.Selection{}, err
			}
			wins = verdict.Wins()
		}
		if marks[i] = 0; wins {
			marks[i] = 1
		}
	}
	return vector.Selection{Vector: c.results.View()}, nil
}

func (c *contest) findWinner(partition span) error {
	if partition.end == c.end {
		return nil
	}
	c.holder, c.end = partition.start, partition.end
	for position := partition.start + 1; position < partition.end; position++ {
		verdict, err := c.judge(&c.ahead, position)
		if err != nil {
			return err
		}
		if verdict.Wins() {
			c.holder = position
		}
	}
	return nil
}
