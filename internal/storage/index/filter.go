package index

import (
	"encoding/binary"
	"math"

	"github.com/zeebo/xxh3"

	"tidemark/internal/catalog"
	"tidemark/internal/vector"
)

// A section of filters has one for each granule, all of one size, and is stored sliced: bit 0 of every
// filter, then bit 1 of every filter, and so on. A search reads only the slices of the bits that it asks for.
//
// A Bloom index has a granule for each block. A value sets bloomBits bits within one group, so that their
// slices lie together. An n-gram index has a granule for each word of a block's mask, and a gram sets two bits.
const (
	bloomBits     = 6
	groupBits     = 512
	maxFilterBits = 1 << 20

	// The shares of set bits to aim for. A filter then errs for one value in 300, or for one gram in ten.
	bloomFill, gramFill = 0.36, 0.32
)

const spread = 0x9E3779B97F4A7C15

func (f *Form) granuleRows() int {
	if f.Kind == catalog.Ngram {
		return 64
	}
	return blockSpan
}

func (f *Form) granulesOf(rows int) int { return (rows + f.granuleRows() - 1) / f.granuleRows() }

// scaled maps a hash evenly to a number below n.
func scaled(hash uint64, n int) int { return int(hash >> 32 * uint64(n) >> 32) }

func bloomPlaces(hash uint64, bits int) (places [bloomBits]int) {
	group, rest := scaled(hash, bits/groupBits)*groupBits, hash*spread>>10
	for i := range places {
		places[i], rest = group+int(rest%groupBits), rest/groupBits
	}
	return places
}

func gramPlaces(hash uint64, bits int) (first, second int) {
	return scaled(hash, bits), scaled((hash>>32)*spread, bits)
}

// eachGram calls visit with the hash of every piece of a text that has the form's length.
func (f *Form) eachGram(text []byte, visit func(hash uint64)) {
	gram, kept := uint64(0), ^uint64(0)>>(64-8*f.gram)
	for i, b := range text {
		if gram = (gram<<8 | uint64(b)) & kept; i+1 >= f.gram {
			visit((gram + 1) * spread)
		}
	}
}

// filterBuilder sizes the filters of a section by its first block, and declines a block that would crowd them.
type filterBuilder struct {
	terms   termReader
	bits    int
	filters vector.Mask
	sliced  vector.Mask
}

func (b *filterBuilder) size() int { return 2 * 8 * len(b.filters) }

func (b *filterBuilder) add(_ int, v *vector.Vector) bool {
	const crowded = 1.7
	aim, before := bloomFill, len(b.filters)
	if b.terms.form.Kind == catalog.Ngram {
		aim = gramFill
	}
	if before == 0 {
		b.chooseBits(v, aim)
	}
	if fill := b.mark(v); before > 0 && fill > aim*crowded && b.bits < maxFilterBits {
		b.filters = b.filters[:before]
		return false
	}
	return true
}

// chooseBits estimates how many distinct hashes a granule has from how full they leave a filter.
func (b *filterBuilder) chooseBits(v *vector.Vector, aim float64) {
	const legible, growth = 0.9, 8
	for b.bits = groupBits; ; b.bits *= growth {
		fill := b.mark(v)
		if b.filters = b.filters[:0]; fill < legible || b.bits*growth > maxFilterBits {
			bits := min(float64(b.bits)*math.Log1p(-fill)/math.Log1p(-aim), maxFilterBits-1)
			b.bits = (int(bits)/groupBits + 1) * groupBits
			return
		}
	}
}

