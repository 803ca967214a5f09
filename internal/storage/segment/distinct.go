package segment

import (
	"tidemark/internal/catalog"
	"tidemark/internal/types/sketch"
	"tidemark/internal/vector"
)

// distinctCounter sketches the distinct values of a column, page by page.
type distinctCounter struct {
	sketch sketch.HLL
	hashes []uint64
	few    vector.Vector
}

func (c *distinctCounter) add(page *vector.Vector) {
	switch {
	case page.Layout == vector.Dict:
		page = page.Dict
	case page.IsConst():
		c.few.Slice(page, 0, 1)
		page = &c.few
	case page.Layout == vector.Ints && page.Width == 1:
		page = c.valuesOf(page)
	}
	c.hashes = catalog.HashRows(c.hashes, []*vector.Vector{page})
	c.sketch.AddHashes(c.hashes)
}

// valuesOf returns each value of a one-byte page once.
func (c *distinctCounter) valuesOf(page *vector.Vector) *vector.Vector {
	var seen [256]bool
	for _, offset := range page.Data {
		seen[offset] = true
	}
	var values []int64
	for offset, present := range &seen {
		if present {
			values = append(values, page.Min+int64(offset))
		}
	}
	c.few.SetInts(values, page.Min, page.Max)
	return &c.few
}

// page returns the sketch as one string.
func (c *distinctCounter) page() *vector.Vector {
	v := new(vector.Vector)
	v.ResetStrings()
	v.AppendString(c.sketch.AppendTo(nil))
	return v.Freeze()
}

// Distinct returns a serialized sketch.HLL of a column's values. A segment that was written without
// one is read to make it.
func (s *Segment) Distinct(column int) ([]byte, error) {
	create := func() (*vector.Vector, error) {
		if !s.Resident() && s.columns[column].distinct().size > 0 {
			v := new(vector.Vector)
			return v, s.readPage(v, s.columns[column].distinct(), 1)
		}
		if s.Cold() {
			return nil, errUnsketched
		}
		var counter distinctCounter
		for block := range s.Blocks() {
			page, err := s.Page(column, block, Once, nil)
			if err != nil {
				return nil, err
			}
			counter.add(page)
		}
		return counter.page(), nil
	}
	var v *vector.Vector
	var err error
	if s.Resident() {
		v, err = create()
	} else {
		v, err = s.dir.cache.get(s.columns[column].distinct(), Scan, create)
	}
	if err != nil {
		return nil, err
	}
	return v.Bytes(0), nil
}
