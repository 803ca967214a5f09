package exec

import (
	"slices"

	"tidemark/internal/vector"
)

const (
	// A block of which fewer than one row in trickleRatio survives is a trickle.
	trickleRatio = 20
	// leastPooledScan is the fewest blocks of a scan that pools its trickles.
	leastPooledScan = 8
	// Trickles go on together once they have pooledRows rows, or once a scan has read pooledBlocks blocks
	// since the first, which bounds how long a LIMIT waits for them.
	pooledRows, pooledBlocks = vector.BatchRows / 4, 64
)

// tricklePool collects the few rows that a long scan keeps of each block into larger batches, which spares
// the operators above their cost for each batch. It asks for a block's rows from memory at once, and copies
// them only when the next block has been filtered.
type tricklePool struct {
	// copier is nil before the first trickle, and after the last block.
	*copier
	// waiting holds the frozen columns of the last trickle, whose rows are the copier's chosen ones.
	waiting []*vector.Vector
	live    vector.Mask
	bytes   int
	// blocks counts those read since the first of the pool's rows. It is 0 while there are none.
	blocks int
	out    vector.Batch
}

// take reports whether it has taken the live rows of a block.
func (p *tricklePool) take(columns []*vector.Vector, rows int, live vector.Mask) bool {
	if p == nil || live == nil || live.Count()*trickleRatio >= rows || slices.ContainsFunc(columns, func(v *vector.Vector) bool { return v.ID == 0 }) {
		return false
	}
	if p.copier == nil {
		p.copier = copiers.Get().(*copier)
	}
	if p.blocks == 0 {
		p.reset(columns)
		p.blocks = 1
	}
	p.settle()
	p.waiting, p.live = append(p.waiting, columns...), p.live.CopyOfLive(live, rows)
	p.rows += p.selector.Choose(p.live)
	p.selector.Prefetch(columns)
	return true
}

func (p *tricklePool) settle() {
	p.bytes = 0
	for i, column := range p.waiting {
		p.append(p.builders[i], column, false)
		p.bytes += p.builders[i].Size()
	}
	p.waiting = p.waiting[:0]
}

// endBlock follows each block. It passes the rows on when they are due.
func (p *tricklePool) endBlock(next operator, last bool) error {
	if p == nil || p.copier == nil {
		return nil
	}
	if last {
		defer p.close()
	}
	if p.blocks == 0 {
		return nil
	}
	if p.blocks++; !last && p.blocks <= pooledBlocks && p.rows < pooledRows && p.bytes < gatheredBytes {
		return nil
	}
	p.settle()
	p.out.Columns, p.out.Len, p.blocks = p.out.Columns[:0], p.rows, 0
	for _, builder := range p.builders {
		p.out.Columns = append(p.out.Columns, builder.View())
	}
	return next(&p.out)
}

func (p *tricklePool) close() {
	copiers.Put(p.copier)
	p.copier = nil
}
