package generator

import (
	"tidemark/internal/types"
	"tidemark/internal/types/document"
	"tidemark/internal/vector"
)

var (
	jsonType    = types.Of(types.JSON)
	variantType = types.Of(types.Variant)
)

var jsonDeclarations = []declaration{
	declareElements("explode_json_array_int", bigintType, "[4, \"5\", {}]", "4, 5, NULL"),
	declareElements("explode_json_array_double", types.Of(types.Double), "[0.50, 2]", "0.5, 2"),
	declareElements("explode_json_array_string", stringType, `["ebb", 2]`, "ebb, 2"),
	declareElements("explode_json_array_json", jsonType, `["ebb", [2]]`, `"ebb", [2]`),
	declareElements("explode_variant_array", variantType, `[{"b": 1, "a": 2}]`, `{"a":2,"b":1}`),
	declare("explode_json_object", "(json)", "Each key of an object, and its value as JSON.", `explode_json_object('{"ebb": [2]}') t AS k, v`, "ebb [2]",
		func(types.Type) Function {
			return describe(explodeObject, []types.Type{jsonType}, stringType, jsonType)
		}),
}

func declareElements(name string, element types.Type, example, gives string) declaration {
	return declare(name, "(json)", "Each element of a JSON array, as "+element.String()+".", name+"('"+example+"') t AS x", gives,
		func(types.Type) Function { return elementsAs(element) })
}

func elementsAs(element types.Type) Function {
	param := jsonType
	if element.Kind == types.Variant {
		param = variantType
	}
	parser := types.NewParser(bigintType, types.ParseOptions{Fractions: types.DropFractions})
	return describe(func(c *Call) error {
		for _, v := range document.Value(c.bytes(0)).Elements() {
			if !appendElement(&c.Out[0], element.Kind, &parser, v) {
				c.Out[0].AppendNull()
			}
			if err := c.Emit(); err != nil {
				return err
			}
		}
		return nil
	}, []types.Type{param}, element)
}

// appendElement reports whether v converts.
func appendElement(out *vector.Builder, kind types.Kind, integers *types.Parser, v document.Value) bool {
	switch {
	case kind == types.BigInt:
		n, ok := integers.Document(v)
		if ok {
			out.AppendWide(n)
		}
		return ok
	case kind == types.Double:
		x, ok := types.DocumentFloat(v, kind)
		if ok {
			out.AppendFloat(x)
		}
		return ok
	case kind != types.JSON && v.Kind() == document.Null:
		return false
	case kind.IsDocument():
		out.AppendBytes(v)
	case v.Kind() == document.String:
		out.AppendBytes(v.Bytes())
	default:
		out.AppendBytes(v.AppendText(nil))
	}
	return true
}

func explodeObject(c *Call) error {
	for key, value := range document.Value(c.bytes(0)).Members() {
		c.Out[0].AppendBytes(key)
		c.Out[1].AppendBytes(value)
		if err := c.Emit(); err != nil {
			return err
		}
	}
	return nil
}
