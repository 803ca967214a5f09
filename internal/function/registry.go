// Package function holds the scalar functions, the operators and the casts.
//
// Binding one to the types of its arguments gives a Bound, and a Runner applies a Bound to
// vectors. The Runner and the adapters in frame.go deal with NULLs, dead rows, constants and
// dictionaries, so that each function is only its own logic.
package function

import (
	"errors"
	"slices"
	"strings"
	"time"

	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// Env is what a statement fixes for its functions.
type Env struct {
	Now        time.Time // in the session's zone
	StrictCast bool      // text that does not convert is an error, and not NULL
}

// Arg is what is known of an argument when a call is bound.
type Arg struct {
	Type     types.Type
	Constant *types.Value // nil unless it is one
}

// Bound is a function with settled types. It is immutable.
type Bound struct {
	Name string
	// Params are the types to which the caller must cast the arguments.
	Params []types.Type
	Result types.Type
	// Strict says that a NULL argument gives NULL, and MakesNulls that other arguments can.
	Strict, MakesNulls bool
	CanFail            bool
	// Infix says that Name is an operator.
	Infix bool
	// Volatile says that the result is not settled by the arguments: each row draws its own.
	Volatile bool
	// Zoned says that the result may depend on the session's time zone.
	Zoned bool
	// Rises says that the result never falls as the date or time at position RisesWith grows.
	Rises     bool
	RisesWith int
	// TakesNests says that nested arguments may be vector.Lists or vector.Structs. Any function may give those.
	TakesNests bool
	// Lambda, if not nil, was the first argument as the call was written.
	Lambda Lambda

	cheap     bool     // faster than looking its results up in a table
	castMode  CastMode // tells casts between the same types apart
	newKernel func() kernel
	origin    Origin
}

// Same reports whether b and other compute the same thing within one time zone.
func (b *Bound) Same(other *Bound) bool {
	if b.Volatile {
		return b == other
	}
	if b.Lambda != nil && !b.Lambda.Same(other.Lambda) || b.Lambda == nil && other.Lambda != nil {
		return false
	}
	return b.Name == other.Name && b.Result == other.Result && b.castMode == other.castMode && b.CanFail == other.CanFail
}

// Doc describes a function to its users.
type Doc struct {
	Names     []string
	Signature string
	Summary   string
	Example   string // an expression
	Gives     string // the text of its value, in UTC
}

// NewDoc describes a function whose names are separated by spaces.
func NewDoc(names, signature, summary, example, gives string) Doc {
	return Doc{strings.Fields(names), signature, summary, example, gives}
}

// definition declares a function. The conditional forms have no binder: they choose what to
// evaluate, so package expr builds them as nodes of its own.
type definition struct {
	Doc
	bind binder
}

func define(names, signature, summary, example, gives string, bind binder) definition {
	return definition{NewDoc(names, signature, summary, example, gives), bind}
}

// Family is a group of functions in the manual.
type Family struct {
	Title string
	Docs  []Doc
}

type family struct {
	title       string
	definitions []definition
}

var (
	families = []family{
		{"Conditions", conditionalFunctions},
		{"Strings", slices.Concat(stringFunctions, searchFunctions)},
		{"Regular expressions", regexpFunctions},
		{"Text search", textSearchFunctions},
		{"Encodings", encodingFunctions},
		{"Hashes", hashFunctions},
		{"Numbers", slices.Concat(mathFunctions, randomFunctions)},
		{"Dates and times", slices.Concat(presentFunctions, clockFunctions, dateFunctions, calendarFunctions, dateFormatFunctions)},
		{"Date arithmetic", slices.Concat(intervalFunctions(), roundingFunctions())},
		{"BITMAP and HLL", sketchFunctions},
		{"Partitions", partitionFunctions},
	}
	catalogue = func() (all []definition) {
		for _, family := range families {
			all = append(all, family.definitions...)
		}
		return all
	}()
	binders = func() map[string]binder {
		byName := make(map[string]binder)
		for _, d := range catalogue {
			for _, name := range d.Names {
				byName[name] = d.bind
			}
		}
		return byName
	}()
)

// Families returns the description of every scalar function, by family.
func Families() []Family {
	described := make([]Family, len(families))
	for i, family := range families {
		described[i].Title = family.title
		for _, d := range family.definitions {
			described[i].Docs = append(described[i].Docs, d.Doc)
		}
	}
	return described
}

// Docs returns the description of every scalar function.
func Docs() (docs []Doc) {
	for _, family := range Families() {
		docs = append(docs, family.Docs...)
	}
	return docs
}

// Exists reports whether a scalar function has this lower-case name.
func Exists(name string) bool {
	_, found := binders[name]
	return found
}

// Resolve binds a call of the function with this lower-case name.
func Resolve(env Env, name string, args []Arg) (*Bound, error) {
	bind, found := binders[name]
	if !found {
		return nil, sqlerr.New(sqlerr.UnknownFunction, "unknown function %s", name)
	}
	if bind == nil {
		return nil, argumentError(name, args, "")
	}
	return resolve(fromName, env, name, args, bind)
}

// binding is a Bound in the making.
type binding struct {
	*Bound
	env  Env
	args []Arg
}

// zone returns the session's, on which the call then depends.
func (b *binding) zone() *time.Location {
	b.Zoned = true
	return b.env.Now.Location()
}

// A binder settles the types and the kernel of a call. Params start as the arguments' own types.
type binder func(b *binding) error

// errArguments is a binder's way to refuse the number or the types of its arguments.
var errArguments = errors.New("wrong arguments")

func resolve(kind OriginKind, env Env, name string, args []Arg, bind binder) (*Bound, error) {
	bound, err := tryBinding(env, name, args, bind)
	if errors.Is(err, errArguments) {
		return nil, argumentError(name, args, expectedByBinder(env, name, args, bind))
	}
	if err == nil {
		bound.origin = Origin{Kind: kind, Env: env, Name: name, Args: args}
	}
	return bound, err
}

func tryBinding(env Env, name string, args []Arg, bind binder) (*Bound, error) {
	b := binding{&Bound{Name: name, Params: make([]types.Type, len(args)), Strict: true}, env, args}
	for i, arg := range args {
		b.Params[i] = arg.Type
	}
	err := bind(&b)
	for i, param := range b.Params {
		// Only CAST and INSERT turn a nested value into its text.
		if arg := args[i].Type; err == nil && (!castable(arg, param) || (arg.Kind.IsNested() && arg.Kind != param.Kind && !param.Kind.IsDocument())) {
			err = errArguments
		}
	}
	if err != nil {
		return nil, err
	}
	return b.Bound, nil
}

// The types that most signatures use.
var (
	booleanType = types.Of(types.Boolean)
	intType     = types.Of(types.Int)
	bigintType  = types.Of(types.BigInt)
	largeType   = types.Of(types.LargeInt)
	doubleType  = types.Of(types.Double)
	stringType  = types.Of(types.String)
	dateType    = types.Of(types.Date)
)

// A trait is something that a function tells the planner about itself.
type trait uint8

const (
	makesNulls trait = 1 << iota
	canFail
	seesNulls // its kernel is given NULL arguments
	cheap
	volatile
	rises // with its first argument
)

func (b *binding) has(traits trait) {
	b.MakesNulls = b.MakesNulls || traits&makesNulls != 0
	b.CanFail = b.CanFail || traits&canFail != 0
	b.Strict = b.Strict && traits&seesNulls == 0
	b.Volatile = b.Volatile || traits&volatile != 0
	b.Rises = b.Rises || traits&rises != 0
	b.cheap = b.cheap || traits&cheap != 0
}

// constantInt returns an argument that is a constant integer.
func (b *binding) constantInt(arg int) (int64, bool) {
	a := b.args[arg]
	if a.Constant == nil || a.Constant.Null || !a.Type.Kind.IsInteger() {
		return 0, false
	}
	return a.Constant.Int.Int64()
}

// constantText returns an argument that is a constant string, or "".
func (b *binding) constantText(arg int) string {
	if a := b.args[arg]; a.Constant != nil && a.Type.Kind.IsString() {
		return a.Constant.Bytes
	}
	return ""
}

// isNull reports whether an argument is the constant NULL.
func (b *binding) isNull(arg int) bool {
	return b.args[arg].Constant != nil && b.args[arg].Constant.Null
}

// returns completes the binding with a kernel that keeps no state.
func (b *binding) returns(result types.Type, k kernel) error {
	b.Result, b.newKernel = result, func() kernel { return k }
	return nil
}

// signature describes a function whose types do not depend on its arguments.
type signature struct {
	params   []types.Type
	required int  // how many may not be left out
	variadic bool // the last may repeat
	traits   trait
}

func takes(params ...types.Type) signature { return signature{params: params, required: len(params)} }

func (s signature) orOneFewer() signature {
	s.required--
	return s
}

func (s signature) orMore() signature {
	s.variadic = true
	return s
}

func (s signature) with(traits trait) signature {
	s.traits = traits
	return s
}

// gives returns the binder for a kernel that keeps no state.
func (s signature) gives(result types.Type, k kernel) binder {
	return s.givesWithState(result, func() kernel { return k })
}

func (s signature) givesWithState(result types.Type, newKernel func() kernel) binder {
	return func(b *binding) error {
		if len(b.args) < s.required || (len(b.args) > len(s.params) && !s.variadic) {
			return errArguments
		}
		for i, arg := range b.args {
			if param := s.params[min(i, len(s.params)-1)]; !standsFor(arg.Type, param) {
				b.Params[i] = param
			}
		}
		b.has(s.traits)
		b.Result, b.newKernel = result, newKernel
		return nil
	}
}

// standsFor reports whether every value of type t is, as it stands, a value of type param.
func standsFor(t, param types.Type) bool {
	return (t.Kind.IsString() && param.Kind.IsString()) ||
		(t.Kind >= types.Boolean && t.Kind <= param.Kind && param.Kind.IsInteger())
}
