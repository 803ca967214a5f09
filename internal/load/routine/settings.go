package routine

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
	"tidemark/internal/load"
	"tidemark/internal/load/kafka"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

const zoneProperty = "timezone"

// settings are a job's clauses and properties, parsed.
type settings struct {
	clauses *sql.LoadClauses
	options load.Options
	// defaultStart is for the partitions that are given none.
	defaultStart kafka.Start

	intervalSeconds, maxMessages, maxBytes int64
	maxRejected                            int64
	maxRejectedShare                       float64
}

// limit is a property that is a whole number.
type limit struct {
	name                 string
	initial, least, most int64
	field                func(*settings) *int64
}

var limits = []limit{
	{"max_batch_interval", 10, 1, 24 * 60 * 60, func(s *settings) *int64 { return &s.intervalSeconds }},
	{"max_batch_rows", 20_000_000, 200_000, math.MaxInt64 / windowBatches, func(s *settings) *int64 { return &s.maxMessages }},
	{"max_batch_size", 1 << 30, 100 << 20, 10 << 30, func(s *settings) *int64 { return &s.maxBytes }},
	{"max_error_number", 0, 0, math.MaxInt64, func(s *settings) *int64 { return &s.maxRejected }},
	{"desired_concurrent_number", 5, 1, math.MaxInt32, func(*settings) *int64 { return new(int64) }},
}

// loadProperties mean what they do in any load. The last three are hints that have no effect.
var loadProperties = strings.Fields(`format jsonpaths json_root strip_outer_array num_as_string fuzzy_parse strict_mode timezone
	max_filter_ratio enclose escape trim_double_quotes empty_field_as_null partial_columns unique_key_update_mode
	partial_update_new_key_behavior exec_mem_limit send_batch_parallelism load_to_single_tablet`)

func parseSettings(job *catalog.Job) (_ *settings, err error) {
	s := &settings{options: load.NewOptions()}
	if s.clauses, err = parse.LoadClauses(job.Mode, job.Clauses); err != nil {
		return nil, err
	}
	if err := s.setClauses(); err != nil {
		return nil, err
	}
	for _, l := range limits {
		*l.field(s) = l.initial
	}
	s.options.MaxFilterRatio = 1
	for _, name := range slices.Sorted(maps.Keys(job.Properties)) {
		if err := s.setProperty(name, job.Properties[name]); err != nil {
			return nil, fmt.Errorf("property %s: %w", types.Quote(name), err)
		}
	}
	// The share is of the job's recent rows, and not of one table's in one batch.
	s.maxRejectedShare, s.options.MaxFilterRatio = s.options.MaxFilterRatio, 1
	if s.defaultStart, err = kafka.ParseStart(defaultStartOf(job), s.options.Zone); err != nil {
		return nil, fmt.Errorf("%s: %w", kafka.DefaultStartProperty, err)
	}
	return s, s.options.Validate()
}

func defaultStartOf(job *catalog.Job) string {
	return cmp.Or(job.Source[kafka.DefaultStartProperty], kafka.End)
}

func (s *settings) setClauses() error {
	c, o := s.clauses, &s.options
	if (c.MergeType == "MERGE") != (c.DeleteOn != nil) {
		return errors.New("WITH MERGE and DELETE ON must be given together")
	}
	o.Partitions = c.Partitions
	o.Rules = load.Rules{
		Columns: c.Columns, Preceding: c.Preceding, Where: c.Where, Sequence: c.Sequence, DeleteAll: c.MergeType == "DELETE", DeleteOn: c.DeleteOn,
	}
	if _, err := o.Set("column_separator", c.Separator); err != nil {
		return fmt.Errorf("COLUMNS TERMINATED BY: %w", err)
	}
	return nil
}

func (s *settings) setProperty(name, value string) error {
	known := slices.Clone(loadProperties)
	for _, l := range limits {
		if known = append(known, l.name); l.name != name {
			continue
		}
		number, err := strconv.ParseInt(value, 10, 64)
		if err != nil || number < l.least || number > l.most {
			return fmt.Errorf("%s is not a whole number from %d to %d", types.Quote(value), l.least, l.most)
		}
		*l.field(s) = number
		return nil
	}
	if !slices.Contains(known, name) {
		return fmt.Errorf("a job has no such property%s", sqlerr.Suggestion(name, known))
	}
	if name == "format" {
		if _, err := load.OneOf(value, "csv", "json", "debezium_json"); err != nil {
			return err
		}
	}
	_, err := s.options.Set(name, value)
	return err
}

func (s *settings) interval() time.Duration { return time.Duration(s.intervalSeconds) * time.Second }

// merged returns a copy of a job's properties with those of a statement. An empty value removes one.
func merged(current map[string]string, properties []sql.Property) (map[string]string, error) {
	next, given := make(map[string]string), make(map[string]bool)
	maps.Copy(next, current)
	for _, property := range properties {
		name := strings.ToLower(property.Key)
		if name == strings.TrimPrefix(kafka.DefaultStartProperty, kafka.ClientPrefix) {
			name = kafka.DefaultStartProperty
		}
		if given[name] {
			return nil, fmt.Errorf("property %s is given twice", types.Quote(name))
		}
		if next[name], given[name] = property.Value, true; property.Value == "" {
			delete(next, name)
		}
	}
	return next, nil
}
