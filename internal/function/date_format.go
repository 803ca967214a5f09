package function

import (
	"regexp"
	"slices"
	"strconv"
	"time"

	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/types/itoa"
)

var dateFormatFunctions = []definition{
	define("date_format", "(t, format)", "t as text, by MySQL's % specifiers.",
		"date_format('2031-05-17 20:30:00', '%a %D %b, %l:%i %p')", "Sat 17th May, 8:30 PM", bindDateFormat),
	define("time_format", "(t, format)", "A TIME as text, by a constant format whose specifiers are those of a time of day.",
		"time_format('-26:05:00', '%H:%i')", "-26:05", bindTimeFormat),
	define("str_to_date", "(text, format)",
		"The date or time that text spells in a format, or NULL. A constant format without a time gives a DATE.",
		"str_to_date('17.05.2031 8:30', '%d.%m.%Y %k:%i')", "2031-05-17 08:30:00", bindStrToDate),
	define("from_unixtime", "(seconds [, format])", "The time so long after 1970 began in UTC, as text in the session's zone.",
		"from_unixtime(86405)", "1970-01-02 00:00:05", bindFromUnixTime),
}

// The formats that %T and %r stand for, and the three Java formats.
var (
	clock24Format = []byte("%H:%i:%s")
	clock12Format = []byte("%h:%i:%s %p")
	javaFormats   = map[string][]byte{
		"yyyyMMdd":            []byte("%Y%m%d"),
		"yyyy-MM-dd":          []byte("%Y-%m-%d"),
		"yyyy-MM-dd HH:mm:ss": []byte("%Y-%m-%d %T"),
	}
)

func withSpecifiers(format []byte) []byte {
	if len(format) > 0 && format[0] == 'y' {
		if translated, found := javaFormats[string(format)]; found {
			return translated
		}
	}
	return format
}

// moment is a time in its parts.
type moment struct {
	date                        int64
	year, month, day            int
	hour, minute, second, micro int
}

func splitMoment(ticks int64, t types.Type) moment {
	date, clock := types.FloorDiv(ticks*types.Pow10(types.MaxTimeScale-int(t.Scale)), microsPerDay)
	if t.Kind == types.Date {
		date, clock = ticks, 0
	}
	micros := int(clock)
	seconds := micros / microsPerSecond
	m := moment{date: date, hour: seconds / 3600, minute: seconds / 60 % 60, second: seconds % 60, micro: micros % microsPerSecond}
	m.year, m.month, m.day = types.Civil(date)
	return m
}

// maxPlainFormat is a length of format whose results are far from the limits on computed text.
const maxPlainFormat = 1 << 10

func bindDateFormat(b *binding) error {
	if len(b.args) != 2 {
		return errArguments
	}
	t := b.date(0)
	if format := b.constantText(1); format == "" || len(format) > maxPlainFormat {
		b.has(canFail)
	} else {
		b.Rises = sortsByTime(withSpecifiers([]byte(format)))
	}
	return takes(t, stringType).gives(stringType, toLongerText(func(dst []byte, f *frame) []byte {
		m := splitMoment(f.int(0), t)
		return m.appendFormatted(dst, withSpecifiers(f.text(1)))
	}))(b)
}

var clockFormat = regexp.MustCompile(`^([^%]|%[HkhIlisSfprT%])+$`)

// appendElapsed is appendFormatted for a clockFormat, but counts the moment's days among its hours.
func (m *moment) appendElapsed(dst, format []byte) []byte {
	for len(format) > 0 {
		length := 1
		if format[0] == '%' {
			length = 2
		}
		switch piece := format[:length]; {
		case string(piece) == "%T":
			dst = m.appendElapsed(dst, clock24Format)
		case m.date > 0 && (string(piece) == "%H" || string(piece) == "%k"):
			dst = strconv.AppendInt(dst, m.date*24+int64(m.hour), 10)
		default:
			dst = m.appendFormatted(dst, piece)
		}
		format = format[length:]
	}
	return dst
}

func bindTimeFormat(b *binding) error {
	if len(b.args) != 2 {
		return errArguments
	}
	format := b.constantText(1)
	if len(format) > maxPlainFormat || !clockFormat.MatchString(format) {
		return sqlerr.New(sqlerr.General, "time_format takes a constant format with hours, minutes, seconds and their fractions")
	}
	return takes(types.TimeOf(types.MaxTimeScale), stringType).gives(stringType, toLongerText(func(dst []byte, f *frame) []byte {
		micros := f.int(0)
		if micros < 0 {
			dst, micros = append(dst, '-'), -micros
		}
		m := splitMoment(micros, types.DateTimeOf(types.MaxTimeScale))
		return m.appendElapsed(dst, f.text(1))
	}))(b)
}

// sortsByTime reports whether a format has fields of fixed width, from the year down with none left out.
func sortsByTime(format []byte) bool {
	var fields []byte
	for i := 0; i+1 < len(format); i++ {
		if format[i] == '%' {
			i++
			fields = append(fields, format[i])
		}
	}
	return slices.Contains([]string{"Y", "Ym", "Ymd", "YmdH", "YmdHi", "YmdHis", "YmdHisf", "YmdT", "YmdTf"}, string(fields))
}

