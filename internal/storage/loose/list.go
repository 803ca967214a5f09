package loose

import (
	"bytes"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"tidemark/internal/vector"
)

// Undecided is the version of rows that no commit has named yet.
const Undecided = math.MaxInt64

// Dated is a run and the version that wrote it.
type Dated struct {
	Run
	Version int64
	// Prevails says that its rows are known to replace those of their keys in all earlier runs.
	Prevails bool
}

// List is runs in arrival order. It indexes their keys only once someone looks for one, so rows that
// nobody asks for cost nothing. The zero value is empty.
type List struct {
	// Only the last run may grow. Any may be given its version.
	Runs []Dated

	// heads is a hash table of chains through entries, newest first. A link is an index plus one.
	heads   []uint32
	entries []entry
	// The index covers the runs before indexedRuns, and indexedBytes of the next.
	indexedRuns, indexedBytes int
}

type entry struct {
	hash, next  uint32
	run, offset uint32
}

// Drop forgets the first n runs.
func (l *List) Drop(n int) {
	if n > 0 {
		*l = List{Runs: slices.Clone(l.Runs[n:])}
	}
}

// Find appends to found the rows that have the key, from AppendKey, and are no newer than version.
// It goes from the newest to the oldest, and stops after most of them or at one that prevails.
func (l *List) Find(found []Dated, key []byte, version int64, most int) []Dated {
	if l.index(); len(l.entries) == 0 {
		return found
	}
	hash := uint32(xxh3.Hash(key))
	for link := l.heads[int(hash)&(len(l.heads)-1)]; link != 0 && most > 0; link = l.entries[link-1].next {
		e := &l.entries[link-1]
		if e.hash != hash {
			continue
		}
		// No key's encoding is the start of another's.
		run := &l.Runs[e.run]
		if row := run.Data[e.offset:]; run.Version <= version && bytes.HasPrefix(row, key) {
			found = append(found, Dated{Run: Run{Layout: run.Layout, Data: row, Rows: 1}, Version: run.Version})
			if most--; run.Prevails {
				break
			}
		}
	}
	return found
}

func (l *List) index() {
	for ; l.indexedRuns < len(l.Runs); l.indexedRuns, l.indexedBytes = l.indexedRuns+1, 0 {
		run := &l.Runs[l.indexedRuns]
		fields, keys := run.Layout.fields, run.Layout.keys
		for l.indexedBytes < len(run.Data) {
			row := run.Data[l.indexedBytes:]
			keySize := skip(row, fields[:keys])
			l.add(entry{hash: uint32(xxh3.Hash(row[:keySize])), run: uint32(l.indexedRuns), offset: uint32(l.indexedBytes)})
			l.indexedBytes += keySize + skip(row[keySize:], fields[keys:])
		}
		if l.indexedRuns == len(l.Runs)-1 {
			return
		}
	}
}

func (l *List) add(e entry) {
	const minHeads, growth = 16, 4
	l.entries = append(l.entries, e)
	first := len(l.entries) - 1
	if len(l.entries) > len(l.heads)/2 {
		l.heads, first = vector.Resize(l.heads, max(minHeads, growth*len(l.heads))), 0
		clear(l.heads)
	}
	for i := first; i < len(l.entries); i++ {
		head := &l.heads[int(l.entries[i].hash)&(len(l.heads)-1)]
		l.entries[i].next, *head = *head, uint32(i+1)
	}
}
