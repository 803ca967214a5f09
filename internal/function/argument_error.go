package function

import (
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// argumentError says that a function or an operator does not take such arguments.
func argumentError(name string, args []Arg, expected string) error {
	usage := ""
	for _, d := range catalogue {
		if slices.Contains(d.Names, name) {
			usage = ": it takes " + d.Signature
		}
	}
	return sqlerr.New(sqlerr.General, "%s cannot be applied to (%s)%s%s", name, kindsText(typesOfArgs(args)), usage, expected)
}

func typesOfArgs(args []Arg) []types.Type {
	all := make([]types.Type, len(args))
	for i, arg := range args {
		all[i] = arg.Type
	}
	return all
}

// expectedByBinder is ExpectedTypes for a scalar function. The arguments that keep their types stay constants.
func expectedByBinder(env Env, name string, args []Arg, bind binder) string {
	return ExpectedTypes(typesOfArgs(args), func(offered []types.Type) []types.Type {
		trial := slices.Clone(args)
		for i, t := range offered {
			if t != trial[i].Type {
				trial[i] = Arg{Type: t}
			}
		}
		if bound, err := tryBinding(env, name, trial, bind); err == nil {
			return bound.Params
		}
		return nil
	})
}

// maxSuspects bounds the arguments that ExpectedTypes tries one by one.
const maxSuspects = 8

// standInKinds are what ExpectedTypes offers in place of an argument.
var standInKinds = [...]types.Kind{types.BigInt, types.Double, types.String, types.Date, types.DateTime, types.Bitmap, types.HLL}

// ExpectedTypes says which types would make a refused call right, or nothing if none would. Only a function
// knows its types, so it is asked: with stand-ins for each argument alone, and then for all together.
// paramsFor returns the type to which each argument would be cast, or nil if it refuses them.
func ExpectedTypes(args []types.Type, paramsFor func([]types.Type) []types.Type) string {
	taken := func(from, to int) (names []string) {
		for _, kind := range standInKinds {
			trial := slices.Clone(args)
			for i := from; i < to; i++ {
				trial[i] = types.Of(kind)
			}
			if params := paramsFor(trial); params != nil && len(params) == len(trial) {
				if text := kindsText(params[from:to]); !slices.Contains(names, text) {
					names = append(names, text)
				}
			}
		}
		return names
	}
	for i := range min(len(args), maxSuspects) {
		if names := taken(i, i+1); names != nil {
			return fmt.Sprintf("; expected %s as argument %d", strings.Join(names, " or "), i+1)
		}
	}
	if names := taken(0, len(args)); names != nil {
		return "; expected types such as (" + names[0] + ")"
	}
	return ""
}

func kindsText(all []types.Type) string {
	names := make([]string, len(all))
	for i, t := range all {
		if names[i] = t.Kind.String(); t.Kind == types.Array {
			names[i] += "<" + t.Element().Kind.String() + ">"
		}
	}
	return strings.Join(names, ", ")
}
