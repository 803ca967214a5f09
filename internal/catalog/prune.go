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
	for i := range constraints {
		constraint := &constraints[i]
		at := slices.Index(t.PartitionBy, constraint.Column)
		if at < 0 {
			continue
		}
		class := t.Schema.Columns[constraint.Column].Type.Class()
		if t.Partitioning == ByList {
			if !slices.ContainsFunc(partition.Values, func(value Tuple) bool { return constraint.Admits(class, value[at]) }) {
				return false
			}
		} else if at == 0 && !partition.rangeAdmits(constraint) {
			return false
		}
	}
	return true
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
