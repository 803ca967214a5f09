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
	a.valid = a.valid.Filled(len(groups))
	for _, arg := range args {
		a.valid.AndNot(arg.Nulls)
	}
	if a.valid.Count() == len(groups) {
		return state.Add(args, groups)
	}
	a.rows = a.valid.Rows(a.rows)
	a.groups = vector.Resize(a.groups, len(a.rows))
	kernel.Gather(a.groups, groups, a.rows)
	for i, arg := range args {
		if i == len(a.args) {
			a.args = append(a.args, new(vector.Vector))
		}
		a.args[i].Gather(arg, a.rows)
	}
	return state.Add(a.args[:len(args)], a.groups)
}
