package spelling

import (
	"bytes"
	"strings"
	"time"

	"tidemark/internal/types"
	"tidemark/internal/types/itoa"
)

// Order is the order of a date's parts, by their initials.
type Order string

// The orders.
const (
	DayFirst   Order = "dmy"
	MonthFirst Order = "mdy"
	YearFirst  Order = "ymd"
)

// Date is three parts in some order, and perhaps a time.
type Date struct {
	parts [3]part
	// separator follows the first part, or is 0.
	separator byte
	clock     []byte
}

// part is a number, or with no digits the name of a month.
type part struct{ value, digits int }

// IsPlainDate reports whether text starts like 2031-05-17, and has no AM or PM.
func IsPlainDate(text []byte) bool {
	return len(text) >= len(time.DateOnly) && text[4] == '-' && text[7] == '-' && countDigits(text) == 4 && text[len(text)-1]|0x20 != 'm'
}

// ParseDate splits text that has the shape of a date.
func ParseDate(text []byte) (d Date, ok bool) {
	if countDigits(text) == len("310517") {
		for i := range d.parts {
			d.parts[i] = part{value(text[2*i : 2*i+2]), 2}
		}
		d.clock = bytes.TrimLeft(text[6:], ", T")
		return d, true
	}
	for i := range d.parts {
		if i > 0 {
			rest := bytes.TrimLeft(text, "-/., ")
			if gap := len(text) - len(rest); gap == 0 || gap > len(", ") {
				return d, false
			}
			if i == 1 {
				d.separator = text[0]
			}
			text = rest
		}
		if d.parts[i], text, ok = cutPart(text); !ok {
			return d, false
		}
	}
	d.clock = bytes.TrimLeft(text, ", T")
	return d, len(text) == 0 || len(d.clock) < len(text)
}

func cutPart(text []byte) (p part, rest []byte, ok bool) {
	if digits := countDigits(text); digits > 0 {
		return part{value(text[:digits]), digits}, text[digits:], digits <= 2 || digits == 4
	}
	letters := 0
	for letters < len(text) && (text[letters]|0x20)-'a' < 26 {
		letters++
	}
	for month := time.January; month <= time.December && letters >= 3; month++ {
		if name := month.String(); letters <= len(name) && strings.EqualFold(name[:letters], string(text[:letters])) {
			return part{value: int(month)}, text[letters:], true
		}
	}
	return p, nil, false
}

// Doubtful reports whether the text may as well be a code or a version: 1.2.10, 12-03-04 or 310517.
func (d Date) Doubtful() bool {
	for _, p := range d.parts {
		if p.digits == 4 || p.digits == 0 {
			return false
		}
	}
	return d.separator != '/'
}

// Append writes the date year first, if it is one in that order. One that shows its own order needs no other.
func (d Date) Append(dst []byte, order Order) (_ []byte, ok bool) {
	first, second, third := d.parts[0], d.parts[1], d.parts[2]
	switch {
	case first.digits == 4:
		order = YearFirst
	case first.digits == 0:
		order = MonthFirst
	case second.digits == 0 && third.digits == 4:
		order = DayFirst
	}
	year, month, day := first, second, third
	switch order {
	case DayFirst:
		day, month, year = first, second, third
	case MonthFirst:
		month, day, year = first, second, third
	}
	if year.digits == 2 {
		year.value = types.FullYear(year.value)
	}
	date, ok := types.MakeDate(year.value, month.value, day.value)
	if !ok || year.digits < 2 || month.digits > 2 || day.digits == 0 || day.digits > 2 {
		return dst, false
	}
	if dst = types.AppendDate(dst, date); len(d.clock) == 0 {
		return dst, true
	}
	return appendClock(append(dst, ' '), d.clock)
}

// appendClock turns a time of twelve hours into one of twenty-four, and leaves any other as it is.
func appendClock(dst, clock []byte) (_ []byte, ok bool) {
	end := max(len(clock)-len("AM"), 0)
	afternoon := bytes.EqualFold(clock[end:], []byte("PM"))
	if !afternoon && !bytes.EqualFold(clock[end:], []byte("AM")) {
		return append(dst, clock...), true
	}
	digits := countDigits(clock)
	hour := value(clock[:digits])
	if digits > 2 || hour < 1 || hour > 12 {
		return dst, false
	}
	if hour %= 12; afternoon {
		hour += 12
	}
	return append(itoa.AppendPadded(dst, uint64(hour), 2), bytes.TrimSpace(clock[digits:end])...), true
}
