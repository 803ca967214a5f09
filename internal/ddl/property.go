package ddl

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

const (
	mergeOnWriteProperty    = "enable_unique_key_merge_on_write"
	withoutKeysProperty     = "enable_duplicate_without_keys_by_default"
	sequenceColumnProperty  = "function_column.sequence_col"
	sequenceTypeProperty    = "function_column.sequence_type"
	sequenceMappingProperty = "sequence_mapping."
	skipBitmapProperty      = "enable_unique_key_skip_bitmap_column"
)

// property is the rule for one table property.
type property struct {
	uniqueOnly bool
	fixed      bool // ALTER TABLE cannot change it
	// apply checks a value and gives it its effect. It is nil for a property that has no effect, or
	// whose effect depends on other properties.
	apply func(schema *catalog.Schema, value string) error
}

// knownProperties has the rules. A name that ends in "." or "_" stands for all that start with it.
var knownProperties = func() map[string]property {
	known := map[string]property{
		mergeOnWriteProperty:    {uniqueOnly: true, fixed: true, apply: setMergeOnWrite},
		sequenceColumnProperty:  {uniqueOnly: true, fixed: true},
		sequenceTypeProperty:    {uniqueOnly: true, fixed: true},
		sequenceMappingProperty: {uniqueOnly: true, fixed: true},
		"tombstone_retention":   {uniqueOnly: true, apply: setTombstoneRetention},

		withoutKeysProperty:       {fixed: true, apply: only("true", "false")},
		bloomColumnsProperty:      {apply: setBloomColumns},
		"compression":             {apply: setCompression},
		"disable_auto_compaction": {apply: setManualCompaction},

		catalog.ReplicaCountProperty: {apply: checkReplicas(catalog.ParseReplicaCount)},
		catalog.AllocationProperty:   {apply: checkReplicas(catalog.ParseAllocation)},
		catalog.MinLoadProperty:      {apply: checkMinLoad},

		catalog.ColocateProperty: {},
		catalog.PolicyProperty:   {},

		catalog.MutableProperty: {apply: only("true", "false")},
		estimateProperty:        {apply: checkSize},
		retentionProperty:       {apply: checkRetention},
		dynamicPrefix:           {},

		skipBitmapProperty: {fixed: true, apply: only("true", "false")},

		"group_commit_interval_ms": {apply: checkCount},
		"group_commit_data_bytes":  {apply: checkCount},
	}
	const inert = `light_schema_change storage_format storage_type storage_medium storage_cooldown_time
		in_memory is_being_synced short_key bloom_filter_fpp inverted_index_storage_format store_row_column
		row_store_columns row_store_page_size storage_page_size storage_dict_page_size
		skip_write_index_on_load compaction_policy time_series_compaction_ enable_single_replica_compaction
		vertical_compaction_num_columns_per_group enable_mow_light_delete
		file_cache_ttl_seconds auto_analyze_policy binlog.`
	for name := range strings.FieldsSeq(inert) {
		known[name] = property{}
	}
	return known
}()

func findProperty(key string) (property, error) {
	for name, rule := range knownProperties {
		isPrefix := strings.HasSuffix(name, ".") || strings.HasSuffix(name, "_")
		if key == name || isPrefix && strings.HasPrefix(key, name) {
			return rule, nil
		}
	}
	return property{}, fmt.Errorf("unknown table property '%s'", key)
}

func propertyMap(list []sql.Property) (map[string]string, error) {
	properties := make(map[string]string, len(list))
	for _, given := range list {
		if _, repeated := properties[given.Key]; repeated {
			return nil, fmt.Errorf("property '%s' is given twice", given.Key)
		}
		properties[given.Key] = given.Value
	}
	return properties, nil
}

func applyProperties(schema *catalog.Schema, list []sql.Property, altering bool) error {
	for _, given := range list {
		rule, err := findProperty(given.Key)
		switch {
		case err != nil:
			return err
		case rule.uniqueOnly && schema.Model != catalog.Unique:
			return fmt.Errorf("property '%s' is for Unique tables only", given.Key)
		case rule.fixed && altering:
			return fmt.Errorf("property '%s' is settled by the definition of the table, and cannot be changed", given.Key)
		case rule.apply == nil:
			continue
		}
		if err := rule.apply(schema, given.Value); err != nil {
			return propertyError(given.Key, given.Value, err)
		}
	}
	return nil
}

