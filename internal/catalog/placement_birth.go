package catalog

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
)

// StoredTables iterates, by ascending ID, over every table that has tablets, with the ID of its database.
func (c *Catalog) StoredTables() iter.Seq2[ID, *Table] {
	var all []ownedTable
	for _, database := range c.Databases {
		for table := range database.AllTables() {
			all = append(all, ownedTable{database.ID, table})
		}
	}
	for _, entry := range c.Binned() {
		for table := range entry.Tables() {
			all = append(all, ownedTable{entry.Database.ID, table})
		}
	}
	return inOrder(all)
}

type ownedTable struct {
	database ID
	*Table
}

// inOrder keeps the order of maps from deciding anything.
func inOrder(tables []ownedTable) iter.Seq2[ID, *Table] {
	slices.SortStableFunc(tables, func(a, b ownedTable) int { return cmp.Compare(a.ID, b.ID) })
	return func(yield func(ID, *Table) bool) {
		for _, table := range tables {
			if !yield(table.database, table.Table) {
				return
			}
		}
	}
}

// fillAllocation gives a table that a change creates in a cluster that of its group, or the default, unless it states an allocation.
func (c *Catalog) fillAllocation(change Change) {
	creates := change.Action == CreateTable || change.Action == CreateUnpublishedTable
	if table := change.Table; creates && c.Placement != nil && StatedAllocation(table.Properties) == nil {
		table.Properties = editable(table.Properties)
		allocation := c.Placement.DefaultAllocation()
		if database := c.Databases[change.Database]; database != nil && table.Properties[ColocateProperty] != "" {
			if members := c.Groups()[database.Group(table)]; len(members) > 0 {
				allocation = members[0].AllocationOf(nil)
			}
		}
		table.Properties[AllocationProperty] = allocation.String()
	}
}

// checkAllocations refuses a change that asks for more replicas than there are back ends. What a table asked
// for earlier stands, so that it goes on taking partitions while a back end is missing.
func (c *Catalog) checkAllocations(change Change) error {
	if change.Table == nil && len(change.Partitions.Put) == 0 {
		return nil
	}
	granted, partitions := map[string]bool{}, change.Partitions.Put
	var stated []Allocation
	if _, before := c.TableByID(change.TableID); before != nil {
		granted[before.AllocationOf(nil).String()], granted[before.DynamicAllocation().String()] = true, true
		for _, partition := range before.Partitions {
			granted[StatedAllocation(partition.Properties).String()] = true
		}
	}
	if change.Table != nil {
		stated, partitions = []Allocation{change.Table.AllocationOf(nil), change.Table.DynamicAllocation()}, slices.Concat(partitions, change.Table.Partitions)
	}
	for _, partition := range partitions {
		stated = append(stated, StatedAllocation(partition.Properties))
	}
	for _, allocation := range stated {
		if err := c.Placement.CheckRoom(allocation); err != nil && !granted[allocation.String()] {
			return err
		}
	}
	return nil
}

// placeSince makes the placement of an edited catalog follow what has changed since an earlier one.
func (c *Catalog) placeSince(earlier *Catalog) error {
	if c.Placement == nil {
		return nil
	}
	before, after, dropped := earlier.tablesNotIn(c), c.tablesNotIn(earlier), c.Since(earlier).Dropped
	if len(after)+len(dropped) == 0 {
		return nil
	}
	var changed []ownedTable
	for name, database := range c.Databases {
		if database == earlier.Databases[name] {
			continue
		}
		for table := range database.AllTables() {
			if after[table.ID] != nil {
				changed = append(changed, ownedTable{database.ID, table})
			}
		}
	}
	p, predecessors := c.Placement.edit(), make(map[ID]*Partition, len(dropped))
	for _, partition := range dropped {
		predecessors[partition.ID] = partition
	}
	for database, table := range inOrder(changed) {
		if err := p.placeTable(database, before[table.ID], table, predecessors); err != nil {
			return err
		}
	}
	for _, id := range TabletsOf(dropped) {
		p.put(id, Placed{})
	}
	c.Placement = p.Placement
	return nil
}

// groupKey names what a table's buckets stay together with, if anything. Rows that merge across partitions need
// that within their table.
func groupKey(database ID, table *Table) string {
	switch group := (&Database{ID: database}).Group(table); {
	case group.Name != "":
		return fmt.Sprintf("%d.%s", group.Database, group.Name)
	case table.MergeKey > 0 && table.Partitioning != Unpartitioned:
		return fmt.Sprint(table.ID)
	}
	return ""
}

