package ddl

import (
	"errors"
	"fmt"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// MaxSteppedPartitions is the most that one FROM .. TO makes.
const MaxSteppedPartitions = 4096

// addStepped cuts a range into the consecutive partitions of FROM .. TO .. INTERVAL.
func (e *editor) addStepped(whole *catalog.Partition, definition *sql.PartitionDefinition) error {
	if len(e.table.PartitionBy) > 1 || definition.Low[0].Null || whole.High == nil {
		return errors.New("FROM and TO take one partition column and two values of it")
	}
	if !e.table.Below(whole.Low, whole.High) {
		return errors.New("FROM must be less than TO")
	}
	t, unit := e.table.PartitionType(0), definition.Unit
	if fits := unit == "" && t.Kind.IsInteger() || steps(t, unit); definition.Step == 0 || !fits {
		return fmt.Errorf("cannot step a column of type %s by INTERVAL %d %s", t, definition.Step, unit)
	}
	low, end := whole.Low[0].Int, whole.High[0].Int
	if whole.Low[0].Null {
		low, _ = t.Range()
	}
	for count, bound := 0, whole.Low; low.Less(end); count++ {
		if count == MaxSteppedPartitions {
			return fmt.Errorf("one FROM .. TO makes at most %d partitions", MaxSteppedPartitions)
		}
		partition := *whole
		high, fits := low.Add(types.Int128From(definition.Step))
		ticks, _ := low.Int64()
		if unit != "" {
			high, fits = types.Int128From(t.PeriodStart(ticks, unit, definition.Step)), true
		}
		if !fits || end.Less(high) {
			high = end
		}
		partition.Low, partition.High, partition.Tablets = bound, catalog.Tuple{{Int: high}}, make([]catalog.ID, len(whole.Tablets))
		if partition.Name = "p_" + periodName(t, unit, ticks); unit == "" {
			partition.Name = fmt.Sprintf("p_%s_%s", types.AppendDecimal(nil, low, 0), types.AppendDecimal(nil, high, 0))
		}
		if err := e.insert(&partition); err != nil {
			return err
		}
		low, bound = high, partition.High
	}
	return nil
}

// steps reports whether a column of a type can be cut by a unit of time that periodName knows.
func steps(t types.Type, unit string) bool {
	switch unit {
	case "hour":
		return t.Kind == types.DateTime
	case "day", "week", "month", "year":
		return t.Kind.IsDate()
	}
	return false
}

// periodName spells the period that holds a value. It is empty for no unit.
func periodName(t types.Type, unit string, value int64) string {
	if unit == "" {
		return ""
	}
	date, ticks := types.FloorDiv(value, t.TicksPerDay())
	year, month, day := types.Civil(date)
	switch unit {
	case "hour":
		return fmt.Sprintf("%04d%02d%02d%02d", year, month, day, ticks*24/t.TicksPerDay())
	case "day":
		return fmt.Sprintf("%04d%02d%02d", year, month, day)
	case "week": // weeks start on Monday, and the first holds January 1st
		newYear := types.DaysFromCivil(year, 1, 1)
		return fmt.Sprintf("%04d_%02d", year, (date-newYear+int64(types.Weekday(newYear)))/7+1)
	case "month":
		return fmt.Sprintf("%04d%02d", year, month)
	}
	return fmt.Sprintf("%04d", year)
}
