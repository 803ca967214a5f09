package jsonfunc

import (
	"bytes"
	"math"
	"strings"

	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/types/document"
	"tidemark/internal/vector"
)

var (
	atPath      = takes(source, anyPath).with(function.MakesNulls)
	atPaths     = takes(source, anyPath).andMore(anyPath).with(function.MakesNulls)
	atPathOrTop = takes(outline).andPerhaps(anyPath).with(function.MakesNulls)
)

var readingFunctions = []function.Definition{
	function.Define("json_extract jsonb_extract", "(json, path, ..)",
		"The JSON at the path, as does `json -> path`. With a wildcard or several paths, an array of all that match.",
		`json_extract('{"tides": [{"m": 4}, {"m": 2.5}]}', '$.tides[*].m')`, "[4,2.5]",
		atPaths.gives(jsonType, func(c *call) function.Kernel {
			return function.ToSlice(ofFound(c, func(_ *function.Frame, v document.Value) []byte { return v }))
		})),
	function.Define("json_extract_string jsonb_extract_string json_extract_no_quotes get_json_string get_json_object", "(json, path, ..)",
		"A string without its quotes, and anything else, null too, as JSON text. So does `json ->> path`.",
		`json_extract_string('{"port": "Brest"}', '$.port')`, "Brest", atPaths.gives(stringType, converting(stringType))),
	extractAs("int", types.Int, "[7.9]", "7"),
	extractAs("bigint", types.BigInt, `["9007199254740993"]`, "9007199254740993"),
	extractAs("largeint", types.LargeInt, "[1e20]", "100000000000000000000"),
	extractAs("double", types.Double, "[2.50]", "2.5"),
	extractAs("bool", types.Boolean, "[true]", "1"),
	function.Define("json_extract_isnull jsonb_extract_isnull", "(json, path)", "Whether the value at the path is a JSON null.",
		"json_extract_isnull('[null]', '$[0]')", "1", atPath.gives(booleanType, func(c *call) function.Kernel {
			return function.ToBool(ofFound(c, func(_ *function.Frame, v document.Value) bool { return v.Kind() == document.Null }))
		})),
	function.Define("json_exists_path jsonb_exists_path", "(json, path)", "Whether the path leads to a value.",
		"json_exists_path('[null]', '$[1]')", "0", takes(outline, anyPath).gives(booleanType, func(c *call) function.Kernel {
			return function.ToBool(func(f *function.Frame) bool { return c.find(f, 1) != nil })
		})),
	function.Define("json_type jsonb_type", "(json [, path])",
		"`object`, `array`, `string`, `int`, `bigint`, `largeint`, `double`, `bool` or `null`.", "json_type('[3e2]', '$[0]')", "double",
		atPathOrTop.gives(stringType, func(c *call) function.Kernel {
			return function.ToSlice(ofFound(c, func(_ *function.Frame, v document.Value) []byte { return typeName(v, types.Int) }))
		})),
	function.Define("json_length", "(json [, path])", "The elements of an array or the members of an object. 1 for anything else.",
		"json_length('[1, [2, 3]]')", "2", atPathOrTop.gives(intType, func(c *call) function.Kernel {
			return function.ToInt(ofFound(c, length))
		})),
	function.Define("json_keys jsonb_keys", "(json [, path])", "The keys of an object, as an ARRAY. NULL for anything else.",
		`json_keys('{"high": 6, "ebb": 1}')`, `["high", "ebb"]`, bindKeys),
	function.Define("json_valid jsonb_valid", "(text)", "Whether the text is JSON.", "json_valid('[1,]')", "0", bindValid),
	function.Define("json_unquote", "(text)", "The content of a JSON string. Text that is not in double quotes stays as it is.",
		`json_unquote('"neap"')`, "neap", bindUnquote),
	function.Define("strip_null_value", "(json)", "NULL for a JSON null, and else the argument.", "strip_null_value(json_parse('null'))", "NULL",
		takes(whole).with(function.MakesNulls).gives(jsonType, func(*call) function.Kernel {
			return function.ToSlice(func(f *function.Frame) []byte { return unlessNull(f, f.Text(0)) })
		})),
}

