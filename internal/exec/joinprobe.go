package exec

import (
	"tidemark/internal/expr"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// prober is one worker's operator of a join.
type prober struct {
	*hashJoin
	worker   *worker
	next     operator
	keys     *expr.Projection
	residual *expr.Filter // nil if there is none
	lookup   joinLookup

	input *vector.Batch
	// candidates marks the live rows of input whose key is in the table, and hits the rows that
	// have had a match.
	candidates, hits vector.Mask
	// A pair is a row of input and a position in the table. If inPlace is set there is one for each
	// row of input, whose columns then pass through; otherwise pairRows lists the rows.
	inPlace       bool
	pairRows      []uint32
	pairPositions []uint32
	// loaded holds the columns of the current pairs, or nil where one is yet to be gathered.
	loaded, owned []*vector.Vector
	nulls         []vector.Mask

	positionBuffer, candidateRows []uint32
	out                           thinner
}

func (j *hashJoin) newProber(w *worker, next operator) *prober {
	keys := make([]expr.Expr, len(j.node.Keys))
	for i, key := range j.node.Keys {
		keys[i] = key.Left
	}
	p := &prober{
		hashJoin: j, worker: w, next: next, lookup: joinLookup{joinTable: j.table},
		keys:   expr.CompileProjection(keys, idsOf(j.node.Left.Columns())),
		loaded: make([]*vector.Vector, len(j.columns)), owned: newVectors(len(j.columns)),
		nulls: make([]vector.Mask, len(j.columns)),
	}
	if len(j.node.Residual) > 0 {
		p.residual = expr.CompileFilter(expr.NewAnd(j.node.Residual...), j.layout)
	}
	if j.tracksBuild() {
		j.matched[w.index] = vector.NewMask(j.table.positions())
	}
	return p
}

func (p *prober) push(batch *vector.Batch) error {
	p.input, p.hits = batch, p.hits.Cleared(batch.Len)
	err := p.findCandidates()
	switch {
	case err != nil || !p.candidates.Any():
	case p.residual == nil && !p.pairs:
		p.hits.Or(p.candidates)
		p.markEntries()
	case !p.table.unique:
		err = p.expand()
	case isSparse(p.candidates, batch.Len):
		p.pairRows = p.candidates.Rows(p.pairRows)
		p.positionBuffer = vector.Resize(p.positionBuffer, len(p.pairRows))
		kernel.Gather(p.positionBuffer, p.lookup.found, p.pairRows)
		err = p.matchListed()
	default:
		var done bool
		if done, err = p.matchInPlace(); done {
			return err
		}
	}
	if err != nil || !p.tracksProbe() {
		return err
	}
	return p.emitProbeRows()
}

func (p *prober) findCandidates() error {
	if p.table.rows == 0 {
		p.candidates = p.candidates.Cleared(p.input.Len)
		return nil
	}
	keys, err := p.keys.Eval(p.input)
	if err != nil {
		return err
	}
	p.candidates = p.candidates.CopyOfLive(p.input.Live, p.input.Len)
	p.candidates.And(p.lookup.find(keys, p.input.Len))
	for i, key := range keys {
		if !p.node.Keys[i].NullSafe {
			p.candidates.AndNot(key.Nulls)
		}
	}
	return nil
}

// markEntries marks as matched all rows of the candidates' entries.
func (p *prober) markEntries() {
	if !p.tracksBuild() {
		return
	}
	matched := p.matched[p.worker.index]
	for row := range p.candidates.All() {
		from := p.lookup.found[row]
		to := from + 1
		if !p.table.unique {
			from, to = p.table.starts[from], p.table.starts[to]
		}
		for position := int(from); position < int(to) && !matched.Has(position); position++ {
			matched.Set(position)
		}
	}
}

// matchInPlace joins to unique keys without moving the rows of input, and reports whether it has
// produced all that they give.
func (p *prober) matchInPlace() (done bool, err error) {
	p.inPlace, p.pairPositions = true, p.lookup.found
	matches, err := p.testPairs(p.candidates)
	if err != nil {
		return true, err
	}
	if !p.pairs {
		p.hits.Or(matches)
		return false, nil
	}
	if !p.unmatchedProbe {
		return true, p.emitPairs(matches)
	}
	for i, column := range p.columns[:len(p.node.Output)] {
		if column.built {
			v := p.column(i)
			p.nulls[i] = p.nulls[i].CopyOfLive(matches, v.Len)
			p.nulls[i].Invert(v.Len)
			p.nulls[i].Or(v.Nulls)
			v.Nulls = p.nulls[i]
		}
	}
	return true, p.emitPairs(p.input.Live)
}

// expand pairs each candidate with all rows of its entry, a batch at a time.
func (p *prober) expand() error {
	p.candidateRows = p.candidates.Rows(p.candidateRows)
	rows, positions := p.pairRows[:0], p.positionBuffer[:0]
	flush := func() error {
		p.pairRows, p.positionBuffer = rows, positions
		rows, positions = rows[:0], positions[:0]
		return p.matchListed()
	}
	starts, found := p.table.starts, p.lookup.found
	for _, row := range p.candidateRows {
		for position, end := starts[found[row]], starts[found[row]+1]; position < end; position++ {
			if len(rows) == vector.BatchRows {
				if err := flush(); err != nil {
					return err
				}
				if err := p.worker.step(); err != nil {
					return err
				}
				if !p.pairs && p.tracksProbe() && p.hits.Has(int(row)) {
					break // one match settles the row
				}
			}
			rows, positions = append(rows, row), append(positions, position)
		}
	}
	if len(rows) == 0 {
		return nil
	}
	return flush()
}

// matchListed joins the pairs of pairRows and positionBuffer.
func (p *prober) matchListed() error {
	p.inPlace, p.pairPositions = false, p.positionBuffer
	matches, err := p.testPairs(nil)
	if err != nil {
		return err
	}
	if p.tracksProbe() {
		mark(p.hits, p.pairRows, matches)
	}
	if p.pairs {
		return p.emitPairs(matches)
	}
	return nil
}

// testPairs starts on new pairs. It returns those of the live ones that pass the residual, where
// nil stands for all, and notes their positions as matched.
func (p *prober) testPairs(live vector.Mask) (matches vector.Mask, err error) {
	clear(p.loaded)
	matches = live
	if p.residual != nil {
		column := func(i int) (*vector.Vector, error) { return p.column(i), nil }
		if matches, err = p.residual.ApplyLazy(len(p.pairPositions), live, column); err != nil {
			return nil, err
		}
	}
	if p.tracksBuild() {
		mark(p.matched[p.worker.index], p.pairPositions, matches)
	}
	return matches, nil
}

// mark sets bit bits[i] of dst for each i in chosen, where nil stands for all.
func mark(dst vector.Mask, bits []uint32, chosen vector.Mask) {
	if chosen == nil {
		for _, bit := range bits {
			dst.Set(int(bit))
		}
	}
	for i := range chosen.All() {
		dst.Set(int(bits[i]))
	}
}

// column returns one column of the current pairs.
func (p *prober) column(i int) *vector.Vector {
	if p.loaded[i] != nil {
		return p.loaded[i]
	}
	p.loaded[i] = p.owned[i]
	switch column := p.columns[i]; {
	case column.built:
		p.owned[i].Gather(p.table.payload[column.position], p.pairPositions)
	case p.inPlace:
		p.loaded[i] = p.input.Columns[column.position]
	case p.table.unique:
		p.owned[i].Gather(p.input.Columns[column.position], p.pairRows)
	default:
		refer(p.owned[i], p.input.Columns[column.position], p.pairRows)
	}
	return p.loaded[i]
}

func (p *prober) emitPairs(live vector.Mask) error {
	if live != nil && !live.Any() {
		return nil
	}
	for i := range p.node.Output {
		p.column(i)
	}
	return p.out.push(p.next, p.loaded[:len(p.node.Output)], len(p.pairPositions), live)
}

// emitProbeRows produces the rows of input that were matched, or those that were not.
func (p *prober) emitProbeRows() error {
	if p.unmatchedProbe {
		p.hits.Invert(p.input.Len)
		p.hits.And(p.input.Live)
	}
	if !p.hits.Any() {
		return nil
	}
	columns := p.loaded[:len(p.node.Output)]
	for i := range columns {
		if column := p.columns[i]; column.built {
			columns[i] = p.owned[i]
			setNull(columns[i], column.class, p.input.Len)
		} else {
			columns[i] = p.input.Columns[column.position]
		}
	}
	return p.out.push(p.next, columns, p.input.Len, p.hits)
}
