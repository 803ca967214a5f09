package arrays

import (
	"fmt"
	"strings"

	"tidemark/internal/function"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

var structFunctions = []function.Definition{
	function.Define("struct", "(x, ...)", "The STRUCT of the arguments, as col1, col2 and so on.", "struct(4, 'ebb')", `{"col1":4, "col2":"ebb"}`, bindStruct),
	function.Define("named_struct", "(name, x, ...)", "The STRUCT of the arguments, each under a constant name.",
		"named_struct('depth', 4)", `{"depth":4}`, bindNamedStruct),
	function.Define("struct_element", "(struct, name or position)", "A field, chosen by a constant. It is also written `s.name` or `s['name']`.",
		"struct_element(named_struct('depth', 4), 'depth')", "4", bindField),
}

func numberedField(position int, t types.Type) types.Field {
	return types.Field{Name: fmt.Sprint("col", position+1), Type: t.AsPart()}
}

func bindStruct(b *function.Binding) error {
	fields := make([]types.Field, len(b.Params))
	for i, t := range b.Params {
		fields[i] = numberedField(i, t)
	}
	return bindFields(b, fields, 1)
}

func bindNamedStruct(b *function.Binding) error {
	args := b.Args()
	if len(args)%2 != 0 {
		return function.ErrArguments
	}
	var fields []types.Field
	for ; len(args) > 0; args = args[2:] {
		name := args[0].Constant
		if name == nil || !args[0].Type.Kind.IsString() || name.Bytes == "" {
			return sqlerr.New(sqlerr.General, "named_struct needs a constant string as the name of field %d", len(fields)+1)
		}
		fields = append(fields, types.Field{Name: strings.ToLower(name.Bytes), Type: args[1].Type.AsPart()})
	}
	return bindFields(b, fields, 2)
}

// bindFields binds the making of a STRUCT, each of whose fields is the last of step arguments.
func bindFields(b *function.Binding, fields []types.Field, step int) error {
	if len(fields) == 0 {
		return function.ErrArguments
	}
	return form{result: types.StructOf(fields...), traits: function.SeesNulls | function.Cheap, run: func(c *call) {
		values := make([]*vector.Vector, len(fields))
		for i := range values {
			values[i] = c.Args()[i*step+step-1]
		}
		c.Out().SetStructs(values...)
	}}.bind(b)
}

func bindField(b *function.Binding) error {
	if len(b.Params) != 2 || b.Params[0].Kind != types.Struct {
		return function.ErrArguments
	}
	t, chosen, position := b.Params[0], b.Args()[1], -1
	switch {
	case chosen.Constant == nil || chosen.Constant.Null:
		return sqlerr.New(sqlerr.General, "a field of a STRUCT must be chosen by a constant name or position")
	case chosen.Type.Kind.IsString():
		position = t.FindField(chosen.Constant.Bytes)
	case !chosen.Type.Kind.IsInteger():
		return function.ErrArguments
	case types.Of(types.SmallInt).Holds(chosen.Constant.Int):
		position = int(chosen.Constant.Int.Lo) - 1
	}
	fields := t.Fields()
	if position < 0 || position >= len(fields) {
		return sqlerr.New(sqlerr.UnknownColumn, "%s has no field %s", t, types.Quote(string(types.AppendText(nil, chosen.Type, *chosen.Constant))))
	}
	b.Name = "struct_element"
	return form{result: fields[position].Type, traits: function.MakesNulls, run: func(c *call) {
		c.give(c.columnar(0).Nest.Parts[position])
	}}.bind(b)
}
