package exec

import (
	"tidemark/internal/plan"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// summarizer produces a column of which only a plan.Summary matters. Where the zone map allows, it
// gives a constant in place of the stored values, and reads nothing.
type summarizer struct {
	kind  plan.Summary
	class types.Class
	// best is the extreme among the live rows so far, as far as it is known.
	best     int64
	known    bool
	constant vector.Vector
	holders  vector.Mask
}

func (s *summarizer) column(i int, rows int, live vector.Mask, block scanBlock) (*vector.Vector, error) {
	zone, ok := block.Zone(i)
	if ok && s.kind == plan.Presence && !zone.HasNull {
		if s.constant.Len != rows {
			s.constant.SetConst(s.class, types.Value{}, rows)
		}
		return &s.constant, nil
	}
	end := zone.Low
	if s.kind == plan.Greatest {
		end = zone.High
	}
	extreme, fits := end.Int.Int64()
	if !ok || s.kind == plan.Presence || !zone.HasValue || end.Null || !fits {
		return block.Column(i)
	}
	if !s.known || s.kind == plan.Least && extreme < s.best || s.kind == plan.Greatest && extreme > s.best {
		if live != nil || !block.ZonesAreTight() {
			return s.read(i, live, block, extreme)
		}
		s.best, s.known = extreme, true
	}
	s.constant.ResetInts(rows, s.best, s.best)
	return &s.constant, nil
}

// read returns the stored values, and takes note of extreme if a live row has it.
func (s *summarizer) read(i int, live vector.Mask, block scanBlock, extreme int64) (*vector.Vector, error) {
	v, err := block.Column(i)
	if err != nil || v.Layout != vector.Ints {
		return v, err
	}
	s.holders = s.holders.Within(v, extreme, extreme)
	s.holders.And(live)
	if s.holders.AndNot(v.Nulls); s.holders.Any() {
		s.best, s.known = extreme, true
	}
	return v, nil
}
