package exec

import (
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/storage/scan"
	"tidemark/internal/storage/segment"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

func (e *execution) scan(node *plan.Scan, next *stage) error {
	morsels, blocks, err := e.openTable(e, node, next)
	if err != nil {
		return err
	}
	return e.runPipeline(morsels, blocks)
}

func openStored(e *execution, node *plan.Scan, next *stage) (int, source, error) {
	if keyed := e.openKeyed(node, next); keyed != nil {
		return 1, keyed, nil
	}
	constraints, planned := e.constraintsOf(node), len(node.Constraints)
	constraints = append(constraints[:planned:planned], node.Table.Schema.WithDerived(constraints[planned:])...)
	share := e.shareOf(node)
	stored, err := share.Snapshot.Scan(e.ctx, node.Table, scan.Request{
		Columns: node.Positions, Constraints: constraints, Partitions: node.Partitions, Tombstones: node.Tombstones,
		AcrossPartitions: node.AcrossPartitions, Indexes: e.indexUse(node), Paths: node.Paths,
		Alternatives: node.Alternatives, Portion: share.Tablets,
	})
	if err != nil {
		return 0, nil, err
	}
	if use := e.cutoffs[node]; use.cutoff != nil && node.Read[use.positions[0]].Type.Class() == types.Integral {
		stored.Prefer(use.positions[0], use.keys[0].Descending)
	}
	blockCount, endCluster := stored.Morsels(), e.clusterEnds[node]
	if endCluster != nil && !stored.Cluster(len(e.workers)) {
		endCluster = nil
	}
	return max(blockCount, stored.Morsels()), func(w *worker) reader {
		blocks, s, morsel := stored.NewReader(), e.newScanner(node, w, blockCount, next), -1
		if endCluster == nil && s.cutter == nil && blockCount >= leastPooledScan {
			s.trickles = new(tricklePool)
		}
		var sieveFor func(settled uint64) *sieve
		if node.Indexed != nil {
			sieveFor = e.residualSieves(node, w, blockCount, s.sieve)
		}
		return func() (bool, error) {
			block, err := blocks.Next()
			if err == nil {
				err = s.trickles.endBlock(s.next, block == nil)
			}
			if err == nil && endCluster != nil && morsel >= 0 && (block == nil || block.Morsel != morsel) {
				err = endCluster(w)
			}
			if block == nil || err != nil {
				return false, err
			}
			if morsel = block.Morsel; sieveFor != nil {
				s.sieve = sieveFor(block.Settled)
			}
			return true, s.push(block.Len, block.Live, block)
		}
	}, nil
}

// scanBlock is some rows of a scan. Its columns are read only if they are asked for.
type scanBlock interface {
	Column(column int) (*vector.Vector, error)
	// Zone bounds a column without reading it, if it can.
	Zone(column int) (zone segment.Zone, known bool)
	// ZonesAreTight reports whether some row, live or not, attains each end of a zone of integers.
	ZonesAreTight() bool
}

// scanner filters blocks. It reads a column only while some row of the block survives.
type scanner struct {
	cutter      *cutter
	sieve       *sieve
	summarizers []summarizer // by column, or nil
	columns     []*vector.Vector
	thinner     thinner
	trickles    *tricklePool // nil if rows must not wait
	next        operator
}

func (e *execution) newScanner(node *plan.Scan, w *worker, morsels int, next *stage) *scanner {
	s := &scanner{sieve: e.newSieve(node, w, morsels), columns: make([]*vector.Vector, node.Produced), next: next.nestsOn(w, hasNested(node.Read))}
	s.cutter = e.cutoffs[node].newCutter()
	if node.Summaries != nil {
		s.summarizers = make([]summarizer, node.Produced)
		for i, column := range node.Columns() {
			s.summarizers[i].kind, s.summarizers[i].class = node.Summaries[column.ID], column.Type.Class()
		}
	}
	return s
}

func (s *scanner) push(rows int, live vector.Mask, block scanBlock) (err error) {
	if rows == 0 || s.cutter.excludes(block) {
		return nil
	}
	if live, err = s.cutter.narrow(rows, live, block); err != nil || live != nil && !live.Any() {
		return err
	}
	if live, err = s.sieve.apply(vector.Batch{Len: rows, Live: live}, block); err != nil || live != nil && !live.Any() {
		return err
	}
	switch block := block.(type) {
	case *scan.Block:
		block.Wanted = live
	case plan.FileReader:
		block.Want(live)
	}
	for i := range s.columns {
		if s.summarizers != nil && s.summarizers[i].kind != 0 {
			s.columns[i], err = s.summarizers[i].column(i, rows, live, block)
		} else {
			s.columns[i], err = block.Column(i)
		}
		if err != nil {
			return err
		}
	}
	if s.trickles.take(s.columns, rows, live) {
		return nil
	}
	return s.thinner.push(s.next, s.columns, rows, live)
}

// values keeps the order of its rows.
func (e *execution) values(node *plan.Values, next *stage) error {
	builders := make([]vector.Builder, len(node.Output))
	batch := vector.Batch{Columns: make([]*vector.Vector, len(builders))}
	return e.caller().eachRange(len(node.Rows), func(from, to int) error {
		for i, column := range node.Output {
			builders[i].Reset(column.Type.Class())
			for _, row := range node.Rows[from:to] {
				value, err := expr.Value(row[i])
				if err != nil {
					return err
				}
				builders[i].AppendValue(value)
			}
			batch.Columns[i] = builders[i].View()
		}
		batch.Len = to - from
		return next.on(e.caller())(&batch)
	})
}

func (e *execution) numbers(node *plan.Numbers, next *stage) error {
	return e.runRanges(int(node.Count), func(w *worker) func(from, to int) error {
		batch := vector.Batch{Columns: vector.NewVectors(len(node.Output))}
		return func(from, to int) error {
			batch.Len = to - from
			for _, column := range batch.Columns {
				numbers := column.ResetInt64s(batch.Len)
				for i := range numbers {
					numbers[i] = int64(from + i)
				}
				column.Min, column.Max = int64(from), int64(to-1)
			}
			return next.on(w)(&batch)
		}
	})
}
