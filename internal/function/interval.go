package function

import (
	"fmt"
	"slices"

	"tidemark/internal/function/calc"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

const microsPerDay = types.SecondsPerDay * microsPerSecond

// unit is a length of time: a number of months, or else of microseconds.
type unit struct {
	name           string
	months, micros int64
	// For the examples: exampleMoment one unit later and earlier.
	later, earlier string
}

const exampleMoment = "'2031-05-31 08:30:00'"

var units = []unit{
	{"year", 12, 0, "2032-05-31 08:30:00", "2030-05-31 08:30:00"},
	{"quarter", 3, 0, "2031-08-31 08:30:00", "2031-02-28 08:30:00"},
	{"month", 1, 0, "2031-06-30 08:30:00", "2031-04-30 08:30:00"},
	{"week", 0, 7 * microsPerDay, "2031-06-07 08:30:00", "2031-05-24 08:30:00"},
	{"day", 0, microsPerDay, "2031-06-01 08:30:00", "2031-05-30 08:30:00"},
	{"hour", 0, 3600 * microsPerSecond, "2031-05-31 09:30:00", "2031-05-31 07:30:00"},
	{"minute", 0, 60 * microsPerSecond, "2031-05-31 08:31:00", "2031-05-31 08:29:00"},
	{"second", 0, microsPerSecond, "2031-05-31 08:30:01", "2031-05-31 08:29:59"},
	{"millisecond", 0, 1000, "2031-05-31 08:30:00.001", "2031-05-31 08:29:59.999"},
	{"microsecond", 0, 1, "2031-05-31 08:30:00.000001", "2031-05-31 08:29:59.999999"},
}

func unitNamed(name string) (unit, bool) {
	at := slices.IndexFunc(units, func(u unit) bool { return u.name == name })
	if at < 0 {
		return unit{}, false
	}
	return units[at], true
}

func intervalFunctions() []definition {
	day, _ := unitNamed("day")
	definitions := []definition{
		define("date_add adddate", "(t, INTERVAL n unit)",
			"t plus n units, or days for a bare n. The day is clamped to the month's end.",
			"date_add('2031-05-31', 2)", "2031-06-02", day.bindAdd(1)),
		define("date_sub subdate", "(t, INTERVAL n unit)", "t minus n units, or days for a bare n.",
			"date_sub('2031-05-31', 31)", "2031-04-30", day.bindAdd(-1)),
	}
	for _, u := range units {
		plural := u.name + "s"
		definitions = append(definitions,
			define(plural+"_add", "(t, n)", "t plus n "+plural+".",
				fmt.Sprintf("%s_add(%s, 1)", plural, exampleMoment), u.later, u.bindAdd(1)),
			define(plural+"_sub", "(t, n)", "t minus n "+plural+".",
				fmt.Sprintf("%s_sub(%s, 1)", plural, exampleMoment), u.earlier, u.bindAdd(-1)),
			define(plural+"_diff", "(a, b)", "a minus b in whole "+plural+".",
				fmt.Sprintf("%s_diff(%s, '%s')", plural, exampleMoment, u.earlier), "1", u.bindDiff),
		)
	}
	return definitions
}

// AddInterval binds t + INTERVAL n unit, or the subtraction.
func AddInterval(env Env, args []Arg, unit string, subtract bool) (*Bound, error) {
	if subtract {
		return Resolve(env, unit+"s_sub", args)
	}
	return Resolve(env, unit+"s_add", args)
}

// ticks returns the length of a unit of fixed length in type t, or 0 if t is too coarse for it.
func (u unit) ticks(t types.Type) int64 { return u.micros / (microsPerDay / t.TicksPerDay()) }

// fitted returns t, or the first finer type if t is too coarse for the unit.
func (u unit) fitted(t types.Type) types.Type {
	for scale := 0; u.months == 0 && u.ticks(t) == 0; scale++ {
		t = types.DateTimeOf(scale)
	}
	return t
}

func (u unit) bindAdd(sign int64) binder {
	return func(b *binding) error {
		if len(b.args) != 2 {
			return errArguments
		}
		t := u.fitted(b.date(0))
		checked := u.adding(t, sign)
		if u.months > 0 && t == dateType {
			return takes(t, bigintType).with(canFail).gives(t, checked)(b)
		}
		if u.months > 0 {
			return takes(t, bigintType).with(canFail|cheap).givesWithState(t, func() kernel {
				onDates, day := newDateRunner(u.adding(dateType, sign)), t.TicksPerDay()
				return provenOr(t, func(f *frame, c *calc.Calculator, x, n *vector.Vector) *vector.Vector {
					dates := c.Floor(x, day)
					return c.Plus(c.Scaled(onDates.run(f, dates, n), day), c.Cycle(x, day))
				}, checked)
			})(b)
		}
		move := func(_ *frame, c *calc.Calculator, x, n *vector.Vector) *vector.Vector {
			return c.Plus(x, c.Scaled(n, sign*u.ticks(t)))
		}
		return takes(t, bigintType).with(canFail|cheap).gives(t, provenOr(t, move, checked))(b)
	}
}

func (u unit) adding(t types.Type, sign int64) kernel {
	return toInt(func(f *frame) int64 {
		moved, ok := u.add(t, f.int(0), f.int(1), sign)
		if !ok {
			f.fail(sqlerr.New(sqlerr.Overflow, "%s moved by %d %ss is out of range: years go from 0 to %d",
				types.AppendIntegral(nil, t, f.wide(0)), sign*f.int(1), u.name, types.MaxYear))
		}
		return moved
	})
}

// add moves a value of type t by sign * n units, and reports whether it stays in range.
func (u unit) add(t types.Type, ticks, n, sign int64) (int64, bool) {
	if u.months == 0 {
		moved := calc.Exactly(ticks).Plus(calc.Exactly(n).Times(calc.Exactly(sign * u.ticks(t))))
		return moved.Least, moved.Within(t)
	}
	date, clock := types.FloorDiv(ticks, t.TicksPerDay())
	date, ok := types.AddMonths(date, sign*n*u.months)
	return date*t.TicksPerDay() + clock, ok && n == int64(int32(n))
}

func (u unit) bindDiff(b *binding) error {
	if len(b.args) != 2 {
		return errArguments
	}
	t := types.DateTimeOf(int(max(b.date(0).Scale, b.date(1).Scale)))
	if u.months > 0 {
		return takes(t, t).gives(bigintType, toInt(func(f *frame) int64 {
			return monthsBetween(f.int(1), f.int(0), t.TicksPerDay()) / u.months
		}))(b)
	}
	if u.ticks(t) == 0 {
		t = types.DateTimeOf(types.MaxTimeScale)
	}
	return takes(t, t).with(cheap).gives(bigintType, onTimes(func(_ *frame, c *calc.Calculator, x, y *vector.Vector) *vector.Vector {
		return c.Quotient(c.Minus(x, y), c.Constant(u.ticks(t)))
	}))(b)
}

// monthsBetween counts whole months. One is whole once its day and time are reached.
func monthsBetween(from, to, ticksPerDay int64) int64 {
	if to < from {
		return -monthsBetween(to, from, ticksPerDay)
	}
	fromMonths, fromRest := splitMonths(from, ticksPerDay)
	toMonths, toRest := splitMonths(to, ticksPerDay)
	if toRest < fromRest {
		toMonths--
	}
	return toMonths - fromMonths
}

// splitMonths numbers the month of a time, and places the time within it.
func splitMonths(ticks, ticksPerDay int64) (months, rest int64) {
	date, clock := types.FloorDiv(ticks, ticksPerDay)
	year, month, day := types.Civil(date)
	return int64(year*12 + month), int64(day)*ticksPerDay + clock
}
