// Package aggregate declares the aggregate functions and holds their running states.
//
// A state covers all groups of one function, in arrays indexed by group number.
package aggregate

import (
	"slices"
	"strings"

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

	newState func() State
}

// NewState returns a state with no groups.
func (f *Function) NewState() State { return f.newState() }

// Declaration describes one aggregate function.
type Declaration struct {
	// Names holds the function's name and then its aliases.
	Names []string
	Doc   string
	// Example is a query, and Gives the text of its one value.
	Example, Gives string

	resolve resolver
}

// resolver returns nil if its function does not take such arguments.
type resolver func(args []types.Type, distinct bool) *Function

// Declarations lists the aggregate functions.
func Declarations() []Declaration { return slices.Clone(declarations) }

func find(name string) *Declaration {
	for i := range declarations {
		for _, known := range declarations[i].Names {
			if len(known) == len(name) && strings.EqualFold(known, name) {
				return &declarations[i]
			}
		}
	}
	return nil
}

// Exists reports whether name, in any case, is an aggregate function.
func Exists(name string) bool { return find(name) != nil }

// Resolve chooses the form of a function for its arguments. count(*) has none.
func Resolve(name string, args []types.Type, distinct bool) (*Function, error) {
	declaration := find(name)
	if declaration == nil {
		return nil, sqlerr.New(sqlerr.UnknownFunction, "unknown aggregate function %s", name)
	}
	function := declaration.resolve(args, distinct)
	if function == nil {
		names := make([]string, len(args))
		for i, arg := range args {
			names[i] = arg.String()
		}
		return nil, sqlerr.New(sqlerr.General, "function %s does not take the arguments (%s)",
			strings.ToLower(name), strings.Join(names, ", "))
	}
	function.Name = declaration.Names[0]
	return function, nil
}
