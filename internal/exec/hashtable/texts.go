package hashtable

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"unsafe"

	"tidemark/internal/memory"
	"tidemark/internal/sqlerr"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// A string is one word of a row. A short one is its bytes, under its length. Any other is referred to:
//
//	1 | shelf | source on that shelf | row of that source
//
// So equal words mean equal strings, and unequal words mean unequal strings unless both refer.
const (
	maxInline  = 7
	rowBits    = 28
	sourceBits = 23
	shelfBits  = 12
	refers     = 1 << 63
	rowMask    = 1<<rowBits - 1

	// lentShelf holds the columns of the batch at hand. No stored row refers to it.
	lentShelf       = 0
	vocabularyShelf = 1
	// Each place has two shelves after those: one for its set and one for its backlog.
	placeShelves = 2

	prefetchStep, prefetchLead = 4, 16
)

var textSeed = maphash.MakeSeed()

// source is the strings of a vector.
type source struct {
	data    []byte
	offsets []uint32
	// frozen tells that they outlive their batch.
	frozen bool
}

func sourceOf(strings *vector.Vector) source {
	return source{data: strings.Data, offsets: strings.Offsets[:strings.Len+1], frozen: strings.ID != 0}
}

func (s *source) text() []byte { return s.data[s.offsets[0]:s.offsets[len(s.offsets)-1]] }
func (s *source) size() int    { return len(s.text()) + 4*len(s.offsets) }

// describe returns the word of a row, given the word that refers to row 0, and its hash if it is a key.
func (s *source) describe(first uint64, row uint32, keyed bool) (word, hash uint64) {
	from, to := s.offsets[row], s.offsets[row+1]
	length := to - from
	if length > maxInline {
		if keyed {
			hash = maphash.Bytes(textSeed, s.data[from:to])
		}
		return first | uint64(row), hash
	}
	if int(from)+8 <= len(s.data) {
		word = binary.LittleEndian.Uint64(s.data[from:]) & (1<<(8*length) - 1)
	} else {
		for i, b := range s.data[from:to] {
			word |= uint64(b) << (8 * i)
		}
	}
	word |= uint64(length) << 56
	return word, word
}

func referTo(shelf, source int) uint64 {
	if shelf >= 1<<shelfBits || source >= 1<<sourceBits {
		panic(sqlerr.New(sqlerr.OutOfMemory, "a hash table exceeds the limit of %d batches of strings", 1<<sourceBits))
	}
	return refers | uint64(shelf)<<(sourceBits+rowBits) | uint64(source)<<rowBits
}

func shelfOf(word uint64) int { return int(word &^ refers >> (sourceBits + rowBits)) }

// texts is one goroutine's view of the strings that words refer to. Views that exchange rows write
// to different shelves, and read another's only once it has stopped changing.
type texts struct{ shelves [][]source }

func (t *texts) shelf(index int) *[]source {
	for len(t.shelves) <= index {
		t.shelves = append(t.shelves, nil)
	}
	return &t.shelves[index]
}

// inherit makes the stored words of another view valid in this one.
func (t *texts) inherit(other *texts) {
	for index, sources := range other.shelves {
		if index != lentShelf && len(sources) > 0 {
			*t.shelf(index) = sources
		}
	}
}

// lend returns the word that refers to the first of some strings, until the slot is lent again.
func (t *texts) lend(slot int, strings source) uint64 {
	lent := t.shelf(lentShelf)
	for len(*lent) <= slot {
		*lent = append(*lent, source{})
	}
	(*lent)[slot] = strings
	return referTo(lentShelf, slot)
}

func (t *texts) source(word uint64) *source {
	return &t.shelves[shelfOf(word)][word>>rowBits&(1<<sourceBits-1)]
}

// bytes returns the string that a word refers to.
func (t *texts) bytes(word uint64) []byte {
	s, row := t.source(word), word&rowMask
	return s.data[s.offsets[row]:s.offsets[row+1]]
}

