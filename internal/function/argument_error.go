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
	given := make([]types.Type, len(args))
	for i, arg := range args {
		given[i] = arg.Type
	}
	usage := ""
	for _, d := range catalogue {
		if slices.Contains(d.Names, name) {
			usage = ": it takes " + d.Signature
		}
	}
	return sqlerr.New(sqlerr.General, "%s cannot be applied to (%s)%s%s", name, kindsText(given), usage, expected)
}

// maxSuspects bounds the arguments that expectedTypes tries one by one.
const maxSuspects = 8

// standInKinds are what expectedTypes offers in place of an argument.
var standInKinds = [...]types.Kind{types.BigInt, types.Double, types.String, types.Date, types.DateTime, types.Bitmap, types.HLL}

// expectedTypes says which types would make a refused call right, or nothing if none would. Only a binder
// knows its types, so it is asked: with stand-ins for each argument alone, and then for all together.
func expectedTypes(env Env, name string, args []Arg, bind binder) string {
	taken := func(from, to int) (names []string) {
		for _, kind := range standInKinds {
			trial := slices.Clone(args)
			for i := from; i < to; i++ {
				trial[i] = Arg{Type: types.Of(kind)}
			}
			if bound, err := tryBinding(env, name, trial, bind); err == nil {
				if text := kindsText(bound.Params[from:to]); !slices.Contains(names, text) {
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
		names[i] = t.Kind.String()
	}
	return strings.Join(names, ", ")
}
