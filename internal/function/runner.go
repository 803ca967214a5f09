package function

import "tidemark/internal/vector"

// Runner applies a Bound to batches, for one goroutine.
type Runner struct {
	bound  *Bound
	kernel kernel
	frame  frame
	table  *table
}

// minTabulatedRows is the size of batch below which tables are not worth their memory.
const minTabulatedRows = 16

// NewRunner returns a runner with buffers of its own.
func (b *Bound) NewRunner() *Runner { return &Runner{bound: b, kernel: b.newKernel()} }

// SetGuard puts later calls under a guard. A volatile function is exempt, since it is computed at
// dead rows too, and so would need no less for fewer rows.
func (r *Runner) SetGuard(guard *Guard) {
	if !r.bound.Volatile {
		r.frame.guard = guard
	}
}

// Run computes the function of args, which have the types of Params. Only a row in live (nil for
// all) can fail, with a *RowError. The result is valid until the next call, while args are.
func (r *Runner) Run(args []*vector.Vector, rows int, live vector.Mask) (*vector.Vector, error) {
	if !r.bound.cheap && !r.bound.Volatile && rows >= minTabulatedRows {
		if varying, ok := r.soleVarying(args); ok {
			if r.table == nil {
				r.table = new(table)
			}
			if r.table.prepare(r, args, varying, live) {
				return r.table.lookUp(args[varying]), nil
			}
		}
	}
	return r.frame.run(r.kernel, r.bound.Strict, args, rows, live)
}

// soleVarying finds the one argument that is not constant, if it is stored as small codes.
func (r *Runner) soleVarying(args []*vector.Vector) (varying int, ok bool) {
	count := 0
	for i, arg := range args {
		if !arg.IsConst() || arg.Nulls != nil {
			varying = i
			count++
		}
	}
	if count > 1 || len(args) == 0 {
		return 0, false
	}
	v := args[varying]
	coded := v.Layout == vector.Dict || (v.Layout == vector.Ints && v.Width <= 2)
	return varying, coded && (r.bound.Strict || v.Nulls == nil)
}

// table holds a function's result for each code of its one varying argument: each entry of a
// dictionary, or each integer within narrow bounds.
type table struct {
	domains []domain // of the arguments for which the fields below hold
	spent   int      // live rows seen with these domains
	built   bool
	results *vector.Vector // nil if some code fails, which perhaps no live row has
	entries *vector.Vector // string results as a dictionary

	frame    frame
	views    []vector.Vector
	args     []*vector.Vector
	sequence []int64
	codes    []uint32
	gathered vector.Vector
	out      vector.Vector
	nulls    vector.Mask
}

// domain identifies the values that a vector can hold.
type domain struct {
	least, greatest int64
	dictionary      uint64
	varying         bool
}

// prepare reports whether the table can answer for args. It builds the table once as many rows
// have been seen as it has entries, so that it at most doubles the work.
func (t *table) prepare(r *Runner, args []*vector.Vector, varying int, live vector.Mask) bool {
	t.domains = vector.Resize(t.domains, len(args))
	for i, arg := range args {
		d := domain{least: arg.Min, greatest: arg.Max, varying: i == varying}
		if arg.Layout == vector.Dict {
			d.dictionary = arg.Dict.ID
		}
		if d != t.domains[i] || (arg.Layout == vector.Dict && d.dictionary == 0) {
			t.domains[i], t.spent, t.built = d, 0, false
		}
	}
	if !t.built {
		v := args[varying]
		t.spent += (&vector.Batch{Len: v.Len, Live: live}).Count()
		size := int(v.Max-v.Min) + 1
		if v.Layout == vector.Dict {
			size = min(size, v.Dict.Len)
		}
		if t.spent >= size {
			t.build(r, args, varying, size)
		}
	}
	return t.built && t.results != nil
}

func (t *table) build(r *Runner, args []*vector.Vector, varying, size int) {
	t.views, t.args = vector.Resize(t.views, len(args)), vector.Resize(t.args, len(args))
	for i, arg := range args {
		view := &t.views[i]
		t.args[i] = view
		switch {
		case i != varying:
			view.View(arg)
			view.Len = size
		case arg.Layout == vector.Dict:
			view.Slice(arg.Dict, 0, size)
		default:
			t.sequence = vector.Resize(t.sequence, size)
			for code := range t.sequence {
				t.sequence[code] = arg.Min + int64(code)
			}
			view.SetInts(t.sequence, arg.Min, arg.Max)
		}
	}
	t.built, t.results, t.entries = true, nil, nil
	t.frame.guard = r.frame.guard.forTable()
	results, err := t.frame.run(r.kernel, r.bound.Strict, t.args, size, nil)
	if err != nil {
		t.frame.out = vector.Vector{}
		return
	}
	t.results = results
	if results.Layout == vector.Strings {
		r.frame.guard.Spend(len(results.Data))
		t.entries = new(vector.Vector)
		t.entries.SizeStrings(size, len(results.Data))
		copy(t.entries.Data, results.Data)
		copy(t.entries.Offsets, results.Offsets)
		t.entries.Freeze()
	}
}

func (t *table) lookUp(v *vector.Vector) *vector.Vector {
	if t.entries != nil {
		t.out.View(v)
		t.out.Min, t.out.Max = 0, v.Max-v.Min
		t.out.UseDict(t.entries)
		if t.results.Nulls == nil {
			return &t.out
		}
		t.nulls = t.nulls.Cleared(v.Len)
		for row, code := range v.Codes(&t.codes) {
			t.nulls[row>>6] |= (t.results.Nulls[code>>6] >> (code & 63) & 1) << (row & 63)
		}
	} else {
		t.gathered.Gather(t.results, v.Codes(&t.codes))
		t.out.View(&t.gathered)
		if t.gathered.Nulls == nil {
			t.out.Nulls = v.Nulls
			return &t.out
		}
		t.nulls = t.nulls.CopyOfLive(t.gathered.Nulls, v.Len)
	}
	t.nulls.Or(v.Nulls)
	t.out.Nulls = t.nulls
	return &t.out
}
