// Package aggregate declares the aggregate functions and holds their running states.
//
// A state covers all groups of one function, in arrays indexed by group number.
package aggregate

import (
	"cmp"
	"strings"

	"tidemark/internal/function"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// Function is an aggregate resolved for the types of its arguments.
type Function struct {
	Name string
	// Params holds the types to which the caller casts the arguments.
	Params []types.Type
	Result types.Type
	// Nullable is false when the result is never NULL, even over no rows.
	Nullable bool
	// Distinct tells the caller to pass each combination of arguments once per group. It is false
	// where repeats make no difference, whatever the call said.
	Distinct bool
	// Sums tells that the function totals its argument, which a count of rows can then share.
	Sums bool
	// Counts tells that the function asks only whether its arguments are NULL.
	Counts bool
	// Compact tells that a group's state does not grow with its rows, nor depend on their order. Such
	// a state can be merged with itself, which takes the pairs of groups one after another.
	Compact bool
	// Packer, if set, names the scalar function through which the caller passes the arguments, to make
	// one of them that is never NULL. That is how a function keeps NULLs.
	Packer string

	// ordered says that a call may have an ORDER BY.
	ordered bool
	// configure, if set, takes the values of the arguments that must be constants.
	configure func(constants []*types.Value) error
	newState  func() State
	origin    Origin
}

// Origin is all that a Function was made from, so that another node can make an equal one.
type Origin struct {
	Name     string
	Args     []types.Type
	Distinct bool
	// The rest is what Configure found and was given, if it was called.
	Configured bool
	Params     []types.Type
	Constants  []*types.Value
	SortKeys   int
}

// Origin returns what f was made from.
func (f *Function) Origin() Origin { return f.origin }

// Resolve makes the function again.
func (o Origin) Resolve() (*Function, error) {
	f, err := Resolve(o.Name, o.Args, o.Distinct)
	if err != nil || !o.Configured {
		return f, err
	}
	f.Params = o.Params
	return f, f.Configure(o.Constants, o.SortKeys)
}

// Configure completes the function before its first state is made. constants holds the value of
// each argument, in the type of its parameter, or nil where it is not a constant. After its
// arguments the function will be given sortKeys strings, from function.SortKey.
func (f *Function) Configure(constants []*types.Value, sortKeys int) error {
	if sortKeys > 0 && !f.ordered {
		return sqlerr.New(sqlerr.Unsupported, "function %s does not take ORDER BY", f.Name)
	}
	f.origin.Configured, f.origin.Params, f.origin.Constants, f.origin.SortKeys = true, f.Params, constants, sortKeys
	for range sortKeys {
		f.Params = append(f.Params, stringType)
	}
	if f.configure == nil {
		return nil
	}
	return f.configure(constants)
}

// needsConstant refuses an argument that is not the constant described.
func (f *Function) needsConstant(description string) error {
	return sqlerr.New(sqlerr.General, "function %s takes a constant %s", f.Name, description)
}

// NewState returns a state with no groups.
func (f *Function) NewState() State { return f.newState() }

// Renew is NewState, in the memory of a state that is done with if it can be. That may be nil.
func (f *Function) Renew(done State) State {
	if state, ok := done.(renewable); ok {
		state.renew()
		return done
	}
	return f.newState()
}

// GroupSize returns the bytes that a state needs for a group before it has rows.
func (f *Function) GroupSize() int {
	state := f.NewState()
	empty := state.Size()
	state.Grow(1)
	return state.Size() - empty
}

// declaration describes one aggregate function.
type declaration struct {
	function.Doc
	resolve resolver
}

// declare declares a function whose names are separated by spaces.
func declare(names, signature, summary, example, gives string, resolve resolver) declaration {
	return declaration{function.NewDoc(names, signature, summary, example, gives), resolve}
}

// resolver returns nil if its function does not take such arguments.
type resolver func(args []types.Type, distinct bool) *Function

// Docs returns the description of every aggregate function. An example is an expression over ten
// rows, in which the column number holds 0 to 9.
func Docs() []function.Doc {
	docs := make([]function.Doc, len(declarations))
	for i, d := range declarations {
		docs[i] = d.Doc
	}
	return docs
}

var byName = func() map[string]*declaration {
	index := make(map[string]*declaration)
	for i, d := range declarations {
		for _, name := range d.Names {
			index[name] = &declarations[i]
		}
	}
	return index
}()

// Exists reports whether name, in any case, is an aggregate function.
func Exists(name string) bool { return byName[strings.ToLower(name)] != nil }

// Resolve chooses the form of a function for its arguments. count(*) has none.
func Resolve(name string, args []types.Type, distinct bool) (*Function, error) {
	name = strings.ToLower(name)
	d := byName[name]
	if d == nil {
		return nil, sqlerr.New(sqlerr.UnknownFunction, "unknown aggregate function %s", name)
	}
	f := d.resolve(args, distinct)
	if f == nil {
		given := make([]string, len(args))
		for i, arg := range args {
			given[i] = arg.String()
		}
		expected := function.ExpectedTypes(args, func(trial []types.Type) []types.Type {
			if taken := d.resolve(trial, distinct); taken != nil {
				return taken.Params
			}
			return nil
		})
		return nil, sqlerr.New(sqlerr.General, "function %s does not take the arguments (%s): it takes %s%s",
			name, strings.Join(given, ", "), d.Signature, expected)
	}
	f.Name, f.origin = cmp.Or(f.Name, d.Names[0]), Origin{Name: name, Args: args, Distinct: distinct}
	_, f.Compact = f.NewState().(compactState)
	return f, nil
}
