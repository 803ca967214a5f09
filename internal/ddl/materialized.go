package ddl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

const graceProperty = "grace_period"

// refreshProperties has the rules for the properties of an asynchronous view that no table has.
var refreshProperties = map[string]func(options *catalog.RefreshOptions, value string) error{
	graceProperty: func(options *catalog.RefreshOptions, value string) error {
		seconds, err := wholeNumber(value, 0)
		options.Grace = time.Duration(seconds) * time.Second
		return err
	},
	"use_for_rewrite": func(options *catalog.RefreshOptions, value string) error {
		options.NoRewrite = strings.EqualFold(value, "false")
		return checkChoice(value, "true", "false")
	},
	"enable_nondeterministic_function": func(options *catalog.RefreshOptions, value string) error {
		options.AllowUnsteady = strings.EqualFold(value, "true")
		return checkChoice(value, "true", "false")
	},
	"excluded_trigger_tables": setExcluded,
	"refresh_partition_num": func(options *catalog.RefreshOptions, value string) (err error) {
		options.Batch, err = wholeNumber(value, 1)
		return err
	},
	"partition_sync_limit": func(options *catalog.RefreshOptions, value string) (err error) {
		options.KeptPeriods, err = wholeNumber(cmp.Or(value, "0"), 0)
		return err
	},
	"partition_sync_time_unit": func(options *catalog.RefreshOptions, value string) error {
		options.KeptUnit = strings.ToLower(value)
		return checkChoice(value, "day", "month", "year")
	},
	"workload_group": func(*catalog.RefreshOptions, string) error { return nil },
}

func wholeNumber(text string, least int) (int, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || int(n) < least {
		return 0, fmt.Errorf("expected a whole number from %d to %d", least, 1<<31-1)
	}
	return int(n), nil
}

func setExcluded(options *catalog.RefreshOptions, value string) error {
	options.Excluded = nil
	for name := range strings.SplitSeq(value, ",") {
		switch parts := strings.Split(strings.TrimSpace(name), "."); {
		case len(parts) > 3 || len(parts) == 3 && parts[0] != sql.InternalCatalog:
			return errors.New("expected names of tables, with commas between")
		case len(parts) > 1:
			options.Excluded = append(options.Excluded, sql.TableName{Database: parts[len(parts)-2], Name: parts[len(parts)-1]})
		case parts[0] != "":
			options.Excluded = append(options.Excluded, sql.TableName{Name: parts[0]})
		}
	}
	return nil
}

// Definer is the session in which a view is defined or altered.
type Definer struct {
	User                     access.Principal
	Host, Database           string
	Now                      time.Time // in its zone
	StrictCast, LooseGroupBy bool
}

// NewMaterialized returns the asynchronous view that a statement defines, and those of its properties that are
// for its table. Its query is not yet checked.
func NewMaterialized(create *sql.CreateMaterializedView, by Definer) (*catalog.Materialized, []sql.Property, error) {
	view := &catalog.Materialized{
		Query: catalog.View{
			Columns: create.Columns, ColumnComments: create.ColumnComments,
			Query: create.Text, Database: by.Database, Mode: create.Mode, LooseGroupBy: by.LooseGroupBy,
		},
		Owner: by.User, Host: by.Host, Zone: by.Now.Location().String(), StrictCast: by.StrictCast,
		Deferred: create.Deferred, Keys: create.Keys, Distribution: create.Distribution,
		PartitionBy: create.PartitionBy, PartitionUnit: create.PartitionUnit,
		Refresh: sql.RefreshClause{Method: sql.RefreshStale, Trigger: sql.OnManual},
		Options: catalog.RefreshOptions{KeptUnit: "day"},
	}
	if view.PartitionUnit != "" && !types.IsPeriod(view.PartitionUnit) {
		return nil, nil, fmt.Errorf("the unit of date_trunc in PARTITION BY must be %s", types.PeriodUnits)
	}
	others, err := setRefreshProperties(view, create.Properties, by)
	return view, others, cmp.Or(err, setRefresh(view, create.Refresh, by.Now))
}

