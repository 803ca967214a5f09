package storage

import (
	"math/bits"
	"sort"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/segment"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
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
	storedKey             []*vector.Vector
	storedHashes, missing []uint64
	passed                vector.Mask
	candidates, found     []uint32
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
	clear(f.storedKey)
	f.key = nil
	spareFinders.Put(f)
}

// seekKeysOf makes the keys of a block the sought ones.
func (f *finder) seekKeysOf(p *part, block int, use segment.Use) (err error) {
	f.hashes = f.hashes[:0]
	f.key, err = p.pages(nil, f.schema, f.schema.Key, block, use)
	return err
}

// find looks in rs for the wanted rows of the sought keys, which ascend. If most are likely to be
// absent, it asks each block's filter first.
func (f *finder) find(rs *rowset, wanted []uint32, mostlyAbsent bool, found hits) error {
	if err := rs.open(); err != nil {
		return err
	}
	for len(wanted) > 0 {
		at, ok := rs.seek(f.keyOf(wanted[0]))
		if !ok {
			break
		}
		p := rs.parts[at.part]
		first, last := p.FirstKey(at.block), p.LastKey(at.block)
		wanted = wanted[gallop(len(wanted), func(i int) bool { return first.Compare(f.keyOf(wanted[i])) <= 0 }):]
		within := gallop(len(wanted), func(i int) bool { return last.Compare(f.keyOf(wanted[i])) < 0 })
		if err := f.findInBlock(p, at.block, wanted[:within], mostlyAbsent && !p.Resident()); err != nil {
			return err
		}
		if len(f.candidates) > 0 {
			if err := found(at, f.candidates, f.found); err != nil {
				return err
			}
		}
		wanted = wanted[within:]
	}
	return nil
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

// findInBlock leaves in candidates those of wanted that are live in the block, and in found their rows.
func (f *finder) findInBlock(p *part, block int, wanted []uint32, filtered bool) (err error) {
	f.candidates = append(f.candidates[:0], wanted...)
	if filtered && len(wanted) > 0 {
		if err := f.filter(p, block); err != nil {
			return err
		}
	}
	if len(f.candidates) == 0 {
		return nil
	}
	if err := f.loadStoredKey(p, block); err != nil {
		return err
	}
	f.found = vector.Resize(f.found, len(f.candidates))
	f.searcher.search(f.found, f.storedKey, f.key, f.candidates)

	dead, kept := p.deadIn(block), 0
	for i, row := range f.found {
		if row != absent && (dead == nil || !dead.Has(int(row))) {
			f.candidates[kept], f.found[kept] = f.candidates[i], row
			kept++
		}
	}
	f.candidates, f.found = f.candidates[:kept], f.found[:kept]
	return nil
}

func (f *finder) loadStoredKey(p *part, block int) (err error) {
	f.storedKey, err = p.pages(f.storedKey[:0], f.schema, f.schema.Key, block, segment.Lookup)
	return err
}

// A block's filter is a Bloom filter of its keys, with three bits of one word for each key. It is
// made when first needed and lives in the page cache.
const filterKeysPerWord = 8

func filterWord(hash uint64, words int) uint64 { return hash >> 24 & uint64(words-1) }

func filterPattern(hash uint64) uint64 { return 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) }

// filter drops the candidates that the block's filter rules out.
func (f *finder) filter(p *part, block int) error {
	page, err := p.KeyFilter(block, func() (*vector.Vector, error) { return f.makeFilter(p, block) })
	if err != nil {
		return err
	}
	if len(f.hashes) == 0 {
		f.hashes = catalog.HashRows(f.hashes, f.key)
		f.patterns = vector.Resize(f.patterns, len(f.hashes))
		for row, hash := range f.hashes {
			f.patterns[row] = filterPattern(hash)
		}
	}
	// The words are loaded in a pass of their own, where nothing waits for them and the misses overlap.
	f.missing = vector.Resize(f.missing, len(f.candidates))
	words, hashes, patterns, missing := vector.As[uint64](page), f.hashes, f.patterns, f.missing
	for i, row := range f.candidates {
		missing[i] = patterns[row] &^ words[filterWord(hashes[row], len(words))]
	}
	f.passed = vector.Resize(f.passed, vector.MaskWords(len(missing)))
	kernel.Between(f.passed, missing, 0, 0)
	f.candidates = f.candidates[:kernel.Compress(f.candidates, f.candidates, f.passed)]
	return nil
}

func (f *finder) makeFilter(p *part, block int) (*vector.Vector, error) {
	if err := f.loadStoredKey(p, block); err != nil {
		return nil, err
	}
	f.storedHashes = catalog.HashRows(f.storedHashes, f.storedKey)
	page := new(vector.Vector)
	page.ResetInt64s(1 << bits.Len(uint(len(f.storedHashes)-1)/filterKeysPerWord))
	words := vector.As[uint64](page)
	for _, hash := range f.storedHashes {
		words[filterWord(hash, len(words))] |= filterPattern(hash)
	}
	return page.Freeze(), nil
}
