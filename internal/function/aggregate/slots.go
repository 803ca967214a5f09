package aggregate

import (
	"math"

	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

const (
	// countShift puts a count of up to vector.BatchRows above a sum, so that one add does both.
	countShift = 50
	// A batch's offsets from Min add up to less than 2^countShift if their span is below
	// sharedSpan, and to less than 2^64 if it is below summableSpan.
	sharedSpan   = 1 << countShift / vector.BatchRows
	summableSpan = 1 << 64 / vector.BatchRows
	// minRowsPerSlot is how full the slots must be on average to be worth resolving.
	minRowsPerSlot = 4
)

// Slots groups the rows of one batch without hashing, where its keys have few possible values. A
// row's slot is one more than the number whose digits are its keys; dead rows go to slot 0. States
// then total each slot, and only the slots in use need looking up. The zero value is ready.
type Slots struct {
	// Groups holds the group of each row of Keys. The caller of Assign fills it.
	Groups []uint32

	rows     int
	live     vector.Mask
	slots    int      // how many there are, with slot 0
	slotOf   []uint16 // by row; unused if there is only one slot besides slot 0
	used     []uint16 // the slots that have live rows
	rowCount []uint64 // by position in used, as are counts and sums

	summed       *vector.Vector // what counts and sums are of
	counts, sums []uint64

	banks        *kernel.Banks
	valid        vector.Mask
	validSlot    []uint16
	keys         []*vector.Vector
	digits       []int64
	rest         []uint16
	nullDigits   vector.Mask
	groupOf      []uint32
	upper, lower vector.Vector
}

// radix returns how many digits a key needs, the last of them for NULL, or 0 if too many.
func radix(key *vector.Vector) int {
	span := uint64(key.Max - key.Min)
	switch {
	case key.Layout != vector.Ints && key.Layout != vector.Dict || span >= kernel.MaxSlots:
		return 0
	case key.Nulls != nil:
		return int(span) + 2
	default:
		return int(span) + 1
	}
}

// Assign puts the rows of batch, of which some are live, into slots by keys, or reports that there
// would be too many. lead, which may be nil, is totalled in the pass that counts the rows.
func (s *Slots) Assign(batch *vector.Batch, keys []*vector.Vector, lead *vector.Vector) bool {
	slots, live := 1, batch.Count()
	for _, key := range keys {
		if slots *= radix(key); slots == 0 || slots >= kernel.MaxSlots {
			return false
		}
	}
	if slots > 1 && live < minRowsPerSlot*slots {
		return false
	}
	s.rows, s.live, s.slots, s.summed = batch.Len, batch.Live, slots+1, nil
	if slots == 1 {
		s.used, s.rowCount = append(s.used[:0], 1), append(s.rowCount[:0], uint64(live))
	} else {
		s.combine(keys)
		s.findUsed(lead)
	}
	s.Groups = vector.Resize(s.Groups, len(s.used))
	return true
}

func (s *Slots) single() bool { return s.slots == 2 }

// combine fills slotOf. Its arithmetic wraps, which lets it subtract Min from plain int64s up front.
func (s *Slots) combine(keys []*vector.Vector) {
	first, scale := uint16(1), uint16(1)
	for _, key := range keys {
		first -= uint16(key.Min-key.Base()) * scale
		scale *= uint16(radix(key))
	}
	s.slotOf = vector.Resize(s.slotOf, s.rows)
	s.slotOf[0] = first
	for done := 1; done < s.rows; done *= 2 {
		copy(s.slotOf[done:], s.slotOf[:done])
	}
	scale = 1
	for _, key := range keys {
		switch key.Width {
		case 1:
			kernel.AddScaled(s.slotOf, vector.As[uint8](key), scale)
		case 2:
			kernel.AddScaled(s.slotOf, vector.As[uint16](key), scale)
		case 4:
			kernel.AddScaled(s.slotOf, vector.As[uint32](key), scale)
		case 8:
			kernel.AddScaled(s.slotOf, vector.As[uint64](key), scale)
		}
		for row := range key.Nulls.All() {
			s.slotOf[row] += uint16(key.Max+1-key.Int(row)) * scale
		}
		scale *= uint16(radix(key))
	}
	if s.live != nil {
		kernel.Keep(s.slotOf, s.live)
	}
}

func (s *Slots) findUsed(lead *vector.Vector) {
	if lead != nil && lead.Nulls == nil && lead.Layout == vector.Ints && uint64(lead.Max-lead.Min) < sharedSpan {
		s.summed = lead
	}
	s.used, s.rowCount, s.sums = s.used[:0], s.rowCount[:0], s.sums[:0]
	for slot, total := range s.tally(s.slotOf, s.summed, 1<<countShift) {
		if slot > 0 && total != 0 {
			s.used = append(s.used, uint16(slot))
			s.rowCount = append(s.rowCount, total>>countShift)
			s.sums = append(s.sums, total%(1<<countShift))
		}
	}
	s.counts = append(s.counts[:0], s.rowCount...)
}

// tally adds bias for each row, and its offset from v.Min unless v is nil, to the row's slot.
func (s *Slots) tally(slotOf []uint16, v *vector.Vector, bias uint64) []uint64 {
	if s.banks == nil {
		s.banks = new(kernel.Banks)
	}
	switch {
	case v == nil || v.Width == 0:
		return kernel.Count(s.banks, s.slots, slotOf, bias)
	case v.Width == 1:
		return kernel.Tally(s.banks, s.slots, slotOf, vector.As[uint8](v), bias)
	case v.Width == 2:
		return kernel.Tally(s.banks, s.slots, slotOf, vector.As[uint16](v), bias)
	case v.Width == 4:
		return kernel.Tally(s.banks, s.slots, slotOf, vector.As[uint32](v), bias)
	default:
		return kernel.Tally(s.banks, s.slots, slotOf, vector.As[uint64](v), bias-uint64(v.Min))
	}
}

// Keys returns a row of keys for each slot in use, given the keys that were assigned.
func (s *Slots) Keys(assigned []*vector.Vector) []*vector.Vector {
	for len(s.keys) < len(assigned) {
		s.keys = append(s.keys, new(vector.Vector))
	}
	s.digits = vector.Resize(s.digits, len(s.used))
	s.rest = append(s.rest[:0], s.used...)
	for i := range s.rest {
		s.rest[i]--
	}
	for k, key := range assigned {
		// Multiplying by the reciprocal is exact for numbers this small, and cheaper than dividing.
		base := uint64(radix(key))
		reciprocal, span := 1<<32/base+1, uint64(key.Max-key.Min)
		s.nullDigits = s.nullDigits.Cleared(len(s.used))
		for i, rest := range s.rest {
			quotient := uint64(rest) * reciprocal >> 32
			digit := uint64(rest) - quotient*base
			if digit > span {
				s.nullDigits.Set(i)
				digit = 0
			}
			s.rest[i], s.digits[i] = uint16(quotient), key.Min+int64(digit)
		}
		dst := s.keys[k]
		dst.SetInts(s.digits, key.Min, key.Max)
		if key.Layout == vector.Dict {
			dst.UseDict(key.Dict)
		}
		if key.Nulls != nil {
			dst.OwnNulls().Or(s.nullDigits)
		}
	}
	return s.keys[:len(assigned)]
}

// RowGroups returns the group of each live row, in buf's memory if it has room.
func (s *Slots) RowGroups(buf []uint32) []uint32 {
	if s.single() {
		buf = vector.Resize(buf, int(s.rowCount[0]))
		for i := range buf {
			buf[i] = s.Groups[0]
		}
		return buf
	}
	s.groupOf = vector.Resize(s.groupOf, s.slots)
	for i, slot := range s.used {
		s.groupOf[slot] = s.Groups[i]
	}
	buf = vector.Resize(buf, s.rows)
	n := 0
	for _, slot := range s.slotOf {
		buf[n] = s.groupOf[slot]
		n += int(min(slot, 1))
	}
	return buf[:n]
}

// withoutNulls returns the live rows where no argument is NULL, as a mask and as slots, and
// whether any argument may be NULL.
func (s *Slots) withoutNulls(args ...*vector.Vector) (valid vector.Mask, slotOf []uint16, nullable bool) {
	valid = s.live
	for _, arg := range args {
		if arg.Nulls != nil {
			s.valid = s.valid.CopyOfLive(valid, s.rows)
			s.valid.AndNot(arg.Nulls)
			valid, nullable = s.valid, true
		}
	}
	if !nullable || s.single() {
		return valid, s.slotOf, nullable
	}
	s.validSlot = append(s.validSlot[:0], s.slotOf...)
	kernel.Keep(s.validSlot, valid)
	return valid, s.validSlot, true
}

// pick returns the totals of the slots in use.
func (s *Slots) pick(dst, totals []uint64) []uint64 {
	dst = vector.Resize(dst, len(s.used))
	for i, slot := range s.used {
		dst[i] = totals[slot]
	}
	return dst
}

// count returns, for each slot in use, the rows where no argument is NULL.
func (s *Slots) count(args []*vector.Vector) []uint64 {
	valid, slotOf, nullable := s.withoutNulls(args...)
	if !nullable {
		return s.rowCount
	}
	s.summed = nil
	if s.single() {
		s.counts = append(s.counts[:0], uint64(valid.Count()))
	} else {
		s.counts = s.pick(s.counts, s.tally(slotOf, nil, 1))
	}
	return s.counts
}

// sum returns, for each slot in use, the number of v's values and the total of their offsets from
// v.Min, unless the bounds allow a total to overflow.
func (s *Slots) sum(v *vector.Vector) (counts, offsets []uint64, ok bool) {
	if v.Layout != vector.Ints || uint64(v.Max-v.Min) >= summableSpan {
		return nil, nil, false
	}
	if v != s.summed {
		s.counts = append(s.counts[:0], s.count([]*vector.Vector{v})...)
		valid, slotOf, _ := s.withoutNulls(v)
		if s.single() {
			s.sums = append(s.sums[:0], s.sumMasked(v, valid))
		} else {
			s.sums = s.pick(s.sums, s.tally(slotOf, v, 0))
		}
		s.summed = v
	}
	return s.counts, s.sums, true
}

// halves splits 64-bit values into their signed upper 32 bits and their unsigned lower ones.
func (s *Slots) halves(v *vector.Vector) (upper, lower *vector.Vector) {
	upper, lower, s.summed = &s.upper, &s.lower, nil
	upper.ResetInts(v.Len, math.MinInt32, math.MaxInt32)
	lower.ResetInts(v.Len, 0, math.MaxUint32)
	values := vector.As[uint64](v)
	highs, lows := vector.As[uint32](upper)[:len(values)], vector.As[uint32](lower)[:len(values)]
	for i, value := range values {
		highs[i], lows[i] = uint32(value>>32)^1<<31, uint32(value)
	}
	upper.Nulls, lower.Nulls = v.Nulls, v.Nulls
	return upper, lower
}

func (s *Slots) sumMasked(v *vector.Vector, valid vector.Mask) uint64 {
	if valid == nil {
		s.valid = s.valid.Filled(s.rows)
		valid = s.valid
	}
	switch v.Width {
	case 0:
		return 0
	case 1:
		return kernel.SumMasked(vector.As[uint8](v), valid)
	case 2:
		return kernel.SumMasked(vector.As[uint16](v), valid)
	case 4:
		return kernel.SumMasked(vector.As[uint32](v), valid)
	default:
		return kernel.SumMasked(vector.As[uint64](v), valid) - s.counts[0]*uint64(v.Min)
	}
}
