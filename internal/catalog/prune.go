package catalog

import (
	"slices"
	"sort"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// maxCombinations bounds the work of pruning by lists of values.
const maxCombinations = 1024

// TabletsFor returns the tablets of the chosen partitions (nil: all formal ones) that may hold a row which
// meets every constraint and, if there are alternatives, also all of one of those.
func (t *Table) TabletsFor(chosen []*Partition, constraints []Constraint, alternatives ...[]Constraint) (tablets []ID) {
	cases := casesOf(constraints, alternatives)
	hashes := make([][]uint64, len(cases))
	for i := range cases {
		hashes[i] = t.hashesFor(cases[i])
	}
	var buckets vector.Mask
	for _, partition := range t.PartitionsFor(chosen, constraints) {
		buckets = buckets.Cleared(len(partition.Tablets))
		for i := range cases {
			if alternatives == nil || t.mayHold(partition, cases[i]) {
				buckets = markBuckets(buckets, hashes[i], len(partition.Tablets))
			}
		}
		for bucket := range buckets.All() {
			tablets = append(tablets, partition.Tablets[bucket])
		}
	}
	return tablets
}

// casesOf returns lists of constraints, of which each wanted row meets one.
func casesOf(constraints []Constraint, alternatives [][]Constraint) [][]Constraint {
	if alternatives == nil {
		return [][]Constraint{constraints}
	}
	cases := make([][]Constraint, len(alternatives))
	for i, alternative := range alternatives {
		cases[i] = slices.Concat(alternative, constraints)
	}
	return cases
}

// PartitionsFor is TabletsFor for whole partitions. It returns a new slice.
func (t *Table) PartitionsFor(chosen []*Partition, constraints []Constraint, alternatives ...[]Constraint) (partitions []*Partition) {
	cases := casesOf(constraints, alternatives)
	for _, partition := range t.within(t.Among(chosen), constraints) {
		if slices.ContainsFunc(cases, func(c []Constraint) bool { return t.mayHold(partition, c) }) {
			partitions = append(partitions, partition)
		}
	}
	return partitions
}

// within cuts off the ordered ranges that lie beyond the outer ends of a constraint on the first column.
func (t *Table) within(partitions []*Partition, constraints []Constraint) []*Partition {
	if t.Partitioning != ByRange {
		return partitions
	}
	for _, c := range constraints {
		if c.Column != t.PartitionBy[0] || len(c.Ranges) == 0 {
			continue
		}
		if high := c.Ranges[len(c.Ranges)-1].High; !high.Null {
			partitions = partitions[:sort.Search(len(partitions), func(i int) bool {
				return types.Compare(types.Integral, partitions[i].Low[0], high) > 0
			})]
		}
		if !c.Null {
			partitions = partitions[sort.Search(len(partitions), func(i int) bool {
				return partitions[i].High == nil || types.Compare(types.Integral, partitions[i].High[0], c.Ranges[0].Low) >= 0
			}):]
		}
	}
	return partitions
}

// BucketsFor is TabletsFor for the buckets of a table whose partitions all have as many.
func (t *Table) BucketsFor(constraints []Constraint) []uint32 {
	return markBuckets(vector.NewMask(t.Buckets), t.hashesFor(constraints), t.Buckets).Rows(nil)
}

// markBuckets adds the buckets of some hashes to a mask, or all if the hashes are nil.
func markBuckets(marks vector.Mask, hashes []uint64, buckets int) vector.Mask {
	if hashes == nil {
		return marks.Filled(buckets)
	}
	for _, hash := range hashes {
		marks.Set(int(bucketOf(hash, buckets)))
	}
	return marks
}

// OnMergeKey returns the constraints that may prune rows before they are merged across partitions. Any
// other could drop a row that would have won, and so reveal one that would have lost.
func (t *Table) OnMergeKey(constraints []Constraint) []Constraint {
	return slices.DeleteFunc(slices.Clone(constraints), func(c Constraint) bool {
		return !slices.Contains(t.Schema.Key[:t.MergeKey], c.Column)
	})
}

// listed returns the tuples that the constraints admit in some columns, if they list a few values of each.
func listed(constraints []Constraint, columns []int) (tuples []Tuple, ok bool) {
	tuples = []Tuple{nil}
	for _, column := range columns {
		points, ok := PointsOn(constraints, column)
		if !ok || len(points)*len(tuples) > maxCombinations {
			return nil, false
		}
		longer := make([]Tuple, 0, len(points)*len(tuples))
		for _, tuple := range tuples {
			for _, value := range points {
				longer = append(longer, append(slices.Clip(tuple), value))
			}
		}
		tuples = longer
	}
	return tuples, len(columns) > 0
}

// hashesFor returns nil unless the constraints list the values of every hash column.
func (t *Table) hashesFor(constraints []Constraint) []uint64 {
	tuples, ok := listed(constraints, t.HashBy)
	if !ok {
		return nil
	}
	hashes := make([]uint64, len(tuples))
	var point vector.Vector
	for i, tuple := range tuples {
		for j, column := range t.HashBy {
			point.SetConst(t.Schema.Columns[column].Type.Class(), tuple[j], 1)
			hashes[i] = mix(hashes[i], wordOf(&point, 0))
		}
	}
	return hashes
}

func (t *Table) mayHold(partition *Partition, constraints []Constraint) bool {
	switch {
	case t.Partitioning == Unpartitioned || len(constraints) == 0:
		return true
	case t.Partitioning == ByRange:
		return t.rangeAdmits(constraints, 0, partition.Low, partition.High)
	case partition.Default:
		tuples, ok := listed(constraints, t.PartitionBy)
		router := NewRouter(t, nil)
		return !ok || slices.ContainsFunc(tuples, func(value Tuple) bool { return router.Find(value).Default })
	}
	return slices.ContainsFunc(partition.Values, func(member Tuple) bool {
		for i, value := range member {
			if !t.admits(constraints, i, value) {
				return false
			}
		}
		return true
	})
}

// admits reports whether a value of the ith partition column meets every constraint on that.
func (t *Table) admits(constraints []Constraint, i int, value types.Value) bool {
	for c := range constraints {
		if constraints[c].Column == t.PartitionBy[i] && !constraints[c].Admits(t.PartitionType(i).Class(), value) {
			return false
		}
	}
	return true
}

// rangeAdmits reports whether a range may hold a tuple that meets the constraints from the ith column on. A
// bound is nil unless the tuple's earlier columns equal its own, since only then does it still bind.
func (t *Table) rangeAdmits(constraints []Constraint, i int, low, high Tuple) bool {
	switch {
	case low == nil && high == nil || i == len(t.PartitionBy):
		return high == nil
	case low != nil && high != nil && types.Compare(types.Integral, low[i], high[i]) == 0:
		return t.admits(constraints, i, low[i]) && t.rangeAdmits(constraints, i+1, low, high)
	}
	return t.admitsBetween(constraints, i, low, high) ||
		low != nil && t.admits(constraints, i, low[i]) && t.rangeAdmits(constraints, i+1, low, nil) ||
		high != nil && t.admits(constraints, i, high[i]) && t.rangeAdmits(constraints, i+1, nil, high)
}

// admitsBetween reports whether the ith column, which is integral, may lie strictly between the bounds.
func (t *Table) admitsBetween(constraints []Constraint, i int, low, high Tuple) bool {
	if high != nil && high[i].Null {
		return false
	}
	if low == nil && t.admits(constraints, i, types.NullValue()) {
		return true
	}
	least, greatest := t.PartitionType(i).Range()
	fits := true
	if low != nil && !low[i].Null {
		least, fits = low[i].Int.Add(types.Int128From(1))
	}
	if high != nil && fits {
		greatest, fits = high[i].Int.Add(types.Int128From(-1))
	}
	between := Range{Low: types.Value{Int: least}, High: types.Value{Int: greatest}}
	return fits && !greatest.Less(least) && !slices.ContainsFunc(constraints, func(c Constraint) bool {
		return c.Column == t.PartitionBy[i] && !c.Overlaps(types.Integral, between)
	})
}
