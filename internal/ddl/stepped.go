package ddl

import (
	"errors"
	"fmt"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// addStepped cuts a range into the consecutive partitions of FROM .. TO .. INTERVAL.
func (b *builder) addStepped(whole *catalog.Partition, definition sql.PartitionDefinition) error {
	if len(b.table.PartitionBy) > 1 || definition.Low[0].Null || whole.High == nil {
		return errors.New("FROM and TO take one partition column and two values of it")
	}
	if !b.below(whole.Low, whole.High) {
		return errors.New("FROM must be less than TO")
	}
	steps := stepper{columnType: b.partitionType(0), count: definition.Step, unit: definition.Unit}
	if err := steps.check(); err != nil {
		return err
	}
	low, end := whole.Low[0].Int, whole.High[0].Int
	if whole.Low[0].Null {
		low, _ = steps.columnType.Range()
	}
	for bound := whole.Low; low.Less(end); {
		high, ok := steps.next(low)
		if !ok || end.Less(high) {
			high = end
		}
		partition := &catalog.Partition{Name: steps.name(low, high), Low: bound, High: catalog.Tuple{{Int: high}}}
		if err := b.addRange(partition, false); err != nil {
			return err
		}
		low, bound = high, partition.High
	}
	return nil
}

// stepper walks over the values of a partition column.
type stepper struct {
	columnType types.Type
	count      int64
	unit       string
}

func (s stepper) check() error {
	kind := s.columnType.Kind
	fits := false
	switch s.unit {
	case "":
		fits = kind.IsInteger()
	case "hour":
		fits = kind == types.DateTime
	case "day", "week", "month", "year":
		fits = kind.IsDate()
	}
	if !fits || s.count == 0 {
		return fmt.Errorf("cannot step a column of type %s by INTERVAL %d %s", s.columnType, s.count, s.unit)
	}
	return nil
}

// split returns the date of a DATE or DATETIME, and its hour.
func (s stepper) split(value types.Int128) (date, hour int64) {
	ticks, _ := value.Int64()
	date, ticks = types.FloorDiv(ticks, s.columnType.TicksPerDay())
	return date, ticks * 24 / s.columnType.TicksPerDay()
}

// next returns where the range that starts at low ends, unless that is out of all range. Ranges of
// time end on a whole unit.
func (s stepper) next(low types.Int128) (high types.Int128, ok bool) {
	if s.unit == "" {
		return low.Add(types.Int128From(s.count))
	}
	const hoursInCalendar = (types.MaxDate - types.MinDate + 1) * 24
	count, ticksPerDay := min(s.count, hoursInCalendar), s.columnType.TicksPerDay()
	date, hour := s.split(low)
	year, month, _ := types.Civil(date)
	ok = true
	switch s.unit {
	case "hour":
		return types.Int128From((date*24 + hour + count) * (ticksPerDay / 24)), true
	case "day":
		date += count
	case "week":
		date += 7*count - int64(types.Weekday(date))
	case "month":
		date, ok = types.AddMonths(types.DaysFromCivil(year, month, 1), count)
	case "year":
		date, ok = types.AddMonths(types.DaysFromCivil(year, 1, 1), 12*count)
	}
	return types.Int128From(date * ticksPerDay), ok && date <= types.MaxDate
}

func (s stepper) name(low, high types.Int128) string {
	if s.unit == "" {
		return fmt.Sprintf("p_%s_%s", types.AppendDecimal(nil, low, 0), types.AppendDecimal(nil, high, 0))
	}
	date, hour := s.split(low)
	year, month, day := types.Civil(date)
	switch s.unit {
	case "hour":
		return fmt.Sprintf("p_%04d%02d%02d%02d", year, month, day, hour)
	case "day":
		return fmt.Sprintf("p_%04d%02d%02d", year, month, day)
	case "week": // weeks start on Monday, and the first holds January 1st
		newYear := types.DaysFromCivil(year, 1, 1)
		return fmt.Sprintf("p_%04d_%02d", year, (date-newYear+int64(types.Weekday(newYear)))/7+1)
	case "month":
		return fmt.Sprintf("p_%04d%02d", year, month)
	}
	return fmt.Sprintf("p_%04d", year)
}
