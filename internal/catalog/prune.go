package catalog

import (
	"slices"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// maxHashedCombinations bounds the work of pruning buckets by lists of values.
const maxHashedCombinations = 1024

// TabletsFor returns the tablets of the chosen partitions (nil: all) that may hold a row which
// meets every constraint.
func (t *Table) TabletsFor(chosen []*Partition, constraints []Constraint) []ID {
	buckets := t.bucketsFor(constraints)
	var tablets []ID
	for _, partition := range t.Among(chosen) {
		if !t.mayHold(partition, constraints) {
			continue
		}
		for bucket, tablet := range partition.Tablets {
			if buckets == nil || buckets.Has(bucket) {
				tablets = append(tablets, tablet)
			}
		}
	}
	return tablets
}

// PartitionsFor returns, in a new slice, those of the chosen partitions (nil: all) that may hold a row
// which meets every constraint.
func (t *Table) PartitionsFor(chosen []*Partition, constraints []Constraint) []*Partition {
	return slices.DeleteFunc(slices.Clone(t.Among(chosen)), func(p *Partition) bool { return !t.mayHold(p, constraints) })
}

// BucketsFor is PartitionsFor for the buckets of each partition.
func (t *Table) BucketsFor(constraints []Constraint) []uint32 {
	buckets := t.bucketsFor(constraints)
	if buckets == nil {
		return vector.Sequence(nil, 0, t.Buckets)
	}
	return buckets.Rows(nil)
}

// OnMergeKey returns the constraints that may prune rows before they are merged across partitions. Any
// other could drop a row that would have won, and so reveal one that would have lost.
func (t *Table) OnMergeKey(constraints []Constraint) []Constraint {
	return slices.DeleteFunc(slices.Clone(constraints), func(c Constraint) bool {
		return !slices.Contains(t.Schema.Key[:t.MergeKey], c.Column)
	})
}

// bucketsFor returns nil unless the constraints list the values of every hash column.
func (t *Table) bucketsFor(constraints []Constraint) vector.Mask {
	if len(t.HashBy) == 0 || t.Buckets == 1 {
		return nil
	}
	hashes := []uint64{0}
	var point vector.Vector
	for _, column := range t.HashBy {
		points, ok := PointsOn(constraints, column)
		if !ok || len(points)*len(hashes) > maxHashedCombinations {
			return nil
		}
		combined := make([]uint64, 0, len(points)*len(hashes))
		for _, value := range points {
			point.SetConst(t.Schema.Columns[column].Type.Class(), value, 1)
			for _, hash := range hashes {
				combined = append(combined, mix(hash, wordOf(&point, 0)))
			}
		}
		hashes = combined
	}
	buckets := vector.NewMask(t.Buckets)
	for _, hash := range hashes {
		buckets.Set(int(bucketOf(hash, t.Buckets)))
	}
	return buckets
}

func (t *Table) mayHold(partition *Partition, constraints []Constraint) bool {
	switch t.Partitioning {
	case ByList:
		return slices.ContainsFunc(partition.Values, func(member Tuple) bool { return t.admit(constraints, member) })
	case ByRange:
		return !slices.ContainsFunc(constraints, func(c Constraint) bool {
			return c.Column == t.PartitionBy[0] && !partition.rangeAdmits(&c)
		})
	default:
		return true
	}
}

// admit reports whether a value of the partition columns meets every constraint on them.
func (t *Table) admit(constraints []Constraint, value Tuple) bool {
	return !slices.ContainsFunc(constraints, func(c Constraint) bool {
		at := slices.Index(t.PartitionBy, c.Column)
		return at >= 0 && !c.Admits(t.Schema.Columns[c.Column].Type.Class(), value[at])
	})
}

// rangeAdmits tests a constraint on the first column of a range partition, which is integral.
func (p *Partition) rangeAdmits(constraint *Constraint) bool {
	values := Range{Low: p.Low[0], High: types.Value{Null: true}}
	if p.High != nil {
		values.High = p.High[0]
		// The first column reaches High's own value only if a later column can stay below High.
		if !values.High.Null && !slices.ContainsFunc(p.High[1:], func(v types.Value) bool { return !v.Null }) {
			if below, ok := values.High.Int.Add(types.Int128From(-1)); ok {
				values.High.Int = below
			}
		}
	}
	return values.Low.Null && constraint.Null || constraint.Overlaps(types.Integral, values)
}