func propertyError(key, value string, err error) error {
	return fmt.Errorf("property '%s' = '%s': %w", key, value, err)
}

func (b *builder) applyProperties() error {
	b.schema.MergeOnWrite = b.schema.Model == catalog.Unique
	if err := applyProperties(b.schema, b.create.Properties, false); err != nil {
		return err
	}
	if b.schema.Model == catalog.Unique {
		addHiddenColumns(b.schema)
		if err := b.setSequence(); err != nil {
			return err
		}
	}
	asksForBitmap := func(p sql.Property) bool { return p.Key == skipBitmapProperty && strings.EqualFold(p.Value, "true") }
	if slices.ContainsFunc(b.create.Properties, asksForBitmap) {
		return addSkipBitmap(b.schema)
	}
	return nil
}

// addSkipBitmap lets a table take flexible updates.
func addSkipBitmap(schema *catalog.Schema) error {
	if !schema.MergeOnWrite {
		return fmt.Errorf("flexible updates ('%s') need a Unique Key table with merge-on-write", skipBitmapProperty)
	}
	if schema.WithRole(catalog.SkipBitmap) < 0 {
		addColumn(schema, catalog.Column{Name: catalog.SkipBitmapName, Type: types.Of(types.String), Nullable: true, Role: catalog.SkipBitmap})
	}
	return nil
}

func (e *editor) setProperties(list []sql.Property) error {
	list = e.takeReplicaDefaults(list)
	added, err := propertyMap(list)
	if err != nil {
		return err
	}
	setAll(e.table.Properties, added)
	if e.table.AutoBuckets && e.table.Partitioning != catalog.Unpartitioned {
		e.table.Buckets = chosenBuckets(e.table)
	}
	return applyProperties(e.schema, list, true)
}

func checkChoice(value string, choices ...string) error {
	if !slices.Contains(choices, strings.ToLower(value)) {
		return fmt.Errorf("expected %s", strings.Join(choices, " or "))
	}
	return nil
}

func only(choices ...string) func(*catalog.Schema, string) error {
	return func(_ *catalog.Schema, value string) error { return checkChoice(value, choices...) }
}

func checkCount(_ *catalog.Schema, value string) error {
	if n, err := strconv.ParseInt(value, 10, 64); err != nil || n < 1 {
		return errors.New("expected a whole number above 0")
	}
	return nil
}

func setFlag(flag *bool, value string) error {
	*flag = strings.EqualFold(value, "true")
	return checkChoice(value, "true", "false")
}

func setMergeOnWrite(schema *catalog.Schema, value string) error {
	return setFlag(&schema.MergeOnWrite, value)
}

func setManualCompaction(schema *catalog.Schema, value string) error {
	return setFlag(&schema.ManualCompaction, value)
}

// setCompression serves the codecs that favour size with zstd, and the rest with LZ4.
func setCompression(schema *catalog.Schema, value string) error {
	schema.Compression = catalog.LZ4
	if checkChoice(value, "zstd", "zlib") == nil {
		schema.Compression = catalog.Zstd
		return nil
	}
	return checkChoice(value, "lz4", "zstd", "lz4f", "lz4hc", "snappy", "zlib", "no_compression", "default_compression")
}

var retentionUnits = map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': 24 * time.Hour}

func setTombstoneRetention(schema *catalog.Schema, value string) error {
	schema.TombstoneRetention = 0
	if value == "" {
		return nil
	}
	unit, known := retentionUnits[value[len(value)-1]]
	count, err := strconv.ParseUint(value[:len(value)-1], 10, 63)
	if !known || err != nil || count == 0 {
		return errors.New("expected a whole number above 0 and then s, m, h or d, such as 30d")
	}
	// Past what a Duration holds, some 292 years, the retention stays for ever.
	if count <= uint64(math.MaxInt64/unit) {
		schema.TombstoneRetention = time.Duration(count) * unit
	}
	return nil
}
