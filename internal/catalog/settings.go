package catalog

import (
	"maps"
	"strconv"
)

// Settings holds, as text by name, the values that were given to a family of settings.
type Settings struct {
	Values map[string]string
}

func (s *Settings) with(change Change) *Settings {
	next := &Settings{Values: map[string]string{}}
	if s != nil {
		maps.Copy(next.Values, s.Values)
	}
	maps.Copy(next.Values, change.Settings)
	for _, name := range change.Unset {
		delete(next.Values, name)
	}
	return next
}

func (c *Catalog) changeSettings(change Change) *Catalog {
	next := *c
	if change.Action == SetVariables {
		next.Variables = c.Variables.with(change)
	} else {
		next.Config = c.Config.with(change)
	}
	return &next
}

// ConfigKey is a setting of the whole cluster. Its value is a positive number.
type ConfigKey struct {
	Name    string
	Default int64
	Comment string
}

// PartitionCheckInterval is in seconds.
var PartitionCheckInterval = ConfigKey{
	Name: "dynamic_partition_check_interval_seconds", Default: 600, Comment: "How often dynamic partitions are added and dropped",
}

// BinExpiry is in seconds.
var BinExpiry = ConfigKey{
	Name: "catalog_trash_expire_second", Default: 24 * 60 * 60, Comment: "How long what is dropped stays in the recycle bin",
}

// RepairDelay is in seconds.
var RepairDelay = ConfigKey{
	Name: "tablet_repair_delay_factor_second", Default: 300, Comment: "How long a back end is down before its replicas are made elsewhere",
}

// ColdCacheSize is in bytes.
var ColdCacheSize = ConfigKey{Name: "cold_cache_bytes", Default: 4 << 30, Comment: "How much of each node's disk caches cold data"}

// ConfigKeys lists them in the order of their names.
var ConfigKeys = []ConfigKey{BinExpiry, ColdCacheSize, PartitionCheckInterval, RepairDelay}

// Setting returns the value of a key.
func (c *Catalog) Setting(key ConfigKey) int64 {
	if c.Config != nil {
		if value, err := strconv.ParseInt(c.Config.Values[key.Name], 10, 64); err == nil {
			return value
		}
	}
	return key.Default
}
