package exec

import (
	"tidemark/internal/exec/jointable"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sqlerr"
	"tidemark/internal/vector"
)

var errSecondMatch = sqlerr.New(sqlerr.SubqueryRows, "Subquery returns more than 1 row")

// outcome is what is known of a batch of probe rows.
type outcome struct {
	// hits marks the rows that have had a match, and doubts those that an IN has compared with a NULL.
	hits, doubts vector.Mask
}

// pairing is a way to tell the probe rows of some pairs.
type pairing uint8

const (
	// inPlace has a pair for each row of the input, whose columns then pass through.
	inPlace pairing = iota
	// selected has one for each candidate.
	selected
	// listed has the rows in rowBuffer, which may repeat.
	listed
)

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
	// A pair is a row of input and a position in the table. pairing says which rows the current ones have.
	pairing       pairing
	pairCount     int
	selector      vector.Selector
	pairPositions []uint32 // nil until positions is called
	// loaded holds the columns of the current pairs, or nil where one is yet to be gathered.
	loaded, owned []*vector.Vector
	nulls         []vector.Mask

	nullKey vector.Vector
	// Where keys repeat, candidateRows and candidateEntries list the rows that are yet to be paired.
	candidateRows, candidateEntries []uint32
	spans                           []span
	rowBuffer, positionBuffer       []uint32
	out                             thinner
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
	if first && last && p.pairs && p.lookup.Unique() && p.staysInPlace() {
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

// staysInPlace reports whether to join to unique keys without copying out the rows that have a match.
func (p *prober) staysInPlace() bool {
	count := p.candidates.Count()
	if p.unmatchedProbe {
		return count*sparseRatio >= p.input.Len
	}
	return count > 0 && !paysToThin(p.input.Columns, p.input.Len, count)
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
		return p.matchPairs(selected, p.selector.Choose(p.candidates))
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
	p.candidateEntries = p.lookup.EntriesOf(p.candidateEntries, &p.selector, p.selector.Choose(p.candidates))
	matched, starts := p.matched[p.worker.index], p.lookup.Starts()
	if p.lookup.Unique() {
		matched.SetAll(p.candidateEntries)
		return
	}
	for _, entry := range p.candidateEntries {
		if from := int(starts[entry]); !matched.Has(from) {
			matched.SetRange(from, int(starts[entry+1]))
		}
	}
}

// testInPlace pairs the candidates with unique keys without moving the rows of input.
func (p *prober) testInPlace() (matches vector.Mask, err error) {
	return p.testPairs(inPlace, p.input.Len, p.candidates)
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

// matchPairs joins pairs that are not in place.
func (p *prober) matchPairs(by pairing, count int) error {
	matches, err := p.testPairs(by, count, nil)
	if err != nil {
		return err
	}
	if p.node.Kind == plan.SingleJoin {
		pairs := vector.Batch{Len: count, Live: matches}
		before := p.hits.Count()
		if mark(p.hits, p.pairRows(), matches); p.hits.Count() != before+pairs.Count() {
			return errSecondMatch
		}
	} else if p.tracksProbe() {
		mark(p.hits, p.pairRows(), matches)
	}
	if p.pairs {
		return p.emitPairs(matches)
	}
	return nil
}

// testPairs starts on new pairs. It returns those of the live ones that pass the residual, where
// nil stands for all, and notes their positions as matched.
func (p *prober) testPairs(by pairing, count int, live vector.Mask) (matches vector.Mask, err error) {
	p.pairing, p.pairCount, p.pairPositions = by, count, nil
	clear(p.loaded)
	matches = live
	if p.residual != nil {
		column := func(i int) (*vector.Vector, error) { return p.column(i), nil }
		if matches, err = p.residual.ApplyLazy(p.pairCount, live, column); err != nil {
			return nil, err
		}
	}
	if p.tracksBuild() {
		mark(p.matched[p.worker.index], p.positions(), matches)
	}
	return matches, nil
}

// mark sets bit bits[i] of dst for each i in chosen, where nil stands for all.
func mark(dst vector.Mask, bits []uint32, chosen vector.Mask) {
	if chosen == nil || chosen.Count() == len(bits) {
		dst.SetAll(bits)
		return
	}
	for i := range chosen.All() {
		dst.Set(int(bits[i]))
	}
}

// pairRows returns the row of each of the current pairs, which are not in place.
func (p *prober) pairRows() []uint32 {
	if p.pairing == selected {
		return p.selector.Rows()
	}
	return p.rowBuffer[:p.pairCount]
}

// positions returns the position of each of the current pairs.
func (p *prober) positions() []uint32 {
	switch {
	case p.pairPositions != nil:
	case p.pairing == inPlace:
		p.pairPositions = p.lookup.Entries()
	case p.pairing == selected:
		p.positionBuffer = p.lookup.EntriesOf(p.positionBuffer, &p.selector, p.pairCount)
		p.pairPositions = p.positionBuffer
	default:
		p.pairPositions = p.positionBuffer[:p.pairCount]
	}
	return p.pairPositions
}

// column returns one column of the current pairs.
func (p *prober) column(i int) *vector.Vector {
	if p.loaded[i] != nil {
		return p.loaded[i]
	}
	p.loaded[i] = p.owned[i]
	switch column := p.columns[i]; {
	case column.origin == fromPayload:
		p.owned[i].Gather(p.lookup.Payload(column.position), p.positions())
	case p.pairing == inPlace:
		p.loaded[i] = p.input.Columns[column.position]
	case p.pairing == selected:
		p.selector.Select(p.owned[i], p.input.Columns[column.position])
	default:
		p.owned[i].Refer(p.input.Columns[column.position], p.pairRows())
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
	return p.out.push(p.next, p.loaded[:len(p.node.Output)], p.pairCount, live)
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
