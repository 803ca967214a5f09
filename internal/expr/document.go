package expr

import (
	"slices"
	"strings"

	"tidemark/internal/function"
	"tidemark/internal/function/jsonfunc"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// AsVariantPath returns the parts of a call that reads a constant, dotted path of a VARIANT.
func AsVariantPath(e Expr) (variant Expr, path string, ok bool) {
	if call, ok := e.(*Call); ok && call.Function.Name == jsonfunc.VariantPath {
		if c, ok := call.Args[1].(*Constant); ok && c.typ.Kind.IsString() {
			return call.Args[0], c.Value.Bytes, true
		}
	}
	return nil, "", false
}

// variantPath builds variant[subscript]. Constant names that follow each other make one path.
func (b Builder) variantPath(variant, subscript Expr) (Expr, error) {
	if c, ok := subscript.(*Constant); ok && c.typ.Kind.IsString() && !c.Value.Null {
		if root, path, ok := AsVariantPath(variant); ok {
			variant, subscript = root, NewString(path+"."+c.Value.Bytes)
		}
	}
	return b.Call(jsonfunc.VariantPath, variant, subscript)
}

// printable returns the values of which e makes JSON, if its text can be written straight from them.
func printable(e Expr) (operands []Expr, inArray, ok bool) {
	call, isCall := e.(*Call)
	if !isCall || e.Type().Kind != types.JSON {
		return nil, false, false
	}
	switch call.Function.Name {
	case "to_json":
		return printable(call.Args[0])
	case "json_array":
		for _, arg := range call.Args {
			operands = append(operands, beforeJSON(arg))
		}
		return operands, true, true
	}
	operand := beforeJSON(e)
	return []Expr{operand}, false, operand.Type().Kind.IsNested()
}

// beforeJSON takes off a cast to JSON that does not parse, forgive or merge keys.
func beforeJSON(e Expr) Expr {
	if call, ok := e.(*Call); ok && call.Function.Name == "cast" && e.Type().Kind == types.JSON && !call.Function.MakesNulls {
		if from := call.Args[0].Type(); !from.Kind.IsString() && from.Kind != types.Null && !from.Contains(types.Map) {
			return call.Args[0]
		}
	}
	return e
}

// standIn returns what a document is taken for by a function that refuses it. No type stands in where the order of
// values matters, since numbers do not sort as their text does.
func standIn(name string) (_ types.Type, found bool) {
	text := types.Of(types.String)
	switch name {
	case "size", "array_size", "cardinality", "array_contains", "array_position", "arrays_overlap", "array_join":
		return types.ArrayOf(text), true
	case "greatest", "least":
		return text, false
	}
	return text, !strings.HasPrefix(name, "array_") && name != "element_at"
}

// resolve binds a function. The documents for which a type stands in are cast straight to what it then asks for.
func (b Builder) resolve(name string, operands []Expr) (*function.Bound, error) {
	args := describe(operands)
	bound, err := function.Resolve(b.env(), name, args)
	t, found := standIn(name)
	if err == nil || !found || !slices.ContainsFunc(operands, isDocument) {
		return bound, err
	}
	for i, operand := range operands {
		if i > 0 && name != "arrays_overlap" {
			t = types.Of(types.String)
		}
		if isDocument(operand) {
			args[i] = function.Arg{Type: t}
		}
	}
	if bound, err := function.Resolve(b.env(), name, args); err == nil {
		return bound, nil
	}
	return nil, err
}

func isDocument(e Expr) bool { return e.Type().Kind.IsDocument() }

// compareVariant compares a VARIANT with a typed value. What does not convert is NULL.
func (b Builder) compareVariant(op sql.Operator, variant, other Expr) (Expr, error) {
	t := other.Type()
	switch {
	case t.Kind.IsDate():
		t = types.DateTimeOf(types.MaxTimeScale)
	case t.Kind.IsFloat() || (t.Kind.IsNumeric() && survivesDouble(other)):
		t = types.Of(types.Double)
	case t.Kind.IsNumeric() || t.Kind.IsString() || t.Kind == types.Null: // text compares with any number without loss
		t = types.Of(types.String)
	}
	b.StrictCast = false
	cast, err := b.Cast(variant, t, false)
	if err != nil {
		return nil, incomparable(variant.Type(), other.Type())
	}
	return b.compare(op, cast, other)
}

// survivesDouble reports whether a DOUBLE keeps all the digits of an integer or a DECIMAL.
func survivesDouble(e Expr) bool {
	if c, ok := e.(*Constant); ok {
		return types.DecimalOf(digitsOfDouble, 0).Holds(c.Value.Int)
	}
	return e.Type().AsDecimal().Precision <= digitsOfDouble
}
