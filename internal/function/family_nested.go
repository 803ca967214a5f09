package function

import (
	"errors"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Cheap is the trait of a function that is faster than looking its results up in a table.
const Cheap = cheap

// Lambda is the expression that a function was given as an argument.
type Lambda interface{ Same(other Lambda) bool }

// AddOverload has bind take the calls of a declared function in which an argument is of a kind.
func AddOverload(name string, arg int, kind types.Kind, bind Binder) {
	others := binders[name]
	binders[name] = func(b *binding) error {
		if arg < len(b.args) && b.args[arg].Type.Kind == kind {
			return bind(b)
		}
		return others(b)
	}
}

// ResolveWith is Resolve with another binder than the one that is declared.
func ResolveWith(env Env, name string, args []Arg, bind Binder) (*Bound, error) {
	return resolve(fromBinder, env, name, args, bind)
}

// ToLists adapts a function that appends the strings of the current row's ARRAY to elements. Its binding must take nests.
func ToLists(appendElements func(elements *vector.Vector, f *Frame)) Kernel {
	var elements vector.Vector
	size := func() int { return len(elements.Data) + elementBytes*elements.Len }
	return func(f *frame) {
		elements.ResetStrings()
		starts, ends := f.out.ResetLists(f.rows, &elements)
		clear(starts)
		clear(ends)
		room, watched := f.guard.Room(), f.guard.watches(f.args, f.rows)
		for _, row := range f.wantedRows() {
			f.row, starts[row] = int(row), uint32(elements.Len)
			appendElements(&elements, f)
			if ends[row] = uint32(elements.Len); size() > room || f.err != nil || watched && f.cancelled() {
				break
			}
		}
		f.Afford(size())
	}
}

// Rows returns the number of rows.
func (f *frame) Rows() int { return f.rows }

// Live returns the rows that count, or nil for all.
func (f *frame) Live() vector.Mask { return f.live }

// Out returns the result, for a kernel to fill. Its NULLs are those of the frame.
func (f *frame) Out() *vector.Vector { return &f.out }

// Nulls returns the rows whose result is NULL so far.
func (f *frame) Nulls() vector.Mask { return f.nulls }

// NullAt makes the result NULL in these rows.
func (f *frame) NullAt(rows vector.Mask) {
	if rows != nil {
		f.ownNulls().Or(rows)
	}
}

// IntResults returns room for a result in each row, for GiveIntResults.
func (f *frame) IntResults() []int64 { return f.intResults() }

// GiveIntResults narrows the results of all rows.
func (f *frame) GiveIntResults() { f.giveAllInts() }

// Guard returns the guard of the call, which may be nil.
func (f *frame) Guard() *Guard { return f.guard }

// Afford counts bytes that the call computes, and fails it if there is no room for them.
func (f *frame) Afford(bytes int) bool {
	if f.guard.affords(bytes) {
		return true
	}
	f.fail(f.guard.Exceeded())
	return false
}

// AffordElements is Afford for so many elements of nested values.
func (f *frame) AffordElements(n int) bool { return f.Afford(elementBytes * n) }

// HandlesElements reports whether a call may work on so many at once, and else fails it. One row may have any number.
func (f *frame) HandlesElements(n int) bool {
	const scratchBytes = 32 // as for a key, a position and an entry to sort
	if g := f.guard; g != nil && !g.alone && n*scratchBytes > g.share {
		f.fail(errTooManyRows)
	}
	return f.err == nil
}

// FailAt fails the call at a row.
func (f *frame) FailAt(row int, err error) {
	f.row = row
	f.fail(err)
}

// FailWithin fails the call with err, if not nil, which arose in work on other rows. rowOf maps those to its own.
func (f *frame) FailWithin(err error, rowOf func(int) int) {
	if inner, ok := errors.AsType[*RowError](err); ok {
		f.FailAt(rowOf(inner.Row), inner.Err)
	} else if f.err == nil {
		f.err = err
	}
}
