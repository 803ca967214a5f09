package spill

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"sync"

	"github.com/zeebo/xxh3"

	"tidemark/internal/memory"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

const (
	partBits = 5
	// Fanout is the number of files into which a Partitioner splits its rows.
	Fanout = 1 << partBits
	// maxBufferBytes is enough for a part's writes to be efficient.
	maxBufferBytes = 256 << 10
)

// seed keeps anyone from choosing keys that fall into one part.
var seed = rand.Uint64()

// Partitioner splits batches into files by the hash of some columns. Rows with equal keys reach the
// same part in all partitioners of one level, whatever their layouts. NULL equals NULL, NaN equals
// NaN, and -0 equals 0. Any number of goroutines may add at once, and they share its buffers.
type Partitioner struct {
	keys        []int
	seed        uint64
	account     *memory.Account
	bufferBytes int
	charged     int64
	parts       [Fanout]part
}

// part is a file, and the rows that have yet to be written to it.
type part struct {
	mu      sync.Mutex
	file    *File
	columns []vector.Builder
	rows    int
}

// NewPartitioner returns a partitioner by the columns at the given positions, and reserves its
// buffers until Finish. Each level hashes differently, so the next can split a part of this one.
func (s *Space) NewPartitioner(account *memory.Account, keys []int, level int) (*Partitioner, error) {
	p := &Partitioner{keys: keys, seed: mix(seed, uint64(level)), account: account}
	p.bufferBytes = int(min(account.Allowance()/Fanout, maxBufferBytes))
	p.charged = int64(p.bufferBytes) * Fanout * 3 / 2 // builders double
	if err := account.Grow(p.charged); err != nil {
		return nil, err
	}
	for i := range p.parts {
		p.parts[i].file = s.NewFile()
	}
	return p, nil
}

// Add takes the live rows of batch.
func (p *Partitioner) Add(batch *vector.Batch) error {
	s := splitters.Get().(*splitter)
	defer splitters.Put(s)
	s.hash(batch, p.keys, p.seed)
	s.split(batch)
	// Goroutines that all began with the same part would wait for each other at every one.
	first := rand.IntN(Fanout)
	for i := range Fanout {
		at := (first + i) % Fanout
		if rows := s.rows[at]; len(rows) > 0 {
			if err := p.parts[at].add(batch.Columns, rows, p.bufferBytes); err != nil {
				return err
			}
		}
	}
	return nil
}

// Finish follows the last Add. It returns the Fanout files, of which some may be empty.
func (p *Partitioner) Finish() ([]*File, error) {
	files := make([]*File, Fanout)
	for i := range p.parts {
		part := &p.parts[i]
		if err := part.flush(); err != nil {
			return nil, err
		}
		files[i], part.columns = part.file, nil
	}
	p.Close()
	return files, nil
}

// Close gives back the buffers of a partitioner that may not have finished.
func (p *Partitioner) Close() {
	p.account.Shrink(p.charged)
	p.charged = 0
}

func (p *part) add(columns []*vector.Vector, rows []uint32, bufferBytes int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.rows+len(rows) > vector.BatchRows {
		if err := p.flush(); err != nil {
			return err
		}
	}
	if p.columns == nil {
		p.columns = make([]vector.Builder, len(columns))
	}
	size := 0
	for i, column := range columns {
		if p.rows == 0 {
			p.columns[i].Reset(column.Class())
		}
		p.columns[i].AppendRows(column, rows)
		size += p.columns[i].Size()
	}
	if p.rows += len(rows); size < bufferBytes {
		return nil
	}
	return p.flush()
}

func (p *part) flush() error {
	if p.rows == 0 {
		return nil
	}
	batch := vector.Batch{Columns: make([]*vector.Vector, len(p.columns)), Len: p.rows}
	for i := range p.columns {
		batch.Columns[i] = p.columns[i].View()
	}
	p.rows = 0
	return p.file.Append(&batch)
}

// splitter holds the scratch memory of dividing a batch.
type splitter struct {
	hashes, words, entries []uint64
	ints                   []int64
	codes, live            []uint32
	rows                   [Fanout][]uint32
}

var splitters = sync.Pool{New: func() any { return new(splitter) }}

func mix(hash, word uint64) uint64 {
	high, low := bits.Mul64(hash^word, 0xa0761d6478bd642f)
	return (high ^ low) * 0xe7037ed1a0b428db
}

func (s *splitter) hash(batch *vector.Batch, keys []int, start uint64) {
	s.hashes = vector.Resize(s.hashes, batch.Len)
	hashes := s.hashes
	for row := range hashes {
		hashes[row] = start
	}
	for _, key := range keys {
		column := batch.Columns[key]
		words := s.digest(column)
		for row := range column.Nulls.All() {
			words[row] = seed
		}
		for row, word := range words {
			hashes[row] = mix(hashes[row], word)
		}
	}
}

// digest returns a word for each row, the same for equal values.
func (s *splitter) digest(column *vector.Vector) []uint64 {
	s.words = vector.Resize(s.words, column.Len)
	words := s.words
	switch {
	case column.Layout == vector.Ints:
		copy(vector.Raw(words), vector.Raw(column.Int64s(&s.ints)))
	case column.Layout == vector.Wides:
		for row := range words {
			value := column.Wide(row)
			words[row] = value.Lo
			if _, narrow := value.Int64(); !narrow {
				words[row] = mix(mix(seed, uint64(value.Hi)), value.Lo)
			}
		}
	case column.Layout == vector.Floats:
		for row := range words {
			value := column.Float(row)
			words[row] = math.Float64bits(value + 0) // adding zero turns -0 into 0
			if math.IsNaN(value) {
				words[row] = math.MaxUint64
			}
		}
	case column.Layout == vector.Dict && column.Dict.Len < column.Len:
		s.entries = vector.Resize(s.entries, column.Dict.Len)
		digestText(s.entries, column.Dict)
		kernel.Gather(words, s.entries, column.Codes(&s.codes))
	default:
		digestText(words, column)
	}
	return words
}

func digestText(words []uint64, column *vector.Vector) {
	for row := range words {
		words[row] = xxh3.HashSeed(column.Bytes(row), seed)
	}
}

// split lists the live rows of each part.
func (s *splitter) split(batch *vector.Batch) {
	for i := range s.rows {
		s.rows[i] = s.rows[i][:0]
	}
	s.live = batch.LiveRows(s.live)
	for _, row := range s.live {
		rows := &s.rows[s.hashes[row]>>(64-partBits)]
		*rows = append(*rows, row)
	}
}
