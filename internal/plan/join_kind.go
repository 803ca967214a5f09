package plan

import (
	"slices"

	"tidemark/internal/expr"
)

// side is one input of a join, numbered as in Join.inputs.
type side int

const (
	left side = iota
	right
)

var bothSides = [...]side{left, right}

func (s side) other() side { return 1 - s }

// mirrored returns the kind that gives the same rows when the inputs change places.
func (k JoinKind) mirrored() JoinKind {
	return [...]JoinKind{
		InnerJoin: InnerJoin, FullJoin: FullJoin,
		LeftJoin: RightJoin, RightJoin: LeftJoin,
		LeftSemiJoin: RightSemiJoin, RightSemiJoin: LeftSemiJoin,
		LeftAntiJoin: RightAntiJoin, RightAntiJoin: LeftAntiJoin,
	}[k]
}

// from returns the kind as it would be if s were the left side.
func (k JoinKind) from(s side) JoinKind {
	if s == left {
		return k
	}
	return k.mirrored()
}

// shows reports whether the columns of a side are visible above the join.
func (k JoinKind) shows(s side) bool {
	return k.from(s) != RightSemiJoin && k.from(s) != RightAntiJoin
}

// pads reports whether the join may produce NULLs in place of a row of the side.
func (k JoinKind) pads(s side) bool { return k.from(s) == RightJoin || k == FullJoin }

// keepsUnmatched reports whether a row of the side that matches nothing is produced.
func (k JoinKind) keepsUnmatched(s side) bool {
	return k.pads(s.other()) || k.from(s) == LeftAntiJoin
}

// newJoin returns a join that produces every column that it can.
func newJoin(kind JoinKind, leftInput, rightInput Node, conditions []expr.Expr) *Join {
	join := &Join{Kind: kind, Left: leftInput, Right: rightInput, Residual: conditions}
	switch {
	case !kind.shows(right):
		join.Output = slices.Clone(leftInput.Columns())
	case !kind.shows(left):
		join.Output = slices.Clone(rightInput.Columns())
	default:
		join.Output = slices.Concat(leftInput.Columns(), rightInput.Columns())
	}
	return join
}

// sideColumns returns the columns of each input.
func (n *Join) sideColumns() [2]columnSet {
	return [2]columnSet{setOf(n.Left.Columns()), setOf(n.Right.Columns())}
}
