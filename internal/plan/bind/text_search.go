package bind

import (
	"tidemark/internal/expr"
	"tidemark/internal/function/words"
)

// withParser completes the arguments of a MATCH with the parser of the column that it searches, so
// that the call means the same wherever the optimizer puts it.
func (p *planner) withParser(name string, args []expr.Expr) []expr.Expr {
	if _, searches := words.Operators[name]; !searches || len(args) != 2 {
		return args
	}
	splitter, indexed := p.SplitterOf(args[0])
	if !indexed {
		splitter = words.Default
	}
	return append(args, expr.NewString(splitter.String()))
}
