package function

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"time"

	"tidemark/internal/function/calc"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

var presentFunctions = []definition{
	define("now current_timestamp localtime localtimestamp", "([decimals])",
		"The time at which the statement began, in the session's zone.", "now() = now()", "1",
		bindNow(types.DateTimeOf, types.DateTimeAt)),
	define("utc_timestamp", "([decimals])", "The time at which the statement began, in UTC.", "utc_timestamp() = now()", "1",
		bindNow(types.DateTimeOf, func(now time.Time, scale int) int64 { return types.DateTimeAt(now.UTC(), scale) })),
	define("curdate current_date", "()", "The date on which the statement began, in the session's zone.",
		"curdate() = date(now())", "1", func(b *binding) error {
			today, _ := types.FloorDiv(types.DateTimeAt(b.env.Now, 0), types.SecondsPerDay)
			return takes().gives(dateType, constant(types.Integral, types.IntValue(today)))(b)
		}),
	define("curtime current_time", "([decimals])", "The time of day at which the statement began, in the session's zone.",
		"hour(curtime()) = hour(now())", "1", bindNow(types.TimeOf, func(now time.Time, scale int) int64 {
			_, clock := types.FloorDiv(types.DateTimeAt(now, scale), types.DateTimeOf(scale).TicksPerDay())
			return clock
		})),
}

var clockFunctions = []definition{
	define("timediff", "(a, b)", "a minus b as a TIME, which stops at 838:59:59 either way.",
		"timediff('2031-05-18 09:00:00', '2031-05-17 08:30:15')", "24:29:45", bindTimeDiff),
	define("sec_to_time", "(seconds)", "So many seconds as a TIME, which stops there too.", "sec_to_time(-4000)", "-01:06:40", bindSecondsToTime),
	define("time_to_sec", "(t)", "The whole seconds in a TIME, or in a time of day.", "time_to_sec('01:06:40')", "4000", bindTimeToSeconds),
	define("unix_timestamp", "([t])", "The seconds since 1970 began in UTC, reading t in the session's zone; 0 before.",
		"unix_timestamp('1970-01-02 00:00:05')", "86405", bindUnixTimestamp),
	define("convert_tz", "(t, from, to)", "What clocks show in one zone when they show t in another. A zone is an offset or an IANA name.",
		"convert_tz('2031-05-17 08:30:00', '+02:00', 'America/Halifax')", "2031-05-17 03:30:00", bindConvertZone),
}

// ReadsClock reports whether a call of the function with this lower-case name gives the time at which it is bound.
func ReadsClock(name string, args int) bool {
	return name == "unix_timestamp" && args == 0 || slices.ContainsFunc(presentFunctions, func(d definition) bool { return slices.Contains(d.Names, name) })
}

func bindNow(typeOf func(scale int) types.Type, read func(now time.Time, scale int) int64) binder {
	return func(b *binding) error {
		var scale int64
		if len(b.args) == 1 {
			var ok bool
			if scale, ok = b.constantInt(0); !ok || scale < 0 || scale > types.MaxTimeScale {
				return sqlerr.New(sqlerr.General, "%s takes a constant number of decimals from 0 to %d", b.Name, types.MaxTimeScale)
			}
		}
		now := types.IntValue(read(b.env.Now, int(scale)))
		return takes(bigintType).orOneFewer().gives(typeOf(int(scale)), constant(types.Integral, now))(b)
	}
}

// isClockText reports whether text has the shape of a TIME, such as -8:30, and not of a date.
func isClockText(text []byte) bool {
	hours, _, found := bytes.Cut(bytes.TrimLeft(text, " -"), []byte{':'})
	return found && len(hours) <= len("838")
}

// time makes an argument a TIME if it is one or a constant that spells one, and else a DATETIME.
func (b *binding) time(arg int) types.Type {
	if text := strings.TrimSpace(b.constantText(arg)); isClockText([]byte(text)) {
		b.Params[arg] = types.TimeOf(decimalsOf(text))
	}
	if b.Params[arg].Kind == types.Time {
		return b.Params[arg]
	}
	return b.dateTime(arg)
}

func clampToTime(ticks int64, scale uint8) int64 {
	limit := types.MaxTimeSeconds * types.Pow10(int(scale))
	return min(max(ticks, -limit), limit)
}

func bindTimeDiff(b *binding) error {
	if len(b.args) != 2 {
		return errArguments
	}
	t, other := b.time(0), b.time(1)
	if t.Kind != other.Kind && !b.isNull(0) && !b.isNull(1) {
		return errArguments
	}
	if b.isNull(0) {
		t = other
	}
	t.Scale = max(t.Scale, other.Scale)
	return takes(t, t).gives(types.TimeOf(int(t.Scale)), toInt(func(f *frame) int64 { return clampToTime(f.int(0)-f.int(1), t.Scale) }))(b)
}

func bindSecondsToTime(b *binding) error {
	if len(b.args) != 1 {
		return errArguments
	}
	scale := uint8(types.MaxTimeScale)
	if t := b.args[0].Type; t.Kind <= types.Decimal {
		scale = min(scale, t.Scale)
	}
	unit := float64(types.Pow10(int(scale)))
	// A DOUBLE holds any TIME exactly, in microseconds.
	return takes(doubleType).with(makesNulls).gives(types.TimeOf(int(scale)), toInt(func(f *frame) int64 {
		if math.IsNaN(f.float(0)) {
			f.null()
		}
		return int64(math.Round(min(max(f.float(0), -types.MaxTimeSeconds), types.MaxTimeSeconds) * unit))
	}))(b)
}

