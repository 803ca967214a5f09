package storage

import (
	"sort"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/segment"
	"tidemark/internal/vector"
)

// finder locates keys in the rowsets of a merge-on-write tablet. The segments' sorted key pages are
// the index, so it needs no memory beyond the page cache.
type finder struct {
	schema *catalog.Schema
	// key is the sought keys, which ascend and are distinct. Once a filter needs them, hashes and
	// patterns have a word for each.
	key              []*vector.Vector
	hashes, patterns []uint64

	searcher              searcher
	visits                []visit
	storedKeys            []*vector.Vector
	candidates, rows      []uint32
	storedHashes, missing []uint64
	passed                vector.Mask
}

// hits receives keys that are live in one block: row wanted[i] of the sought keys is rows[i] there.
type hits func(at place, wanted, rows []uint32) error

var spareFinders = sync.Pool{New: func() any { return new(finder) }}

func newFinder(schema *catalog.Schema) *finder {
	f := spareFinders.Get().(*finder)
	f.schema = schema
	return f
}

func (f *finder) close() {
	f.key = nil
	spareFinders.Put(f)
}

// seekKeysOf makes the keys of a block the sought ones.
func (f *finder) seekKeysOf(p *part, block int, use segment.Use) (err error) {
	f.hashes = f.hashes[:0]
	f.key, err = p.pages(nil, f.schema, f.schema.Key, block, use)
	return err
}

// visit is a block that may hold some sought keys: the candidates from..to. Its key columns
// follow those of the visit before in storedKeys.
type visit struct {
	place
	from, to int
}

// visitsAtOnce is how many blocks are searched together.
const visitsAtOnce = 16

// find looks in rs for the wanted rows of the sought keys, which ascend. If most are likely to be
// absent, it asks each block's filter first.
func (f *finder) find(rs *rowset, wanted []uint32, mostlyAbsent bool, found hits) error {
	if err := rs.open(); err != nil {
		return err
	}
	f.visits, f.candidates, f.storedKeys = f.visits[:0], f.candidates[:0], f.storedKeys[:0]
	for len(wanted) > 0 {
		at, ok := rs.seek(f.keyOf(wanted[0]))
		if !ok {
			break
		}
		p := rs.parts[at.part]
		first, last := p.FirstKey(at.block), p.LastKey(at.block)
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

func (f *finder) keyOf(row uint32) segment.Key { return segment.Key{Columns: f.key, Row: int(row)} }

// gallop is sort.Search for an answer that is likely near the start.
func gallop(n int, reached func(int) bool) int {
	from, to := 0, 0
	for to < n && !reached(to) {
		from, to = to+1, 2*to+1
	}
	return from + sort.Search(min(to, n)-from, func(i int) bool { return reached(from + i) })
}

// prepare adds a visit to a block, unless none of wanted can be in it.
func (f *finder) prepare(p *part, at place, wanted []uint32, filtered bool) (err error) {
	start := len(f.candidates)
	f.candidates = append(f.candidates, wanted...)
	if filtered && len(wanted) > 0 {
		kept, err := f.filter(p, at.block, f.candidates[start:])
		if err != nil {
			return err
		}
		f.candidates = f.candidates[:start+kept]
	}
	if len(f.candidates) == start {
		return nil
	}
	if f.storedKeys, err = p.pages(f.storedKeys, f.schema, f.schema.Key, at.block, segment.Lookup); err != nil {
		return err
	}
	f.visits = append(f.visits, visit{place: at, from: start, to: len(f.candidates)})
	return nil
}

func (f *finder) searchVisits(rs *rowset, found hits) error {
	f.rows = vector.Resize(f.rows, len(f.candidates))
	for i, v := range f.visits {
		f.searcher.search(f.rows[v.from:v.to], f.storedKeys[i*len(f.key):][:len(f.key)], f.key, f.candidates[v.from:v.to])
	}
	f.searcher.finish()
	for _, v := range f.visits {
		wanted, rows := f.candidates[v.from:v.to], f.rows[v.from:v.to]
		dead, live := rs.parts[v.part].deadIn(v.block), 0
		for j, row := range rows {
			if row != absent && (dead == nil || !dead.Has(int(row))) {
				wanted[live], rows[live] = wanted[j], row
				live++
			}
		}
		if live > 0 {
			if err := found(v.place, wanted[:live], rows[:live]); err != nil {
				return err
			}
		}
	}
	clear(f.storedKeys)
	f.visits, f.candidates, f.storedKeys = f.visits[:0], f.candidates[:0], f.storedKeys[:0]
	return nil
}
