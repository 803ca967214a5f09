package function

import (
	"fmt"
	"slices"

	"tidemark/internal/function/calc"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

var calendarFunctions = []definition{
	define("dayname", "(t)", "The English name of the day of the week.", "dayname('2031-05-17')", "Saturday",
		bindDateName(func(date int64) string { return dayName(daysSinceSunday(date)) })),
	define("monthname", "(t)", "The English name of the month.", "monthname('2031-05-17')", "May",
		bindDateName(func(date int64) string { return monthName(monthOf(date) - 1) })),
	define("week", "(t [, mode])", "The week of the year, by one of MySQL's modes 0 to 7. In the default, 0, week 1 starts on the first Sunday.",
		"week('2031-01-04')", "0",
		takes(dateType, bigintType).orOneFewer().gives(types.Of(types.TinyInt), toInt(func(f *frame) int64 {
			_, week := weekOf(f.int(0), weekMode(f.intOr(1, 0)))
			return int64(week)
		}))),
	define("weekofyear", "(t)", "The ISO week, from 1 to 53.", "weekofyear('2030-12-30')", "1",
		datePart(types.TinyInt, func(date int64) int {
			_, week := weekOf(date, isoWeeks)
			return week
		})),
	define("yearweek", "(t [, mode])", "The year to which the week belongs, times 100, plus the week.", "yearweek('2031-01-04')", "203052",
		takes(dateType, bigintType).orOneFewer().with(rises).gives(intType, toInt(func(f *frame) int64 {
			year, week := weekOf(f.int(0), weekMode(f.intOr(1, 0))|wholeWeeks)
			return int64(year*100 + week)
		}))),
	define("last_day", "(t)", "The last day of the month.", "last_day('2032-02-10')", "2032-02-29",
		takes(dateType).with(rises).gives(dateType, mapInts(func(date int64) int64 {
			year, month, day := types.Civil(date)
			return date + int64(types.DaysInMonth(year, month)-day)
		}))),
	define("to_monday", "(t)", "The Monday that starts the week.", "to_monday('2031-05-17')", "2031-05-12",
		takes(dateType).with(rises).gives(dateType, mapInts(mondayOf))),
	define("to_days", "(t)", "The days since the year 0 began.", "to_days('0001-01-01')", "366",
		takes(dateType).with(rises).gives(intType, mapInts(func(date int64) int64 { return date - types.MinDate }))),
	define("from_days", "(n)", "The date so many days after the year 0 began; NULL if there is none.", "from_days(366)", "0001-01-01",
		takes(bigintType).with(makesNulls).gives(dateType, toInt(func(f *frame) int64 { return daysAfter(f, types.MinDate, f.int(0)) }))),
	define("makedate", "(year, day)", "The date of a day of the year, counted from 1; NULL if there is none.", "makedate(2031, 34)", "2031-02-03",
		takes(bigintType, bigintType).with(makesNulls).gives(dateType, toInt(makeDate))),
}

func bindDateName(name func(date int64) string) binder {
	return takes(dateType).gives(stringType, toText(func(dst []byte, f *frame) []byte { return append(dst, name(f.int(0))...) }))
}

func mondayOf(date int64) int64 { return max(date-int64(types.Weekday(date)), types.MinDate) }

// daysAfter makes the result NULL if days is negative or leads past the last date.
func daysAfter(f *frame, date, days int64) int64 {
	if days < 0 || days > types.MaxDate-date {
		f.null()
	}
	return date + days
}

func makeDate(f *frame) int64 {
	year := int(min(max(f.int(0), -1), types.MaxYear+1))
	if year >= 0 && year < 100 {
		year = types.FullYear(year)
	}
	first, ok := types.MakeDate(year, 1, 1)
	if !ok {
		f.null()
	}
	return daysAfter(f, first, f.int(1)-1)
}

// weekMode is one of MySQL's ways to number weeks.
type weekMode uint8

const (
	fromMonday weekMode = 1 << iota // and not Sunday
	wholeWeeks                      // a week is not cut at the new year, so there is no week 0
	// A week from Sunday belongs to the year of its first day, and one from Monday to that of its
	// fourth. This swaps the two rules.
	swappedAnchor
	isoWeeks = fromMonday | wholeWeeks
)

func weekOf(date int64, mode weekMode) (year, week int) {
	anchor := date - int64(daysSinceSunday(date))
	if mode&fromMonday != 0 {
		anchor = date - int64(types.Weekday(date))
	}
	if (mode&fromMonday != 0) != (mode&swappedAnchor != 0) {
		anchor += 3
	}
	if year = yearOf(date); mode&wholeWeeks != 0 {
		year = yearOf(anchor)
	}
	return year, int(anchor-types.DaysFromCivil(year, 1, 1)+7) / 7
}

// roundingFunctions declares second_floor to year_ceil.
func roundingFunctions() (definitions []definition) {
	const signature, moment = "(t [, n] [, origin])", "'2031-05-17 08:31:15'"
	for _, example := range []struct{ unit, floor, ceil string }{
		{"year", "2031-01-01 00:00:00", "2033-01-01 00:00:00"},
		{"quarter", "2031-01-01 00:00:00", "2031-07-01 00:00:00"},
		{"month", "2031-05-01 00:00:00", "2031-07-01 00:00:00"},
		{"week", "2031-05-05 00:00:00", "2031-05-19 00:00:00"},
		{"day", "2031-05-17 00:00:00", "2031-05-19 00:00:00"},
		{"hour", "2031-05-17 08:00:00", "2031-05-17 10:00:00"},
		{"minute", "2031-05-17 08:30:00", "2031-05-17 08:32:00"},
		{"second", "2031-05-17 08:31:14", "2031-05-17 08:31:16"},
	} {
		u, _ := unitNamed(example.unit)
		definitions = append(definitions,
			define(u.name+"_floor", signature, "t rounded down to a multiple of n "+u.name+"s from the origin, by default 0001-01-01.",
				fmt.Sprintf("%s_floor(%s, 2)", u.name, moment), example.floor, u.bindRound(-1)),
			define(u.name+"_ceil", signature, "t rounded up likewise.",
				fmt.Sprintf("%s_ceil(%s, 2)", u.name, moment), example.ceil, u.bindRound(1)),
		)
	}
	return definitions
}

// bindRound binds rounding down for direction -1, and up for 1.
func (u unit) bindRound(direction int64) binder {
	return func(b *binding) error {
		last := len(b.args) - 1
		if last < 0 || last > 2 {
			return errArguments
		}
		t, lastKind := b.date(0), b.args[last].Type.Kind
		hasOrigin := last == 2 || (last == 1 && (lastKind.IsDate() || lastKind.IsString()))
		hasCount := last == 2 || (last == 1 && !hasOrigin)
		if hasOrigin {
			t, _ = CommonType(t, b.date(last))
		}
		t = u.fitted(t)
		params := []types.Type{t, bigintType, t}[:last+1]
		if hasOrigin {
			params[last] = t
		}
		// Only a week can start before the first date.
		traits := canFail
		if last == 0 && direction < 0 && u.micros <= microsPerDay {
			traits = rises
		}
		r := timeRounding{u, direction, hasCount, hasOrigin}
		return takes(params...).with(traits).givesWithState(t, func() kernel { return r.newKernel(t) })(b)
	}
}

// timeRounding is one form of a floor or a ceil.
type timeRounding struct {
	unit
	direction           int64
	hasCount, hasOrigin bool
}

// steps returns the count and the origin, given the values of the arguments.
func (r timeRounding) steps(t types.Type, arg func(int) int64) (n, origin int64) {
	const firstDay = types.MinDate + 366
	n, origin, next := 1, firstDay*t.TicksPerDay(), 1
	if r.hasCount {
		n, next = arg(1), 2
	}
	if r.hasOrigin {
		origin = arg(next)
	}
	return n, origin
}

func (r timeRounding) checked(t types.Type) kernel {
	return toInt(func(f *frame) int64 {
		n, origin := r.steps(t, f.int)
		rounded, ok := r.round(t, f.int(0), n, origin, r.direction)
		if !ok {
			f.fail(sqlerr.New(sqlerr.Overflow, "%s cannot be rounded to %d %ss: the number must be positive, and years go from 0 to %d",
				types.AppendIntegral(nil, t, f.wide(0)), n, r.name, types.MaxYear))
		}
		return rounded
	})
}

// newKernel has a formula for constant steps: of a fixed length, or of months from a midnight.
func (r timeRounding) newKernel(t types.Type) kernel {
	onDates, day := newDateRunner(timeRounding{r.unit, r.direction, true, true}.checked(dateType)), t.TicksPerDay()
	return provenOr(t, func(f *frame, c *calc.Calculator, x, _ *vector.Vector) *vector.Vector {
		n, origin := r.steps(t, func(arg int) int64 { return f.args[arg].Min })
		count := func(x *vector.Vector, step int64) *vector.Vector {
			return c.Floor(c.Plus(x, c.Constant((step-1)*max(r.direction, 0))), step)
		}
		switch step := calc.Exactly(n).Times(calc.Exactly(r.ticks(t))); {
		case n < 1 || !step.Known || slices.ContainsFunc(f.args[1:], varies) || r.months > 0 && origin%day != 0:
			return c.GiveUp()
		case r.months > 0:
			return c.Scaled(onDates.run(f, count(x, day), c.Constant(n), c.Constant(origin/day)), day)
		default:
			return c.Plus(c.Scaled(count(c.Minus(x, c.Constant(origin)), step.Least), step.Least), c.Constant(origin))
		}
	}, r.checked(t))
}

func varies(v *vector.Vector) bool { return v.Min != v.Max }

// round returns the first time, going from ticks in a direction, that is a multiple of n units from
// the origin, and whether it is a value of type t.
func (u unit) round(t types.Type, ticks, n, origin, direction int64) (int64, bool) {
	if n < 1 {
		return 0, false
	}
	toMultiple := func(distance, step int64) int64 {
		_, short := types.FloorDiv(-direction*distance, step)
		return distance + direction*short
	}
	day := t.TicksPerDay()
	first, end := types.MinDate*day, (types.MaxDate+1)*day
	if u.months == 0 {
		// Any step longer than all of time gives the same result, and this one cannot overflow.
		length := u.ticks(t)
		rounded := origin + toMultiple(ticks-origin, min(n, (end-first)/length+1)*length)
		return rounded, rounded >= first && rounded < end
	}
	const allMonths = (types.MaxYear + 1) * 12
	step := min(n, allMonths) * u.months
	from, _ := splitMonths(origin, day)
	to, _ := splitMonths(ticks, day)
	months := toMultiple(to-from, step)
	rounded, ok := u.add(t, origin, months/u.months, 1)
	if ok && (rounded-ticks)*direction < 0 { // the right month, but the wrong side within it
		return u.add(t, origin, (months+direction*step)/u.months, 1)
	}
	return rounded, ok
}