// setRefreshProperties returns the others.
func setRefreshProperties(view *catalog.Materialized, list []sql.Property, by Definer) (others []sql.Property, _ error) {
	if _, err := propertyMap(list); err != nil {
		return nil, err
	}
	properties := map[string]string{}
	maps.Copy(properties, view.Properties)
	for _, given := range list {
		apply := refreshProperties[given.Key]
		switch {
		case given.Key == catalog.MutableProperty || given.Key == retentionProperty || strings.HasPrefix(given.Key, dynamicPrefix):
			return nil, fmt.Errorf("property '%s' is not for a materialized view, whose partitions follow its query", given.Key)
		case apply == nil:
			others = append(others, given)
			continue
		}
		if err := apply(&view.Options, given.Value); err != nil {
			return nil, propertyError(given.Key, given.Value, err)
		}
		if properties[given.Key] = given.Value; given.Key == graceProperty {
			view.Options.GraceBy = by.User
		}
	}
	view.Properties = properties
	return others, nil
}

var scheduleUnits = map[string]time.Duration{"MINUTE": time.Minute, "HOUR": time.Hour, "DAY": 24 * time.Hour, "WEEK": 7 * 24 * time.Hour}

func setRefresh(view *catalog.Materialized, clause sql.RefreshClause, now time.Time) error {
	if clause.Method = cmp.Or(clause.Method, view.Refresh.Method); clause.Trigger == "" {
		view.Refresh.Method = clause.Method
		return nil
	}
	view.Refresh, view.Every = clause, time.Duration(clause.Count)*scheduleUnits[clause.Unit]
	if view.First = now.Add(view.Every); clause.Starts == "" {
		return nil
	}
	local, ok := types.ParseDateTime([]byte(clause.Starts), 0, now.Location())
	if view.First = time.Unix(types.UnixSeconds(local, now.Location()), 0); !ok || !view.First.After(now) {
		return fmt.Errorf("STARTS needs a time in the future, which %s is not", types.Quote(clause.Starts))
	}
	return nil
}

// Layout is what the query of an asynchronous view settles about its table.
type Layout struct {
	// Names is those of the first few of Types. The others are hidden.
	Names        []string
	Types        []types.Type
	Partitioning catalog.Partitioning
}

// MaterializedTable returns the table for a view's rows, which has no partitions yet if it is partitioned.
func MaterializedTable(name, comment string, view *catalog.Materialized, layout Layout, properties []sql.Property) (*catalog.Table, error) {
	create := &sql.CreateTable{Table: sql.TableName{Name: name}, Comment: comment, Distribution: view.Distribution, Properties: properties}
	if view.Keys != nil {
		create.Model, create.Keys = sql.DuplicateKey, view.Keys
	}
	if layout.Partitioning != catalog.Unpartitioned {
		create.Partitioning = &sql.Partitioning{Columns: []string{view.PartitionBy}, List: layout.Partitioning == catalog.ByList}
	}
	columns := make([]sql.ColumnDefinition, len(layout.Names))
	for i, name := range layout.Names {
		columns[i] = sql.ColumnDefinition{Name: name, Type: layout.Types[i], Comment: view.Query.ColumnComments[i]}
	}
	table, err := NewTableFor(create, columns, time.UTC)
	if err != nil {
		return nil, err
	}
	for i, t := range layout.Types[len(columns):] {
		addColumn(table.Schema, catalog.Column{Name: fmt.Sprint(catalog.HiddenPrefix, "COMPANION_", i), Type: t, Nullable: true, Role: catalog.Companion})
	}
	typed := *view
	typed.Types, table.Materialized = layout.Types, &typed
	return table, checkKeptPeriods(table)
}

// Relaid returns a view's table as it would be made now that its query has another layout.
func Relaid(table *catalog.Table, layout Layout) (*catalog.Table, error) {
	var properties []sql.Property
	for key, value := range table.Properties {
		properties = append(properties, sql.Property{Key: key, Value: value})
	}
	return MaterializedTable(table.Name, table.Comment, table.Materialized, layout, properties)
}

