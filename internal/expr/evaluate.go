package expr

import (
	"errors"
	"fmt"
	"slices"

	"tidemark/internal/function"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// input is the batch under evaluation.
type input struct {
	rows    int
	columns []*vector.Vector
	load    func(position int) (*vector.Vector, error) // if set, it replaces columns
	serial  uint64                                     // changes with each batch, or piece of one
	guard   *function.Guard
}

func (in *input) set(batch *vector.Batch) {
	*in = input{rows: batch.Len, columns: batch.Columns, serial: in.serial + 1, guard: in.guard}
}

// A node computes a value for every row. Only those in live, where nil stands for all, need be
// right or may fail. The result stays valid until the node's next call.
type node interface {
	eval(in *input, live vector.Mask) (*vector.Vector, error)
}

// Evaluator computes one expression.
type Evaluator struct {
	root node
	in   input
}

// Compile prepares e for batches whose i-th column is layout[i].
func Compile(e Expr, layout []ColumnID) *Evaluator {
	c := compiler{layout: layout}
	return &Evaluator{root: c.value(e)}
}

// Under puts e under a guard, within whose InPieces it must then be evaluated.
func (e *Evaluator) Under(guard *function.Guard) *Evaluator {
	e.in.guard = guard
	return e
}

// Eval returns the value for each row of batch; it is unspecified at dead rows. The vector is
// valid until the next call, while the batch is.
func (e *Evaluator) Eval(batch *vector.Batch) (*vector.Vector, error) {
	e.in.set(batch)
	return e.root.eval(&e.in, batch.Live)
}

// Value computes an expression that uses no column.
func Value(e Expr) (value types.Value, err error) {
	if c, ok := e.(*Constant); ok {
		return c.Value, nil
	}
	err = function.GuardConstant(func(guard *function.Guard) error {
		v, err := Compile(e, nil).Under(guard).Eval(&vector.Batch{Len: 1})
		if err == nil {
			value = v.Value(0)
		}
		return err
	})
	return value, err
}

// Projection computes several expressions, and what they have in common only once.
type Projection struct {
	roots   []node
	results []*vector.Vector
	in      input
	steps   int
}

// CompileProjection prepares exprs for batches whose i-th column is layout[i].
func CompileProjection(exprs []Expr, layout []ColumnID) *Projection {
	return compileProjection(exprs, layout, (*compiler).value)
}

func compileProjection(exprs []Expr, layout []ColumnID, compile func(*compiler, Expr) node) *Projection {
	c := compiler{layout: layout, sharing: true}
	p := &Projection{roots: make([]node, len(exprs)), results: make([]*vector.Vector, len(exprs))}
	for i, e := range exprs {
		p.roots[i] = compile(&c, e)
	}
	p.steps = c.steps
	return p
}

// Steps returns how many of its operations own a vector.
func (p *Projection) Steps() int { return p.steps }

// Under is as Evaluator.Under.
func (p *Projection) Under(guard *function.Guard) *Projection {
	p.in.guard = guard
	return p
}

// Eval is Evaluator.Eval for each expression.
func (p *Projection) Eval(batch *vector.Batch) ([]*vector.Vector, error) {
	p.in.set(batch)
	return p.results, evalAll(p.roots, p.results, &p.in, batch.Live)
}

func evalAll(nodes []node, results []*vector.Vector, in *input, live vector.Mask) error {
	for i, n := range nodes {
		var err error
		if results[i], err = n.eval(in, live); err != nil {
			return err
		}
	}
	return nil
}

// Filter finds the rows for which a BOOLEAN expression is true.
type Filter struct {
	root        predicate
	mask, piece vector.Mask
	in          input
	steps       int
	// joined and slices serve a batch that is taken in slices.
	joined, sliceLive vector.Mask
	slices            []*vector.Vector
}

// CompileFilter prepares e for batches whose i-th column is layout[i].
func CompileFilter(e Expr, layout []ColumnID) *Filter {
	c := compiler{layout: layout}
	root := c.predicate(e)
	return &Filter{root: root, steps: c.steps}
}

// Steps is as Projection.Steps.
func (f *Filter) Steps() int { return f.steps }

// Under puts f under a guard of its own. The filter takes each batch in pieces by itself.
func (f *Filter) Under(guard *function.Guard) *Filter {
	f.in.guard = guard
	return f
}

// Apply returns the live rows of batch that pass. The caller may change the mask until the next
// call.
func (f *Filter) Apply(batch *vector.Batch) (vector.Mask, error) {
	f.in.set(batch)
	return f.apply(batch.Live)
}

// ApplyLazy is Apply for columns that cost something to get. It asks for one, perhaps more than
// once, only when rows have passed the tests before it.
func (f *Filter) ApplyLazy(rows int, live vector.Mask, column func(position int) (*vector.Vector, error)) (vector.Mask, error) {
	f.in = input{rows: rows, load: column, serial: f.in.serial + 1, guard: f.in.guard}
	return f.apply(live)
}

func (f *Filter) apply(live vector.Mask) (vector.Mask, error) {
	if f.steps <= wholeBatchSteps || f.in.rows <= RowsAtOnce(f.steps) {
		return f.applyAtOnce(live)
	}
	whole, from := f.in, 0
	f.in.load = func(position int) (*vector.Vector, error) {
		column, err := columnNode(position).eval(&whole, nil)
		if err != nil {
			return nil, err
		}
		for len(f.slices) <= position {
			f.slices = append(f.slices, new(vector.Vector))
		}
		f.slices[position].Slice(column, from, from+f.in.rows)
		return f.slices[position], nil
	}
	f.joined = f.joined.CopyOfLive(live, whole.rows)
	for ; from < whole.rows; from += f.in.rows {
		f.in.rows = min(RowsAtOnce(f.steps), whole.rows-from)
		if f.sliceLive = f.sliceLive.Slice(f.joined, from, from+f.in.rows); !f.sliceLive.Any() {
			continue
		}
		passed, err := f.applyAtOnce(f.sliceLive)
		if failure, ok := errors.AsType[*function.RowError](err); ok {
			failure.Row += from
		}
		if err != nil {
			return nil, err
		}
		copy(f.joined[from/maskWordRows:], passed)
	}
	return f.joined, nil
}

func (f *Filter) applyAtOnce(live vector.Mask) (vector.Mask, error) {
	first := true
	err := f.in.guard.InPieces(f.in.rows, live, func(live vector.Mask) error {
		f.in.serial++
		if first {
			f.mask = f.mask.CopyOfLive(live, f.in.rows)
			err := f.root.narrow(&f.in, f.mask, nil)
			first = err != nil
			return err
		}
		f.piece = f.piece.CopyOfLive(live, f.in.rows)
		if err := f.root.narrow(&f.in, f.piece, nil); err != nil {
			return err
		}
		f.mask.Or(f.piece)
		return nil
	})
	if first { // no row was live
		f.mask = f.mask.Cleared(f.in.rows)
	}
	return f.mask, err
}

// maxSteps bounds the nodes of one evaluator that own full-size vectors, and so its memory.
const maxSteps = 4096

const wholeBatchSteps, maskWordRows = 64, 64

// RowsAtOnce returns how many rows so many operations may take, in whole words of a mask, for their vectors to stay small.
func RowsAtOnce(steps int) int {
	return max(vector.BatchRows*wholeBatchSteps/steps/maskWordRows, 1) * maskWordRows
}

type compiler struct {
	layout []ColumnID
	steps  int
	// sharing is set while the nodes being compiled all get the batch's own live mask.
	sharing bool
	common  []*commonValue
	draws   map[*function.Bound]node
}

// step counts a node that owns vectors. Past the limit it fails the statement, through
// sqlerr.Recover.
func (c *compiler) step() {
	if c.steps++; c.steps > maxSteps {
		panic(sqlerr.New(sqlerr.Unsupported, "the expressions of one clause exceed the limit of %d operations", maxSteps))
	}
}

// conditionally stops the sharing of nodes until the returned function is called.
func (c *compiler) conditionally() (restore func()) {
	sharing := c.sharing
	c.sharing = false
	return func() { c.sharing = sharing }
}

// anyForm compiles e for a reader that takes Lists and Structs.
func (c *compiler) anyForm(e Expr) node {
	switch e := e.(type) {
	case *Column:
		position := slices.Index(c.layout, e.ID)
		if position < 0 {
			panic(fmt.Sprintf("column %s (%d) is not in the layout", e.Name, e.ID))
		}
		return columnNode(position)
	case *Constant:
		if e.typ.Class() == types.Floating {
			c.step()
		}
		return &constantNode{class: e.typ.Class(), value: e.Value}
	case *Call:
		if e.Function.Volatile {
			return c.draw(e)
		}
	}
	return c.shared(e)
}

// draw compiles a volatile call. BETWEEN, IN and CASE repeat their operand, so each call that was
// written draws once for all the rows of a batch, and its repeats read that.
func (c *compiler) draw(call *Call) node {
	if c.draws == nil {
		c.draws = make(map[*function.Bound]node)
	}
	if c.draws[call.Function] == nil {
		c.draws[call.Function] = &sharedNode{&commonValue{repeats: true}, c.computed(call)}
		if !call.Function.TakesNests { // which may fail, or need pieces
			c.draws[call.Function] = everyRow{c.draws[call.Function]}
		}
	}
	return c.draws[call.Function]
}

// everyRow computes a node that cannot fail at the dead rows too.
type everyRow struct{ inner node }

func (n everyRow) eval(in *input, _ vector.Mask) (*vector.Vector, error) {
	return n.inner.eval(in, nil)
}

func (c *compiler) values(exprs []Expr, anyForm bool) []node {
	nodes := make([]node, len(exprs))
	for i, e := range exprs {
		if anyForm {
			nodes[i] = c.anyForm(e)
		} else {
			nodes[i] = c.value(e)
		}
	}
	return nodes
}

func (c *compiler) computed(e Expr) node {
	c.step()
	if call, ok := e.(*Call); ok {
		return &callNode{
			runner:   call.Function.NewRunner(),
			operands: c.values(call.Args, call.Function.TakesNests),
			args:     make([]*vector.Vector, len(call.Args)),
		}
	}
	defer c.conditionally()()
	switch e := e.(type) {
	case *Case:
		return c.caseNode(e)
	case *Coalesce:
		return newChoice(e.Type(), nil, c.values(e.Operands, true))
	default:
		return &truthNode{test: c.predicate(e)}
	}
}

type columnNode int

func (position columnNode) eval(in *input, _ vector.Mask) (*vector.Vector, error) {
	if in.load != nil {
		return in.load(int(position))
	}
	return in.columns[position], nil
}

type constantNode struct {
	class  types.Class
	value  types.Value
	filled bool
	out    vector.Vector
}

func (n *constantNode) eval(in *input, _ vector.Mask) (*vector.Vector, error) {
	switch {
	case n.filled && n.out.Len == in.rows:
	case n.filled && n.out.IsConst(): // keeps the dictionary, and what is cached under it
		if n.out.Len = in.rows; n.value.Null {
			n.out.OwnNulls().Invert(in.rows)
		}
	default:
		n.out.SetConst(n.class, n.value, in.rows)
		n.filled = true
	}
	return &n.out, nil
}

type callNode struct {
	runner   *function.Runner
	operands []node
	args     []*vector.Vector
}

func (n *callNode) eval(in *input, live vector.Mask) (*vector.Vector, error) {
	if err := evalAll(n.operands, n.args, in, live); err != nil {
		return nil, err
	}
	n.runner.SetGuard(in.guard)
	return n.runner.Run(n.args, in.rows, live)
}

// truthNode gives a predicate's value as a BOOLEAN.
type truthNode struct {
	test           predicate
	truth, unknown vector.Mask
	out            vector.Vector
}

func (n *truthNode) eval(in *input, live vector.Mask) (*vector.Vector, error) {
	n.truth, n.unknown = n.truth.CopyOfLive(live, in.rows), n.unknown.Cleared(in.rows)
	if err := n.test.narrow(in, n.truth, n.unknown); err != nil {
		return nil, err
	}
	n.out.SetFlags(n.truth, in.rows)
	if n.unknown.Any() {
		n.out.Nulls = n.unknown
	}
	return &n.out, nil
}
