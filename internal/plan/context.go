package plan

import (
	"tidemark/internal/expr"
	"tidemark/internal/function/words"
	"tidemark/internal/types"
)

// Context is what the binder and the optimizer share while they plan one statement.
type Context struct {
	Env   *Env
	Build expr.Builder
	// Nullable has an entry for each column ID. An outer join sets it for the side that it pads.
	Nullable []bool
	// splitters has the columns whose values come from one with an inverted index.
	splitters map[expr.ColumnID]words.Splitter
}

// NewContext returns a context that has no columns yet.
func NewContext(env *Env) *Context {
	now := env.Now
	if env.Zone != nil {
		now = now.In(env.Zone)
	}
	return &Context{Env: env, Build: expr.Builder{Now: now, StrictCast: env.StrictCast}}
}

// NewColumn returns a column with an unused ID.
func (c *Context) NewColumn(t types.Type, nullable bool) Column {
	c.Nullable = append(c.Nullable, nullable)
	return Column{ID: expr.ColumnID(len(c.Nullable) - 1), Type: t}
}

// ColumnFor returns a new column that holds the values of e.
func (c *Context) ColumnFor(e expr.Expr) Column {
	return c.SplitLike(c.NewColumn(e.Type(), expr.Nullable(e, func(id expr.ColumnID) bool { return c.Nullable[id] })), e)
}

// Project computes exprs over input. The first use of a bare column keeps its ID.
func (c *Context) Project(input Node, exprs []expr.Expr) *Project {
	output := make([]Column, len(exprs))
	var passed ColumnSet
	for i, e := range exprs {
		if column, ok := e.(*expr.Column); ok && !passed.Has(column.ID) {
			passed.Add(column.ID)
			output[i] = Column{ID: column.ID, Type: column.Type()}
		} else {
			output[i] = c.ColumnFor(e)
		}
	}
	return &Project{Input: input, Exprs: exprs, Output: output}
}
