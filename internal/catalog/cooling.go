package catalog

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"
)

// Cooling is the cuts of one partition, whose tablets have the IDs from First to Last.
type Cooling struct {
	First, Last ID
	// Cuts ascends by version.
	Cuts []Cut
}

// A Cut is a version across which no replica merges rows. So all agree on which rows lie before it, and can share one
// copy of those once they are cold.
type Cut struct {
	Version uint64
	// Made is when it was, and Written is the time of the partition's last commit before it.
	Made, Written time.Time
}

// CutStep changes the cuts of a partition.
type CutStep struct {
	First, Last ID
	// Written, unless it is zero, is that of a new cut at the change's version.
	Written time.Time
	// Passed drops the cuts before it.
	Passed uint64
}

// CutsOf returns those of a tablet.
func (c *Catalog) CutsOf(tablet ID) []Cut {
	all := c.Remote.Cooling
	at := sort.Search(len(all), func(i int) bool { return all[i].Last >= tablet })
	if at == len(all) || all[at].First > tablet {
		return nil
	}
	return all[at].Cuts
}

// stepCuts also forgets the cuts of partitions that are gone.
func (c *Catalog) stepCuts(change Change) *Catalog {
	byFirst, exists := map[ID]*Cooling{}, map[ID]bool{}
	for _, cooling := range c.Remote.Cooling {
		byFirst[cooling.First] = cooling
	}
	for _, step := range change.Cuts {
		cuts := slices.DeleteFunc(slices.Clone(c.CutsOf(step.First)), func(cut Cut) bool { return cut.Version < step.Passed })
		if !step.Written.IsZero() {
			cuts = append(cuts, Cut{Version: change.Version, Made: change.Time, Written: step.Written})
		}
		byFirst[step.First] = &Cooling{First: step.First, Last: step.Last, Cuts: cuts}
	}
	for table := range c.everyTable() {
		for _, partition := range slices.Concat(table.Partitions, table.Temporary) {
			exists[partition.Tablets[0]] = true
		}
	}
	maps.DeleteFunc(byFirst, func(first ID, _ *Cooling) bool { return !exists[first] })
	next := *c
	next.Remote.Cooling = slices.SortedFunc(maps.Values(byFirst), func(a, b *Cooling) int { return cmp.Compare(a.First, b.First) })
	return &next
}
