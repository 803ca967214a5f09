package types

// periods has the length of each unit that time is cut into, in seconds or else in months.
var periods = map[string]struct{ seconds, months int64 }{
	"second": {seconds: 1}, "minute": {seconds: 60}, "hour": {seconds: 3600},
	"day": {seconds: SecondsPerDay}, "week": {seconds: 7 * SecondsPerDay},
	"month": {months: 1}, "quarter": {months: 3}, "year": {months: 12},
}

// PeriodUnits lists for messages the units that IsPeriod accepts.
const PeriodUnits = "second, minute, hour, day, week, month, quarter or year"

// IsPeriod reports whether PeriodStart knows a unit, which is in lower case.
func IsPeriod(unit string) bool {
	_, known := periods[unit]
	return known
}

// PeriodStart returns, for a value of a DATE or DATETIME type, the start of the period that lies n after the
// one which holds it. Weeks start on Monday. A start outside the calendar gives the type's least value, or
// one more than its greatest.
func (t Type) PeriodStart(value int64, unit string, n int64) int64 {
	const secondsInCalendar = (MaxDate - MinDate + 1) * SecondsPerDay
	period, perDay := periods[unit], t.TicksPerDay()
	least, end := MinDate*perDay, (MaxDate+1)*perDay
	date, _ := FloorDiv(value, perDay)
	if period.months > 0 {
		const monthsInCalendar = 12 * 10_000
		year, month, _ := Civil(date)
		months := (int64(year*12+month-1)/period.months + min(max(n, -monthsInCalendar), monthsInCalendar)) * period.months
		months = min(max(months, 0), monthsInCalendar)
		return DaysFromCivil(int(months/12), int(months%12)+1, 1) * perDay
	}
	step := max(period.seconds*perDay/SecondsPerDay, 1)
	start := (date - int64(Weekday(date))) * perDay
	start += (value - start) / step * step
	most := secondsInCalendar/period.seconds + 1
	return min(max(start+min(max(n, -most), most)*step, least), end)
}
