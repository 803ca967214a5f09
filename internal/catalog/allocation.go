package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The properties that say how many replicas a partition has, and where.
const (
	ReplicaCountProperty = "replication_num"
	AllocationProperty   = "replication_allocation"
	MinLoadProperty      = "min_load_replica_num"
)

const (
	// MaxReplicas is the most that a tablet may be asked to have.
	MaxReplicas = 64

	usualReplicas = 3
	tagPrefix     = "tag.location."
)

// Allocation says how many replicas go to the back ends of each tag. It is sorted by tag.
type Allocation []Share

// Share is a part of an Allocation.
type Share struct {
	Tag   string
	Count int
}

// Total counts the replicas.
func (a Allocation) Total() (total int) {
	for _, share := range a {
		total += share.Count
	}
	return total
}

// Of returns the count for a tag.
func (a Allocation) Of(tag string) int {
	for _, share := range a {
		if share.Tag == tag {
			return share.Count
		}
	}
	return 0
}

// String returns the value of AllocationProperty.
func (a Allocation) String() string {
	parts := make([]string, len(a))
	for i, share := range a {
		parts[i] = fmt.Sprintf("%s%s: %d", tagPrefix, share.Tag, share.Count)
	}
	return strings.Join(parts, ", ")
}

// ParseReplicaCount reads a value of ReplicaCountProperty.
func ParseReplicaCount(text string) (Allocation, error) {
	count, err := parseCount(text)
	return Allocation{{Tag: DefaultTag, Count: count}}, err
}

func parseCount(text string) (int, error) {
	count, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || count < 1 || count > MaxReplicas {
		return 0, fmt.Errorf("expected a number of replicas from 1 to %d", MaxReplicas)
	}
	return count, nil
}

// ParseAllocation reads a value of AllocationProperty.
func ParseAllocation(text string) (Allocation, error) {
	var a Allocation
	for part := range strings.SplitSeq(text, ",") {
		name, number, paired := strings.Cut(part, ":")
		tag, prefixed := strings.CutPrefix(strings.TrimSpace(name), tagPrefix)
		if !paired || !prefixed || tag == "" {
			return nil, errors.New("expected counts by tag, such as tag.location.a: 2, tag.location.b: 1")
		}
		count, err := parseCount(number)
		if err != nil {
			return nil, err
		}
		if a.Of(tag) > 0 {
			return nil, fmt.Errorf("the tag '%s' is given twice", tag)
		}
		a = append(a, Share{Tag: tag, Count: count})
	}
	if a.Total() > MaxReplicas {
		return nil, fmt.Errorf("that is more than the limit of %d replicas", MaxReplicas)
	}
	slices.SortFunc(a, func(x, y Share) int { return strings.Compare(x.Tag, y.Tag) })
	return a, nil
}

// StatedAllocation returns what some checked properties say, or nil. AllocationProperty goes before ReplicaCountProperty.
func StatedAllocation(properties map[string]string) Allocation { return statedUnder("", properties) }

func statedUnder(prefix string, properties map[string]string) (a Allocation) {
	if text, given := properties[prefix+AllocationProperty]; given {
		a, _ = ParseAllocation(text)
	} else if text, given := properties[prefix+ReplicaCountProperty]; given {
		a, _ = ParseReplicaCount(text)
	}
	return a
}

// AllocationOf returns that of a partition or, for nil, the one that a new partition gets. A table that
// states none was made on a lone node, and has one replica.
func (t *Table) AllocationOf(partition *Partition) Allocation {
	if partition != nil {
		if own := StatedAllocation(partition.Properties); own != nil {
			return own
		}
	}
	if stated := StatedAllocation(t.Properties); stated != nil {
		return stated
	}
	return Allocation{{Tag: DefaultTag, Count: 1}}
}

// DynamicAllocation returns the one that is stated for dynamic partitions, or nil.
func (t *Table) DynamicAllocation() Allocation {
	return statedUnder("dynamic_partition.", t.Properties)
}

// minLoad returns the fixed number of replicas that a commit needs, or 0 for a majority.
func (t *Table) minLoad() uint8 {
	count, _ := parseCount(t.Properties[MinLoadProperty])
	return uint8(count)
}

// DefaultAllocation is for a table that is created without one.
func (p *Placement) DefaultAllocation() Allocation {
	return Allocation{{Tag: DefaultTag, Count: max(1, min(usualReplicas, p.tagged(DefaultTag)))}}
}

// tagged counts the back ends with a tag that may take replicas.
func (p *Placement) tagged(tag string) (count int) {
	if p == nil {
		if tag == DefaultTag {
			return 1
		}
		return 0
	}
	for _, backend := range p.Backends {
		if backend.Tag == tag && !backend.Leaving {
			count++
		}
	}
	return count
}

// CheckRoom refuses an allocation for which there are too few back ends.
func (p *Placement) CheckRoom(a Allocation) error {
	for _, share := range a {
		if have := p.tagged(share.Tag); have < share.Count {
			return fmt.Errorf("%d replicas need as many back ends with the tag '%s', and there are %d; check '%s' or '%s'",
				share.Count, share.Tag, have, ReplicaCountProperty, AllocationProperty)
		}
	}
	return nil
}