func checkKeptPeriods(table *catalog.Table) error {
	if table.Materialized.Options.KeptPeriods > 0 && (table.PartitionBy == nil || !table.PartitionType(0).Kind.IsDate()) {
		return errors.New("property 'partition_sync_limit' is for a view that is partitioned by a DATE or a DATETIME")
	}
	return nil
}

// AlterMaterialized returns the change that a statement makes to an asynchronous view.
func AlterMaterialized(table *catalog.Table, alter *sql.AlterMaterializedView, by Definer) (catalog.Change, error) {
	e, view := newEditor(table, by.Now.Location()), *table.Materialized
	e.table.Materialized, view.Paused = &view, (view.Paused || alter.Pause) && !alter.Resume
	others, err := setRefreshProperties(&view, alter.Properties, by)
	if err != nil {
		return catalog.Change{}, err
	}
	err = cmp.Or(e.setProperties(others), setRefresh(&view, alter.Refresh, by.Now), checkKeptPeriods(e.table))
	e.table.Partitions = nil
	change := EditPartitions(table, catalog.PartitionEdit{})
	change.Table = e.table
	return change, err
}

// RefreshText returns the BUILD and REFRESH clauses of a view.
func RefreshText(view *catalog.Materialized, mode sql.Mode) string {
	build, clause := "IMMEDIATE", view.Refresh
	if view.Deferred {
		build = "DEFERRED"
	}
	text := fmt.Sprintf("BUILD %s REFRESH %s ON %s", build, clause.Method, clause.Trigger)
	if clause.Trigger == sql.OnSchedule {
		text += fmt.Sprintf(" EVERY %d %s", clause.Count, clause.Unit)
	}
	if clause.Starts != "" {
		text += " STARTS " + mode.QuoteString(clause.Starts)
	}
	return text
}

// PartitionByText returns what follows PARTITION BY in the definition of a view, or "".
func PartitionByText(view *catalog.Materialized) string {
	switch {
	case view.PartitionBy == "":
		return ""
	case view.PartitionUnit == "":
		return "(" + sql.QuoteName(view.PartitionBy) + ")"
	}
	return fmt.Sprintf("(date_trunc(%s, '%s'))", sql.QuoteName(view.PartitionBy), view.PartitionUnit)
}

// MaterializedProperties returns all those of an asynchronous view.
func MaterializedProperties(table *catalog.Table) map[string]string {
	properties := map[string]string{}
	maps.Copy(properties, table.Properties)
	maps.Copy(properties, table.Materialized.Properties)
	return properties
}

// CreateMaterializedText returns a statement that defines an asynchronous view, if read in the session that first did.
func CreateMaterializedText(table *catalog.Table) string {
	view, schema := table.Materialized, table.Schema
	mode := view.Query.Mode
	listed := view.Query
	listed.Columns = nil
	for _, column := range slices.DeleteFunc(slices.Clone(schema.Columns), func(c catalog.Column) bool { return c.Hidden() }) {
		listed.Columns = append(listed.Columns, column.Name)
	}
	clauses := []string{"CREATE MATERIALIZED VIEW " + sql.QuoteName(table.Name) + viewColumnsText(&listed), RefreshText(view, mode)}
	if len(schema.Key) > 0 {
		clauses = append(clauses, "DUPLICATE KEY"+columnList(schema, schema.Key))
	}
	if table.Comment != "" {
		clauses = append(clauses, "COMMENT "+mode.QuoteString(table.Comment))
	}
	if view.PartitionBy != "" {
		clauses = append(clauses, "PARTITION BY "+PartitionByText(view))
	}
	clauses = append(clauses, distributionText(table))
	if properties := MaterializedProperties(table); len(properties) > 0 {
		clauses = append(clauses, "PROPERTIES "+block(propertyTexts(properties, mode)))
	}
	return strings.Join(append(clauses, "AS "+view.Query.Query), "\n")
}
