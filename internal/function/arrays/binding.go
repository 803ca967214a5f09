package arrays

import (
	"tidemark/internal/function"
	"tidemark/internal/types"
)

const unlimited = 1 << 30

// takes reports whether there are from least to most arguments, of which the first n are of a kind, ARRAY
// or MAP, or a bare NULL. It gives such a NULL a type of that kind.
func takes(b *function.Binding, kind types.Kind, n, least, most int) bool {
	if len(b.Params) < least || len(b.Params) > most {
		return false
	}
	for i, t := range b.Params[:min(n, len(b.Params))] {
		switch {
		case t.Kind == types.Null && kind == types.Array:
			b.Params[i] = types.ArrayOf(t)
		case t.Kind == types.Null:
			b.Params[i] = types.MapOf(t, t)
		case t.Kind != kind:
			return false
		}
	}
	return true
}

// ofArray returns the binder of a function of one array, whose form depends on the type of that.
func ofArray(formFor func(array types.Type) form) function.Binder {
	return func(b *function.Binding) error {
		if !takes(b, types.Array, 1, 1, 1) {
			return function.ErrArguments
		}
		return formFor(b.Params[0]).bind(b)
	}
}

// unify gives every step-th argument from first on the common type of those, and returns it.
func unify(b *function.Binding, first, step int) (common types.Type, err error) {
	for i := first; i < len(b.Params); i += step {
		if common, err = function.CommonType(common, b.Params[i]); err != nil {
			return common, err
		}
	}
	common = common.AsPart()
	for i := first; i < len(b.Params); i += step {
		b.Params[i] = common
	}
	return common, nil
}

// comparedAs returns the types in which elements and a value that is sought among them are compared.
func comparedAs(element, sought types.Type) (_, _ types.Type, err error) {
	switch e, s := element.Kind, sought.Kind; {
	case e.IsString() && s.IsString(), e.IsInteger() && s.IsInteger():
		return element, sought, nil
	case e.IsDate() && s.IsString():
		element = types.DateTimeOf(types.MaxTimeScale)
	case e.IsNumeric() && s.IsString(), e.IsString() && s.IsNumeric():
		element = doubleType
	default:
		if element, err = function.CommonType(element, sought); err != nil {
			err = function.ErrArguments
		}
	}
	return element, element, err
}
