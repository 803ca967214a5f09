package arrays

import (
	"cmp"
	"slices"

	"tidemark/internal/function"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Body is the expression of a lambda, over columns that are its parameters and then the values it captures.
type Body struct {
	function.Lambda
	Result            types.Type
	CanFail, Volatile bool
	// NewEvaluator is called by each goroutine. A result may be Lists or Structs, and is valid until the next.
	NewEvaluator func() func(batch *vector.Batch, guard *function.Guard) (*vector.Vector, error)
}

// lambdaUse says what a function does with the results of its lambda.
type lambdaUse struct {
	condition bool // they are BOOLEAN
	withArray bool // the first array goes before them
}

var lambdaUses = map[string]lambdaUse{
	"array_map": {}, "array_sortby": {withArray: true},
	"array_filter": {true, true}, "array_first": {true, true}, "array_last": {true, true},
	"array_split": {true, true}, "array_reverse_split": {true, true},
	"array_first_index": {condition: true}, "array_last_index": {condition: true}, "array_count": {condition: true},
	"array_exists": {condition: true}, "array_match_any": {condition: true}, "array_match_all": {condition: true},
}

// TakesLambda reports whether a function does, and whether that must give a BOOLEAN.
func TakesLambda(name string) (takes, condition bool) {
	use, takes := lambdaUses[name]
	return takes, use.condition
}

// ResolveLambda binds the call of a function that TakesLambda. args are so many arrays, and then the captured values.
func ResolveLambda(env function.Env, name string, body Body, args []function.Arg, arrays int) (*function.Bound, error) {
	results := types.ArrayOf(body.Result.AsPart())
	if err := results.Check(); err != nil {
		return nil, sqlerr.New(sqlerr.General, "%s: %w", name, err)
	}
	return function.ResolveWith(env, name, args, func(b *function.Binding) (err error) {
		if !takes(b, types.Array, arrays, arrays, unlimited) {
			return function.ErrArguments
		}
		m := form{result: results, traits: searchTraits, packed: arrays, answersNull: true}
		var finish *function.Bound
		if name != "array_map" {
			operands := []function.Arg{{Type: results}}
			if lambdaUses[name].withArray {
				operands = slices.Insert(operands, 0, function.Arg{Type: b.Params[0]})
			}
			if finish, err = function.Resolve(env, name, operands); err != nil {
				return err
			}
			m.result = finish.Result
		}
		m.run = func(c *call) {
			if c.lambda == nil {
				c.lambda = newApplication(body, finish, len(args))
			}
			c.lambda.run(c, arrays)
		}
		b.Lambda, b.CanFail, b.Volatile = body.Lambda, body.CanFail || arrays > 1, body.Volatile
		return m.bind(b)
	})
}

// mostAtOnce bounds the elements that a body computes in one step, and so the vectors of its operations.
const mostAtOnce = 8 * vector.BatchRows

// application is one goroutine's state of a lambda.
type application struct {
	evaluate func(batch *vector.Batch, guard *function.Guard) (*vector.Vector, error)
	class    types.Class
	finish   *function.Runner // nil for array_map
	operands int

	batch  vector.Batch
	arrays [2]vector.Vector // the first argument, and the results
	nulls  vector.Mask
}

func newApplication(body Body, finish *function.Bound, columns int) *application {
	a := &application{evaluate: body.NewEvaluator(), class: body.Result.Class()}
	a.batch.Columns = vector.NewVectors(columns)
	if finish != nil {
		a.finish, a.operands = finish.NewRunner(), len(finish.Params)
	}
	return a
}

func (a *application) run(c *call, arrays int) {
	if !c.aligned(arrays) {
		return
	}
	l := &c.lists[0]
	results, ok := a.results(c, arrays)
	if !ok {
		return
	}
	a.nulls = a.nulls.Cleared(c.Rows())
	for _, arg := range c.Args()[:arrays] {
		a.nulls.Or(arg.Nulls)
	}
	for i, elements := range []*vector.Vector{l.elements(), results} {
		if a.arrays[i].SetLists(l.Offsets, elements); a.nulls.Any() {
			a.arrays[i].Nulls = a.nulls
		}
	}
	if a.finish == nil {
		c.give(&a.arrays[1])
		return
	}
	a.finish.SetGuard(c.Guard())
	finished, err := a.finish.Run([]*vector.Vector{&a.arrays[0], &a.arrays[1]}[2-a.operands:], c.Rows(), c.Live())
	if err != nil {
		c.FailWithin(err, func(row int) int { return row })
		return
	}
	c.give(finished)
}

// results returns the body's value for each element.
func (a *application) results(c *call, arrays int) (_ *vector.Vector, ok bool) {
	l, all := &c.lists[0], &c.builders[0]
	total, guard := l.Total(), c.Guard().OrOwn()
	if !c.AffordElements(total) {
		return nil, false
	}
	if len(c.params) > arrays {
		c.origins = l.Origins(c.origins)
	}
	all.Reset(a.class)
	for from := 0; from < total; from += mostAtOnce {
		to := min(from+mostAtOnce, total)
		for i, column := range a.batch.Columns {
			if i < arrays {
				column.Slice(c.lists[i].elements(), from, to)
			} else {
				column.Refer(c.Args()[i], c.origins[from:to])
			}
		}
		a.batch.Len = to - from
		v, err := a.evaluate(&a.batch, guard)
		if err == nil && a.batch.Len == total {
			return v, true
		}
		if err == nil {
			err = cmp.Or(guard.Append(all, v, &c.encoded), guard.Poll())
		}
		if err != nil {
			c.FailWithin(err, func(element int) int { return l.RowOf(from + element) })
			return nil, false
		}
	}
	return all.View(), true
}
