package exec

import (
	"cmp"
	"slices"
	"sync/atomic"

	"tidemark/internal/exec/hashtable"
	"tidemark/internal/exec/jointable"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// joinRule says which rows a kind of join produces.
type joinRule struct {
	pairs                        bool
	matchedProbe, unmatchedProbe bool
	matchedBuild, unmatchedBuild bool
}

var joinRules = [...]joinRule{
	plan.InnerJoin:     {pairs: true},
	plan.LeftJoin:      {pairs: true, unmatchedProbe: true},
	plan.RightJoin:     {pairs: true, unmatchedBuild: true},
	plan.FullJoin:      {pairs: true, unmatchedProbe: true, unmatchedBuild: true},
	plan.LeftSemiJoin:  {matchedProbe: true},
	plan.RightSemiJoin: {matchedBuild: true},
	plan.LeftAntiJoin:  {unmatchedProbe: true},
	plan.RightAntiJoin: {unmatchedBuild: true},
	plan.SingleJoin:    {pairs: true, unmatchedProbe: true},
	plan.MarkJoin:      {matchedProbe: true, unmatchedProbe: true},
}

func (r joinRule) tracksProbe() bool { return r.matchedProbe || r.unmatchedProbe }
func (r joinRule) tracksBuild() bool { return r.matchedBuild || r.unmatchedBuild }

// settlesEarly reports whether a probe row's first match is all that counts of it.
func (r joinRule) settlesEarly() bool { return !r.pairs && r.tracksProbe() }

// origin says where a column of a join comes from.
type origin uint8

const (
	fromMark origin = iota
	fromProbe
	fromPayload
)

// joinColumn is a column that a join produces or tests.
type joinColumn struct {
	class  types.Class
	origin origin
	// position is among the probe's columns or the table's payload.
	position int
}

// joinSide lists what a join computes from each row of one input: its keys and the columns that it uses.
type joinSide struct {
	exprs []expr.Expr
	keys  []int // positions in exprs
}

// place returns the position of e, adding it unless it is one of the keys, which come first.
func (s *joinSide) place(e expr.Expr) int {
	position := slices.IndexFunc(s.exprs[:min(len(s.keys), len(s.exprs))], func(other expr.Expr) bool { return expr.Equal(e, other) })
	if position < 0 {
		position, s.exprs = len(s.exprs), append(s.exprs, e)
	}
	return position
}

// hashJoin is the shared state of a join.
type hashJoin struct {
	*execution
	joinRule
	node *plan.Join
	next *stage

	probe, build joinSide
	// columns and layout list the node's output, and then what only the residual uses.
	columns []joinColumn
	layout  []expr.ColumnID
	// table describes the join's table, and has observed nothing.
	table jointable.Builder

	built        *rowBuffer
	ownFilters   []*jointable.Filter
	filterMemory reservation
	// started holds the joins that this one has had collect their build sides.
	started []*hashJoin

	// groupedNulls tells that the join is null-aware, and that the build rows which a probe row
	// compares with depend on that row. Otherwise sawRows and sawNull say all there is to know of them.
	groupedNulls     bool
	sawRows, sawNull atomic.Bool
}

// feed runs the pipelines of a join's probe side.
type feed func(next *stage) error

func (e *execution) join(node *plan.Join, next *stage) error {
	j := e.builtEarly[node]
	if j == nil {
		j = e.newHashJoin(node)
		defer j.free()
		if err := j.collect(); err != nil && sqlerr.CodeOf(err) == sqlerr.SubqueryRows && !j.unmatchedBuild {
			return j.failIfProbed(err)
		} else if err != nil {
			return err
		}
	}
	if j.built.count() == 0 && !j.unmatchedProbe {
		return nil
	}
	j.execution, j.next = e, next
	return j.joinTo(j.built, func(next *stage) error { return e.evaluate(node.Left, j.probe.exprs, j.filterProbes(next)) })
}

func (e *execution) newHashJoin(node *plan.Join) *hashJoin {
	j := &hashJoin{execution: e, joinRule: joinRules[node.Kind], node: node, filterMemory: reservation{account: e.Account}}
	j.groupedNulls = node.NullAware && (len(node.Keys) > 1 || len(node.Residual) > 0)
	j.placeKeys()
	j.placeColumns()
	j.ownFilters = j.newFilters()
	j.built = j.newBuildSide(0)
	return j
}

// collect reads the build side and publishes its filters, after those of the joins that are to come first.
func (j *hashJoin) collect() error {
	for _, node := range j.node.After {
		if j.builtEarly[node] != nil {
			continue
		}
		if j.builtEarly == nil {
			j.builtEarly = map[*plan.Join]*hashJoin{}
		}
		early := j.newHashJoin(node)
		j.builtEarly[node], j.started = early, append(j.started, early)
		if err := early.collect(); err != nil {
			return err
		}
	}
	if err := j.evaluate(j.node.Right, j.build.exprs, j.dropUnmatchable(j.built)); err != nil {
		return err
	}
	if err := j.built.finish(); err != nil {
		return err
	}
	return j.publishFilters()
}

func (j *hashJoin) free() {
	for _, early := range j.started {
		delete(j.builtEarly, early.node)
		early.free()
	}
	j.withdrawFilters()
	j.built.free()
}

// newCrew lends the workers to the making of a table or a filter.
func (e *execution) newCrew() *jointable.Crew {
	const taskRows = 2 * vector.BatchRows
	return &jointable.Crew{
		Workers: len(e.workers), TaskRows: cmp.Or(e.SpillRows, taskRows), Step: e.caller().step,
		Run: func(tasks int, work func(task int, step func() error) error) error {
			return e.inParallel(tasks, func(w *worker, task int) error { return work(task, w.step) })
		},
		Allocate: func(bytes int, allocate func()) error {
			return e.caller().abandonable(bytes, func(func() error) error { allocate(); return nil })
		},
	}
}

// failIfProbed raises the failure of a subquery in the build side only if some row asks for its value.
func (j *hashJoin) failIfProbed(failure error) error {
	j.failed.Store(false) // or else no worker would look
	return j.evaluate(j.node.Left, nil, j.newStage(func(*worker) operator {
		return func(batch *vector.Batch) error {
			if batch.Count() == 0 {
				return nil
			}
			return failure
		}
	}))
}

func (j *hashJoin) placeKeys() {
	for _, key := range j.node.Keys {
		position := j.build.place(key.Right)
		j.probe.keys, j.build.keys = append(j.probe.keys, j.probe.place(key.Left)), append(j.build.keys, position)
		j.table.Keys = append(j.table.Keys, jointable.Key{
			Position: position, Type: hashtable.Wider(key.Left.Type(), key.Right.Type()), NullSafe: key.NullSafe,
		})
	}
	if j.node.NullAware { // a probe with NULL for the last key finds the rows that make a mark unknown
		j.table.Keys[len(j.table.Keys)-1].NullSafe = j.groupedNulls
	}
	switch {
	case j.unmatchedBuild:
		j.table.Need = jointable.AllRows
	case !j.settlesEarly() || len(j.node.Residual) > 0:
		j.table.Need = jointable.Matches
	}
}

// placeColumns fills columns and layout.
func (j *hashJoin) placeColumns() {
	j.layout = idsOf(j.node.Output)
	for _, id := range expr.Columns(j.node.Residual...) {
		if !slices.Contains(j.layout, id) {
			j.layout = append(j.layout, id)
		}
	}
	places := make(map[expr.ColumnID]int, len(j.layout))
	j.columns = make([]joinColumn, len(j.layout)) // what neither side has is the mark
	for i, id := range j.layout {
		places[id] = i
	}
	for _, column := range j.node.Left.Columns() {
		if i, used := places[column.ID]; used {
			position := j.probe.place(expr.NewColumn(column.ID, "", column.Type))
			j.columns[i] = joinColumn{class: column.Type.Class(), origin: fromProbe, position: position}
		}
	}
	for _, column := range j.node.Right.Columns() {
		i, used := places[column.ID]
		if key := j.equalProbeKey(column); used && key >= 0 {
			j.columns[i] = joinColumn{class: column.Type.Class(), origin: fromProbe, position: j.probe.keys[key]}
		} else if used {
			j.columns[i] = joinColumn{class: column.Type.Class(), origin: fromPayload, position: len(j.table.Payload)}
			j.table.Payload = append(j.table.Payload, j.build.place(expr.NewColumn(column.ID, "", column.Type)))
		}
	}
}

// equalProbeKey returns the key whose left value can stand in for a right column in all rows of the join,
// which spares the table that column, or -1.
func (j *hashJoin) equalProbeKey(column plan.Column) int {
	if j.node.Kind != plan.InnerJoin || column.Type.Class() != types.Integral {
		return -1
	}
	return slices.IndexFunc(j.node.Keys, func(key plan.JoinKey) bool {
		right, bare := key.Right.(*expr.Column)
		return bare && right.ID == column.ID && key.Left.Type() == column.Type
	})
}

// groupKeys returns those of a side's keys on which all rows agree that can affect one another.
func (j *hashJoin) groupKeys(side *joinSide) []int {
	if j.groupedNulls {
		return side.keys[:len(side.keys)-1]
	}
	return side.keys
}

// newTables returns builders for the table by all keys and, under groupedNulls, that by all but the last.
func (j *hashJoin) newTables() []jointable.Builder {
	if !j.groupedNulls {
		return []jointable.Builder{j.table}
	}
	groups := j.table
	groups.Keys = groups.Keys[:len(groups.Keys)-1]
	return []jointable.Builder{j.table, groups}
}

func (j *hashJoin) newBuildSide(level int) *rowBuffer {
	built := j.newRowBuffer(j.groupKeys(&j.build), level)
	built.tables = j.newTables()
	return built
}

// dropUnmatchable returns a stage that collects the build rows, without those that a NULL key makes useless.
func (j *hashJoin) dropUnmatchable(built *rowBuffer) *stage {
	if j.unmatchedBuild {
		return built.stage()
	}
	return j.newStage(func(w *worker) operator {
		var kept vector.Batch
		return func(batch *vector.Batch) error {
			kept = vector.Batch{Columns: batch.Columns, Len: batch.Len, Live: kept.Live.CopyOfLive(batch.Live, batch.Len)}
			for _, key := range j.table.Keys {
				if !key.NullSafe {
					kept.Live.AndNot(batch.Columns[key.Position].Nulls)
				}
			}
			count := kept.Count()
			if j.node.NullAware {
				j.sawRows.Store(true)
				if count < batch.Count() {
					j.sawNull.Store(true)
				}
			}
			if count == 0 {
				return nil
			}
			return built.push(w, &kept)
		}
	})
}

// joinTo joins the probe rows to a finished build side.
func (j *hashJoin) joinTo(built *rowBuffer, probe feed) error {
	if built.overflow != nil {
		return j.joinOnDisk(built, probe)
	}
	return j.joinInMemory(&built.chunkList, func(pass *joinPass) error {
		return probe(j.newStage(func(w *worker) operator { return pass.newProber(w).push }))
	})
}

// joinPass is the tables of some or all build rows, while probe rows go past them.
type joinPass struct {
	*hashJoin
	tables []*jointable.Table // as newTables lists them
	// matched holds, by worker, the positions in the first table that have had a match.
	matched []vector.Mask
}

// joinInMemory turns rows, whose memory is reserved, into tables, and has them probed.
func (j *hashJoin) joinInMemory(rows *chunkList, probe func(*joinPass) error) error {
	if err := j.occupy(rows.rows); err != nil {
		return err
	}
	best := rows.bytes
	for i := range rows.tables {
		best += rows.tables[i].BestSize()
	}
	roomy, size := j.fits(&rows.memory, best, 0, 0), 0
	pass := &joinPass{hashJoin: j}
	defer pass.recycle()
	for i := range rows.tables {
		table, err := rows.tables[i].Build(rows.chunks, roomy, j.newCrew())
		if err != nil {
			return err
		}
		pass.tables, size = append(pass.tables, table), size+table.Size()
	}
	rows.chunks = nil
	rows.memory.trim(size)
	if !j.tracksBuild() {
		return probe(pass)
	}
	if err := rows.memory.add(len(j.workers) * pass.tables[0].Positions() / 8); err != nil {
		return err
	}
	pass.matched = make([]vector.Mask, len(j.workers))
	if err := probe(pass); err != nil {
		return err
	}
	return pass.emitBuildRows()
}

func (p *joinPass) recycle() {
	for _, table := range p.tables {
		table.Recycle()
	}
}

// emitBuildRows produces the build rows that were matched, or those that were not.
func (p *joinPass) emitBuildRows() error {
	table := p.tables[0]
	return p.runRanges(table.Positions(), func(w *worker) func(from, to int) error {
		batch := vector.Batch{Columns: vector.NewVectors(len(p.node.Output))}
		var wanted vector.Mask
		var rows []uint32
		return func(from, to int) error {
			wanted = wanted.Cleared(to - from)
			for _, matched := range p.matched {
				if matched != nil {
					wanted.Or(matched[from/64:][:len(wanted)])
				}
			}
			if p.unmatchedBuild {
				table.Invert(wanted, from, to)
			}
			rows = wanted.Rows(rows)
			if batch.Len = len(rows); batch.Len == 0 {
				return nil
			}
			for i := range rows {
				rows[i] += uint32(from)
			}
			for i, dst := range batch.Columns {
				if column := p.columns[i]; column.origin == fromPayload {
					dst.Gather(table.Payload(column.position), rows)
				} else {
					setNull(dst, column.class, batch.Len)
				}
			}
			return p.next.on(w)(&batch)
		}
	})
}
