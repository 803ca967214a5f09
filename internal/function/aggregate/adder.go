package aggregate

import (
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// Adder gives states the rows in which no argument is NULL. The zero value is ready.
type Adder struct {
	valid        vector.Mask
	rows, groups []uint32
	args         []*vector.Vector
}

// Add is State.Add for arguments that may be NULL.
func (a *Adder) Add(state State, args []*vector.Vector, groups []uint32) error {
	args, count := a.WithoutNulls(args, len(groups))
	if count == len(groups) {
		return state.Add(args, groups)
	}
	a.groups = vector.Resize(a.groups, count)
	kernel.Gather(a.groups, groups, a.rows)
	return state.Add(args, a.groups)
}

// WithoutNulls returns those of so many rows in which no argument is NULL, and their number. They
// are valid until the next call.
func (a *Adder) WithoutNulls(args []*vector.Vector, rows int) ([]*vector.Vector, int) {
	a.valid = a.valid.Filled(rows)
	for _, arg := range args {
		a.valid.AndNot(arg.Nulls)
	}
	if a.valid.Count() == rows {
		return args, rows
	}
	a.rows = a.valid.Rows(a.rows)
	for i, arg := range args {
		if i == len(a.args) {
			a.args = append(a.args, new(vector.Vector))
		}
		a.args[i].Gather(arg, a.rows)
	}
	return a.args[:len(args)], len(a.rows)
}
