package exec

import (
	"math"

	"tidemark/internal/exec/jointable"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sqlerr"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// firstTries is how many rows of its entry a probe row is paired with at first, where one match
// settles it. Each later round tries that many times more.
const firstTries = 4

var errSecondMatch = sqlerr.New(sqlerr.SubqueryRows, "Subquery returns more than 1 row")

// outcome is what is known of a batch of probe rows.
type outcome struct {
	// hits marks the rows that have had a match, and doubts those that an IN has compared with a NULL.
	hits, doubts vector.Mask
}

// prober is one worker's operator of a join.
type prober struct {
	*joinPass
	worker   *worker
	next     operator
	residual *expr.Filter // nil if there is none
	lookups  []jointable.Lookup

	input *vector.Batch
	keys  []*vector.Vector
	own   outcome
	// The current search is by lookup, for the rows of input in candidates. It notes matches in hits.
	lookup           *jointable.Lookup
	candidates, hits vector.Mask
	// A pair is a row of input and a position in the table. If inPlace is set there is one for each
	// row of input, whose columns then pass through; otherwise pairRows lists the rows.
	inPlace       bool
	pairRows      []uint32
	pairPositions []uint32
	// loaded holds the columns of the current pairs, or nil where one is yet to be gathered.
	loaded, owned []*vector.Vector
	nulls         []vector.Mask

	nullKey                       vector.Vector
	positionBuffer, candidateRows []uint32
	out                           thinner
}

func (j *joinPass) newProber(w *worker) *prober {
	p := &prober{
		joinPass: j, worker: w, next: j.next.on(w),
		lookups: make([]jointable.Lookup, len(j.tables)), keys: make([]*vector.Vector, len(j.probe.keys)),
		loaded: make([]*vector.Vector, len(j.columns)), owned: vector.NewVectors(len(j.columns)),
		nulls: make([]vector.Mask, len(j.columns)),
	}
	for i, table := range j.tables {
		p.lookups[i].Table = table
	}
	if len(j.node.Residual) > 0 {
		p.residual = expr.CompileFilter(expr.NewAnd(j.node.Residual...), j.layout).Under(w.newGuard())
	}
	if j.tracksBuild() {
		j.matched[w.index] = vector.NewMask(j.tables[0].Positions())
	}
	return p
}

// push joins a batch to a table of all build rows that it can match.
func (p *prober) push(batch *vector.Batch) error {
	p.own.hits, p.own.doubts = p.own.hits[:0], p.own.doubts[:0]
	return p.resume(batch, &p.own, true)
}

// resume joins a batch to one of several tables. known is empty for the first of them.
func (p *prober) resume(batch *vector.Batch, known *outcome, last bool) error {
	first := len(known.hits) == 0
	if first {
		known.hits = known.hits.Cleared(batch.Len)
		if p.node.NullAware {
			known.doubts = known.doubts.Cleared(batch.Len)
		}
	}
	p.input = batch
	for i, position := range p.probe.keys {
		p.keys[i] = batch.Columns[position]
	}
	p.candidates = p.candidates.CopyOfLive(batch.Live, batch.Len)
	if p.node.NullAware {
		p.candidates.AndNot(p.keys[len(p.keys)-1].Nulls)
	}
	p.search(&p.lookups[0], p.keys, known.hits)
	if first && last && p.pairs && p.lookup.Unique() && !isSparse(p.candidates, batch.Len) {
		return p.emitInPlace()
	}
	err := p.match()
	if err == nil && p.node.NullAware {
		err = p.findDoubts(known)
	}
	if err != nil || !last || !p.tracksProbe() {
		return err
	}
	return p.emitProbeRows(known)
}

// search narrows the candidates to those whose keys a table has.
func (p *prober) search(lookup *jointable.Lookup, keys []*vector.Vector, hits vector.Mask) {
	p.lookup, p.hits = lookup, hits
	if p.settlesEarly() {
		p.candidates.AndNot(hits)
	}
	lookup.Find(p.candidates, keys, p.input.Len)
}

// match tests the pairs of the candidates, and produces those that pass if the join gives pairs.
func (p *prober) match() error {
	switch {
	case !p.candidates.Any():
		return nil
	case p.residual == nil && !p.pairs:
		p.hits.Or(p.candidates)
		p.markEntries()
		return nil
	case !p.lookup.Unique():
		return p.expand()
	case p.pairs || isSparse(p.candidates, p.input.Len):
		p.pairRows = p.candidates.Rows(p.pairRows)
		p.positionBuffer = vector.Resize(p.positionBuffer, len(p.pairRows))
		kernel.Gather(p.positionBuffer, p.lookup.Found, p.pairRows)
		return p.matchListed()
	}
	matches, err := p.testInPlace()
	p.hits.Or(matches)
	return err
}

// findDoubts notes the rows without a match that a null-aware join compares with a NULL: on the
// build side if their own key is not one, and else with any row at all.
func (p *prober) findDoubts(known *outcome) error {
	last := len(p.keys) - 1
	compared := p.keys[last]
	if !p.groupedNulls {
		switch {
		case p.sawNull.Load():
			known.doubts = known.doubts.Filled(p.input.Len)
		case p.sawRows.Load():
			known.doubts.Or(compared.Nulls)
		}
		return nil
	}
	if p.lookups[0].FindsNull(last) {
		p.candidates = p.candidates.CopyOfLive(p.input.Live, p.input.Len)
		p.candidates.AndNot(known.hits)
		p.candidates.AndNot(compared.Nulls)
		p.keys[last] = &p.nullKey
		setNull(&p.nullKey, compared.Class(), p.input.Len)
		p.search(&p.lookups[0], p.keys, known.doubts)
		if err := p.match(); err != nil {
			return err
		}
	}
	if !compared.Nulls.Any() {
		return nil
	}
	p.candidates = p.candidates.CopyOfLive(p.input.Live, p.input.Len)
	p.candidates.And(compared.Nulls)
	p.search(&p.lookups[1], p.keys[:last], known.doubts)
	return p.match()
}

// markEntries marks as matched all rows of the candidates' entries.
func (p *prober) markEntries() {
	if !p.tracksBuild() {
		return
	}
	matched, starts := p.matched[p.worker.index], p.lookup.Starts()
	for row := range p.candidates.All() {
		from := p.lookup.Found[row]
		to := from + 1
		if !p.lookup.Unique() {
			from, to = starts[from], starts[to]
		}
		if !matched.Has(int(from)) {
			matched.SetRange(int(from), int(to))
		}
	}
}

// testInPlace pairs the candidates with unique keys without moving the rows of input.
func (p *prober) testInPlace() (matches vector.Mask, err error) {
	p.inPlace, p.pairPositions = true, p.lookup.Found
	return p.testPairs(p.candidates)
}

// emitInPlace produces all that the rows of input give when joined to unique keys.
func (p *prober) emitInPlace() error {
	matches, err := p.testInPlace()
	if err != nil {
		return err
	}
	if !p.unmatchedProbe {
		return p.emitPairs(matches)
	}
	for i, column := range p.columns[:len(p.node.Output)] {
		if column.origin == fromPayload {
			v := p.column(i)
			p.nulls[i] = p.nulls[i].CopyOfLive(matches, v.Len)
			p.nulls[i].Invert(v.Len)
			p.nulls[i].Or(v.Nulls)
			v.Nulls = p.nulls[i]
		}
	}
	return p.emitPairs(p.input.Live)
}

// expand pairs each candidate with the rows of its entry.
func (p *prober) expand() error {
	p.candidateRows = p.candidates.Rows(p.candidateRows)
	if !p.settlesEarly() {
		return p.pairWith(0, math.MaxUint32)
	}
	starts, found := p.lookup.Starts(), p.lookup.Found
	for from, to := 0, firstTries; len(p.candidateRows) > 0; from, to = to, to*firstTries {
		if err := p.pairWith(from, to); err != nil {
			return err
		}
		unsettled := p.candidateRows[:0]
		for _, row := range p.candidateRows {
			if !p.hits.Has(int(row)) && int(starts[found[row]+1]-starts[found[row]]) > to {
				unsettled = append(unsettled, row)
			}
		}
		p.candidateRows = unsettled
	}
	return nil
}

// pairWith pairs each of candidateRows with the rows from..to of its entry, a batch at a time.
func (p *prober) pairWith(from, to int) error {
	rows, positions := p.pairRows[:0], p.positionBuffer[:0]
	flush := func() error {
		p.pairRows, p.positionBuffer = rows, positions
		rows, positions = rows[:0], positions[:0]
		return p.matchListed()
	}
	starts, found := p.lookup.Starts(), p.lookup.Found
	for _, row := range p.candidateRows {
		start := int(starts[found[row]])
		for position, end := start+from, min(start+to, int(starts[found[row]+1])); position < end; position++ {
			if len(rows) == vector.BatchRows {
				if err := flush(); err != nil {
					return err
				}
				if err := p.worker.step(); err != nil {
					return err
				}
			}
			rows, positions = append(rows, row), append(positions, uint32(position))
		}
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
	if p.node.Kind == plan.SingleJoin {
		pairs := vector.Batch{Len: len(p.pairRows), Live: matches}
		before := p.hits.Count()
		if mark(p.hits, p.pairRows, matches); p.hits.Count() != before+pairs.Count() {
			return errSecondMatch
		}
	} else if p.tracksProbe() {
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
		dst.SetAll(bits)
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
	case column.origin == fromPayload:
		p.owned[i].Gather(p.lookup.Payload(column.position), p.pairPositions)
	case p.inPlace:
		p.loaded[i] = p.input.Columns[column.position]
	case p.lookup.Unique():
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

// emitProbeRows produces the rows of input that were matched, or those that were not, or all.
func (p *prober) emitProbeRows(known *outcome) error {
	live := known.hits
	switch {
	case p.matchedProbe && p.unmatchedProbe:
		live = p.input.Live
	case p.unmatchedProbe:
		live.Invert(p.input.Len)
		live.And(p.input.Live)
	}
	if live != nil && !live.Any() {
		return nil
	}
	columns := p.loaded[:len(p.node.Output)]
	for i := range columns {
		switch column := p.columns[i]; column.origin {
		case fromProbe:
			columns[i] = p.input.Columns[column.position]
		case fromPayload:
			columns[i] = p.owned[i]
			setNull(columns[i], column.class, p.input.Len)
		case fromMark:
			columns[i] = p.owned[i]
			known.writeMarks(columns[i], p.input.Len)
		}
	}
	return p.out.push(p.next, columns, p.input.Len, live)
}

// writeMarks makes dst true for the hits, else NULL for the doubts, else false.
func (o *outcome) writeMarks(dst *vector.Vector, rows int) {
	dst.ResetInts(rows, 0, 1)
	for row := range dst.Data {
		dst.Data[row] = byte(o.hits[row>>6] >> (row & 63) & 1)
	}
	if o.doubts.Any() {
		nulls := dst.OwnNulls()
		nulls.Or(o.doubts)
		nulls.AndNot(o.hits)
	}
}
