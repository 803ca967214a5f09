package hashtable

import (
	"slices"
	"unsafe"

	"tidemark/internal/memory"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

const (
	// MaxPartBits is the most bits of the hash by which rows are split at once.
	MaxPartBits = 8
	// MaxSplits is how often they can be split, so that the bits of a tag remain.
	MaxSplits = 32 / MaxPartBits
	maxParts  = 1 << MaxPartBits
	// runWords is about the size of a run, which is sorted within the cache.
	runWords = 48 << 10
)

// Backlog sets rows aside by the hash of their keys, so that each part of them can later go into a
// set that stays in the cache. It copies few strings: rows refer to them where they lie. A row has
// the keys of a set, and the values of the stream that it belongs to.
type Backlog struct {
	set     *KeySet
	bits    int
	streams []*stream
	rows    int
	keeper  keeper
	arena   memory.Arena
	hashes  []uint64
}

// stream is the rows of a backlog that have the same columns.
type stream struct {
	encoder
	// The latest rows wait in keys and values, with their parts, until they are enough for a run.
	keys, values Rows
	partOf       []uint8
	runs         []*run
}

// run is rows in order of part. Those of a part keep the order in which they came.
type run struct {
	keys, values Rows
	starts       [maxParts + 1]uint32
}

// NewBacklog returns an empty backlog of 2^bits parts, with a stream for each list of value columns.
// A set has one backlog at a time.
func (s *KeySet) NewBacklog(bits int, streams [][]types.Type) *Backlog {
	b := &Backlog{set: s, bits: bits, keeper: keeper{texts: &s.view, index: s.backlogShelf()}}
	for _, columns := range streams {
		st := &stream{encoder: encoder{firstSlot: len(s.fields)}}
		st.reset(newLayout(columns, false), &s.view)
		b.streams = append(b.streams, st)
	}
	return b
}

// Len returns the number of rows.
func (b *Backlog) Len() int { return b.rows }

// Size returns the bytes that the rows occupy, or hold on to.
func (b *Backlog) Size() int {
	size := b.arena.Size() + b.keeper.size()
	for _, st := range b.streams {
		size += 8*(len(st.keys.words)+len(st.values.words)) + len(st.runs)*int(unsafe.Sizeof(run{}))
	}
	return size
}

// Release empties the backlog and recycles its memory.
func (b *Backlog) Release() {
	for _, st := range b.streams {
		st.runs = nil
		st.empty()
	}
	b.rows = 0
	b.arena.Release()
	b.keeper.release()
}

func (st *stream) empty() {
	st.keys.reset(0, st.keys.width)
	st.values.reset(0, st.values.width)
	st.partOf = st.partOf[:0]
}

// Add takes the chosen rows of keys, or all if chosen is nil. Their values are in valueRows of the
// columns, which is nil for all.
func (b *Backlog) Add(stream int, keys *Rows, chosen []uint32, values []*vector.Vector, valueRows []uint32) {
	st, n := b.streams[stream], keys.len
	if chosen != nil {
		n = len(chosen)
	}
	before := len(st.partOf)
	st.partOf = slices.Grow(st.partOf, n)[:before+n]
	partOf := st.partOf[before:]
	if chosen == nil {
		st.keys.appendRange(keys, 0, n)
		b.set.locate(partOf, keys.hashes, b.bits)
	} else {
		st.keys.appendChosen(keys, chosen)
		b.hashes = vector.Resize(b.hashes, n)
		kernel.Gather(b.hashes, keys.hashes, chosen)
		b.set.locate(partOf, b.hashes, b.bits)
	}
	st.values.appendRange(st.encode(values, n, valueRows), 0, n)
	b.keeper.keep(b.set.layout, st.keys.words[before*st.keys.width:], st.keys.width, lentShelf)
	b.keeper.keep(st.layout, st.values.words[before*st.values.width:], st.values.width, lentShelf)
	if b.rows += n; len(st.keys.words)+len(st.values.words) >= runWords {
		b.sort(st)
	}
}

func (s *KeySet) locate(partOf []uint8, hashes []uint64, bits int) {
	left, right := s.scope.SharedBits&63, (64-bits)&63
	for i, hash := range hashes[:len(partOf)] {
		partOf[i] = uint8(hash << left >> right)
	}
}

// startsOf returns where each part would start if the rows were in order of part.
func startsOf(partOf []uint8) (starts [maxParts + 1]uint32) {
	for _, part := range partOf {
		starts[int(part)+1]++
	}
	for part := range maxParts {
		starts[part+1] += starts[part]
	}
	return starts
}

func (b *Backlog) sort(st *stream) {
	r := &run{starts: startsOf(st.partOf)}
	sorted := func(rows *Rows) Rows {
		words, next := b.arena.Words(len(rows.words)), [maxParts]uint32(r.starts[:])
		clear(words) // which brings them into the cache faster than scattered writes do
		scatterRows(words, rows.words, rows.width, st.partOf, &next)
		return Rows{words: words, len: rows.len, width: rows.width}
	}
	r.keys, r.values = sorted(&st.keys), sorted(&st.values)
	st.runs = append(st.runs, r)
	st.empty()
}

// Seal comes between adding and reading.
func (b *Backlog) Seal() {
	for _, st := range b.streams {
		if len(st.partOf) > 0 {
			b.sort(st)
		}
	}
}

// Distinct estimates the number of different keys, from those in one part. An empty part says little, and counts as one key.
func (b *Backlog) Distinct() int {
	var hashes []uint64
	var keys Rows
	for _, st := range b.streams {
		for _, r := range st.runs {
			keys.reset(0, r.keys.width)
			keys.appendRange(&r.keys, 0, int(r.starts[1]))
			b.set.rehash(&keys)
			hashes = append(hashes, slices.Compact(keys.hashes)...)
		}
	}
	slices.Sort(hashes)
	return max(len(slices.Compact(hashes)), 1) << b.bits
}

// Reader reads sealed backlogs, for one goroutine. The zero value is ready.
type Reader struct {
	keys, values Rows
	all          []uint32
	columns      []*vector.Vector
}

// Read passes a stream's rows in the parts from..to to take, a batch at a time. Their keys suit
// the backlog's set and its heirs.
func (r *Reader) Read(b *Backlog, stream, from, to int, take func(keys *Rows, values []*vector.Vector) error) error {
	st := b.streams[stream]
	for len(r.columns) < len(st.fields) {
		r.columns = append(r.columns, new(vector.Vector))
	}
	flush := func() error {
		b.set.rehash(&r.keys)
		for i := range st.fields {
			st.decode(r.columns[i], &b.set.view, &r.values, i, r.sequence())
		}
		err := take(&r.keys, r.columns[:len(st.fields)])
		r.keys.reset(0, 0)
		r.values.reset(0, 0)
		return err
	}
	r.keys.reset(0, 0)
	r.values.reset(0, 0)
	for _, run := range st.runs {
		for start, end := int(run.starts[from]), int(run.starts[to]); start < end; {
			next := min(end, start+readRows-r.keys.len)
			r.keys.appendRange(&run.keys, start, next)
			r.values.appendRange(&run.values, start, next)
			if start = next; r.keys.len < readRows {
				continue
			}
			if err := flush(); err != nil {
				return err
			}
		}
	}
	if r.keys.len == 0 {
		return nil
	}
	return flush()
}

// readRows is fewer than a batch may have, to leave more of the cache to the set.
const readRows = vector.BatchRows / 4

func (r *Reader) sequence() []uint32 {
	if len(r.all) < r.keys.len {
		r.all = vector.Sequence(r.all, 0, r.keys.len)
	}
	return r.all[:r.keys.len]
}

// DecodeKeys makes dst the columns of the keys that are being passed from a backlog.
func (r *Reader) DecodeKeys(dst []*vector.Vector, b *Backlog) {
	for i, column := range dst {
		b.set.decode(column, &b.set.view, &r.keys, i, r.sequence())
	}
}

// Parts lists the numbers of a set's keys by part.
type Parts struct {
	numbers []uint32
	starts  [maxParts + 1]uint32
}

// BytesPerListed is the memory that Split needs for each key.
const BytesPerListed = 5

// Of returns the numbers in the parts from..to.
func (p *Parts) Of(from, to int) []uint32 { return p.numbers[p.starts[from]:p.starts[to]] }

// Split lists the keys by the part that they have in a backlog of 2^bits. It calls pause after every
// batch of keys, and gives up if that fails.
func (s *KeySet) Split(bits int, pause func() error) (*Parts, error) {
	partOf := make([]uint8, s.Len())
	var some Rows
	for from := 0; from < s.Len(); from += vector.BatchRows {
		if err := pause(); err != nil {
			return nil, err
		}
		some.len, some.width = min(vector.BatchRows, s.Len()-from), s.keys.width
		some.words = s.keys.words[from*some.width:][:some.len*some.width]
		s.rehash(&some)
		s.locate(partOf[from:][:some.len], some.hashes, bits)
	}
	p := &Parts{numbers: make([]uint32, len(partOf)), starts: startsOf(partOf)}
	next := p.starts
	for number, part := range partOf {
		p.numbers[next[part]] = uint32(number)
		next[part]++
	}
	return p, nil
}
