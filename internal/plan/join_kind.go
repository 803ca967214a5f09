package plan

import (
	"slices"

	"tidemark/internal/expr"
)

// Side is one input of a join, numbered as in Join.Children.
type Side int

// The sides of a join.
const (
	Left Side = iota
	Right
)

// BothSides lists the sides in order.
var BothSides = [...]Side{Left, Right}

// Other returns the opposite side.
func (s Side) Other() Side { return 1 - s }

// CanMirror reports whether some kind gives the same rows when the inputs change places.
func (k JoinKind) CanMirror() bool { return k != SingleJoin && k != MarkJoin }

// Mirrored returns the kind that gives the same rows when the inputs change places. See CanMirror.
func (k JoinKind) Mirrored() JoinKind {
	return [...]JoinKind{
		InnerJoin: InnerJoin, FullJoin: FullJoin,
		LeftJoin: RightJoin, RightJoin: LeftJoin,
		LeftSemiJoin: RightSemiJoin, RightSemiJoin: LeftSemiJoin,
		LeftAntiJoin: RightAntiJoin, RightAntiJoin: LeftAntiJoin,
	}[k]
}

// Shows reports whether the columns of a side are visible above the join.
func (k JoinKind) Shows(s Side) bool {
	if s == Left {
		return k != RightSemiJoin && k != RightAntiJoin
	}
	return k != LeftSemiJoin && k != LeftAntiJoin && k != MarkJoin
}

// Pads reports whether the join may produce NULLs in place of a row of the side.
func (k JoinKind) Pads(s Side) bool {
	if s == Left {
		return k == RightJoin || k == FullJoin
	}
	return k == LeftJoin || k == FullJoin || k == SingleJoin
}

// KeepsUnmatched reports whether a row of the side that matches nothing is produced.
func (k JoinKind) KeepsUnmatched(s Side) bool {
	if s == Left {
		return k.Pads(Right) || k == LeftAntiJoin || k == MarkJoin
	}
	return k.Pads(Left) || k == RightAntiJoin
}

// NewJoin returns a join that produces every column of its inputs that it can.
func NewJoin(kind JoinKind, leftInput, rightInput Node, conditions []expr.Expr) *Join {
	join := &Join{Kind: kind, Left: leftInput, Right: rightInput, Residual: conditions}
	switch {
	case !kind.Shows(Right):
		join.Output = slices.Clone(leftInput.Columns())
	case !kind.Shows(Left):
		join.Output = slices.Clone(rightInput.Columns())
	default:
		join.Output = slices.Concat(leftInput.Columns(), rightInput.Columns())
	}
	return join
}

// SideColumns returns the columns of each input.
func (n *Join) SideColumns() [2]ColumnSet {
	return [2]ColumnSet{SetOf(n.Left.Columns()), SetOf(n.Right.Columns())}
}
