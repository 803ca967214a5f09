package ddl

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
)

// The catalog checks that there are enough back ends, since only there are they certain.

func checkReplicas(parse func(string) (catalog.Allocation, error)) func(*catalog.Schema, string) error {
	return func(_ *catalog.Schema, value string) error {
		_, err := parse(value)
		return err
	}
}

func checkMinLoad(_ *catalog.Schema, value string) error {
	if _, err := catalog.ParseReplicaCount(value); err != nil && value != "-1" {
		return fmt.Errorf("%w, or -1 for a majority", err)
	}
	return nil
}

// checkMinLoadFits refuses a quorum that is more than the replicas which the table states.
func checkMinLoadFits(table *catalog.Table) error {
	value := table.Properties[catalog.MinLoadProperty]
	least, _ := strconv.Atoi(value)
	if stated := catalog.StatedAllocation(table.Properties); stated != nil && least > stated.Total() {
		return propertyError(catalog.MinLoadProperty, value, fmt.Errorf("the table has only %d replicas", stated.Total()))
	}
	return nil
}

// setAll gives properties new values. Either way to state the replicas takes the place of the other.
func setAll(properties, added map[string]string) {
	if catalog.StatedAllocation(added) != nil {
		delete(properties, catalog.ReplicaCountProperty)
		delete(properties, catalog.AllocationProperty)
	}
	maps.Copy(properties, added)
}

// takeReplicaDefaults serves "default.replication_num" and "default.replication_allocation", which are for new
// partitions only. It has the present ones state what they have, and returns the list with plain names.
func (e *editor) takeReplicaDefaults(list []sql.Property) []sql.Property {
	list = slices.Clone(list)
	for i, given := range list {
		plain, isDefault := strings.CutPrefix(given.Key, "default.")
		if !isDefault || plain != catalog.ReplicaCountProperty && plain != catalog.AllocationProperty {
			continue
		}
		if list[i].Key = plain; e.table.Partitioning == catalog.Unpartitioned {
			continue
		}
		present := map[string]string{catalog.AllocationProperty: e.table.AllocationOf(nil).String()}
		for _, partition := range slices.Clone(e.table.Partitions) {
			if catalog.StatedAllocation(partition.Properties) == nil {
				properties := maps.Clone(present)
				maps.Copy(properties, partition.Properties)
				e.editable(partition).Properties = properties
			}
		}
	}
	return list
}
