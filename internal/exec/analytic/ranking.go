package analytic

import (
	"tidemark/internal/function/window"
	"tidemark/internal/vector"
)

// ranking computes the functions that depend only on where a row stands.
type ranking struct {
	*Evaluator
	function *window.Function
	// dense is the dense rank of the last row.
	dense  int64
	result vector.Vector
}

func (r *ranking) compute() (vector.Selection, error) {
	partitions, peers := r.partitions.spans, r.peers.spans
	switch r.function.Kind {
	case window.PercentRank:
		shares := r.result.ResetFloats(len(partitions))
		for i, partition := range partitions {
			shares[i] = float64(peers[i].start-partition.start) / float64(max(partition.end-partition.start-1, 1))
		}
	case window.CumeDist:
		shares := r.result.ResetFloats(len(partitions))
		for i, partition := range partitions {
			shares[i] = float64(peers[i].end-partition.start) / float64(partition.end-partition.start)
		}
	default:
		r.number(r.result.ResetInt64s(len(partitions)))
		r.result.FitBounds()
	}
	return vector.Selection{Vector: &r.result}, nil
}

func (r *ranking) number(numbers []int64) {
	partitions, peers := r.partitions.spans, r.peers.spans
	switch r.function.Kind {
	case window.RowNumber:
		for i, partition := range partitions {
			numbers[i] = int64(r.from + i - partition.start + 1)
		}
	case window.Rank:
		for i, partition := range partitions {
			numbers[i] = int64(peers[i].start - partition.start + 1)
		}
	case window.DenseRank:
		for i, partition := range partitions {
			if r.from+i == partition.start {
				r.dense = 0
			}
			if r.from+i == peers[i].start {
				r.dense++
			}
			numbers[i] = r.dense
		}
	default:
		for i, partition := range partitions {
			numbers[i] = bucketOf(int64(r.from+i-partition.start), int64(partition.end-partition.start), r.function.N)
		}
	}
}

// bucketOf deals rows, numbered from 0, into buckets, numbered from 1, of which the first have one more.
func bucketOf(row, rows, buckets int64) int64 {
	size, larger := rows/buckets, rows%buckets
	if row < larger*(size+1) {
		return row/(size+1) + 1
	}
	return (row-larger)/size + 1
}
