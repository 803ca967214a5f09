package storage

import (
	"bytes"
	"sort"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/segment"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// finder locates keys in the rowsets of a merge-on-write tablet. The segments are the index: it
// walks their sorted key pages, so it needs no memory beyond the page cache.
type finder struct {
	schema *catalog.Schema

	storedKey          []*vector.Vector
	candidates         []uint32
	wantedHit, rowsHit []uint32
	targets            []int64
	leaders            [vector.BatchRows / searchGroup]int64
	places             [vector.BatchRows/searchGroup + 1]uint32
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
	spareFinders.Put(f)
}

// find looks in rs for the wanted rows of key, which ascend and are distinct. It returns those that
// it did not find live, in wanted's memory.
func (f *finder) find(rs *rowset, key []*vector.Vector, wanted []uint32, found hits) ([]uint32, error) {
	if err := rs.open(); err != nil {
		return nil, err
	}
	missing := wanted[:0]
	for len(wanted) > 0 {
		at, ok := rs.seek(segment.Key{Columns: key, Row: int(wanted[0])})
		if !ok {
			break
		}
		p := rs.parts[at.part]
		first, last := p.FirstKey(at.block), p.LastKey(at.block)
		from := gallop(len(wanted), func(i int) bool { return first.Compare(segment.Key{Columns: key, Row: int(wanted[i])}) <= 0 })
		missing, wanted = append(missing, wanted[:from]...), wanted[from:]
		to := gallop(len(wanted), func(i int) bool { return last.Compare(segment.Key{Columns: key, Row: int(wanted[i])}) < 0 })
		if to == 0 {
			continue
		}
		if err := f.match(p, at.block, key, wanted[:to]); err != nil {
			return nil, err
		}
		if missing = f.sift(p.deadIn(at.block), wanted[:to], missing); len(f.rowsHit) > 0 {
			if err := found(at, f.wantedHit, f.rowsHit); err != nil {
				return nil, err
			}
		}
		wanted = wanted[to:]
	}
	return append(missing, wanted...), nil
}

// gallop is sort.Search for an answer that is likely near the start.
func gallop(n int, reached func(int) bool) int {
	from, to := 0, 0
	for to < n && !reached(to) {
		from, to = to+1, 2*to+1
	}
	return from + sort.Search(min(to, n)-from, func(i int) bool { return reached(from + i) })
}

// absent is the candidate for a key that the block does not hold.
const absent = vector.BatchRows

// match sets candidates[i] to the row of the block that has the key of wanted[i], or to absent.
// The wanted keys lie between the block's first and last.
func (f *finder) match(p *part, block int, key []*vector.Vector, wanted []uint32) (err error) {
	if f.storedKey, err = p.pages(f.storedKey[:0], f.schema, f.schema.Key, block, segment.Lookup); err != nil {
		return err
	}
	f.candidates = vector.Resize(f.candidates, len(wanted))
	sought, stored := key[0], f.storedKey[0]
	simple := len(key) == 1 && sought.Nulls == nil && stored.Nulls == nil
	switch {
	case simple && sought.Layout == vector.Ints && stored.Layout == vector.Ints && stored.Width > 0:
		f.matchInts(stored, sought, wanted)
	case simple && sought.Layout == vector.Strings && stored.Layout == vector.Strings:
		bisect(f.candidates, wanted, 0, stored.Len, func(want, row uint32) int {
			return bytes.Compare(sought.Data[sought.Offsets[want]:sought.Offsets[want+1]], stored.Data[stored.Offsets[row]:stored.Offsets[row+1]])
		})
	default:
		bisect(f.candidates, wanted, 0, stored.Len, func(want, row uint32) int {
			return vector.CompareRows(key, int(want), f.storedKey, int(row))
		})
	}
	return nil
}

func (f *finder) matchInts(stored, sought *vector.Vector, wanted []uint32) {
	f.targets = vector.Resize(f.targets, len(wanted))
	base := stored.Base()
	for i, row := range wanted {
		f.targets[i] = sought.Int(int(row)) - base
	}
	switch stored.Width {
	case 1:
		searchInts[uint8](f, stored)
	case 2:
		searchInts[uint16](f, stored)
	case 4:
		searchInts[uint32](f, stored)
	default:
		searchInts[int64](f, stored)
	}
}

// searchGroup is how many binary searches run in step.
const searchGroup = 16

const cacheLine = 64

// lineStarts lists the offset of each cache line in the widest page of integers.
var lineStarts = func() (starts [8 * vector.BatchRows / cacheLine]uint32) {
	for line := range starts {
		starts[line] = uint32(line * cacheLine)
	}
	return starts
}()

type keyInteger interface {
	uint8 | uint16 | uint32 | int64
}

// searchInts sets the candidates of the targets, which ascend. It places the first of each group in all the keys,
// and then the others only between those places.
func searchInts[T keyInteger](f *finder, stored *vector.Vector) {
	keys := vector.As[T](stored)
	found, targets, leaders, places := f.candidates, f.targets, &f.leaders, &f.places
	groups := (len(targets) + searchGroup - 1) / searchGroup
	if groups > 2 {
		// Nearly every line of the page will be needed, and memory streams far faster than it seeks.
		kernel.Prefetch(stored.Data, lineStarts[:len(stored.Data)/cacheLine])
		for g := range groups {
			leaders[g] = targets[g*searchGroup]
		}
		searchTogether(places[:groups], leaders[:groups], keys, 0)
		places[groups] = uint32(len(keys) - 1)
		for g := range groups {
			from, to := g*searchGroup, min((g+1)*searchGroup, len(targets))
			searchTogether(found[from:to], targets[from:to], keys[:places[g+1]+1], places[g])
		}
	} else {
		searchTogether(found, targets, keys, 0)
	}
	for i, target := range targets {
		row := found[i]
		if int64(keys[row]) != target {
			row = absent
		}
		found[i] = row
	}
}

// searchTogether finds for each target the last key, from first on, that is not above it. The
// searches run in step and without branches, so that their cache misses overlap.
func searchTogether[T keyInteger](found []uint32, targets []int64, keys []T, first uint32) {
	found = found[:len(targets)]
	for i := range found {
		found[i] = first
	}
	for size := uint32(len(keys)) - first; size > 1; size -= size / 2 {
		half := size / 2
		for i, target := range targets {
			row := found[i]
			var step uint32
			if int64(keys[row+half]) <= target {
				step = 1
			}
			found[i] = row + half&-step
		}
	}
}

// bisect finds the middle wanted key among the rows from..to, which halves the rows for the others.
func bisect(found, wanted []uint32, from, to int, compare func(want, row uint32) int) {
	for len(wanted) > 0 {
		middle := len(wanted) / 2
		offset, equal := sort.Find(to-from, func(i int) int { return compare(wanted[middle], uint32(from+i)) })
		found[middle] = absent
		if equal {
			found[middle] = uint32(from + offset)
		}
		bisect(found[:middle], wanted[:middle], from, from+offset, compare)
		found, wanted, from = found[middle+1:], wanted[middle+1:], from+offset
	}
}

// sift moves the wanted rows whose candidates are live to the hits, and appends the rest to missing,
// which has room for them and may lie in the same memory, before them.
func (f *finder) sift(dead vector.Mask, wanted, missing []uint32) []uint32 {
	var gone [absent/64 + 1]uint64
	copy(gone[:], dead)
	gone[absent/64] = 1
	f.wantedHit, f.rowsHit = vector.Resize(f.wantedHit, len(wanted)), vector.Resize(f.rowsHit, len(wanted))
	hit, missed := 0, len(missing)
	missing = missing[:missed+len(wanted)]
	for i, want := range wanted {
		row := f.candidates[i]
		miss := int(gone[row>>6] >> (row & 63) & 1)
		f.wantedHit[hit], f.rowsHit[hit], missing[missed] = want, row, want
		hit, missed = hit+1-miss, missed+miss
	}
	f.wantedHit, f.rowsHit = f.wantedHit[:hit], f.rowsHit[:hit]
	return missing[:missed]
}
