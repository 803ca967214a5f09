package storage

import (
	"cmp"
	"context"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/merge"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
	"tidemark/internal/vector"
)

// rewrite makes one rowset of several, or of unsorted rows. Loads, flushes and compactions are all
// rewrites.
type rewrite struct {
	store  *Store
	schema *catalog.Schema
	// inputs are neighbours, in arrival order.
	inputs []*rowset.Rowset
	// resident keeps the output in memory.
	resident bool
	// staged says that the rows have no version yet.
	staged bool
	// expired is the version up to which tombstones are dropped.
	expired uint64
	// appetite says in what shape a segment may be, and still be kept.
	appetite appetite
	// provisional leaves the output uncompressed.
	provisional bool
	// syncer is set for the output of a load that has several runs. That is not cached either.
	syncer *segment.Syncer
	// hasty marks such output that overlaps other runs, and so will be merged.
	hasty bool
	// inherits is set if some of the rows may have an inherited sequence.
	inherits bool
	// pace, if set, is called between steps and may wait.
	pace func()
	// missed holds the erasures that were applied to the inputs since they were claimed. The tablet's
	// edit lock guards it.
	missed []*rowset.State

	// count, if set, is told of the rows that were merged away.
	count func(merge.Tally)

	writer  *segment.Writer
	output  *rowset.Rowset
	columns []vector.Selection
	// overflow is a SUM column that made output repeat its keys.
	overflow *catalog.Column
}

// storedColumns returns the positions of the columns that writers supply, and perhaps of the version.
func storedColumns(schema *catalog.Schema, withVersion bool) []int {
	positions := make([]int, 0, len(schema.Columns))
	for position := range schema.Columns {
		if column := &schema.Columns[position]; column.Written() || withVersion && column.Role == catalog.CommitVersion {
			positions = append(positions, position)
		}
	}
	return positions
}

func (job *rewrite) version() uint64 {
	if len(job.inputs) == 0 {
		return 0
	}
	return job.inputs[len(job.inputs)-1].Version
}

// produce returns the rowset that fill writes, with a reference to each of its segments.
func (job *rewrite) produce(fill func(*merge.Merger) error) (*rowset.Rowset, error) {
	tuning := &job.store.Tuning
	options := segment.Options{
		Schema: job.schema, Columns: storedColumns(job.schema, !job.staged),
		Resident: job.resident, Provisional: job.provisional, Settled: job.appetite.settles,
		Syncer: job.syncer, Hasty: job.hasty,
		Cold:      job.syncer != nil || job.schema.IsHistory(), // a history is seldom read
		Sketched:  !job.provisional && !job.hasty && (job.staged || job.appetite.settles),
		BlockRows: tuning.BlockRows, SegmentRows: tuning.SegmentRows, BlockBytes: tuning.blockBytes(job.schema), Paths: tuning.Paths,
	}
	if !job.inherits {
		options.Columns = slices.DeleteFunc(options.Columns, func(position int) bool {
			return job.schema.Columns[position].Role == catalog.InheritedSequence
		})
	}
	job.writer, job.output = job.store.segments.NewWriter(options), &rowset.Rowset{ID: job.store.rowsetIDs.Add(1), Version: job.version()}
	defer func() {
		job.writer.Close()
		job.writer, job.columns = nil, nil // the job may outlive its buffers by a whole load
	}()
	merger := merge.New(job.schema)
	defer merger.Close()
	if job.count != nil && job.schema.Model == catalog.Unique {
		merger.Tally = new(merge.Tally)
	}
	err := fill(merger)
	if err == nil {
		err = job.flush()
	}
	if err != nil {
		rowset.Unref(job.output)
		job.output = nil
		return nil, err
	}
	if merger.Tally != nil {
		job.count(*merger.Tally)
	}
	return job.output, nil
}

func (job *rewrite) flush() error {
	segments, err := job.writer.Flush()
	for _, s := range segments {
		job.output.Parts = append(job.output.Parts, &rowset.Part{Segment: s, Provisional: job.provisional})
	}
	return err
}

// write adds the merger's result to the output.
func (job *rewrite) write(ctx context.Context, merger *merge.Merger) error {
	overflow, err := merger.SpareOverflows()
	if err != nil {
		return err
	}
	if overflow != nil {
		job.overflow, job.output.RepeatsKeys = overflow, true
	}
	if job.expired > 0 {
		if err := merger.DropTombstones(job.expired); err != nil {
			return err
		}
	}
	job.columns = vector.Resize(job.columns, len(job.writer.Columns))
	column := merger.Column
	if merger.Len() > 2*job.store.Tuning.BlockRows {
		column = merger.Arranged
	}
	for i, position := range job.writer.Columns {
		if job.columns[i], err = column(position); err != nil || ctx.Err() != nil {
			return cmp.Or(err, context.Cause(ctx))
		}
	}
	if job.schema.DropsZeroTotals {
		withoutZeroTotals(job.schema, job.writer.Columns, job.columns)
	}
	return job.writer.Append(ctx, job.columns)
}

