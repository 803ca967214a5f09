package types

import (
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // zone names must work on a host without zone files
)

// MaxYear is the last year of DATE and DATETIME. The first is 0.
const MaxYear = 9999

// The conversions count in years that start on March 1, so that a leap day ends its year, and
// from March of the year -400, so that nothing is negative.
const (
	daysPer400Years = 146097
	daysBeforeEpoch = 719468 + daysPer400Years
)

// DaysFromCivil returns the DATE of a real day of the Gregorian calendar.
func DaysFromCivil(year, month, day int) int64 {
	y, m := uint32(year+400), uint32(month)
	if m <= 2 {
		y, m = y-1, m+12
	}
	days := y*365 + y/4 - y/100 + y/400 + (153*(m-3)+2)/5 + uint32(day) - 1
	return int64(days) - daysBeforeEpoch
}

// Civil splits a DATE into year, month and day.
func Civil(date int64) (year, month, day int) {
	quarterDays := 4*uint32(date+daysBeforeEpoch) + 3
	century := quarterDays / daysPer400Years
	inCentury := quarterDays%daysPer400Years | 3
	inYear := inCentury % 1461 / 4
	sinceMarch := (5*inYear + 2) / 153
	nextYear := (sinceMarch + 6) / 16 // 1 in January and February
	return int(century*100+inCentury/1461+nextYear) - 400,
		int(sinceMarch + 3 - 12*nextYear),
		int(inYear - (153*sinceMarch+2)/5 + 1)
}

// DaysInMonth returns the length of a month from 1 to 12.
func DaysInMonth(year, month int) int {
	if month != 2 {
		return 30 + (month+month>>3)&1
	}
	if year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return 28
}

// MakeDate returns the DATE with these parts, and whether there is one.
func MakeDate(year, month, day int) (int64, bool) {
	if uint(year) > MaxYear || uint(month-1) >= 12 || uint(day-1) >= uint(DaysInMonth(year, month)) {
		return 0, false
	}
	return DaysFromCivil(year, month, day), true
}

// FullYear reads a two-digit year: below 70 it is 20xx, else 19xx.
func FullYear(twoDigits int) int {
	if twoDigits < 70 {
		return 2000 + twoDigits
	}
	return 1900 + twoDigits
}

// Weekday returns the day of the week of a DATE, 0 for Monday.
func Weekday(date int64) int {
	const saturday = 5 // MinDate is one
	return int(uint32(date-MinDate+saturday) % 7)
}

// AddMonths moves a DATE by whole months, clamping the day to the month's end, and reports
// whether the result is a DATE.
func AddMonths(date, months int64) (int64, bool) {
	year, month, day := Civil(date)
	total := int64(year*12+month-1) + months
	if uint64(total) >= (MaxYear+1)*12 {
		return 0, false
	}
	year, month = int(total/12), int(total%12)+1
	return DaysFromCivil(year, month, min(day, DaysInMonth(year, month))), true
}

// FloorDiv returns a / b rounded down and the remainder, for a positive b.
func FloorDiv(a, b int64) (quotient, remainder int64) {
	quotient, remainder = a/b, a%b
	borrow := remainder >> 63
	return quotient + borrow, remainder + b&borrow
}

// LocalSeconds returns what a clock in zone shows at a Unix time, as a DATETIME(0).
func LocalSeconds(unix int64, zone *time.Location) int64 {
	_, offset := time.Unix(unix, 0).In(zone).Zone()
	return unix + int64(offset)
}

// UnixSeconds returns the Unix time at which a clock in zone shows a DATETIME(0).
func UnixSeconds(local int64, zone *time.Location) int64 {
	date, second := FloorDiv(local, SecondsPerDay)
	year, month, day := Civil(date)
	return time.Date(year, time.Month(month), day, 0, 0, int(second), 0, zone).Unix()
}

// DateTimeAt returns what t's own zone shows at t, cut to a DATETIME(scale).
func DateTimeAt(t time.Time, scale int) int64 {
	return LocalSeconds(t.Unix(), t.Location())*Pow10(scale) + int64(t.Nanosecond())/Pow10(9-scale)
}

var (
	zonesMutex sync.RWMutex
	zones      = map[string]*time.Location{"Z": time.UTC, "z": time.UTC, "utc": time.UTC}
)

// maxCachedZones is above the number of IANA names. One file has endless spellings.
const maxCachedZones = 4096

// LoadZone returns the zone with an IANA name, or with an offset such as +08:00.
func LoadZone(name string) (*time.Location, error) {
	zone, ok := lookUpZone([]byte(name))
	if !ok {
		return nil, fmt.Errorf("unknown time zone %s", Quote(name))
	}
	return zone, nil
}

func lookUpZone(name []byte) (*time.Location, bool) {
	zonesMutex.RLock()
	zone, ok := zones[string(name)]
	zonesMutex.RUnlock()
	if ok {
		return zone, true
	}
	if offset, isOffset := parseOffset(name); isOffset {
		zone = time.FixedZone(string(name), offset)
	} else {
		// The standard library gives "" and "Local" meanings that SQL does not have.
		if len(name) == 0 || strings.HasPrefix(strings.ToLower(string(name)), "local") {
			return nil, false
		}
		var err error
		if zone, err = time.LoadLocation(string(name)); err != nil {
			return nil, false
		}
	}
	zonesMutex.Lock()
	defer zonesMutex.Unlock()
	if len(zones) < maxCachedZones {
		zones[string(name)] = zone
	}
	return zone, true
}

// parseOffset reads +h, +hh, +hhmm, +h:mm or +hh:mm as seconds, up to 14 hours.
func parseOffset(text []byte) (int, bool) {
	s := scanner(text)
	negative := s.skip('-')
	if !negative && !s.skip('+') {
		return 0, false
	}
	hours, digits := s.number(2)
	minutes, minuteDigits := 0, 2
	if s.skip(':') || len(s) > 0 {
		minutes, minuteDigits = s.number(2)
	}
	seconds := hours*3600 + minutes*60
	ok := digits > 0 && minuteDigits == 2 && len(s) == 0 && minutes < 60 && seconds <= 14*3600
	if negative {
		seconds = -seconds
	}
	return seconds, ok
}