func bindFromUnixTime(b *binding) error {
	if len(b.args) == 0 {
		return errArguments
	}
	seconds, location := bigintType, b.zone()
	if given := b.args[0].Type; given.Kind == types.Decimal && given.Scale > 0 {
		seconds = types.DecimalOf(types.MaxPow10, min(int(given.Scale), types.MaxTimeScale))
	}
	t, unit := types.DateTimeOf(int(seconds.Scale)), types.Pow10(int(seconds.Scale))
	return takes(seconds, stringType).orOneFewer().with(canFail).givesWithState(stringType, func() kernel {
		const end = (types.MaxDate + 1) * types.SecondsPerDay
		z := zone{location: location}
		return toLongerText(func(dst []byte, f *frame) []byte {
			unix, fraction := types.FloorDiv(f.int(0), unit)
			if unix < 0 || unix > end+types.SecondsPerDay || z.local(unix) >= end {
				f.fail(sqlerr.New(sqlerr.Overflow, "from_unixtime(%s) is out of range: it takes the years 1970 to %d",
					types.AppendIntegral(nil, seconds, f.wide(0)), types.MaxYear))
				return dst
			}
			ticks := z.local(unix)*unit + fraction
			if len(f.args) == 1 {
				return types.AppendDateTime(dst, ticks, int(t.Scale))
			}
			m := splitMoment(ticks, t)
			return m.appendFormatted(dst, withSpecifiers(f.text(1)))
		})
	})(b)
}

func (m *moment) appendFormatted(dst, format []byte) []byte {
	for i := 0; i < len(format); i++ {
		if format[i] != '%' || i+1 == len(format) {
			dst = append(dst, format[i])
			continue
		}
		i++
		switch v, width, ok := m.number(format[i]); {
		case !ok:
			dst = m.appendWords(dst, format[i])
		case width == 2:
			dst = append(dst, '0'+byte(uint(v)/10), '0'+byte(uint(v)%10))
		case width == 0:
			dst = strconv.AppendInt(dst, int64(v), 10)
		default:
			dst = itoa.AppendPadded(dst, uint64(max(v, 0)), width)
		}
	}
	return dst
}

// number returns the value of a numeric specifier, and the width to which it is padded.
func (m *moment) number(specifier byte) (v, width int, ok bool) {
	switch specifier {
	case 'Y':
		return m.year, 4, true
	case 'y':
		return m.year % 100, 2, true
	case 'm':
		return m.month, 2, true
	case 'c':
		return m.month, 0, true
	case 'd':
		return m.day, 2, true
	case 'e':
		return m.day, 0, true
	case 'j':
		return dayOfYear(m.date), 3, true
	case 'w':
		return daysSinceSunday(m.date), 0, true
	case 'H':
		return m.hour, 2, true
	case 'k':
		return m.hour, 0, true
	case 'h', 'I':
		return (m.hour+11)%12 + 1, 2, true
	case 'l':
		return (m.hour+11)%12 + 1, 0, true
	case 'i':
		return m.minute, 2, true
	case 's', 'S':
		return m.second, 2, true
	case 'f':
		return m.micro, 6, true
	default:
		return m.weekNumber(specifier)
	}
}

// weekNumber handles the specifiers of weeks, which start on Monday for those in lower case.
func (m *moment) weekNumber(specifier byte) (v, width int, ok bool) {
	var mode weekMode
	if specifier >= 'a' {
		mode = fromMonday
	}
	switch specifier {
	case 'U', 'u':
		_, week := weekOf(m.date, mode)
		return week, 2, true
	case 'V', 'v':
		_, week := weekOf(m.date, mode|wholeWeeks)
		return week, 2, true
	case 'X', 'x':
		year, _ := weekOf(m.date, mode|wholeWeeks)
		return year, 4, true
	default:
		return 0, 0, false
	}
}

const shortName = 3 // letters

func monthName(i int) string { return time.Month(i + 1).String() }
func dayName(i int) string   { return time.Weekday(i).String() }
func halfName(i int) string  { return [...]string{"AM", "PM"}[i] }

func (m *moment) appendWords(dst []byte, specifier byte) []byte {
	switch specifier {
	case 'M':
		return append(dst, monthName(m.month-1)...)
	case 'b':
		return append(dst, monthName(m.month - 1)[:shortName]...)
	case 'W':
		return append(dst, dayName(daysSinceSunday(m.date))...)
	case 'a':
		return append(dst, dayName(daysSinceSunday(m.date))[:shortName]...)
	case 'D':
		return append(strconv.AppendInt(dst, int64(m.day), 10), ordinalSuffix(m.day)...)
	case 'p':
		return append(dst, halfName(m.hour/12)...)
	case 'T':
		return m.appendFormatted(dst, clock24Format)
	case 'r':
		return m.appendFormatted(dst, clock12Format)
	default:
		return append(dst, specifier)
	}
}

func ordinalSuffix(day int) string {
	if day%10 > 3 || day/10 == 1 {
		return "th"
	}
	return [...]string{"th", "st", "nd", "rd"}[day%10]
}
