package function

import (
	"strings"

	"tidemark/internal/types"
)

func bindStrToDate(b *binding) error {
	if len(b.args) != 2 {
		return errArguments
	}
	t := types.DateTimeOf(types.MaxTimeScale)
	if b.args[1].Constant != nil {
		t = typeOfFormat(withSpecifiers([]byte(b.constantText(1))))
	}
	return takes(stringType, stringType).with(makesNulls).gives(t, toInt(func(f *frame) int64 {
		r := momentReader{text: f.text(0), year: -1}
		micros, ok := r.read(withSpecifiers(f.text(1)))
		if !ok {
			f.null()
		}
		ticks, _ := types.FloorDiv(micros, microsPerDay/t.TicksPerDay())
		return ticks
	}))(b)
}

func typeOfFormat(format []byte) types.Type {
	t := dateType
	for i := 0; i+1 < len(format); i++ {
		if format[i] != '%' {
			continue
		}
		if i++; format[i] == 'f' {
			return types.DateTimeOf(types.MaxTimeScale)
		} else if strings.IndexByte("HkhIlisSpTr", format[i]) >= 0 {
			t = types.DateTimeOf(0)
		}
	}
	return t
}

// momentReader collects the parts of a time from text.
type momentReader struct {
	text                        []byte
	at                          int
	failed                      bool
	year, month, day, dayOfYear int
	hour, minute, second, micro int
	twelveHours, afternoon      bool
	week, weekYear, weekday     int // weekday counts from 1 for Sunday
	weekSpecifier               byte
}

// read returns the time as a DATETIME(6).
func (r *momentReader) read(format []byte) (int64, bool) {
	r.match(format)
	if r.twelveHours {
		r.failed = r.failed || r.hour < 1 || r.hour > 12
		if r.hour %= 12; r.afternoon {
			r.hour += 12
		}
	}
	date, ok := r.date()
	seconds := date*types.SecondsPerDay + int64(r.hour*3600+r.minute*60+r.second)
	return seconds*microsPerSecond + int64(r.micro), ok && !r.failed && r.hour < 24 && r.minute < 60 && r.second < 60
}

func (r *momentReader) date() (int64, bool) {
	if r.weekSpecifier == 'V' || r.weekSpecifier == 'v' {
		r.year = r.weekYear
	}
	date, ok := types.MakeDate(r.year, 1, 1)
	switch {
	case r.weekSpecifier >= 'a' && r.weekday > 0: // the first week holds January 4
		date += int64(3 - types.Weekday(date+3) + 7*(r.week-1) + (r.weekday+5)%7)
	case r.weekSpecifier != 0 && r.weekday > 0: // the first week starts by January 7
		date += int64(6 - daysSinceSunday(date+6) + 7*(r.week-1) + r.weekday - 1)
	case r.dayOfYear > 0:
		date += int64(r.dayOfYear - 1)
		ok = ok && yearOf(date) == r.year
	default:
		return types.MakeDate(r.year, r.month, r.day)
	}
	return date, ok && r.week <= 53 && date >= types.MinDate && date <= types.MaxDate
}

// match reads text by format. White space is skipped in both, and a time that the text lacks is 0.
func (r *momentReader) match(format []byte) {
	for i := 0; i < len(format) && !r.failed; i++ {
		for r.at < len(r.text) && isBlank(r.text[r.at]) {
			r.at++
		}
		switch c := format[i]; {
		case r.at == len(r.text):
			return
		case c == '%' && i+1 < len(format):
			i++
			r.field(format[i])
		case !isBlank(c):
			r.literal(c)
		}
	}
}

func isBlank(c byte) bool { return c <= ' ' && (c == ' ' || c == '\t' || c == '\r' || c == '\n') }

func (r *momentReader) literal(c byte) { r.failed, r.at = r.text[r.at] != c, r.at+1 }

func (r *momentReader) field(specifier byte) {
	start := r.at
	switch specifier {
	case 'Y', 'y':
		r.year = r.readYear(specifier == 'Y')
	case 'X', 'x':
		r.weekYear = r.readYear(true)
	case 'm', 'c':
		r.month = r.number(2)
	case 'M', 'b':
		r.month = r.name(12, monthName) + 1
	case 'd', 'e':
		r.day = r.number(2)
	case 'D':
		r.day = r.number(2)
		r.name(1, func(int) string { return ordinalSuffix(r.day) })
	case 'j':
		r.dayOfYear = r.number(3)
	case 'W', 'a':
		r.weekday = r.name(7, dayName) + 1
	case 'w':
		r.weekday = r.number(1) + 1
		r.failed = r.failed || r.weekday > 7
	case 'U', 'u', 'V', 'v':
		r.week, r.weekSpecifier = r.number(2), specifier
	case 'H', 'k':
		r.hour = r.number(2)
	case 'h', 'I', 'l':
		r.hour, r.twelveHours = r.number(2), true
	case 'i':
		r.minute = r.number(2)
	case 's', 'S':
		r.second = r.number(2)
	case 'f':
		r.micro = r.number(types.MaxTimeScale)
		r.micro *= int(types.Pow10(types.MaxTimeScale - (r.at - start)))
	case 'p':
		r.afternoon, r.twelveHours = r.name(2, halfName) == 1, true
	case 'T':
		r.match(clock24Format)
	case 'r':
		r.match(clock12Format)
	default:
		r.literal(specifier)
	}
}

func (r *momentReader) readYear(long bool) int {
	start, limit := r.at, 2
	if long {
		limit = 4
	}
	year := r.number(limit)
	if r.at-start <= 2 {
		return types.FullYear(year)
	}
	return year
}

// number reads from one to limit digits.
func (r *momentReader) number(limit int) (v int) {
	text, at := r.text[:min(r.at+limit, len(r.text))], r.at
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		v = v*10 + int(text[at]-'0')
	}
	r.failed, r.at = r.failed || at == r.at, at
	return v
}

// name reads one of count names, whole or short, in any case.
func (r *momentReader) name(count int, nameOf func(int) string) int {
	for i := range count {
		whole := nameOf(i)
		for _, name := range [...]string{whole, whole[:min(shortName, len(whole))]} {
			if rest := r.text[r.at:]; len(rest) >= len(name) && strings.EqualFold(string(rest[:len(name)]), name) {
				r.at += len(name)
				return i
			}
		}
	}
	r.failed = true
	return 0
}
