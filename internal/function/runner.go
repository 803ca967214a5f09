package function

import (
	"tidemark/internal/function/calc"
	"tidemark/internal/vector"
	kernels "tidemark/internal/vector/kernel"
)

// Runner applies a Bound to batches, for one goroutine.
type Runner struct {
	bound  *Bound
	kernel kernel
	frame  frame
	table  *table
}

const (
	// minTabulatedRows is the size of batch below which tables are not worth their memory.
	minTabulatedRows = 16
	maxTableSize     = 1 << 16
	// maxWidenedArguments bounds how far widened domains can take a table past that size.
	maxWidenedArguments = 3
)

// NewRunner returns a runner with buffers of its own.
func (b *Bound) NewRunner() *Runner { return &Runner{bound: b, kernel: b.newKernel()} }

// SetGuard puts later calls under a guard. A volatile function of scalars is exempt, since it is computed at
// dead rows too, and so would need no less for fewer rows.
func (r *Runner) SetGuard(guard *Guard) {
	if !r.bound.Volatile || r.bound.TakesNests {
		r.frame.guard = guard
	}
}

// Run computes the function of args, which have the types of Params. Only a row in live (nil for
// all) can fail, with a *RowError. The result is valid until the next call, while args are.
func (r *Runner) Run(args []*vector.Vector, rows int, live vector.Mask) (*vector.Vector, error) {
	if !r.bound.cheap && !r.bound.Volatile && rows >= minTabulatedRows && r.fewCombinations(args) {
		if r.table == nil {
			r.table = &table{kernel: r.kernel}
			if r.bound.TakesNests { // the parts of its results lie in the kernel's memory
				r.table.kernel = r.bound.newKernel()
			}
		}
		if r.table.prepare(r, args, (&vector.Batch{Len: rows, Live: live}).Count()) {
			return r.table.lookUp(args, rows), nil
		}
	}
	return r.frame.run(r.kernel, r.bound.Strict, args, rows, live)
}

// fewCombinations reports whether the arguments are codes or integers that a table could cover. One
// dictionary may have any size.
func (r *Runner) fewCombinations(args []*vector.Vector) bool {
	size := 1
	for _, arg := range args {
		narrow := arg.Layout == vector.Ints && uint64(arg.Max-arg.Min) < maxTableSize
		if !narrow && arg.Layout != vector.Dict || arg.Nulls != nil && !r.bound.Strict {
			return false
		}
		values := domainOf(arg).size()
		if values < 1 || min(size, values) > 1 && size*values > maxTableSize {
			return false
		}
		size *= values
	}
	return len(args) > 0
}

// table holds a function's result for each combination of its arguments' values: the entries of
// dictionaries, and the integers within narrow bounds. The first argument varies fastest.
type table struct {
	domains []domain // of the arguments for which the fields below hold
	spent   int      // live rows seen with these domains
	built   bool
	// results is nil if some combination fails, which perhaps no live row has.
	results *vector.Vector
	entries *vector.Vector // string results as a dictionary

	kernel              kernel
	frame               frame
	views               []vector.Vector
	args                []*vector.Vector
	calc                calc.Calculator
	codes               []uint32
	view, gathered, out vector.Vector
	nulls               vector.Mask
}

// domain identifies the values that a vector can hold.
type domain struct {
	least, greatest int64
	dictionary      uint64
}

func domainOf(v *vector.Vector) domain {
	if v.Layout == vector.Dict {
		return domain{0, min(v.Max, int64(v.Dict.Len-1)), v.Dict.ID}
	}
	return domain{least: v.Min, greatest: v.Max}
}

func (d domain) size() int { return int(d.greatest-d.least) + 1 }

// widened returns a range of integers that also covers an earlier one, if that is little more. The
// bounds of a column's blocks differ a little, and one table should serve them all.
func (d domain) widened(earlier domain) domain {
	both := domain{least: min(d.least, earlier.least), greatest: max(d.greatest, earlier.greatest)}
	if uint64(both.greatest-both.least) < uint64(d.size()+d.size()/2) {
		return both
	}
	return d
}

