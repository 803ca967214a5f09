package scan

import (
	"errors"
	"io/fs"
	"log/slog"
	"sync/atomic"

	"tidemark/internal/memory"
	"tidemark/internal/storage/index"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
	"tidemark/internal/storage/wire"
)

// IndexUse is what a scan may ask of indexes. They only ever take rows out of blocks that are read as they
// are stored, so they cannot bring back a replaced row.
type IndexUse struct {
	// Conditions hold for all the rows that the caller wants. Some may be nil.
	Conditions []index.Condition
	// Account is charged for the rows that are found.
	Account *memory.Account
	// Skipped, unless nil, counts what the indexes spare the scan.
	Skipped *Skipped
}

// Skipped counts stored blocks and rows, live or not.
type Skipped struct {
	Blocks, Rows atomic.Int64
}

// A scan searches the indexes of its first segments as it is planned, so that a rare value makes few morsels.
// Past one of these limits it leaves the rest to its readers.
const (
	eagerSearches    = 64
	eagerSearchSpans = 4 * rowset.EagerSpans
	eagerSearchCost  = 300_000 // nanoseconds
)

// indexSearches is the searching of a scan's segments. It is nil if there are no conditions.
type indexSearches struct {
	IndexUse
	settings Settings
	spent    float64
	// The searches are all listed before the first reader. Those before ahead have begun.
	byPart map[*rowset.Part]*indexSearch
	all    []*indexSearch
	ahead  atomic.Int64
}

// indexSearch is that of one segment, of which the scan would else test so many rows.
type indexSearch struct {
	part  *rowset.Part
	rows  int
	begun atomic.Bool
	done  chan struct{}
	found index.Found
}

func newIndexSearches(use IndexUse, settings Settings) *indexSearches {
	if use.Conditions == nil {
		return nil
	}
	return &indexSearches{IndexUse: use, settings: settings, byPart: map[*rowset.Part]*indexSearch{}}
}

// list returns nil for a segment without indexes.
func (x *indexSearches) list(p *rowset.Part, rows int) *indexSearch {
	if p.Annexes() == 0 {
		return nil
	}
	search := x.byPart[p]
	if search == nil {
		search = &indexSearch{part: p, rows: rows, done: make(chan struct{})}
		x.byPart[p], x.all = search, append(x.all, search)
	}
	return search
}

// listAll lists the segments of rowsets that are merged as they are read.
func (x *indexSearches) listAll(rowsets []*rowset.Rowset) {
	if x == nil {
		return
	}
	for _, rs := range rowsets {
		for _, p := range rs.Parts {
			x.list(p, p.Rows)
		}
	}
}

// narrow lists the segments of spans[from:], and drops the spans that their indexes rule out at once.
func (x *indexSearches) narrow(spans []rowset.Span, from int) []rowset.Span {
	if x == nil {
		return spans
	}
	kept := spans[:from]
	for rest := spans[from:]; len(rest) > 0; {
		n, rows := 0, 0
		for ; n < len(rest) && rest[n].Part == rest[0].Part; n++ {
			rows += rest[n].To - rest[n].From
		}
		var found index.Rows
		search := x.list(rest[0].Part, rows)
		if search != nil && len(x.all) <= eagerSearches && len(kept) <= eagerSearchSpans && x.spent <= eagerSearchCost {
			if x.run(search) {
				x.spent += search.found.Cost
			}
			found = search.found.Rows
		}
		for _, sp := range rest[:n] {
			if found == nil || found[sp.Block] != nil {
				kept = append(kept, sp)
			} else {
				x.count(1, sp.To-sp.From)
			}
		}
		rest = rest[n:]
	}
	return kept
}

func (x *indexSearches) count(blocks, rows int) {
	if x.Skipped != nil {
		x.Skipped.Blocks.Add(int64(blocks))
		x.Skipped.Rows.Add(int64(rows))
	}
}

// run does a search unless it has begun, and reports whether it did.
func (x *indexSearches) run(search *indexSearch) bool {
	if search.begun.Swap(true) {
		return false
	}
	defer close(search.done)
	indexes := indexedPart{Part: search.part, logger: x.settings.Logger}
	defer indexes.close()
	rows := search.rows
	if x.settings.ThoroughIndexes {
		rows = index.Thorough
	}
	found := index.Find(&indexes, x.Conditions, rows)
	if x.Account.Grow(found.Rows.Size()) == nil {
		search.found = found
	}
	return true
}

// await returns what the indexes of a segment have found. While another reader searches it, this one searches later ones.
func (x *indexSearches) await(p *rowset.Part) index.Found {
	search := x.byPart[p]
	if search == nil {
		return index.Found{}
	}
	for x.run(search); ; {
		select {
		case <-search.done:
			return search.found
		default:
		}
		if next := int(x.ahead.Add(1)) - 1; next < len(x.all) {
			x.run(x.all[next])
		} else {
			<-search.done
		}
	}
}

// pick takes the rows of a stored block that the indexes rule out from Live, and reports whether they leave any.
func (b *Block) pick() bool {
	x := b.scan.indexes
	if b.searched != b.Part {
		b.searched, b.found = b.Part, x.await(b.Part)
	}
	if b.found.Rows == nil {
		return true
	}
	mask := b.found.Rows[b.Block]
	if mask == nil {
		x.count(1, b.Len)
		return false
	}
	b.live = b.live.Slice(mask, b.From, b.To)
	b.Live, b.Settled = b.live, b.found.Settled
	if x.Skipped != nil {
		x.count(0, b.Len-b.Live.Count())
	}
	return true
}

// indexedPart implements index.Segment.
type indexedPart struct {
	*rowset.Part
	logger  *slog.Logger
	readers []*segment.AnnexReader
}

func (p *indexedPart) Open(form *index.Form) index.File {
	reader, err := p.OpenAnnex(form.Key)
	if err != nil {
		p.Failed(form, err)
	}
	if reader == nil {
		return nil
	}
	p.readers = append(p.readers, reader)
	return reader
}

// Failed deletes an index that is damaged or gone, so that upkeep makes it again.
func (p *indexedPart) Failed(form *index.Form, err error) {
	if !p.HasAnnex(form.Key) {
		return // it was dropped meanwhile
	}
	p.logger.Warn("an index cannot be read, so its segment is scanned", "segment", p.ID, "error", err)
	if errors.Is(err, wire.ErrCorrupt) || errors.Is(err, fs.ErrNotExist) {
		p.RemoveAnnexes(func(key uint64) bool { return key == form.Key })
	}
}

func (p *indexedPart) close() {
	for _, reader := range p.readers {
		reader.Close()
	}
}
