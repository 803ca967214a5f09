package ddl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/types"
)

const (
	dynamicPrefix     = "dynamic_partition."
	retentionProperty = "partition.retention_count"

	// MaxDynamicPartitions is the most periods that a dynamic rule keeps made.
	MaxDynamicPartitions = 500
	// NeverDrop is the Start of a rule that drops nothing.
	NeverDrop = math.MinInt32
)

// DynamicRule is a table's dynamic_partition properties. Periods are counted from the current one.
type DynamicRule struct {
	Enabled    bool
	Unit       string // in lower case
	Prefix     string
	Start, End int64
	Buckets    int64
	// FirstDay is that of a week or a month, from 1.
	FirstDay int64
	// ReservedText is the reserved periods as they were given.
	ReservedText string

	// first is the earliest period that is made.
	first    int64
	zone     *time.Location // nil for the server's
	reserved [][2]catalog.Tuple
}

func dynamicEnabled(table *catalog.Table) bool {
	_, ruled := table.Properties[dynamicPrefix+"time_unit"]
	return ruled && !strings.EqualFold(table.Properties[dynamicPrefix+"enable"], "false")
}

// ruleReader takes each property that it reads out of those given, and keeps the first error.
type ruleReader struct {
	given map[string]string
	err   error
}

func (r *ruleReader) read(name string, parse func(value string) error) (given bool) {
	value, given := r.given[name]
	if delete(r.given, name); given && r.err == nil {
		if err := parse(value); err != nil {
			r.err = propertyError(dynamicPrefix+name, value, err)
		}
	}
	return given
}

func (r *ruleReader) number(name string, into *int64, least, greatest int64) bool {
	return r.read(name, func(value string) (err error) {
		if *into, err = strconv.ParseInt(value, 10, 64); err != nil || *into < least || *into > greatest {
			return fmt.Errorf("expected a whole number from %d to %d", least, greatest)
		}
		return nil
	})
}

func (r *ruleReader) flag(name string, into *bool) {
	r.read(name, func(value string) error { return setFlag(into, value) })
}

// DynamicRuleOf returns nil for a table that has none. It fails only for a definition that is being checked.
func DynamicRuleOf(table *catalog.Table) (*DynamicRule, error) {
	r := ruleReader{given: map[string]string{}}
	for key, value := range table.Properties {
		if name, ours := strings.CutPrefix(key, dynamicPrefix); ours {
			r.given[name] = value
		}
	}
	if len(r.given) == 0 || len(r.given) == 1 && strings.EqualFold(r.given["enable"], "false") {
		return nil, nil
	}
	if table.Partitioning != catalog.ByRange || len(table.PartitionBy) > 1 || !table.PartitionType(0).Kind.IsDate() {
		return nil, fmt.Errorf("the properties '%s*' need PARTITION BY RANGE on one DATE or DATETIME column", dynamicPrefix)
	}
	rule := &DynamicRule{Enabled: true, Start: NeverDrop, Buckets: int64(table.Buckets), FirstDay: 1}
	required := []bool{
		r.read("time_unit", func(value string) error { return rule.setUnit(table.PartitionType(0), value) }),
		r.read("prefix", rule.setPrefix),
		r.number("end", &rule.End, 0, MaxDynamicPartitions),
	}
	rule.readOptions(&r, table)
	switch {
	case r.err != nil:
		return nil, r.err
	case len(r.given) > 0:
		return nil, fmt.Errorf("unknown table property '%s%s'", dynamicPrefix, slices.Min(slices.Collect(maps.Keys(r.given))))
	case slices.Contains(required, false):
		return nil, fmt.Errorf("dynamic partitions need the properties '%stime_unit', '%[1]send' and '%[1]sprefix'", dynamicPrefix)
	case rule.first == NeverDrop:
		return nil, fmt.Errorf("property '%screate_history_partition' needs '%[1]sstart' or '%[1]shistory_partition_num'", dynamicPrefix)
	case rule.End-rule.first >= MaxDynamicPartitions:
		return nil, fmt.Errorf("the properties '%s*' would make %d partitions, more than the limit of %d",
			dynamicPrefix, rule.End-rule.first+1, MaxDynamicPartitions)
	}
	return rule, nil
}

func (rule *DynamicRule) readOptions(r *ruleReader, table *catalog.Table) {
	r.flag("enable", &rule.Enabled)
	r.number("start", &rule.Start, NeverDrop, -1)
	r.number("buckets", &rule.Buckets, 1, MaxBuckets)
	for unit, last := range map[string]int64{"week": 7, "month": 28} {
		var day int64
		if r.number("start_day_of_"+unit, &day, 1, last) && unit == rule.Unit {
			rule.FirstDay = day
		}
	}
	withHistory, history := false, int64(-1)
	r.flag("create_history_partition", &withHistory)
	if r.number("history_partition_num", &history, -1, math.MaxInt32); withHistory && history < 0 {
		rule.first = rule.Start
	} else if withHistory {
		rule.first = max(rule.Start, -history)
	}
	r.read("time_zone", func(value string) (err error) {
		rule.zone, err = types.LoadZone(value)
		return err
	})
	r.read("reserved_history_periods", func(value string) error { return rule.setReserved(table.PartitionType(0), value) })
	for _, name := range []string{"replication_num", "replication_allocation"} {
		r.read(name, func(value string) error { return knownProperties[name].apply(nil, value) })
	}
	for _, unchecked := range []string{"hot_partition_num", "storage_medium", catalog.PolicyProperty} {
		delete(r.given, unchecked)
	}
}

func (rule *DynamicRule) setUnit(t types.Type, value string) error {
	if rule.Unit = strings.ToLower(value); !steps(t, rule.Unit) {
		return errors.New("expected DAY, WEEK, MONTH, YEAR or, for a DATETIME, HOUR")
	}
	return nil
}

func (rule *DynamicRule) setPrefix(value string) error {
	if rule.Prefix = value; value == "" {
		return errors.New("expected the start of a name")
	}
	return CheckName("partition", value+"yyyyMMddHH")
}

func (rule *DynamicRule) setReserved(t types.Type, value string) error {
	if value == "" || strings.EqualFold(value, "NULL") {
		return nil
	}
	rule.ReservedText = value
	for rest := strings.TrimSpace(value); rest != ""; rest = strings.TrimLeft(rest, ", ") {
		period, after, closed := strings.Cut(rest, "]")
		period, opened := strings.CutPrefix(period, "[")
		ends := strings.Split(period, ",")
		if rest = after; !opened || !closed || len(ends) != 2 {
			return errors.New("expected periods such as [2031-01-01,2031-03-31], with commas between")
		}
		from, fromErr := types.Parse(t, []byte(strings.TrimSpace(ends[0])), types.ParseOptions{Zone: time.UTC})
		to, toErr := types.Parse(t, []byte(strings.TrimSpace(ends[1])), types.ParseOptions{Zone: time.UTC})
		if err := cmp.Or(fromErr, toErr); err != nil {
			return err
		}
		if to.Int.Less(from.Int) {
			return fmt.Errorf("the period [%s] ends before it starts", period)
		}
		rule.reserved = append(rule.reserved, [2]catalog.Tuple{{from}, {to}})
	}
	return nil
}

// checkRules checks the properties by which partitions follow the clock.
func checkRules(table *catalog.Table) error {
	if _, given := table.Properties[retentionProperty]; given && table.Period == "" {
		return fmt.Errorf("property '%s' needs automatic RANGE partitions", retentionProperty)
	}
	_, err := DynamicRuleOf(table)
	return cmp.Or(err, checkMinLoadFits(table))
}