// prepare reports whether the table can answer for args. It builds the table once as many rows
// have been seen as it has entries, so that it at most doubles the work.
func (t *table) prepare(r *Runner, args []*vector.Vector, rows int) bool {
	t.domains = vector.Resize(t.domains, len(args))
	size := 1
	for i, arg := range args {
		d := domainOf(arg)
		if arg.Layout == vector.Ints && len(args) <= maxWidenedArguments {
			d = d.widened(t.domains[i])
		}
		if d != t.domains[i] || (arg.Layout == vector.Dict && d.dictionary == 0) {
			t.domains[i], t.spent, t.built = d, 0, false
		}
		size *= d.size()
	}
	switch {
	case !t.built:
		if t.spent += rows; t.spent >= size {
			t.build(r, args, size)
		}
	case t.entries != nil && t.entries.ID == 0: // it lasts, so let others remember their work on it
		frozen := new(vector.Vector)
		frozen.SizeStrings(size, len(t.entries.Data))
		copy(frozen.Data, t.entries.Data)
		copy(frozen.Offsets, t.entries.Offsets)
		t.entries = frozen.Freeze()
	}
	return t.built && t.results != nil
}

func (t *table) build(r *Runner, args []*vector.Vector, size int) {
	t.views, t.args = vector.Resize(t.views, len(args)), vector.Resize(t.args, len(args))
	stride := 1
	for i, arg := range args {
		view, d := &t.views[i], t.domains[i]
		if t.args[i] = view; arg.Layout == vector.Dict && d.size() == size && size > 1 {
			view.Slice(arg.Dict, 0, size)
		} else {
			t.codes = vector.Sequence(t.codes, 0, size)
			view.ResetInts(size, d.least, d.greatest)
			digits := kernels.Lanes{Data: vector.Raw(t.codes), Width: 4}
			kernels.Combine(kernels.Quotient, digits, digits, kernels.Constant(int64(stride)), size)
			kernels.Combine(kernels.Remainder, view.Lanes().Plus(-d.least), digits, kernels.Constant(int64(d.size())), size)
			if arg.Layout == vector.Dict {
				view.UseDict(arg.Dict)
			}
		}
		stride *= d.size()
	}
	t.built, t.results, t.entries = true, nil, nil
	t.frame.guard = r.frame.guard.forTable()
	results, err := t.frame.run(t.kernel, r.bound.Strict, t.args, size, nil)
	if err != nil {
		t.frame.out = vector.Vector{}
		return
	}
	t.results = results
	if results.Layout == vector.Strings {
		r.frame.guard.Spend(len(results.Data))
		t.view.View(results)
		t.entries, t.view.Nulls = &t.view, nil
	}
}

// positions returns where in the table each row's result is.
func (t *table) positions(args []*vector.Vector, rows int) *vector.Vector {
	c := &t.calc
	c.Reset(rows)
	sum, stride := c.Constant(0), 1
	for i, arg := range args {
		if d := t.domains[i]; d.size() > 1 {
			sum = c.Plus(sum, c.Scaled(c.Minus(c.Codes(arg, d.greatest), c.Constant(d.least)), int64(stride)))
			stride *= d.size()
		}
	}
	return c.FromZero(sum)
}

func (t *table) lookUp(args []*vector.Vector, rows int) *vector.Vector {
	positions := t.positions(args, rows)
	switch {
	case t.results.IsColumnar():
		t.gathered.Gather(t.results, positions.Codes(&t.codes))
		t.out.View(&t.gathered)
	case t.entries == nil:
		t.gathered.LookUp(t.results, positions)
		t.out.View(&t.gathered)
	default:
		t.out.View(positions)
		t.out.UseDict(t.entries)
	}
	var nulls vector.Mask
	if t.results.Nulls != nil {
		t.nulls = t.nulls.Filled(rows)
		nulls = t.nulls
		nulls.KeepMarked(positions, 0, t.results.Nulls)
	}
	for _, arg := range args {
		if nulls == nil && arg.Nulls != nil {
			t.nulls = t.nulls.Cleared(rows)
			nulls = t.nulls
		}
		nulls.Or(arg.Nulls)
	}
	t.out.Nulls = nulls
	return &t.out
}