// placeTable places the new partitions of a table, and gives all the rules that they now follow. Before is nil
// for a new table. Predecessors has, by ID, the earlier forms of partitions that have taken new tablets.
func (p placer) placeTable(database ID, before, table *Table, predecessors map[ID]*Partition) error {
	before = cmp.Or(before, new(Table))
	var come []*Partition
	for i, list := range table.Lists() {
		_, onlyAfter := unshared(before.Lists()[i], list)
		if !maps.Equal(before.Properties, table.Properties) {
			onlyAfter = list
		}
		come = append(come, onlyAfter...)
	}
	group, minLoad := groupKey(database, table), table.minLoad()
	for _, partition := range come {
		rule := Rule{Allocation: table.AllocationOf(partition), Group: group}
		if err := p.placePartition(partition, cmp.Or(predecessors[partition.ID], partition), rule, minLoad); err != nil {
			return fmt.Errorf("table '%s': %w", table.Name, err)
		}
	}
	return nil
}

// placePartition leaves each bucket where it was in the partition's earlier form, if it had one. So rows that are
// rewritten stay on their nodes.
func (p placer) placePartition(partition, earlier *Partition, rule Rule, minLoad uint8) error {
	buckets, wanted := len(partition.Tablets), rule.Allocation.Total()
	id, layout := p.findRule(rule, buckets)
	if layout == nil {
		if layout = p.layoutOf(earlier); len(layout) != buckets {
			layout = p.spread(rule.Allocation, buckets)
		}
	}
	if id == 0 {
		if rule.Group != "" {
			rule.Buckets = layout
		}
		p.LastRule++
		id, p.Rules[p.LastRule] = p.LastRule, &rule
	}
	for bucket, tablet := range partition.Tablets {
		placed := p.Tablet(tablet)
		if placed.Rule == 0 && len(earlier.Tablets) == buckets {
			placed = p.Tablet(earlier.Tablets[bucket])
		}
		if placed.Rule == 0 {
			placed.Replicas = make([]Replica, len(layout[bucket]))
			for i, node := range layout[bucket] {
				placed.Replicas[i].Node = node
			}
			if len(placed.Replicas) == 0 {
				return fmt.Errorf("no back end can take the replicas '%s'", rule.Allocation)
			}
		}
		placed.Rule, placed.Bucket, placed.MinLoad = id, uint16(bucket), minLoad
		p.put(tablet, placed.counting(wanted))
	}
	return nil
}

// findRule returns the rule like the given one, or 0, and its layout if it is a group's.
func (p placer) findRule(like Rule, buckets int) (RuleID, [][]NodeID) {
	for id, rule := range p.Rules {
		if rule.Group == like.Group && slices.Equal(rule.Allocation, like.Allocation) && (like.Group == "" || len(rule.Buckets) == buckets) {
			return id, rule.Buckets
		}
	}
	return 0, nil
}

// layoutOf returns the nodes of each bucket, or nil if the partition is not placed.
func (p placer) layoutOf(partition *Partition) (layout [][]NodeID) {
	for _, id := range partition.Tablets {
		var nodes []NodeID
		for _, replica := range p.Tablet(id).Replicas {
			nodes = append(nodes, replica.Node)
		}
		if nodes == nil {
			return nil
		}
		layout = append(layout, nodes)
	}
	return layout
}

// spread deals the replicas of a partition's buckets round the back ends of each tag, the emptiest first.
func (p placer) spread(allocation Allocation, buckets int) [][]NodeID {
	layout := make([][]NodeID, buckets)
	for _, share := range allocation {
		hosts := p.hostsFor(share)
		count := min(share.Count, len(hosts))
		for bucket := range layout {
			for i := range count {
				// Each bucket starts its list at another of its nodes, so that the first choices are spread too.
				layout[bucket] = append(layout[bucket], hosts[(bucket*count+(bucket+i)%count)%len(hosts)].ID)
			}
		}
	}
	return layout
}

// hostsFor lists the back ends that a share may go to, the best first. It has those that are down or take no
// loads only as far as the others are too few.
func (p placer) hostsFor(share Share) (hosts []*Backend) {
	fit := 0
	for _, backend := range p.Backends {
		if backend.Tag == share.Tag && !backend.Leaving {
			if hosts = append(hosts, backend); !backend.Down && !backend.NoLoad {
				fit++
			}
		}
	}
	slices.SortStableFunc(hosts, func(a, b *Backend) int {
		return cmp.Or(FalseFirst(a.Down, b.Down), FalseFirst(a.NoLoad, b.NoLoad), cmp.Compare(a.Replicas, b.Replicas))
	})
	return hosts[:min(len(hosts), max(fit, share.Count))]
}
