package hashtable

import (
	"bytes"
	"slices"

	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// prober is one goroutine's means of searching a set.
type prober struct {
	encoder
	set      *KeySet
	view     texts
	shortcut shortcut
	runs     runFinder

	unequal              vector.Mask
	suspects             []uint32
	ours, theirs         []uint64
	ourTexts, theirTexts [][]byte
}

// resolve has lookup give the result for each chosen row of the columns, unless it is known.
func (p *prober) resolve(results []uint32, columns []*vector.Vector, chosen []uint32, lookup func([]uint32, *Rows)) {
	hashed := func(results, chosen []uint32) { lookup(results, p.encode(columns, len(results), chosen)) }
	switch {
	case len(results) == 0:
	case (!p.shortcut.used || p.shortcut.missed) && p.runs.find(columns):
		p.shortcut.used = false
		p.runs.resolve(results, chosen, columns[0].Len, hashed)
	case len(columns) == 1 && p.shortcut.covers(columns[0], len(results)):
		p.shortcut.resolve(results, columns[0], chosen, hashed)
	default:
		hashed(results, chosen)
	}
}

func (p *prober) tagOf(hash uint64) uint32 { return uint32(hash << p.set.scope.SharedBits >> 32) }

func (p *prober) tag(tags []uint32, rows *Rows) {
	shift := (32 - p.set.scope.SharedBits) & 63
	for i, hash := range rows.hashes[:len(tags)] {
		tags[i] = uint32(hash >> shift)
	}
}

// FindRows sets entries[i] to the number of row i plus one, or to 0 if it is absent.
func (p *prober) FindRows(entries []uint32, rows *Rows) {
	if p.set.Len() == 0 {
		clear(entries)
		return
	}
	rows.widen(p.set.keys.width)
	p.tag(entries, rows)
	kernel.FindTags(p.set.table.buckets, entries)
	for _, i := range p.clashes(entries, 1, rows) {
		bucket, slot := p.seek(p.tagOf(rows.hashes[i]), rows.row(int(i)))
		entries[i] = bucket.Entries[slot]
	}
}

// seek returns the slot that holds a key, or the free one where it belongs.
func (p *prober) seek(tag uint32, key []uint64) (bucket *kernel.Bucket, slot int) {
	return p.set.table.seek(tag, func(entry uint32) bool {
		stored := p.set.keys.row(int(entry - 1))
		return p.equalButForStrings(stored, key) && !slices.ContainsFunc(p.layout.texts, func(word int) bool {
			a, b := stored[word], key[word]
			return a != b && (a&b&refers == 0 || !bytes.Equal(p.view.bytes(a), p.view.bytes(b)))
		})
	})
}

// equalButForStrings takes a key that may have NULL bits which the stored one lacks.
func (p *prober) equalButForStrings(stored, key []uint64) bool {
	var differs uint64
	for _, word := range p.plain {
		differs |= stored[word] ^ key[word]
	}
	for word := p.valueWords; word < len(key); word++ {
		if word < len(stored) {
			differs |= stored[word] ^ key[word]
		} else {
			differs |= key[word]
		}
	}
	return differs == 0
}

// clashes lists the rows that differ from the key that their tag found. results holds the numbers of
// those keys plus bias, and 0 for no key if the bias is 1.
func (p *prober) clashes(results []uint32, bias uint32, rows *Rows) []uint32 {
	p.unequal = p.unequal.Cleared(len(results))
	for _, word := range p.plain {
		p.compareWords(results, bias, rows, word)
	}
	for word := p.valueWords; word < rows.width; word++ {
		if word < p.set.keys.width {
			p.compareWords(results, bias, rows, word)
			continue
		}
		for i := range results { // the set has no NULLs
			if rows.words[i*rows.width+word] != 0 {
				p.unequal.Set(i)
			}
		}
	}
	for _, word := range p.layout.texts {
		p.compareStrings(results, bias, rows, word)
	}
	p.suspects = p.unequal.Rows(p.suspects)
	return p.suspects
}

// compareWords marks as unequal the rows that differ in one word.
func (p *prober) compareWords(results []uint32, bias uint32, rows *Rows, word int) {
	stored, given := p.set.keys.words[word:], rows.words[word:]
	storedWidth, width := p.set.keys.width, rows.width
	if bias == 0 {
		for i, number := range results {
			if stored[int(number)*storedWidth] != given[i*width] {
				p.unequal.Set(i)
			}
		}
		return
	}
	for i, entry := range results {
		// The mask spares a branch on whether the tag was found.
		found := one(entry != 0)
		if (stored[int(entry-found)*storedWidth]^given[i*width])&-uint64(found) != 0 {
			p.unequal.Set(i)
		}
	}
}

// compareStrings marks as unequal the rows in which one word stands for different strings.
func (p *prober) compareStrings(results []uint32, bias uint32, rows *Rows, word int) {
	p.suspects, p.ours, p.theirs = vector.Resize(p.suspects, len(results)+1), vector.Resize(p.ours, len(results)+1), vector.Resize(p.theirs, len(results)+1)
	suspects, ours, theirs, n := p.suspects, p.ours, p.theirs, 0
	stored, given := p.set.keys.words[word:], rows.words[word:]
	storedWidth, width := p.set.keys.width, rows.width
	for i, result := range results { // a loop of nothing else overlaps more cache misses
		ours[i] = stored[int(result-one(result >= bias)&bias)*storedWidth]
	}
	for i, result := range results {
		found, our, their := one(result >= bias), ours[i], given[i*width]
		suspects[n], ours[n], theirs[n] = uint32(i), our, their
		n += int(one(our != their) & found)
	}
	// Most of these are equal strings in different places.
	p.ourTexts, p.theirTexts = p.view.locate(p.ourTexts, ours[:n]), p.view.locate(p.theirTexts, theirs[:n])
	for at, i := range suspects[:n] {
		if at%prefetchStep == 0 {
			prefetchAhead(p.ourTexts, at)
			prefetchAhead(p.theirTexts, at)
		}
		if ours[at]&theirs[at]&refers == 0 || !bytes.Equal(p.ourTexts[at], p.theirTexts[at]) {
			p.unequal.Set(int(i))
		}
	}
}
