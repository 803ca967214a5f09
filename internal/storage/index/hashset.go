package index

import (
	"math"

	"tidemark/internal/vector"
)

const (
	// maxAlternatives is the most values that filters are asked about: each lets some granules through in vain.
	maxAlternatives = 256
	// maxGrams is the most grams that are tested for one alternative.
	maxGrams = 16
	// hashCost is what asking a segment's filters about one hash takes, in nanoseconds.
	hashCost = 800
)

// hashSet is the granules whose filters have all the hashes of one of some alternatives.
type hashSet struct {
	form         *Form
	alternatives [][]uint64
}

// grams returns the hashes that a text with all of the pieces has, or an even sample of them.
func (f *Form) grams(pieces ...[]byte) (hashes []uint64) {
	for _, piece := range pieces {
		f.eachGram(piece, func(hash uint64) { hashes = append(hashes, hash) })
	}
	if all := len(hashes); all > maxGrams {
		for i := range maxGrams {
			hashes[i] = hashes[i*all/maxGrams]
		}
		hashes = hashes[:maxGrams:maxGrams]
	}
	return hashes
}

func (f *Form) hashes(alternatives ...[]uint64) Condition {
	for _, hashes := range alternatives {
		if len(hashes) == 0 {
			return nil
		}
	}
	return Loose(&hashSet{form: f, alternatives: alternatives})
}

func (c *hashSet) cost(s *search, in scope) (total float64) {
	for _, hashes := range c.alternatives {
		total += float64(hashCost * len(hashes))
	}
	rowCost := c.form.rowCost()
	if c.form.gram > 0 {
		rowCost = 2
	}
	if total > rowCost*float64(in.scanned) || !s.reading(c.form, func(*reader) {}) {
		return math.Inf(1)
	}
	return total
}

func (c *hashSet) find(s *search, in scope) answer {
	cost := c.cost(s, in)
	if math.IsInf(cost, 1) {
		return answer{}
	}
	s.spent += cost
	var rows Rows
	if !s.reading(c.form, func(r *reader) { rows = c.collect(r, s, in) }) {
		return answer{}
	}
	return answer{rows: rows}
}

// collect returns nil if most granules pass, since a scan of all is then as fast.
func (c *hashSet) collect(r *reader, blocks Blocks, in scope) Rows {
	v, passed, surplus := sieve{reader: r}, make([]vector.Mask, len(r.sections)), 0
	for i := range r.sections {
		v.section, v.granules = &r.sections[i], 0
		for block := v.section.first; block < v.section.end; block++ {
			v.granules += c.form.granulesOf(blocks.BlockRows(block))
		}
		if bits := v.section.count; bits < groupBits || int64(bits)*int64(v.granules) != 8*v.section.size {
			r.corrupt("the filters do not fill their section")
			return nil
		}
		passed[i] = vector.NewMask(v.granules)
		for _, hashes := range c.alternatives {
			if v.hasAll(c.form.Kind, hashes) {
				passed[i].Or(v.passed)
			}
		}
		surplus += 2*passed[i].Count() - v.granules
	}
	if surplus > 0 && in.scanned != Thorough {
		return nil
	}
	rows := make(Rows, blocks.Blocks())
	for i := range passed {
		c.form.addGranules(rows, r.sections[i].first, passed[i], blocks, in.rows)
	}
	return rows
}
