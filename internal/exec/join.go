package exec

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/exec/hashtable"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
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
}

func (r joinRule) tracksProbe() bool { return r.matchedProbe || r.unmatchedProbe }
func (r joinRule) tracksBuild() bool { return r.matchedBuild || r.unmatchedBuild }

// joinColumn is a column that a join produces or tests.
type joinColumn struct {
	class types.Class
	// position is among the table's payload if built is set, and else among the probe's columns.
	built    bool
	position int
}

// hashJoin is the shared state of a join.
type hashJoin struct {
	*execution
	joinRule
	node *plan.Join
	// columns and layout list the node's output, and then what only the residual uses.
	columns []joinColumn
	layout  []expr.ColumnID
	table   *joinTable
	memory  reservation
	// matched holds, by worker, the positions in the table that have had a match.
	matched []vector.Mask
}

func (e *execution) join(node *plan.Join, next *stage) error {
	j := &hashJoin{
		execution: e, joinRule: joinRules[node.Kind], node: node,
		memory: reservation{account: e.Account}, matched: make([]vector.Mask, len(e.workers)),
	}
	defer j.free()
	if err := j.build(j.placeColumns()); err != nil {
		return err
	}
	if !j.unmatchedProbe {
		if j.table.rows == 0 {
			return nil
		}
		j.pruneProbe()
	}
	if err := e.produce(node.Left, e.newStage(func(w *worker) operator { return j.newProber(w, next.on(w)).push })); err != nil {
		return err
	}
	if j.tracksBuild() {
		return j.emitBuildRows(next)
	}
	return nil
}

func (j *hashJoin) free() {
	if j.table != nil {
		j.table.recycle(j.memory.bytes)
	}
	j.memory.free()
}

// placeColumns fills columns and layout, and returns the columns to keep from the build side.
func (j *hashJoin) placeColumns() (payload []expr.Expr) {
	j.layout = idsOf(j.node.Output)
	for _, id := range expr.Columns(j.node.Residual...) {
		if !slices.Contains(j.layout, id) {
			j.layout = append(j.layout, id)
		}
	}
	left, right := j.node.Left.Columns(), j.node.Right.Columns()
	for _, id := range j.layout {
		if position := positionOf(left, id); position >= 0 {
			j.columns = append(j.columns, joinColumn{class: left[position].Type.Class(), position: position})
			continue
		}
		t := right[positionOf(right, id)].Type
		j.columns = append(j.columns, joinColumn{class: t.Class(), built: true, position: len(payload)})
		payload = append(payload, expr.NewColumn(id, "", t))
	}
	return payload
}

// build collects the keys and the payload of the right side, and makes the table of them.
func (j *hashJoin) build(payload []expr.Expr) error {
	var exprs []expr.Expr
	var keyTypes []types.Type
	for _, key := range j.node.Keys {
		exprs, keyTypes = append(exprs, key.Right), append(keyTypes, hashtable.Wider(key.Left.Type(), key.Right.Type()))
	}
	exprs = append(exprs, payload...)
	classes := make([]types.Class, len(exprs))
	for i, e := range exprs {
		classes[i] = e.Type().Class()
	}
	stores := j.newRowStores(classes, 4) // each row's entry
	defer stores.free()
	err := j.evaluate(j.node.Right, exprs, j.newStage(func(w *worker) operator {
		return func(batch *vector.Batch) error { return stores.of(w).add(batch.Columns, batch.Len, batch.Live) }
	}))
	if err != nil {
		return err
	}
	store, err := stores.merge(j.caller())
	if err != nil {
		return err
	}
	if err := j.occupy(store.rows); err != nil {
		return err
	}
	j.table = newJoinTable(store.rows)
	return j.table.build(j, keyTypes, store)
}

// pruneProbe lets the scan under the probe side skip what lies outside the range of the build keys.
func (j *hashJoin) pruneProbe() {
	if j.table.index != byOffset && j.table.index != byHashedOffset {
		return
	}
	scan, position := origin(j.node.Left, j.node.Keys[0].Left)
	if scan == nil {
		return
	}
	if j.pruning == nil {
		j.pruning = map[*plan.Scan][]catalog.Constraint{}
	}
	least, greatest := scan.Read[position].Type.Range()
	keys := catalog.Range{Low: types.IntValue(j.table.least), High: types.IntValue(j.table.greatest)}
	if !keys.Low.Int.Less(least) && !greatest.Less(keys.High.Int) {
		j.pruning[scan] = append(j.pruning[scan], catalog.Constraint{Column: scan.Positions[position], Ranges: []catalog.Range{keys}})
	}
}

// origin returns the scan, and the position in it, of the column that e is among node's rows, if
// leaving out rows there would only leave out rows of node that have the same value of it.
func origin(node plan.Node, e expr.Expr) (scan *plan.Scan, position int) {
	column, ok := e.(*expr.Column)
	if !ok {
		return nil, 0
	}
	if position = positionOf(node.Columns(), column.ID); position < 0 {
		return nil, 0
	}
	switch node := node.(type) {
	case *plan.Scan:
		return node, position
	case *plan.Filter:
		return origin(node.Input, e)
	case *plan.Project:
		return origin(node.Input, node.Exprs[position])
	case *plan.Join:
		if !joinRules[node.Kind].tracksBuild() {
			return origin(node.Left, e)
		}
	}
	return nil, 0
}

// emitBuildRows produces the build rows that were matched, or those that were not.
func (j *hashJoin) emitBuildRows(next *stage) error {
	positions := j.table.positions()
	wanted := vector.NewMask(positions)
	for _, matched := range j.matched {
		wanted.Or(matched)
	}
	if j.unmatchedBuild {
		wanted.Invert(positions)
		if j.table.unique {
			wanted.And(j.table.occupied)
		}
	}
	return j.runRanges(positions, func(w *worker) func(from, to int) error {
		batch := vector.Batch{Columns: newVectors(len(j.node.Output))}
		var rows []uint32
		return func(from, to int) error {
			rows = wanted[from/64 : vector.MaskWords(to)].Rows(rows)
			if batch.Len = len(rows); batch.Len == 0 {
				return nil
			}
			for i := range rows {
				rows[i] += uint32(from)
			}
			for i, dst := range batch.Columns {
				if column := j.columns[i]; column.built {
					dst.Gather(j.table.payload[column.position], rows)
				} else {
					setNull(dst, column.class, batch.Len)
				}
			}
			return next.on(w)(&batch)
		}
	})
}