// sort makes a rowset of pieces, which are in arrival order.
func (job *rewrite) sort(ctx context.Context, pieces []merge.Piece) (_ *rowset.Rowset, err error) {
	if job.inherits, err = merge.Inherit(job.schema, pieces); err != nil {
		return nil, err
	}
	return job.produce(func(merger *merge.Merger) error {
		if err := merger.Merge(pieces); err != nil {
			return err
		}
		return job.write(ctx, merger)
	})
}

// inputPart is a part and the number of its rowset among the inputs.
type inputPart struct {
	*rowset.Part
	input int
}

// run merges the inputs. Segments whose keys overlap are merged together, and one that stands alone
// joins the output as it is if it is in good shape, so rows that arrive in key order are written once.
func (job *rewrite) run(ctx context.Context) (*rowset.Rowset, error) {
	var parts []inputPart
	for input, rs := range job.inputs {
		if err := rs.Open(); err != nil {
			return nil, err
		}
		for _, p := range rs.Parts {
			parts, job.inherits = append(parts, inputPart{Part: p, input: input}), job.inherits || p.Inherits(job.schema)
		}
	}
	if !job.resident {
		// A step holds a block of each input as it is stored, and again widened.
		working := int64(2 * len(job.inputs) * job.store.Tuning.blockBytes(job.schema))
		job.store.Budget.Charge(working)
		defer job.store.Budget.Release(working)
	}
	slices.SortStableFunc(parts, func(a, b inputPart) int { return a.LeastKey().Compare(b.LeastKey()) })
	return job.produce(func(merger *merge.Merger) error {
		for len(parts) > 0 {
			n := job.overlapping(parts)
			var err error
			if n == 1 && job.keeps(parts[0]) {
				err = job.keep(parts[0].Part)
			} else {
				err = job.merge(ctx, merger, parts[:n])
			}
			if err != nil {
				return err
			}
			parts = parts[n:]
		}
		return nil
	})
}

// overlapping counts the leading parts, sorted by first key, that chain into one range of keys.
func (job *rewrite) overlapping(parts []inputPart) int {
	n, end := 1, parts[0].GreatestKey()
	for ; n < len(parts); n++ {
		first := parts[n].LeastKey()
		if sharesKey := job.inputs[0].RepeatsKeys && first.Compare(end) == 0; !sharesKey && follows(job.schema, first, end) {
			break
		}
		if last := parts[n].GreatestKey(); last.Compare(end) > 0 {
			end = last
		}
	}
	return n
}

// follows reports whether rows from key on may come after those up to end in one rowset.
func follows(schema *catalog.Schema, key, end segment.Key) bool {
	order := key.Compare(end)
	return order > 0 || order == 0 && schema.Model == catalog.Duplicate
}

func (job *rewrite) keeps(p inputPart) bool {
	if p.Resident() || job.inputs[p.input].RepeatsKeys || len(job.inputs) > 1 && job.store.isSmall(p.Part) {
		return false
	}
	if job.appetite == thorough && job.expired > 0 {
		if sign, _ := p.ZoneOf(job.schema, job.schema.WithRole(catalog.DeleteSign), segment.Whole); !sign.High.Int.IsZero() {
			return false
		}
	}
	return !job.appetite.wasteful(p.Part)
}

func (job *rewrite) keep(p *rowset.Part) error {
	if err := job.flush(); err != nil {
		return err
	}
	p.Ref()
	job.output.Parts = append(job.output.Parts, p)
	return nil
}

func (job *rewrite) merge(ctx context.Context, merger *merge.Merger, parts []inputPart) error {
	spans := make([][]rowset.Span, len(job.inputs))
	for _, p := range parts {
		for block := range p.Blocks() {
			if p.DeadIn(block).Count() < p.BlockRows(block) {
				spans[p.input] = append(spans[p.input], rowset.Span{Part: p.Part, Block: block, To: p.BlockRows(block)})
			}
		}
	}
	merged := rowset.Stream{Merger: merger, Schema: job.schema, Use: segment.Once}
	for input, rs := range job.inputs {
		merged.Add(spans[input], rs.RepeatsKeys)
	}
	for ctx.Err() == nil {
		if more, err := merged.Step(); !more || err != nil {
			return err
		}
		if err := job.write(ctx, merger); err != nil {
			return err
		}
		if job.pace != nil {
			job.pace()
		}
	}
	return context.Cause(ctx)
}
