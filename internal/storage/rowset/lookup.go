package rowset

import (
	"sort"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/segment"
	"tidemark/internal/vector"
)

// Finder locates keys in the rowsets of a merge-on-write tablet. The segments' sorted key pages are
// the index, so it needs no memory beyond the page cache.
type Finder struct {
	Schema *catalog.Schema
	// Key is the sought keys, which ascend and are distinct. Once a filter needs them, hashes and
	// patterns have a word for each.
	Key              []*vector.Vector
	Hashes, patterns []uint64

	searcher              searcher
	visits                []visit
	storedKeys            []*vector.Vector
	candidates, rows      []uint32
	storedHashes, missing []uint64
	passed                vector.Mask
}

// Hits receives keys that are live in one block: row wanted[i] of the sought keys is rows[i] there.
type Hits func(at Place, wanted, rows []uint32) error

var spareFinders = sync.Pool{New: func() any { return new(Finder) }}

// NewFinder returns one that the caller must close.
func NewFinder(schema *catalog.Schema) *Finder {
	f := spareFinders.Get().(*Finder)
	f.Schema = schema
	return f
}

// Close gives the finder up for reuse.
func (f *Finder) Close() {
	f.Key = nil
	spareFinders.Put(f)
}

// SeekKeysOf makes the keys of a block the sought ones.
func (f *Finder) SeekKeysOf(p *Part, block int, use segment.Use) (err error) {
	f.Hashes = f.Hashes[:0]
	f.Key, err = p.AppendValues(nil, f.Schema, f.Schema.Key, block, use)
	return err
}

// visit is a block that may hold some sought keys: the candidates from..to. Its key columns
// follow those of the visit before in storedKeys.
type visit struct {
	Place
	from, to int
}

// visitsAtOnce is how many blocks are searched together.
const visitsAtOnce = 16

// Find looks in rs for the wanted rows of the sought keys, which ascend. If most are likely to be
// absent, it asks each block's filter first.
func (f *Finder) Find(rs *Rowset, wanted []uint32, mostlyAbsent bool, found Hits) error {
	if err := rs.Open(); err != nil {
		return err
	}
	f.visits, f.candidates, f.storedKeys = f.visits[:0], f.candidates[:0], f.storedKeys[:0]
	for len(wanted) > 0 {
		at, ok := rs.seek(f.keyOf(wanted[0]))
		if !ok {
			break
		}
		p := rs.Parts[at.Part]
		first, last := p.FirstKey(at.Block), p.LastKey(at.Block)
		wanted = wanted[gallop(len(wanted), func(i int) bool { return f.keyOf(wanted[i]).Compare(first) >= 0 }):]
		within := gallop(len(wanted), func(i int) bool { return f.keyOf(wanted[i]).Compare(last) > 0 })
		err := f.prepare(p, at, wanted[:within], mostlyAbsent && !p.Resident())
		if err == nil && len(f.visits) == visitsAtOnce {
			err = f.searchVisits(rs, found)
		}
		if err != nil {
			return err
		}
		wanted = wanted[within:]
	}
	return f.searchVisits(rs, found)
}

func (f *Finder) keyOf(row uint32) segment.Key { return segment.Key{Columns: f.Key, Row: int(row)} }

// gallop is sort.Search for an answer that is likely near the start.
func gallop(n int, reached func(int) bool) int {
	from, to := 0, 0
	for to < n && !reached(to) {
		from, to = to+1, 2*to+1
	}
	return from + sort.Search(min(to, n)-from, func(i int) bool { return reached(from + i) })
}

// prepare adds a visit to a block, unless none of wanted can be in it.
func (f *Finder) prepare(p *Part, at Place, wanted []uint32, filtered bool) (err error) {
	start := len(f.candidates)
	f.candidates = append(f.candidates, wanted...)
	if filtered && len(wanted) > 0 {
		kept, err := f.filter(p, at.Block, f.candidates[start:])
		if err != nil {
			return err
		}
		f.candidates = f.candidates[:start+kept]
	}
	if len(f.candidates) == start {
		return nil
	}
	if f.storedKeys, err = p.AppendValues(f.storedKeys, f.Schema, f.Schema.Key, at.Block, segment.Lookup); err != nil {
		return err
	}
	f.visits = append(f.visits, visit{Place: at, from: start, to: len(f.candidates)})
	return nil
}

func (f *Finder) searchVisits(rs *Rowset, found Hits) error {
	f.rows = vector.Resize(f.rows, len(f.candidates))
	for i, v := range f.visits {
		f.searcher.search(f.rows[v.from:v.to], f.storedKeys[i*len(f.Key):][:len(f.Key)], f.Key, f.candidates[v.from:v.to])
	}
	f.searcher.finish()
	for _, v := range f.visits {
		wanted, rows := f.candidates[v.from:v.to], f.rows[v.from:v.to]
		dead, live := rs.Parts[v.Part].DeadIn(v.Block), 0
		for j, row := range rows {
			if row != absent && (dead == nil || !dead.Has(int(row))) {
				wanted[live], rows[live] = wanted[j], row
				live++
			}
		}
		if live > 0 {
			if err := found(v.Place, wanted[:live], rows[:live]); err != nil {
				return err
			}
		}
	}
	clear(f.storedKeys)
	f.visits, f.candidates, f.storedKeys = f.visits[:0], f.candidates[:0], f.storedKeys[:0]
	return nil
}
