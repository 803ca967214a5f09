package columnar

import (
	"fmt"
	"math"
	"slices"
	"time"

	"tidemark/internal/format"
	"tidemark/internal/memory"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// finisher makes vectors of a column's Values.
type finisher struct {
	*Column
	lenient bool
	clock   Clock
	// least and greatest are the range of an integral type, and low and high as much of it as fits.
	least, greatest types.Int128
	low, high       int64
	nest            *nest
	maker           *types.DocumentMaker
}

func newFinisher(column *Column, request *format.Request, account *memory.Account) finisher {
	f := finisher{Column: column, lenient: request.Lenient, clock: Clock{Zone: request.Options.Zone}}
	if f.nest = newNest(column, request, account); column.Type.Kind == types.JSON {
		f.maker = types.NewDocumentMaker(column.Type, request.Options)
	}
	f.least, f.greatest = column.Type.Range()
	f.low, f.high = math.MinInt64, math.MaxInt64
	if !column.Type.IsWide() {
		f.low, f.high = int64(f.least.Lo), int64(f.greatest.Lo)
	}
	return f
}

func (f *finisher) finish(s *slot, v *Values, rows int) (err error) {
	s.faults = s.faults[:0]
	switch class := f.Type.Class(); {
	case f.nest != nil:
		err = f.finishNested(s, v, rows)
	case class == types.Bytes:
		if f.finishStrings(s, v, rows); f.maker != nil {
			err = f.finishDocuments(s, v, rows)
		}
	case class == types.Floating:
		copy(s.vector.ResetFloats(rows), spread(&v.Floats, v.Nulls, rows))
	case len(v.Wides) > 0:
		f.finishWides(s, v, spread(&v.Wides, v.Nulls, rows))
	default:
		f.finishInts(s, v, spread(&v.Ints, v.Nulls, rows))
	}
	if v.Nulls.Any() {
		s.vector.Nulls = v.Nulls
	}
	return err
}

// spread moves each value to its row. A NULL row gets the next value, or the last.
func spread[T any](list *[]T, nulls vector.Mask, rows int) []T {
	count := len(*list)
	if count == rows {
		return *list
	}
	var last T
	if count > 0 {
		last = (*list)[count-1]
	}
	Extend(list, rows-count)[0] = last
	values := *list
	for row := rows - 1; row >= 0; row-- {
		count -= int(^nulls[row>>6] >> (row & 63) & 1)
		values[row] = values[count]
	}
	return values
}

func (f *finisher) finishStrings(s *slot, v *Values, rows int) {
	var sound bool
	if d := v.dictionary; d != nil {
		v.Ints = vector.Resize(v.Ints, rows)
		kernel.Widen(v.Ints, spread(&v.codes, v.Nulls, rows), 0)
		s.vector.SetInts(v.Ints, 0, int64(d.size-1))
		s.vector.UseDict(d.strings)
		sound = d.sound
	} else {
		if len(v.Offsets) <= rows { // the end of the text counts as one more row, which is not NULL
			v.Nulls = append(v.Nulls, 0)
			spread(&v.Offsets, v.Nulls, rows+1)
			v.Nulls = v.Nulls[:len(v.Nulls)-1]
		}
		s.vector.View(&vector.Vector{Layout: vector.Strings, Len: rows, Data: v.Text, Offsets: v.Offsets})
		sound = f.allSound(v.Text, v.Offsets)
	}
	for row := 0; !sound && row < rows; row++ {
		if v.Nulls.Has(row) {
			continue
		}
		if err := f.checkString(s.vector.Bytes(row)); err != nil {
			s.reject(v, row, err)
		}
	}
}

func (f *finisher) finishInts(s *slot, v *Values, ints []int64) {
	f.convertTimes(ints)
	least, greatest := kernel.MinMax(ints)
	if f.Unsigned && least < 0 {
		wides := s.vector.ResetWides(len(ints))
		for row, value := range ints {
			wides[row] = types.Int128{Lo: uint64(value)}
		}
		return
	}
	if least < f.low || greatest > f.high {
		for row, value := range ints {
			if value < f.low || value > f.high {
				f.refuse(s, v, row, types.Int128From(value))
				ints[row] = 0
			}
		}
		least, greatest = kernel.MinMax(ints)
	}
	s.vector.SetInts(ints, least, greatest)
}

func (f *finisher) finishWides(s *slot, v *Values, wides []types.Int128) {
	v.Ints = vector.Resize(v.Ints, len(wides))
	narrow := true
	for row, value := range wides {
		if value.Less(f.least) || f.greatest.Less(value) {
			f.refuse(s, v, row, value)
			wides[row] = types.Int128{}
		}
		small, fits := wides[row].Int64()
		v.Ints[row], narrow = small, narrow && fits
	}
	if narrow {
		f.finishInts(s, v, v.Ints)
	} else {
		copy(s.vector.ResetWides(len(wides)), wides)
	}
}

// refuse deals with a value that the column's own type does not hold.
func (f *finisher) refuse(s *slot, v *Values, row int, value types.Int128) {
	if !f.lenient && !v.Nulls.Has(row) {
		shown := types.Of(types.LargeInt)
		if f.Type.Kind == types.Decimal {
			shown = f.Type
		}
		text := types.AppendText(nil, shown, types.Value{Int: value})
		s.faults = append(s.faults, fault{row, fmt.Errorf("the stored value %s is out of range for %s", text, f.Type)})
	}
	v.Nulls.Set(row)
}

func (f *finisher) convertTimes(ints []int64) {
	if f.Nanoseconds {
		for row, value := range ints {
			ints[row] = roundNanoseconds(value)
		}
	}
	if f.Instant {
		f.clock.Show(ints, int(f.Type.Scale))
	}
	if !f.Julian {
		return
	}
	day := f.Type.TicksPerDay()
	if slices.Min(ints) >= firstGregorianDay*day {
		return
	}
	for row, value := range ints {
		if date, ticks := types.FloorDiv(value, day); date < firstGregorianDay && date >= types.MinDate-2 {
			ints[row] = gregorianNamesake(date)*day + ticks
		}
	}
}

// firstGregorianDay is 1582-10-15.
const firstGregorianDay = -141427

// gregorianNamesake returns the DATE that has the year, month and day of a day in the Julian calendar.
func gregorianNamesake(date int64) int64 {
	const marchOfYear0, daysPer4Years = -719470, 1461
	year, quarterDays := types.FloorDiv(4*(date-marchOfYear0)+3, daysPer4Years)
	return types.DaysFromCivil(int(year), 3, 1) + quarterDays/4
}

// Clock turns instants into the times that a zone shows. A nil Zone is UTC.
type Clock struct {
	Zone *time.Location
	// The zone is offset seconds ahead from the Unix time since until before until.
	since, until, offset int64
}

// Show converts counts of 10^-scale seconds in place. It leaves those that are far from any DATETIME.
func (c *Clock) Show(times []int64, scale int) {
	if c.Zone == nil || c.Zone == time.UTC {
		return
	}
	const earliest, latest = (types.MinDate - 2) * types.SecondsPerDay, (types.MaxDate + 2) * types.SecondsPerDay
	second := types.Pow10(scale)
	for i, value := range times {
		if value < c.since*second || value >= c.until*second {
			unix, _ := types.FloorDiv(value, second)
			if unix < earliest || unix >= latest {
				continue
			}
			c.lookUp(unix, earliest, latest)
		}
		times[i] = value + c.offset*second
	}
}

func (c *Clock) lookUp(unix, earliest, latest int64) {
	instant := time.Unix(unix, 0).In(c.Zone)
	_, offset := instant.Zone()
	c.since, c.until, c.offset = earliest, latest, int64(offset)
	start, end := instant.ZoneBounds()
	if !start.IsZero() {
		c.since = max(start.Unix(), earliest)
	}
	if !end.IsZero() {
		c.until = min(end.Unix(), latest)
	}
}
