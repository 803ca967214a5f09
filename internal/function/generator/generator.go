// Package generator declares the functions of LATERAL VIEW, which give rows for each row.
package generator

import (
	"slices"
	"strings"

	"tidemark/internal/function"
	"tidemark/internal/function/pattern"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/types/nested"
	"tidemark/internal/types/sketch"
	"tidemark/internal/vector"
)

// Function is a generator resolved for the types of its arguments.
type Function struct {
	Name string
	// Args holds the types that it was resolved for.
	Args []types.Type
	// Params holds the types to which the caller casts the arguments.
	Params  []types.Type
	Results []types.Type
	// Outer says that arguments which give no row give one of NULLs.
	Outer bool
	// Unnests says that the function is applied by an Unnester, and not by Generate.
	Unnests bool

	positions, spreads bool
	generate           func(c *Call) error
}

// Call is the application of a function to the rows of batches, by one goroutine.
type Call struct {
	Args []*vector.Vector
	Row  int
	// Out has a builder for each result. Emit is called after each row that is added to them, and
	// may empty them.
	Out  []vector.Builder
	Emit func() error
}

// Generate adds the rows for c.Row. NULL arguments give none. Outer is left to the caller.
func (f *Function) Generate(c *Call) error {
	for _, arg := range c.Args {
		if arg.IsNull(c.Row) {
			return nil
		}
	}
	return f.generate(c)
}

// RowsFor returns how many rows a first argument gives, where that is plain to see.
func (f *Function) RowsFor(first types.Value) (rows int64, known bool) {
	switch f.Params[0].Kind {
	case types.BigInt:
		return int64(first.Int.Lo), true
	case types.Array:
		for range nested.Elements([]byte(first.Bytes)) {
			rows++
		}
		return rows, true
	}
	return 0, false
}

func (c *Call) bytes(arg int) []byte { return c.Args[arg].Bytes(c.Row) }

type declaration struct {
	function.Doc
	resolve func(args []types.Type) Function
}

const outerSuffix = "_outer"

// declare is for a function whose types depend on its first argument at most.
func declare(name, signature, summary, example, gives string, resolve func(types.Type) Function) declaration {
	return declareOver(name, signature, summary, example, gives, func(args []types.Type) Function {
		return resolve(append(slices.Clip(args), types.Type{})[0])
	})
}

func declareOver(name, signature, summary, example, gives string, resolve func([]types.Type) Function) declaration {
	return declaration{function.NewDoc(name+" "+name+outerSuffix, signature, summary, example, gives), resolve}
}

func describe(generate func(*Call) error, params []types.Type, results ...types.Type) Function {
	return Function{Params: params, Results: results, generate: generate}
}

var (
	intType    = types.Of(types.Int)
	bigintType = types.Of(types.BigInt)
	stringType = types.Of(types.String)
)

var declarations = slices.Concat(plainDeclarations, jsonDeclarations)

var plainDeclarations = []declaration{
	declareOver("explode", "(array, ...)",
		"Each element, with a column for each array; the shorter ones give NULL. With a name for each field, STRUCTs give their fields.",
		"explode([4, NULL]) t AS x", "4, NULL", unnesting(types.Array, false)),
	declareOver("posexplode", "(array, ...)", "The position of each element, from 0, and the element.",
		"posexplode(['ebb', 'flood']) t AS i, x", "0 ebb, 1 flood", unnesting(types.Array, true)),
	declareOver("explode_map", "(map)", "Each key and its value.", "explode_map({'ebb': 2, 'flood': 7}) t AS k, v", "ebb 2, flood 7",
		unnesting(types.Map, false)),
	declare("explode_split", "(text, separator)", "Each part, or each character if the separator is empty. An empty text is one part.",
		"explode_split('ebb/flood', '/') t AS x", "ebb, flood", func(types.Type) Function {
			return describe(explodeSplit, []types.Type{stringType, stringType}, stringType)
		}),
	declare("explode_numbers", "(n)", "0 to n - 1.", "explode_numbers(3) t AS x", "0, 1, 2", func(types.Type) Function {
		return describe(explodeNumbers, []types.Type{bigintType}, bigintType)
	}),
	declare("explode_bitmap", "(bitmap)", "Each member.", "explode_bitmap(bitmap_from_string('9,2')) t AS x", "2, 9",
		func(types.Type) Function {
			return describe(explodeBitmap, []types.Type{types.Of(types.Bitmap)}, types.Of(types.LargeInt))
		}),
}

// Docs returns the description of every generator. An example is what follows LATERAL VIEW.
func Docs() []function.Doc {
	docs := make([]function.Doc, len(declarations))
	for i, d := range declarations {
		docs[i] = d.Doc
	}
	return docs
}

func find(name string) int {
	return slices.IndexFunc(declarations, func(d declaration) bool { return slices.Contains(d.Names, name) })
}

// Exists reports whether a generator has this lower-case name.
func Exists(name string) bool { return find(name) >= 0 }

// Resolve chooses the form of the generator with this lower-case name for its arguments.
func Resolve(name string, args []types.Type) (*Function, error) {
	at := find(name)
	if at < 0 {
		return nil, sqlerr.New(sqlerr.General, "function %s cannot stand after LATERAL VIEW", name)
	}
	f := declarations[at].resolve(args)
	if !slices.EqualFunc(args, f.Params, converts) {
		return nil, sqlerr.New(sqlerr.General, "function %s does not take the arguments %v: it takes %s", name, args, declarations[at].Signature)
	}
	f.Name, f.Args, f.Outer = name, args, strings.HasSuffix(name, outerSuffix)
	return &f, nil
}

func converts(arg, param types.Type) bool {
	if arg.Kind.IsDocument() || param.Kind.IsDocument() {
		return !arg.Kind.IsSketch() && !param.Kind.IsSketch() && !param.Kind.IsNested()
	}
	return arg.Kind == types.Null || arg.Kind == param.Kind || (arg.Kind.IsScalar() && param.Kind.IsScalar())
}

func explodeSplit(c *Call) error {
	if len(c.bytes(0)) == 0 {
		c.Out[0].AppendBytes(nil)
		return c.Emit()
	}
	for part := range pattern.Parts(c.bytes(0), c.bytes(1)) {
		c.Out[0].AppendBytes(part)
		if err := c.Emit(); err != nil {
			return err
		}
	}
	return nil
}

func explodeNumbers(c *Call) error {
	for n := range int64(c.Args[0].Wide(c.Row).Lo) {
		c.Out[0].AppendWide(types.Int128From(n))
		if err := c.Emit(); err != nil {
			return err
		}
	}
	return nil
}

func explodeBitmap(c *Call) error {
	var set sketch.Bitmap
	if err := set.Merge(c.bytes(0)); err != nil {
		return err
	}
	for n := range set.All() {
		c.Out[0].AppendWide(types.Int128{Lo: n})
		if err := c.Emit(); err != nil {
			return err
		}
	}
	return nil
}