// locate returns, in buf's memory, the strings that the words refer to, and nil for short ones. It
// reads none of them, so that its own cache misses overlap.
func (t *texts) locate(buf [][]byte, words []uint64) [][]byte {
	buf = vector.Resize(buf, len(words))
	for i, word := range words {
		if buf[i] = nil; word&refers != 0 {
			buf[i] = t.bytes(word)
		}
	}
	return buf
}

// prefetchAhead is called before each prefetchStep strings are read, in order.
func prefetchAhead(strings [][]byte, at int) {
	from, to := at+prefetchLead, at+prefetchLead+prefetchStep
	if at == 0 {
		from = 0
	}
	kernel.PrefetchStrings(strings[min(from, len(strings)):min(to, len(strings))])
}

// keeper fills one shelf with strings that rows will need after their batch.
type keeper struct {
	texts *texts
	index int
	arena memory.Arena
	// pinned counts the bytes of the frozen vectors that it holds on to.
	pinned  int
	sources int
	places  []int
}

func (k *keeper) size() int {
	return k.arena.Size() + k.pinned + k.sources*int(unsafe.Sizeof(source{}))
}

func (k *keeper) release() {
	if k.sources > 0 {
		k.texts.shelves[k.index] = nil
	}
	k.arena.Release()
	k.pinned, k.sources = 0, 0
}

func (k *keeper) put(strings source) uint64 {
	shelf := k.texts.shelf(k.index)
	*shelf, k.sources = append(*shelf, strings), k.sources+1
	return referTo(k.index, len(*shelf)-1)
}

func (k *keeper) allocate(rows, bytes int) source {
	if bytes > math.MaxUint32 {
		panic(sqlerr.New(sqlerr.OutOfMemory, "the strings of one batch of keys exceed the limit of 4 GiB"))
	}
	return source{
		data:    vector.Raw(k.arena.Words((bytes + 7) / 8))[:bytes],
		offsets: vector.Cast[uint32](vector.Raw(k.arena.Words(rows/2 + 1)))[:rows+1],
	}
}

// hold keeps all of some strings, and returns the word that refers to the first.
func (k *keeper) hold(strings source) uint64 {
	if strings.frozen {
		k.pinned += strings.size()
		return k.put(strings)
	}
	held, start := k.allocate(len(strings.offsets)-1, len(strings.text())), strings.offsets[0]
	copy(held.data, strings.text())
	for i, offset := range strings.offsets {
		held.offsets[i] = offset - start
	}
	return k.put(held)
}

// keep makes rows independent of the lent shelf, and of one that is about to be released. It holds
// on to a whole column if the rows use much of it, and else copies the strings that they use.
func (k *keeper) keep(l *layout, words []uint64, width, doomed int) {
	for _, first := range l.texts {
		k.places = vector.Resize(k.places, len(words)/width+1)
		places, n, shelves := k.places, 0, 0
		for place := first; place < len(words); place += width {
			shelf := int(words[place]>>(sourceBits+rowBits)) - refers>>(sourceBits+rowBits)
			fleeting := int(one(shelf == lentShelf) | one(shelf == doomed))
			places[n], n, shelves = place, n+fleeting, shelves|shelf&-fleeting
		}
		if places = places[:n]; n == 0 {
			continue
		}
		lent, bytes := shelves == lentShelf, 0
		if offsets := k.texts.source(words[places[0]]).offsets; lent {
			for _, place := range places {
				row := words[place] & rowMask
				bytes += int(offsets[row+1] - offsets[row])
			}
		} else {
			for _, place := range places {
				bytes += len(k.texts.bytes(words[place]))
			}
		}
		if whole := k.texts.source(words[places[0]]); lent && whole.size() <= 2*bytes {
			held := k.hold(*whole)
			for _, place := range places {
				words[place] = held | words[place]&rowMask
			}
			continue
		}
		copies, end := k.allocate(len(places), bytes), 0
		held := k.put(copies)
		copies.offsets[0] = 0
		for i, place := range places {
			end += copy(copies.data[end:], k.texts.bytes(words[place]))
			copies.offsets[i+1], words[place] = uint32(end), held|uint64(i)
		}
	}
}
