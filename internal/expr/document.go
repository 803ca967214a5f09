package expr

import (
	"slices"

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

// standIns are what a document may be taken for, by a function that knows nothing of documents.
var standIns = [...]types.Type{types.Of(types.String), types.ArrayOf(types.Of(types.String))}

// resolve binds a function. If that refuses a document, each is offered as text, and then as an ARRAY. The
// documents are then cast straight to the types that the function asks for.
func (b Builder) resolve(name string, operands []Expr) (*function.Bound, error) {
	args := describe(operands)
	bound, err := function.Resolve(b.env(), name, args)
	if err == nil || !slices.ContainsFunc(operands, isDocument) {
		return bound, err
	}
	for _, standIn := range standIns {
		for i, operand := range operands {
			if isDocument(operand) {
				args[i] = function.Arg{Type: standIn}
			}
		}
		if bound, err := function.Resolve(b.env(), name, args); err == nil {
			return bound, nil
		}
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
