package optimize

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

// maxAlternatives bounds the work of pruning each partition.
const maxAlternatives = 256

// alternativesOf returns the constraints of each branch of an OR among a scan's filters, if they tie
// partition or hash columns to each other. One constraint for each column cannot say that.
func alternativesOf(scan *plan.Scan) [][]catalog.Constraint {
	table := scan.Table
	if len(table.PartitionBy)+len(table.HashBy) < 2 || scan.AcrossPartitions {
		return nil
	}
	for _, filter := range scan.Filters {
		or, ok := filter.(*expr.Or)
		if !ok || len(or.Operands) > maxAlternatives {
			continue
		}
		alternatives, placing := make([][]catalog.Constraint, len(or.Operands)), map[int]bool{}
		for i, branch := range or.Operands {
			for _, known := range impliedBy(branch) {
				alternatives[i] = append(alternatives[i], known.onStored(scan))
			}
			alternatives[i] = slices.DeleteFunc(table.Schema.WithDerived(alternatives[i]), func(c catalog.Constraint) bool {
				return !slices.Contains(table.PartitionBy, c.Column) && !slices.Contains(table.HashBy, c.Column)
			})
			for _, c := range alternatives[i] {
				placing[c.Column] = true
			}
		}
		if len(placing) > 1 && !slices.ContainsFunc(alternatives, func(a []catalog.Constraint) bool { return len(a) == 0 }) {
			return alternatives
		}
	}
	return nil
}

// onStored returns the constraint as one on a column of the table that a scan reads.
func (c *constraint) onStored(scan *plan.Scan) catalog.Constraint {
	return catalog.Constraint{Column: scan.Positions[plan.IndexOf(scan.Read, c.column.ID)], Null: c.null, Ranges: c.ranges}
}
