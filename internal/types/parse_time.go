package types

import (
	"encoding/binary"
	"time"
)

// ParseDate reads a DATE. A time of day after it is checked and dropped. A nil zone is UTC.
func ParseDate(text []byte, zone *time.Location) (int64, bool) {
	if len(text) == len("2006-01-02") {
		if date, ok := parsePlainDate(text); ok {
			return date, true
		}
	}
	seconds, _, ok := parsePlainMoment(text, zone)
	if !ok {
		seconds, _, ok = parseMoment(text, zone)
	}
	date, _ := FloorDiv(seconds, SecondsPerDay)
	return date, ok && date >= MinDate && date <= MaxDate
}

// ParseDateTime reads a DATETIME(scale), rounding further decimals half up. A nil zone is UTC.
func ParseDateTime(text []byte, scale int, zone *time.Location) (int64, bool) {
	seconds, fraction, ok := parsePlainMoment(text, zone)
	if !ok {
		seconds, fraction, ok = parseMoment(text, zone)
	}
	unit := Pow10(scale)
	ticks := seconds*unit + roundFraction(fraction, scale)
	return ticks, ok && ticks >= MinDate*SecondsPerDay*unit && ticks < (MaxDate+1)*SecondsPerDay*unit
}

// roundFraction returns the decimals of a second as a count of 10^-scale, rounded half up.
func roundFraction(fraction []byte, scale int) int64 {
	if len(fraction) == 0 {
		return 0
	}
	s := scanner(fraction)
	v, digits := s.number(scale)
	next, _ := s.number(1)
	return int64(v)*Pow10(scale-digits) + int64(next/5)
}

// matchDigits compares eight bytes with a pattern in which '0' stands for any digit. It returns
// the digits' values byte by byte. separators has 0xff in the bytes that must match exactly.
func matchDigits(text []byte, pattern string, separators uint64) (uint64, bool) {
	const each = 0x0101010101010101
	v := binary.LittleEndian.Uint64(text) ^ binary.LittleEndian.Uint64([]byte(pattern))
	return v, (v|(v+6*each))&(0xf0*each)|v&separators == 0
}

// pair returns the two-digit number that starts at byte i of matched digits.
func pair(digits uint64, i int) int { return int(digits>>(8*i)&0xf*10 + digits>>(8*i+8)&0xf) }

// parsePlainDate reads 2026-01-02 at the start of text, which is long enough.
func parsePlainDate(text []byte) (int64, bool) {
	digits, ok := matchDigits(text, "0000-00-", 0xff0000ff00000000)
	dayTens, dayOnes := text[8]-'0', text[9]-'0'
	if !ok || dayTens > 9 || dayOnes > 9 {
		return 0, false
	}
	return MakeDate(pair(digits, 0)*100+pair(digits, 2), pair(digits, 5), int(dayTens*10+dayOnes))
}

// parsePlainMoment reads the common shape, 2026-01-02 03:04:05 with perhaps decimals and a Z, and returns the time in zone.
func parsePlainMoment(text []byte, zone *time.Location) (seconds int64, fraction []byte, ok bool) {
	const length = len("2006-01-02 15:04:05")
	if len(text) < length || (text[10] != ' ' && text[10] != 'T') {
		return 0, nil, false
	}
	date, isDate := parsePlainDate(text)
	digits, isClock := matchDigits(text[11:], "00:00:00", 0x0000ff0000ff0000)
	hour, minute, second := pair(digits, 0), pair(digits, 3), pair(digits, 6)
	rest := scanner(text[length:])
	if rest.skip('.') {
		fraction = rest.digits()
	}
	seconds = date*SecondsPerDay + int64(hour*3600+minute*60+second)
	if rest.skip('Z') && zone != nil && zone != time.UTC {
		seconds = LocalSeconds(seconds, zone)
	}
	return seconds, fraction, isDate && isClock && hour < 24 && minute < 60 && second < 60 && len(rest) == 0
}

// parseMoment reads every spelling of a date and time, and returns the time in zone.
func parseMoment(text []byte, zone *time.Location) (seconds int64, fraction []byte, ok bool) {
	s := scanner(trimSpace(text))
	packed := s.digitsAhead() == len("20060102150405")
	date, ok := s.date()
	if !ok {
		return 0, nil, false
	}
	seconds = date * SecondsPerDay
	if len(s) == 0 {
		return seconds, nil, true
	}
	if !packed && !s.skip(' ') && !s.skip('T') {
		return 0, nil, false
	}
	clock, fraction, ok := s.clock(2)
	if !ok || clock >= SecondsPerDay {
		return 0, nil, false
	}
	seconds += clock
	if len(s) == 0 {
		return seconds, fraction, true
	}
	source, ok := lookUpZone(trimSpace(s))
	if !ok {
		return 0, nil, false
	}
	if seconds = UnixSeconds(seconds, source); zone != nil {
		seconds = LocalSeconds(seconds, zone)
	}
	return seconds, fraction, true
}

func (s *scanner) date() (int64, bool) {
	run := s.digitsAhead()
	yearDigits := 4
	switch run {
	case 2, 6:
		yearDigits = 2
	case 4, 8, 14:
	default:
		return 0, false
	}
	year, _ := s.number(yearDigits)
	if yearDigits == 2 {
		year = FullYear(year)
	}
	var parts [2]int
	for i := range parts {
		if run == yearDigits && !s.skip('-') && !s.skip('/') {
			return 0, false
		}
		parts[i], _ = s.number(2)
	}
	return MakeDate(year, parts[0], parts[1])
}

// clock reads h[:m[:s[.f]]], or hhmm[ss[.f]].
func (s *scanner) clock(hourDigits int) (seconds int64, fraction []byte, ok bool) {
	run := s.digitsAhead()
	packed := run == 4 || run == 6
	if packed {
		hourDigits = 2
	}
	if run == 0 || (!packed && run > hourDigits) {
		return 0, nil, false
	}
	hour, _ := s.number(hourDigits)
	seconds = int64(hour) * 3600
	for _, unit := range [...]int64{60, 1} {
		if (packed && s.digitsAhead() == 0) || (!packed && !s.skip(':')) {
			return seconds, nil, true
		}
		v, digits := s.number(2)
		if digits == 0 || v >= 60 {
			return 0, nil, false
		}
		seconds += int64(v) * unit
	}
	if s.skip('.') {
		fraction = s.digits()
	}
	return seconds, fraction, true
}

func parseTime(text []byte, scale int) (int64, bool) {
	s := scanner(trimSpace(text))
	negative := s.sign()
	seconds, fraction, ok := s.clock(3)
	ticks := seconds*Pow10(scale) + roundFraction(fraction, scale)
	if negative {
		ticks = -ticks
	}
	return ticks, ok && len(s) == 0
}
