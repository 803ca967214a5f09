package bind

import (
	"hash/maphash"
	"math"
	"slices"

	"tidemark/internal/expr"
)

// exprList is a list in which an equal expression is found without a search through all.
type exprList struct {
	exprs []expr.Expr
	// positions covers the first indexed expressions, by fingerprint.
	positions map[uint64][]int
	indexed   int
}

func listOf(exprs []expr.Expr) exprList { return exprList{exprs: slices.Clip(exprs)} }

// find returns the position of the first expression that equals e, or -1.
func (l *exprList) find(e expr.Expr) int {
	if len(l.exprs) == 0 {
		return -1
	}
	if l.positions == nil {
		l.positions = map[uint64][]int{}
	}
	for ; l.indexed < len(l.exprs); l.indexed++ {
		hash := fingerprint(l.exprs[l.indexed])
		l.positions[hash] = append(l.positions[hash], l.indexed)
	}
	for _, position := range l.positions[fingerprint(e)] {
		if expr.Equal(l.exprs[position], e) {
			return position
		}
	}
	return -1
}

// position is find, but adds e if it is absent.
func (l *exprList) position(e expr.Expr) int {
	if position := l.find(e); position >= 0 {
		return position
	}
	l.exprs = append(l.exprs, e)
	return len(l.exprs) - 1
}

var fingerprintSeed = maphash.MakeSeed()

// fingerprint hashes the columns and constants near the root of each expression. Equal expressions
// have equal fingerprints.
func fingerprint(exprs ...expr.Expr) uint64 {
	const multiplier, enoughNodes = 0x9E3779B97F4A7C15, 64
	var hash uint64
	nodes := 0
	for _, e := range exprs {
		expr.Walk(e, func(e expr.Expr) bool {
			switch e := e.(type) {
			case *expr.Column:
				hash += uint64(e.ID)
			case *expr.Constant:
				hash += e.Value.Int.Lo + math.Float64bits(e.Value.Float) + maphash.String(fingerprintSeed, e.Value.Bytes)
			}
			hash = (hash + 1) * multiplier
			nodes++
			return nodes < enoughNodes
		})
	}
	return hash
}

func isConstant(e expr.Expr) bool {
	_, constant := e.(*expr.Constant)
	return constant
}