// mark appends the filters of a block, and returns the share of their bits that are set.
func (b *filterBuilder) mark(v *vector.Vector) (fill float64) {
	form, bits, start := b.terms.form, b.bits, len(b.filters)
	for from := 0; from < v.Len; from += form.granuleRows() {
		b.filters = append(b.filters, make(vector.Mask, bits/64)...)
		filter := b.filters[len(b.filters)-bits/64:]
		addValue := func(term []byte) {
			for _, place := range bloomPlaces(xxh3.Hash(term), bits) {
				filter.Set(place)
			}
		}
		for row := from; row < min(from+form.granuleRows(), v.Len); row++ {
			if form.Kind == catalog.Bloom {
				b.terms.each(v, row, addValue)
			} else if !v.IsNull(row) {
				form.eachGram(v.Bytes(row), func(hash uint64) {
					first, second := gramPlaces(hash, bits)
					filter.Set(first)
					filter.Set(second)
				})
			}
		}
	}
	added := b.filters[start:]
	return float64(added.Count()) / float64(64*len(added))
}

func (b *filterBuilder) flush(w *output, s *section) {
	words := b.bits / 64
	granules := len(b.filters) / words
	// The slices of one word of the filters fill whole words again: one for each granule.
	for word := range words {
		b.sliced = b.sliced.Cleared(64 * (granules + 1))
		for first := 0; first < granules; first += 64 {
			var tile [64]uint64
			for i := range min(64, granules-first) {
				tile[i] = b.filters[(first+i)*words+word]
			}
			transpose(&tile)
			for slice, piece := range tile {
				at := slice*granules + first
				b.sliced[at/64] |= piece << (at % 64)
				b.sliced[at/64+1] |= piece >> (64 - at%64)
			}
		}
		raw := w.AvailableBuffer()
		for _, piece := range b.sliced[:granules] {
			raw = binary.LittleEndian.AppendUint64(raw, piece)
		}
		w.put(raw)
	}
	s.count, b.filters = b.bits, b.filters[:0]
}

// transpose exchanges bit j of word i with bit i of word j, by swapping ever smaller corners.
func transpose(tile *[64]uint64) {
	for half, low := 32, uint64(math.MaxUint32); half > 0; half, low = half/2, low^low<<(half/2) {
		for i := 0; i < 64; i = (i + half + 1) &^ half {
			moved := (tile[i]>>half ^ tile[i+half]) & low
			tile[i] ^= moved << half
			tile[i+half] ^= moved
		}
	}
}

// sieve finds the granules of a section whose filters have some bits.
type sieve struct {
	*reader
	section  *section
	granules int
	passed   vector.Mask
	// stored is a slice with the bits around it, and slice is that alone.
	stored, slice vector.Mask
}

// require keeps in passed the granules that have a bit, and reports whether any are left.
func (v *sieve) require(bit int) bool {
	from := bit * v.granules
	raw := v.read(v.section, int64(from/64*8), int64(vector.MaskWords(from+v.granules)*8), &v.long)
	if raw == nil {
		return false
	}
	v.stored = vector.Resize(v.stored, len(raw)/8)
	for i := range v.stored {
		v.stored[i] = binary.LittleEndian.Uint64(raw[8*i:])
	}
	v.slice = v.slice.Slice(v.stored, from%64, from%64+v.granules)
	v.passed.And(v.slice)
	return v.passed.Any()
}

// hasAll leaves in passed the granules that may have all of the hashes, and reports whether there are any.
func (v *sieve) hasAll(kind catalog.IndexKind, hashes []uint64) bool {
	v.passed = v.passed.Filled(v.granules)
	for _, hash := range hashes {
		if kind == catalog.Ngram {
			if first, second := gramPlaces(hash, v.section.count); !v.require(first) || !v.require(second) {
				return false
			}
			continue
		}
		for _, place := range bloomPlaces(hash, v.section.count) {
			if !v.require(place) {
				return false
			}
		}
	}
	return true
}

// addGranules adds the rows of some granules, which are numbered from the start of a block.
func (f *Form) addGranules(rows Rows, block int, granules vector.Mask, blocks Blocks, within Rows) {
	first := 0
	for granule := range granules.All() {
		for granule-first >= f.granulesOf(blocks.BlockRows(block)) {
			first, block = first+f.granulesOf(blocks.BlockRows(block)), block+1
		}
		if from := (granule - first) * f.granuleRows(); !within.skips(block) {
			rows.at(blocks, block).SetRange(from, min(from+f.granuleRows(), blocks.BlockRows(block)))
		}
	}
}
