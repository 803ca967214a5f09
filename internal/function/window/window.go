// Package window declares the functions that stand only before OVER. Any aggregate may stand there
// too. The executor computes both.
package window

import (
	"slices"
	"strings"

	"tidemark/internal/function"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// Kind says what a function computes.
type Kind uint8

// The kinds. Only FirstValue, LastValue and NthValue depend on the frame.
const (
	RowNumber Kind = iota
	Rank
	DenseRank
	PercentRank
	CumeDist
	Ntile
	Lag
	Lead
	FirstValue
	LastValue
	NthValue
	UniqueVerdict
	UniqueWinner
)

// The results of UniqueVerdict. A row with one of the last two loses.
const (
	First         = "first"
	NewerSequence = "newer sequence"
	Tie           = "tie"
	Late          = "late"
	Deleted       = "deleted"
)

// Function is a window function resolved for its arguments.
type Function struct {
	Name string
	Kind Kind
	// Params holds the types to which the caller casts the arguments, one for each.
	Params []types.Type
	Result types.Type
	// Nullable is false when the result is never NULL.
	Nullable bool
	// Inputs lists the arguments that are read row by row: a value, and then its default. The others
	// are constants, which N and SkipNulls hold.
	Inputs []int
	// N is the buckets of Ntile, the offset of Lag and Lead, or the position of NthValue from 1.
	N         int64
	SkipNulls bool
}

// declaration describes one window function.
type declaration struct {
	function.Doc
	kind Kind
	// fewest and most bound the number of arguments.
	fewest, most int
}

func declare(names, signature, summary, example, gives string, kind Kind, fewest, most int) declaration {
	return declaration{function.NewDoc(names, signature, summary, example, gives), kind, fewest, most}
}

// Docs returns the description of every window function. An example is an expression over four
// rows, in which the column number holds 0 to 3, and it gives a value for each.
func Docs() []function.Doc {
	docs := make([]function.Doc, len(declarations))
	for i, d := range declarations {
		docs[i] = d.Doc
	}
	return docs
}

func find(name string) *declaration {
	for i := range declarations {
		if slices.ContainsFunc(declarations[i].Names, func(known string) bool { return strings.EqualFold(known, name) }) {
			return &declarations[i]
		}
	}
	return nil
}

// Exists reports whether name, in any case, is a window function that is not an aggregate.
func Exists(name string) bool { return find(name) != nil }

// Resolve chooses the form of a function for its arguments. constants[i] is the value of argument
// i, or nil if that is not a constant.
func Resolve(name string, args []types.Type, constants []*types.Value) (*Function, error) {
	d := find(name)
	if d == nil {
		return nil, sqlerr.New(sqlerr.UnknownFunction, "unknown window function %s", name)
	}
	if len(args) < d.fewest || len(args) > d.most {
		return nil, sqlerr.New(sqlerr.General, "function %s does not take %d arguments: it takes %s", d.Names[0], len(args), d.Signature)
	}
	f := &Function{Name: d.Names[0], Kind: d.kind, Params: slices.Clone(args), Result: types.Of(types.BigInt), N: 1}
	if err := f.readArguments(constants); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *Function) readArguments(constants []*types.Value) error {
	switch f.Kind {
	case RowNumber, Rank, DenseRank:
		return nil
	case PercentRank, CumeDist:
		f.Result = types.Of(types.Double)
		return nil
	case Ntile:
		return f.readCount(0, constants[0], 1)
	case UniqueVerdict, UniqueWinner:
		return f.readSequence()
	}
	f.Result, f.Nullable, f.Inputs = f.Params[0], true, []int{0}
	switch {
	case len(f.Params) == 1:
		return nil
	case f.Kind == NthValue:
		return f.readCount(1, constants[1], 1)
	case f.Kind == FirstValue || f.Kind == LastValue:
		return f.readSkipNulls(constants[1])
	case len(f.Params) == 3:
		common, err := function.CommonType(f.Params[0], f.Params[2])
		if err != nil {
			return err
		}
		f.Params[0], f.Params[2], f.Result, f.Inputs = common, common, common, []int{0, 2}
	}
	return f.readCount(1, constants[1], 0)
}

func (f *Function) readSequence() error {
	if f.Result = types.Of(types.Boolean); f.Kind == UniqueVerdict {
		f.Result, f.Params[0] = types.Of(types.Varchar), types.Of(types.Boolean)
	}
	for i, param := range f.Params {
		if kind := param.Kind; !kind.IsInteger() && !kind.IsDate() && kind != types.Boolean {
			return sqlerr.New(sqlerr.General, "argument %d of %s must be an integer, a DATE or a DATETIME, not %s", i+1, f.Name, param)
		}
		f.Inputs = append(f.Inputs, i)
	}
	return nil
}

func (f *Function) readCount(position int, constant *types.Value, least int64) error {
	if constant != nil && !constant.Null && f.Params[position].Kind.IsInteger() {
		if n, fits := constant.Int.Int64(); fits && n >= least {
			f.N = n
			return nil
		}
	}
	return sqlerr.New(sqlerr.General, "argument %d of %s must be a constant BIGINT of at least %d", position+1, f.Name, least)
}

func (f *Function) readSkipNulls(constant *types.Value) error {
	if kind := f.Params[1].Kind; constant != nil && !constant.Null && (kind == types.Boolean || kind.IsInteger()) {
		if n, fits := constant.Int.Int64(); fits && (n == 0 || n == 1) {
			f.SkipNulls = n == 1
			return nil
		}
	}
	return sqlerr.New(sqlerr.General, "argument 2 of %s must be TRUE or FALSE", f.Name)
}
