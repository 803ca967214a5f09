package plan

import (
	"tidemark/internal/expr"
	"tidemark/internal/function/words"
)

// SetSplitter records how MATCH splits a column's text.
func (c *Context) SetSplitter(column Column, splitter words.Splitter) {
	if c.splitters == nil {
		c.splitters = make(map[expr.ColumnID]words.Splitter)
	}
	c.splitters[column.ID] = splitter
}

// SplitterOf returns the splitter of the first column in e that has one.
func (c *Context) SplitterOf(e expr.Expr) (splitter words.Splitter, found bool) {
	if c.splitters != nil {
		EachColumn(e, func(column *expr.Column) {
			if !found {
				splitter, found = c.splitters[column.ID]
			}
		})
	}
	return splitter, found
}

// SplitLike returns column, which MATCH from now on splits as it would the source of its values.
func (c *Context) SplitLike(column Column, source expr.Expr) Column {
	if splitter, found := c.SplitterOf(source); found {
		c.SetSplitter(column, splitter)
	}
	return column
}
