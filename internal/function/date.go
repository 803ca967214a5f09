package function

import (
	"strings"

	"tidemark/internal/function/calc"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

var dateFunctions = []definition{
	define("date to_date todate", "(t)", "The date without the time of day.", "date('2031-05-17 08:30:00')", "2031-05-17",
		takes(dateType).with(cheap|rises).gives(dateType, unchanged)),
	define("year toyear", "(t)", "The year.", "year('2031-05-17')", "2031",
		takes(dateType).with(rises).gives(types.Of(types.SmallInt), mapInts(func(date int64) int64 { return int64(yearOf(date)) }))),
	define("quarter", "(t)", "The quarter, from 1 to 4.", "quarter('2031-05-17')", "2",
		datePart(types.TinyInt, func(date int64) int { return (monthOf(date) + 2) / 3 })),
	define("month", "(t)", "The month, from 1 to 12.", "month('2031-05-17')", "5", datePart(types.TinyInt, monthOf)),
	define("day dayofmonth", "(t)", "The day of the month.", "day('2031-05-17')", "17", datePart(types.TinyInt, dayOf)),
	define("toyyyymm", "(t)", "The year and the month as one number.", "toyyyymm('2031-05-17')", "203105",
		takes(dateType).with(rises).gives(intType, mapInts(func(date int64) int64 { return dateDigits(date) / 100 }))),
	define("toyyyymmdd", "(t)", "The year, the month and the day as one number.", "toyyyymmdd('2031-05-17')", "20310517",
		takes(dateType).with(rises).gives(intType, mapInts(dateDigits))),
	define("tostartofmonth", "(t)", "The first day of the month, as a DATE.", "tostartofmonth('2031-05-17 08:30:00')", "2031-05-01",
		takes(dateType).with(rises).gives(dateType, mapInts(func(date int64) int64 { return date + 1 - int64(dayOf(date)) }))),
	define("dayofyear", "(t)", "The day of the year, from 1.", "dayofyear('2031-02-03')", "34",
		datePart(types.SmallInt, dayOfYear)),
	define("dayofweek", "(t)", "The day of the week, from 1 for Sunday.", "dayofweek('2031-05-17')", "7",
		datePart(types.TinyInt, func(date int64) int { return daysSinceSunday(date) + 1 })),
	define("weekday", "(t)", "The day of the week, from 0 for Monday.", "weekday('2031-05-17')", "5",
		datePart(types.TinyInt, types.Weekday)),
	define("hour", "(t)", "The hour, from 0 to 23, or all the hours of a TIME.", "hour('2031-05-17 08:30:15')", "8", clockPart(3600, hoursPerDay)),
	define("minute", "(t)", "The minute.", "minute('2031-05-17 08:30:15')", "30", clockPart(60, 60)),
	define("second", "(t)", "The second.", "second('2031-05-17 08:30:15')", "15", clockPart(1, 60)),
	define("microsecond", "(t)", "The millionths of the second.", "microsecond('2031-05-17 08:30:15.25')", "250000",
		bindMicrosecond),
	define("datediff", "(a, b)", "a minus b in calendar days, whatever the times of day.",
		"datediff('2031-03-01 00:10:00', '2031-02-27 23:00:00')", "2",
		takes(dateType, dateType).with(cheap|rises).gives(intType, onTimes(subtract))),
	define("date_trunc", "(t, unit)",
		"The start of t's second, minute, hour, day, week, month, quarter or year. The constant unit may come first.",
		"date_trunc('2031-05-17 08:30:15', 'month')", "2031-05-01 00:00:00", bindDateTrunc),
}

const (
	microsPerSecond = 1_000_000
	hoursPerDay     = 24
)

func subtract(_ *frame, c *calc.Calculator, a, b *vector.Vector) *vector.Vector { return c.Minus(a, b) }

func yearOf(date int64) int {
	year, _, _ := types.Civil(date)
	return year
}

func monthOf(date int64) int {
	_, month, _ := types.Civil(date)
	return month
}

func dayOf(date int64) int {
	_, _, day := types.Civil(date)
	return day
}

func dateDigits(date int64) int64 {
	year, month, day := types.Civil(date)
	return int64(year*10000 + month*100 + day)
}

func dayOfYear(date int64) int { return int(date-types.DaysFromCivil(yearOf(date), 1, 1)) + 1 }

func daysSinceSunday(date int64) int { return (types.Weekday(date) + 1) % 7 }

// DateTypeOf returns the type that keeps all of a date or a time written in text.
func DateTypeOf(text string) types.Type {
	text = strings.TrimSpace(text)
	if len(text) <= len("2006-01-02") && !strings.ContainsAny(text, " T") {
		return dateType
	}
	return types.DateTimeOf(decimalsOf(text))
}

// decimalsOf counts the decimals of a second in text, up to the most that a type has.
func decimalsOf(text string) int {
	_, fraction, _ := strings.Cut(text, ".")
	return min(len(fraction)-len(strings.TrimLeft(fraction, "0123456789")), types.MaxTimeScale)
}

// date makes an argument a DATE or a DATETIME, and returns that type.
func (b *binding) date(arg int) types.Type {
	switch a := b.args[arg]; {
	case a.Type.Kind.IsDate():
	case a.Constant != nil:
		b.Params[arg] = DateTypeOf(string(types.AppendText(nil, a.Type, *a.Constant)))
	case a.Type.Kind.IsString():
		b.Params[arg] = types.DateTimeOf(types.MaxTimeScale)
	default:
		b.Params[arg] = types.DateTimeOf(0)
	}
	return b.Params[arg]
}

// dateTime makes an argument a DATETIME, and returns that type.
func (b *binding) dateTime(arg int) types.Type {
	b.Params[arg] = types.DateTimeOf(int(b.date(arg).Scale))
	return b.Params[arg]
}

// mapDays adapts a function from dates to dates, to give the start of that day for a time, which is
// the first or the last argument.
func mapDays(arg int, t types.Type, compute func(date int64) int64) func() kernel {
	return func() kernel {
		onDates := newDateRunner(mapInts(compute))
		return onTimes(func(f *frame, c *calc.Calculator, first, last *vector.Vector) *vector.Vector {
			return c.Scaled(onDates.run(f, c.Floor([...]*vector.Vector{first, last}[arg], t.TicksPerDay())), t.TicksPerDay())
		})
	}
}

// dateRunner applies a kernel to the dates of times within a formula. Dates are few, so that a table
// computes each once.
type dateRunner struct{ *Runner }

func newDateRunner(k kernel) dateRunner {
	return dateRunner{(&Bound{Strict: true, newKernel: func() kernel { return k }}).NewRunner()}
}

// run leaves the formula unproven if a row fails.
func (r dateRunner) run(f *frame, args ...*vector.Vector) *vector.Vector {
	f.wanted = f.wanted.CopyOfLive(f.live, f.rows)
	f.wanted.AndNot(f.nulls)
	if !f.calc.Unproven {
		if results, err := r.Run(args, f.rows, f.wanted); err == nil {
			return results
		}
	}
	return f.calc.GiveUp()
}

func datePart(kind types.Kind, part func(date int64) int) binder {
	return takes(dateType).gives(types.Of(kind), mapInts(func(date int64) int64 { return int64(part(date)) }))
}

// clockPart binds the count of whole units of so many seconds, modulo count.
func clockPart(seconds, count int64) binder {
	return func(b *binding) error {
		if len(b.args) != 1 {
			return errArguments
		}
		t := b.time(0)
		if t.Kind == types.Time {
			return bindTimePart(b, seconds*types.Pow10(int(t.Scale)), count)
		}
		b.has(cheap)
		return b.returns(types.Of(types.TinyInt), onTimes(func(_ *frame, c *calc.Calculator, x, _ *vector.Vector) *vector.Vector {
			return c.Cycle(c.Floor(x, seconds*types.Pow10(int(t.Scale))), count)
		}))
	}
}

// bindTimePart is clockPart for a TIME, whose sign is dropped and whose hours do not wrap.
func bindTimePart(b *binding, ticksPerUnit, count int64) error {
	return b.returns(types.Of(types.SmallInt), mapInts(func(ticks int64) int64 {
		units := max(ticks, -ticks) / ticksPerUnit
		if count == hoursPerDay {
			return units
		}
		return units % count
	}))
}

func bindMicrosecond(b *binding) error {
	if len(b.args) != 1 {
		return errArguments
	}
	t := b.time(0)
	unit, factor := types.Pow10(int(t.Scale)), types.Pow10(types.MaxTimeScale-int(t.Scale))
	b.has(cheap)
	return b.returns(intType, onTimes(func(_ *frame, c *calc.Calculator, ticks, _ *vector.Vector) *vector.Vector {
		if t.Kind == types.Time {
			ticks = c.Size(ticks)
		}
		return c.Scaled(c.Cycle(ticks, unit), factor)
	}))
}

func bindDateTrunc(b *binding) error {
	if len(b.args) != 2 {
		return errArguments
	}
	arg := 0
	u, found := unitNamed(strings.ToLower(b.constantText(1)))
	if !found {
		arg = 1
		u, found = unitNamed(strings.ToLower(b.constantText(0)))
	}
	if !found || (u.months == 0 && u.micros < microsPerSecond) {
		return sqlerr.New(sqlerr.General,
			"date_trunc takes a constant unit: second, minute, hour, day, week, month, quarter or year")
	}
	t := b.date(arg)
	b.Rises, b.RisesWith = true, arg
	b.has(cheap)
	b.Result, b.newKernel = t, u.truncating(arg, t)
	return nil
}

// truncating returns the kernels that give the start of the unit that holds the first or the last argument.
func (u unit) truncating(arg int, t types.Type) func() kernel {
	switch {
	case u.months > 0:
		return mapDays(arg, t, func(date int64) int64 {
			year, month, _ := types.Civil(date)
			return types.DaysFromCivil(year, month-(month-1)%int(u.months), 1)
		})
	case u.micros > microsPerDay:
		return mapDays(arg, t, mondayOf)
	}
	step := max(u.ticks(t), 1)
	return func() kernel {
		return onTimes(func(_ *frame, c *calc.Calculator, first, last *vector.Vector) *vector.Vector {
			return c.Scaled(c.Floor([...]*vector.Vector{first, last}[arg], step), step)
		})
	}
}