func extractAs(suffix string, kind types.Kind, example, gives string) function.Definition {
	names := strings.ReplaceAll("json_extract_T jsonb_extract_T get_json_T", "T", suffix)
	return function.Define(names, "(json, path)", "The value at the path as "+kind.String()+", or NULL if it does not convert.",
		"json_extract_"+suffix+"('"+example+"', '$[0]')", gives, atPath.gives(types.Of(kind), converting(types.Of(kind))))
}

func converting(to types.Type) func(c *call) function.Kernel {
	return func(c *call) function.Kernel {
		return function.FromDocuments(c.env, to, func(f *function.Frame) document.Value { return c.find(f, 1) })
	}
}

// unlessNull gives NULL for Missing and for a JSON null.
func unlessNull(f *function.Frame, v document.Value) []byte {
	if v.Kind() <= document.Null {
		f.Null()
		return nil
	}
	return v
}

var (
	kindNames = [...][]byte{
		document.Null: []byte("null"), document.False: []byte("bool"), document.True: []byte("bool"), document.Decimal: []byte("double"),
		document.Numeral: []byte("double"), document.String: []byte("string"), document.Array: []byte("array"), document.Object: []byte("object"),
	}
	integerNames = [...][]byte{
		types.TinyInt: []byte("tinyint"), types.SmallInt: []byte("smallint"), types.Int: []byte("int"),
		types.BigInt: []byte("bigint"), types.LargeInt: []byte("largeint"),
	}
	greatestOf = [...]int64{types.TinyInt: math.MaxInt8, types.SmallInt: math.MaxInt16, types.Int: math.MaxInt32, types.BigInt: math.MaxInt64}
)

// typeName calls an integer by the first kind, from narrowest on, that holds it.
func typeName(v document.Value, narrowest types.Kind) []byte {
	switch v.Kind() {
	case document.Integer:
		for n := v.Int(); n^n>>63 > greatestOf[narrowest]; {
			narrowest++
		}
		return integerNames[narrowest]
	case document.Numeral:
		if n, ok := types.ParseInteger(v.Bytes(), types.RefuseFractions); ok && n.IsZero() {
			return integerNames[narrowest]
		} else if ok {
			return integerNames[types.LargeInt]
		}
	}
	return kindNames[v.Kind()]
}

func length(_ *function.Frame, v document.Value) int64 {
	if v.Kind().IsContainer() {
		return int64(v.Len())
	}
	return 1
}

func bindKeys(b *function.Binding) error {
	b.TakesNests = true
	return atPathOrTop.gives(types.ArrayOf(stringType), func(c *call) function.Kernel {
		return function.ToLists(func(keys *vector.Vector, f *function.Frame) {
			v := c.find(f, 1)
			if v.Kind() != document.Object {
				f.Null()
			}
			for key := range v.Members() {
				keys.Data = vector.AppendShort(keys.Data, key)
				keys.EndString()
			}
		})
	})(b)
}

// ofTextOrDocument binds a function of one argument that has a kernel for each.
func ofTextOrDocument(result types.Type, traits function.Trait, ofText, ofDocument func(c *call) function.Kernel) function.Binder {
	return func(b *function.Binding) error {
		if len(b.Args()) == 1 && b.Args()[0].Type.Kind.IsDocument() {
			return takes(whole).with(traits).gives(result, ofDocument)(b)
		}
		return takes(text).with(traits).gives(result, ofText)(b)
	}
}

var bindValid = ofTextOrDocument(booleanType, 0, func(c *call) function.Kernel {
	return function.ToBool(func(f *function.Frame) bool { return c.extractor.IsValid(f.Text(0)) })
}, func(*call) function.Kernel {
	return function.ToBool(func(*function.Frame) bool { return true })
})

var bindUnquote = ofTextOrDocument(stringType, function.CanFail, func(c *call) function.Kernel {
	quote := []byte{'"'}
	return function.ToSlice(func(f *function.Frame) []byte {
		quoted := f.Text(0)
		if len(quoted) < 2 || !bytes.HasPrefix(quoted, quote) || !bytes.HasSuffix(quoted, quote) {
			return quoted
		}
		if c.scratch = c.parse(f, c.scratch[:0], quoted); len(c.scratch) == 0 {
			return nil
		}
		return document.Value(c.scratch).Bytes()
	})
}, converting(stringType))
