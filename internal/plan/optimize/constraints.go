package optimize

import (
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// maxRanges bounds the ranges in one plan, where a long list may reach many scans. A constraint that
// would pass it keeps only its outermost ends.
const maxRanges = 1 << 18

// constrainScans tells each scan what its filters imply about single columns.
func (*planner) constrainScans(root plan.Node) plan.Node {
	spare := maxRanges
	plan.Walk(root, func(node plan.Node) {
		scan := plan.ScanOf(node)
		if scan == nil {
			return
		}
		for _, known := range impliedByAll(scan.Filters) {
			if ranges := known.ranges; len(ranges) > max(spare, 1) {
				known.ranges = []catalog.Range{{Low: ranges[0].Low, High: ranges[len(ranges)-1].High}}
			} else {
				spare -= len(ranges)
			}
			scan.Constraints = append(scan.Constraints, known.onStored(scan))
		}
		scan.Constraints = scan.Table.Schema.WithDerived(scan.Constraints)
		scan.Alternatives = alternativesOf(scan)
	})
	return root
}

// PartitionsFor returns the partitions of a scan that may hold a row which meets the conditions.
func PartitionsFor(scan *plan.Scan, conditions []expr.Expr) []*catalog.Partition {
	filtered, columns := *scan, plan.SetOf(scan.Read)
	for _, condition := range conditions {
		if columns.Covers(condition) && !scan.AcrossPartitions {
			filtered.Filters = append(slices.Clip(filtered.Filters), expr.WithColumnRanges(condition))
		}
	}
	new(planner).constrainScans(&filtered)
	return scan.Table.PartitionsFor(scan.Partitions, filtered.Constraints)
}

// constraint is a catalog.Constraint on any column of a plan.
type constraint struct {
	column *expr.Column
	null   bool
	ranges []catalog.Range
}

func (c *constraint) class() types.Class { return c.column.Type().Class() }

// impliedBy returns constraints that every row which meets the condition meets too.
func impliedBy(condition expr.Expr) []constraint {
	switch e := condition.(type) {
	case *expr.And:
		return impliedByAll(e.Operands)
	case *expr.Or:
		return impliedByAny(e.Operands)
	case *expr.IsNull:
		if e.Not {
			return constrain(e.Operand, false, anyValue())
		}
		return constrain(e.Operand, true, nil)
	case *expr.Compare:
		if constant, ok := e.Right.(*expr.Constant); ok {
			return constrain(e.Left, false, comparisonRanges(e.Op, e.Left.Type(), constant.Value))
		}
	case *expr.In:
		if e.Not {
			return constrain(e.Operand, false, anyValue())
		}
		points := make([]catalog.Range, len(e.Values))
		for i, value := range e.Values {
			points[i] = catalog.Range{Low: value, High: value}
		}
		return constrain(e.Operand, false, points)
	case *expr.Call:
		if prefix := LikePrefix(e); prefix != "" {
			return constrain(e.Args[0], false, []catalog.Range{prefixRange(prefix)})
		}
	}
	return nil
}

// constrain returns nothing unless operand is a bare column.
func constrain(operand expr.Expr, null bool, ranges []catalog.Range) []constraint {
	column, ok := operand.(*expr.Column)
	if !ok {
		return nil
	}
	return []constraint{{column, null, ranges}}
}

func constraintOn(constraints []constraint, id expr.ColumnID) *constraint {
	for i := range constraints {
		if constraints[i].column.ID == id {
			return &constraints[i]
		}
	}
	return nil
}

// impliedByAll works by halves, so that many conditions which each split a range take n log n time.
func impliedByAll(conditions []expr.Expr) []constraint {
	switch len(conditions) {
	case 0:
		return nil
	case 1:
		return impliedBy(conditions[0])
	}
	half := len(conditions) / 2
	all := impliedByAll(conditions[:half])
	for _, next := range impliedByAll(conditions[half:]) {
		if known := constraintOn(all, next.column.ID); known != nil {
			known.null = known.null && next.null
			known.ranges = intersectRanges(known.class(), known.ranges, next.ranges)
		} else {
			all = append(all, next)
		}
	}
	return all
}

// impliedByAny keeps the columns that every one of the conditions constrains.
func impliedByAny(conditions []expr.Expr) []constraint {
	shared := impliedBy(conditions[0])
	for _, condition := range conditions[1:] {
		branch, kept := impliedBy(condition), shared[:0]
		for _, known := range shared {
			if next := constraintOn(branch, known.column.ID); next != nil {
				known.null, known.ranges = known.null || next.null, append(known.ranges, next.ranges...)
				kept = append(kept, known)
			}
		}
		if shared = kept; len(shared) == 0 {
			return nil
		}
	}
	for i := range shared {
		shared[i].ranges = mergeRanges(shared[i].class(), shared[i].ranges)
	}
	return shared
}

func anyValue() []catalog.Range {
	return []catalog.Range{{Low: types.NullValue(), High: types.NullValue()}}
}

// comparisonRanges covers the values x of type t for which `x op value` holds. Ranges include their
// ends, so a strict bound is exact only for an Integral type.
func comparisonRanges(op sql.Operator, t types.Type, value types.Value) []catalog.Range {
	if t.Class() == types.Integral && (op == sql.OpLess || op == sql.OpGreater) {
		step := int64(1)
		if op == sql.OpLess {
			step = -1
		}
		next, ok := value.Int.Add(types.Int128From(step))
		if !ok || !t.Holds(next) {
			return nil
		}
		value.Int = next
	}
	switch op {
	case sql.OpEqual, sql.OpNullSafeEqual:
		return []catalog.Range{{Low: value, High: value}}
	case sql.OpLess, sql.OpLessEqual:
		return []catalog.Range{{Low: types.NullValue(), High: value}}
	case sql.OpGreater, sql.OpGreaterEqual:
		return []catalog.Range{{Low: value, High: types.NullValue()}}
	default:
		return anyValue()
	}
}

// LikePrefix returns text with which every match begins, if call is a LIKE with a constant pattern
// and the default escape.
func LikePrefix(call *expr.Call) string {
	if call.Function.Name != "LIKE" || len(call.Args) != 2 {
		return ""
	}
	pattern, ok := call.Args[1].(*expr.Constant)
	if !ok {
		return ""
	}
	if special := strings.IndexAny(pattern.Value.Bytes, `%_\`); special >= 0 {
		return pattern.Value.Bytes[:special]
	}
	return pattern.Value.Bytes
}

// prefixRange covers the strings that begin with prefix.
func prefixRange(prefix string) catalog.Range {
	covered := catalog.Range{Low: types.Value{Bytes: prefix}, High: types.NullValue()}
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] < 0xFF {
			covered.High = types.Value{Bytes: prefix[:i] + string([]byte{prefix[i] + 1})}
			break
		}
	}
	return covered
}

// reaches reports whether the upper end high is not below value. A NULL value is a lower end.
func reaches(class types.Class, high, value types.Value) bool {
	return high.Null || types.Compare(class, high, value) >= 0
}

// endsFirst reports whether a ends no later than b.
func endsFirst(class types.Class, a, b catalog.Range) bool {
	return b.High.Null || !a.High.Null && reaches(class, b.High, a.High)
}

func intersectRanges(class types.Class, a, b []catalog.Range) []catalog.Range {
	var both []catalog.Range
	for len(a) > 0 && len(b) > 0 {
		if !endsFirst(class, a[0], b[0]) {
			a, b = b, a
		}
		overlap := a[0]
		if types.Compare(class, b[0].Low, overlap.Low) > 0 {
			overlap.Low = b[0].Low
		}
		if reaches(class, overlap.High, overlap.Low) {
			both = append(both, overlap)
		}
		a = a[1:]
	}
	return both
}

// mergeRanges sorts ranges and joins those that overlap, in place.
func mergeRanges(class types.Class, ranges []catalog.Range) []catalog.Range {
	slices.SortFunc(ranges, func(a, b catalog.Range) int { return types.Compare(class, a.Low, b.Low) })
	merged := ranges[:0]
	for _, next := range ranges {
		last := len(merged) - 1
		if last < 0 || !reaches(class, merged[last].High, next.Low) {
			merged = append(merged, next)
		} else if endsFirst(class, merged[last], next) {
			merged[last].High = next.High
		}
	}
	return merged
}
