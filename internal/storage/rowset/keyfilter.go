package rowset

import (
	"math/bits"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/segment"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// A block's filter is a Bloom filter of its keys, with three bits of one word for each key. It is
// made when first needed and lives in the page cache.
const filterKeysPerWord = 8

func filterWord(hash uint64, words int) uint64 { return hash >> 24 & uint64(words-1) }

func filterPattern(hash uint64) uint64 { return 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) }

// filter moves the candidates that the block's filter lets pass to the front, and counts them.
func (f *Finder) filter(p *Part, block int, candidates []uint32) (int, error) {
	page, err := p.KeyFilter(block, func() (*vector.Vector, error) { return f.makeFilter(p, block) })
	if err != nil {
		return 0, err
	}
	if len(f.Hashes) == 0 {
		f.Hashes = catalog.HashRows(f.Hashes, f.Key)
		f.patterns = vector.Resize(f.patterns, len(f.Hashes))
		for row, hash := range f.Hashes {
			f.patterns[row] = filterPattern(hash)
		}
	}
	// The words are loaded in a pass of their own, where nothing waits for them and the misses overlap.
	f.missing = vector.Resize(f.missing, len(candidates))
	words, hashes, patterns, missing := vector.As[uint64](page), f.Hashes, f.patterns, f.missing
	for i, row := range candidates {
		missing[i] = patterns[row] &^ words[filterWord(hashes[row], len(words))]
	}
	f.passed = vector.Resize(f.passed, vector.MaskWords(len(missing)))
	kernel.Between(f.passed, missing, 0, 0)
	return kernel.Compress(candidates, candidates, f.passed), nil
}

func (f *Finder) makeFilter(p *Part, block int) (*vector.Vector, error) {
	key, err := p.AppendValues(nil, f.Schema, f.Schema.Key, block, segment.Lookup)
	if err != nil {
		return nil, err
	}
	f.storedHashes = catalog.HashRows(f.storedHashes, key)
	page := new(vector.Vector)
	page.ResetInt64s(1 << bits.Len(uint(len(f.storedHashes)-1)/filterKeysPerWord))
	words := vector.As[uint64](page)
	for _, hash := range f.storedHashes {
		words[filterWord(hash, len(words))] |= filterPattern(hash)
	}
	return page.Freeze(), nil
}