func bindTimeToSeconds(b *binding) error {
	finest := types.TimeOf(types.MaxTimeScale)
	if len(b.args) != 1 || !b.args[0].Type.Kind.IsString() {
		return takes(finest).gives(intType, onTimes(func(_ *frame, c *calc.Calculator, micros, _ *vector.Vector) *vector.Vector {
			return c.Quotient(micros, c.Constant(microsPerSecond))
		}))(b)
	}
	options := types.ParseOptions{Zone: b.zone()}
	clock, moment := types.NewParser(finest, options), types.NewParser(types.DateTimeOf(types.MaxTimeScale), options)
	invalid, givesNull := cast{from: stringType, to: finest}, !b.env.StrictCast
	return takes(stringType).with(outcome(givesNull)).gives(intType, toInt(func(f *frame) int64 {
		micros, ok := clock.Int64(f.text(0))
		if !ok {
			micros, ok = moment.Int64(f.text(0))
			_, micros = types.FloorDiv(micros, microsPerDay)
		}
		if !ok {
			invalid.reject(f, givesNull)
		}
		return micros / microsPerSecond
	}))(b)
}

func loadZone(name []byte) (*zone, error) {
	location, err := types.LoadZone(string(name))
	if err != nil {
		return nil, sqlerr.New(sqlerr.General, "%w", err)
	}
	return &zone{location: location}, nil
}

func bindConvertZone(b *binding) error {
	if len(b.args) != 3 {
		return errArguments
	}
	for arg := 1; arg <= 2; arg++ {
		if err := checkConstant(b, arg, loadZone); err != nil {
			return err
		}
	}
	t := b.dateTime(0)
	return takes(t, stringType, stringType).with(canFail).givesWithState(t, func() kernel {
		source := prepare(1, 2, func(f *frame) (*zone, error) { return loadZone(f.text(1)) })
		target := prepare(2, 3, func(f *frame) (*zone, error) { return loadZone(f.text(2)) })
		unit := types.Pow10(int(t.Scale))
		return toInt(func(f *frame) int64 {
			from, to := source.at(f), target.at(f)
			if f.err != nil {
				return 0
			}
			seconds, fraction := types.FloorDiv(f.int(0), unit)
			seconds = to.local(from.unix(seconds))
			if seconds < types.MinDate*types.SecondsPerDay || seconds >= (types.MaxDate+1)*types.SecondsPerDay {
				f.fail(sqlerr.New(sqlerr.Overflow, "%s moved to %s is out of range: years go from 0 to %d",
					types.AppendIntegral(nil, t, f.wide(0)), to.location, types.MaxYear))
			}
			return seconds*unit + fraction
		})
	})(b)
}

// zone converts between Unix times and the session's clock, remembering the span of Unix times
// for which the last offset holds.
type zone struct {
	location    *time.Location
	from, until int64
	offset      int64
}

func (z *zone) local(unix int64) int64 {
	if unix < z.from || unix >= z.until {
		t := time.Unix(unix, 0).In(z.location)
		start, end := t.ZoneBounds()
		_, offset := t.Zone()
		z.from, z.until, z.offset = math.MinInt64/2, math.MaxInt64/2, int64(offset)
		if !start.IsZero() {
			z.from = start.Unix()
		}
		if !end.IsZero() {
			z.until = end.Unix()
		}
	}
	return unix + z.offset
}

// settles reports whether the remembered offset holds for a time on the clock. Near a change of
// offset, such a time may occur twice or not at all.
func (z *zone) settles(local int64) bool {
	const margin = 2 * types.SecondsPerDay
	return local-z.offset >= z.from+margin && local-z.offset < z.until-margin
}

func (z *zone) unix(local int64) int64 {
	if z.settles(local) {
		return local - z.offset
	}
	unix := types.UnixSeconds(local, z.location)
	z.local(unix)
	return unix
}

func bindUnixTimestamp(b *binding) error {
	if len(b.args) != 1 {
		return takes().gives(bigintType, constant(types.Integral, types.IntValue(b.env.Now.Unix())))(b)
	}
	const digits = 12 // of the seconds up to the year 9999
	scale, location := int(b.dateTime(0).Scale), b.zone()
	if b.Result = bigintType; scale > 0 {
		b.Result = types.DecimalOf(digits+scale, scale)
	}
	b.newKernel = func() kernel {
		z, unit := zone{location: location}, types.Pow10(scale)
		shifted := func(_ *frame, c *calc.Calculator, x, _ *vector.Vector) *vector.Vector {
			first, _ := types.FloorDiv(x.Min, unit)
			if z.unix(first); !z.settles(first) || !z.settles(x.Max/unit) {
				return c.GiveUp()
			}
			return c.Greatest(c.Minus(x, c.Constant(z.offset*unit)), c.Constant(0))
		}
		return provenOr(b.Result, shifted, toInt(func(f *frame) int64 {
			seconds, fraction := types.FloorDiv(f.int(0), unit)
			return max(z.unix(seconds)*unit+fraction, 0)
		}))
	}
	return nil
}
