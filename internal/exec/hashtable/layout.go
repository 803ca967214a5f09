package hashtable

import (
	"math"
	"math/bits"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// layout says how the values of a row become words:
//
//	[hash] value words [NULL bits]
//
// Only keys with strings store their hash, since that of others is quicker to compute than to read.
// The NULL bits, one for each column, are left out until some row needs them. A NULL's field is zero.
type layout struct {
	fields []field
	// keyed rows have a hash, and one form for all equal floats.
	keyed bool
	// texts lists the words that stand for strings, and plain the other value words.
	texts, plain []int
	// valueWords includes the hash.
	valueWords int
}

// field is the place of one column in a row.
type field struct {
	class types.Class
	// offset and size count 32-bit units. A field of more than one starts on a word.
	offset, size int
}

func fieldSize(t types.Type) int {
	if t.Class() != types.Integral {
		return 2
	}
	_, greatest := t.Range()
	switch limit, fits := greatest.Int64(); {
	case !fits:
		return 4
	case limit > math.MaxInt32:
		return 2
	default:
		return 1
	}
}

// Wider returns whichever of two types of one class has a field that holds the values of both.
func Wider(a, b types.Type) types.Type {
	if fieldSize(a) < fieldSize(b) {
		return b
	}
	return a
}

func newLayout(columns []types.Type, keyed bool) *layout {
	l := &layout{fields: make([]field, len(columns)), keyed: keyed}
	for _, column := range columns {
		if keyed && column.Class() == types.Bytes {
			l.valueWords = 1
		}
	}
	var unpaired *field
	for i, column := range columns {
		f := &l.fields[i]
		*f = field{class: column.Class(), offset: 2 * l.valueWords, size: fieldSize(column)}
		switch {
		case f.size == 1 && unpaired != nil:
			f.offset, unpaired = unpaired.offset+1, nil
			continue
		case f.size == 1:
			unpaired = f
		case f.class == types.Bytes:
			l.texts = append(l.texts, l.valueWords)
			l.valueWords++
			continue
		}
		for range (f.size + 1) / 2 {
			l.plain = append(l.plain, l.valueWords)
			l.valueWords++
		}
	}
	if unpaired != nil { // so that every bit of a row belongs to some field
		unpaired.size = 2
	}
	return l
}

func (l *layout) storesHash() bool { return l.keyed && len(l.texts) > 0 }

// nullableWords returns the width of rows that have NULL bits.
func (l *layout) nullableWords() int { return l.valueWords + vector.MaskWords(len(l.fields)) }

// Rows is some rows in a layout.
type Rows struct {
	words []uint64
	len   int
	width int
	// hashes has one for each row of keys.
	hashes []uint64
}

// Len returns the number of rows.
func (r *Rows) Len() int { return r.len }

func (r *Rows) row(i int) []uint64 { return r.words[i*r.width:][:r.width] }

func (r *Rows) reset(n, width int) {
	r.words, r.len, r.width = vector.Resize(r.words, n*width), n, width
}

// extend adds n rows of unspecified contents, and returns their words.
func (r *Rows) extend(n int) []uint64 {
	start := r.len * r.width
	r.len += n
	if need := r.len * r.width; need > cap(r.words) {
		r.words = append(make([]uint64, 0, max(need, 2*cap(r.words))), r.words[:start]...)
	}
	r.words = r.words[:r.len*r.width]
	return r.words[start:]
}

// widen gives the rows at least the given width, by adding clear NULL bits.
func (r *Rows) widen(width int) {
	if width > r.width && r.len == 0 {
		r.width = width
	} else if width > r.width {
		narrow := *r
		r.words, r.len, r.width = nil, 0, width
		r.appendRange(&narrow, 0, narrow.len)
	}
}

// appendRange adds the rows from..to of src.
func (r *Rows) appendRange(src *Rows, from, to int) {
	r.widen(src.width)
	added := r.extend(to - from)
	if r.width == src.width {
		copy(added, src.words[from*src.width:to*src.width])
		return
	}
	clear(added)
	for i := range to - from {
		copy(added[i*r.width:], src.row(from+i))
	}
}

// appendChosen adds the listed rows of src.
func (r *Rows) appendChosen(src *Rows, chosen []uint32) {
	r.widen(src.width)
	src.widen(r.width)
	gatherRows(r.extend(len(chosen)), src.words, r.width, chosen)
}

// mix folds a word into a hash.
func mix(hash, word uint64) uint64 {
	high, low := bits.Mul64(hash^word, 0x9e3779b97f4a7c15)
	return high ^ low
}

// one turns a condition into a number without a branch.
func one(condition bool) uint32 {
	if condition {
		return 1
	}
	return 0
}

// mixPlain folds all but the strings into the rows' hashes, which start anew unless there are
// strings. Clear NULL bits make no difference, so that a row has one hash at either width.
func (l *layout) mixPlain(r *Rows) {
	if r.hashes = vector.Resize(r.hashes, r.len); r.len == 0 {
		return
	}
	hashes, width, plain := r.hashes, r.width, l.plain
	if width == 1 {
		start := seed
		for i, word := range r.words[:len(hashes)] {
			hashes[i] = mix(start, word)
		}
		return
	}
	if len(l.texts) == 0 {
		start, words := seed, r.words[plain[0]:]
		for i := range hashes {
			hashes[i] = mix(start, words[i*width])
		}
		plain = plain[1:]
	}
	for _, word := range plain {
		words := r.words[word:]
		for i, hash := range hashes {
			hashes[i] = mix(hash, words[i*width])
		}
	}
	for word := l.valueWords; word < width; word++ {
		words := r.words[word:]
		for i := range hashes {
			hashes[i] ^= mix(0, words[i*width])
		}
	}
}

// rehash fills in the hashes of keys that have been stored.
func (l *layout) rehash(r *Rows) {
	if !l.storesHash() {
		l.mixPlain(r)
		return
	}
	r.hashes = vector.Resize(r.hashes, r.len)
	for i := range r.hashes {
		r.hashes[i] = r.words[i*r.width]
	}
}
