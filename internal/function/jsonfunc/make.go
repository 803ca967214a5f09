package jsonfunc

import (
	"errors"

	"tidemark/internal/function"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/types/document"
)

const making = function.SeesNulls | function.CanFail

var makingFunctions = []function.Definition{
	function.Define("json_parse jsonb_parse", "(text)", "The JSON that the text spells. Any other text is an error.",
		`json_parse('[1, {"m": 2.50}]')`, `[1,{"m":2.50}]`, ofTextOrDocument(jsonType, function.CanFail, func(c *call) function.Kernel {
			return function.ToBytes(func(dst []byte, f *function.Frame) []byte { return c.parse(f, dst, f.Text(0)) })
		}, itself)),
	function.Define("json_parse_error_to_null jsonb_parse_error_to_null", "(text)", "The same, but NULL for any other text.",
		"json_parse_error_to_null('{')", "NULL", ofTextOrDocument(jsonType, function.MakesNulls|function.CanFail, parseOrElse, itself)),
	function.Define("json_parse_error_to_value jsonb_parse_error_to_value", "(text [, json])", "The same, but the second argument, or `{}`, for any other text.",
		"json_parse_error_to_value('{', '[]')", "[]", bindParseOrValue),
	function.Define("to_json", "(x)", "Any value as JSON. Text and dates are strings, an ARRAY is an array, and a MAP or a STRUCT is an object.",
		"to_json(DATE '2031-05-17')", `"2031-05-17"`, takes(operand).with(function.CanFail).gives(jsonType, toJSON)),
	function.Define("json_quote", "(text)", "The text of a JSON string that holds the argument.", `json_quote('6" swell')`, `"6\" swell"`,
		takes(text).with(function.CanFail).gives(stringType, func(*call) function.Kernel {
			return function.ToBytes(func(dst []byte, f *function.Frame) []byte { return document.AppendQuoted(dst, f.Text(0)) })
		})),
	function.Define("json_array jsonb_array", "(x, ..)", "An array of the arguments, each as `to_json` makes it. NULL is null.",
		"json_array(1, 'two', NULL, true)", `[1,"two",null,true]`, takes().andMore(operand).with(making).gives(jsonType, array(true))),
	function.Define("json_array_ignore_null", "(x, ..)", "The same without the NULLs.", "json_array_ignore_null(NULL, 1)", "[1]",
		takes().andMore(operand).with(making).gives(jsonType, array(false))),
	function.Define("json_object jsonb_object", "(key, x, ..)", "An object. A key may not be NULL.", "json_object('m', 4.20, 'at', NULL)", `{"m":4.20,"at":null}`,
		takes().andMore(text, operand).with(making).gives(jsonType, object)),
	function.Define("json_set", "(json, path, x, ..)", "Adds or replaces values, from left to right. What is new goes last, and no missing parent is made.",
		`json_set('{"a": 1}', '$.a', 2, '$.b', 3)`, `{"a":2,"b":3}`, bindEdit(document.Set)),
	function.Define("json_insert", "(json, path, x, ..)", "The same, but only adds.", "json_insert('[1]', '$[0]', 2, '$[5]', 3)", "[1,3]", bindEdit(document.Insert)),
	function.Define("json_replace", "(json, path, x, ..)", "The same, but only replaces.", "json_replace('[1]', '$[0]', 2, '$[5]', 3)", "[2]", bindEdit(document.Replace)),
	function.Define("json_remove", "(json, path, ..)", "Removes values, from left to right.", "json_remove('[1, 2, 3]', '$[0]', '$[last]')", "[2]",
		takes(whole, definitePath).andMore(definitePath).with(function.CanFail).gives(jsonType, editing(document.Remove, 1))),
	function.Define("sort_json_object_keys", "(json)", "The same with the keys of every object in order.", `sort_json_object_keys('{"b": null, "a": 1}')`, `{"a":1,"b":null}`,
		takes(whole).with(function.CanFail).gives(jsonType, func(c *call) function.Kernel {
			c.builder.Sorted = true
			return function.ToBytes(func(dst []byte, f *function.Frame) []byte {
				c.builder.Start(dst)
				c.builder.Rebuild(f.Text(0))
				return c.finish(f)
			})
		})),
}

func itself(*call) function.Kernel { return function.Unchanged }

func toJSON(c *call) function.Kernel {
	if c.params[0].Kind.IsDocument() {
		return itself(c)
	}
	return function.ToBytes(func(dst []byte, f *function.Frame) []byte {
		c.builder.Start(dst)
		c.write(f, 0)
		return c.finish(f)
	})
}

// parse fails the call if the text is not JSON.
func (c *call) parse(f *function.Frame, dst, text []byte) []byte {
	dst, err := c.builder.Parse(dst, text)
	if err != nil {
		f.Fail(sqlerr.New(sqlerr.BadValue, "%w: %w", types.InvalidText(jsonType, text), err))
	}
	return dst
}

func parseOrElse(c *call) function.Kernel {
	return c.parseOr(func(dst []byte, f *function.Frame) []byte {
		f.Null()
		return dst
	})
}

func (c *call) parseOr(otherwise func(dst []byte, f *function.Frame) []byte) function.Kernel {
	return function.ToBytes(func(dst []byte, f *function.Frame) []byte {
		if f.IsNull(0) {
			f.Null()
			return dst
		}
		dst, err := c.builder.Parse(dst, f.Text(0))
		if err != nil {
			return otherwise(dst, f)
		}
		return dst
	})
}

var bindParseOrValue = takes(text).andPerhaps(whole).with(making|function.MakesNulls).gives(jsonType, func(c *call) function.Kernel {
	return c.parseOr(func(dst []byte, f *function.Frame) []byte {
		switch {
		case len(c.roles) == 1:
			return c.parse(f, dst, []byte("{}"))
		case f.IsNull(1):
			f.Null()
			return dst
		default:
			return append(dst, f.Text(1)...)
		}
	})
})

// write gives the builder an argument whose role is operand.
func (c *call) write(f *function.Frame, arg int) {
	switch {
	case f.IsNull(arg):
		c.builder.Null()
	case c.params[arg].Kind.IsString():
		c.builder.String(f.Text(arg))
	case c.params[arg].Kind.IsInteger():
		c.builder.Int(f.Int(arg))
	default:
		c.builder.Value(f.Text(arg))
	}
}

func array(keepsNulls bool) func(c *call) function.Kernel {
	return func(c *call) function.Kernel {
		return function.ToBytes(func(dst []byte, f *function.Frame) []byte {
			c.builder.Start(dst)
			c.builder.BeginArray()
			for arg := range c.roles {
				if keepsNulls || !f.IsNull(arg) {
					c.write(f, arg)
				}
			}
			return c.finish(f)
		})
	}
}

var errNullKey = errors.New("the key of a JSON object cannot be NULL")

func object(c *call) function.Kernel {
	return function.ToBytes(func(dst []byte, f *function.Frame) []byte {
		c.builder.Start(dst)
		c.builder.BeginObject()
		for arg := 0; arg < len(c.roles); arg += 2 {
			if f.IsNull(arg) {
				c.builder.Fail(errNullKey)
				break
			}
			c.builder.Key(f.Text(arg))
			c.write(f, arg+1)
		}
		return c.finish(f)
	})
}

func bindEdit(edit document.Edit) function.Binder {
	return takes(whole, definitePath, operand).andMore(definitePath, operand).with(making|function.MakesNulls).gives(jsonType, editing(edit, 2))
}

var errRemovesAll = errors.New("json_remove cannot remove $, the whole document")

// editing makes one change for each group of so many arguments after the first.
func editing(edit document.Edit, group int) func(c *call) function.Kernel {
	return func(c *call) function.Kernel {
		var with, current, next []byte
		return function.ToSlice(func(f *function.Frame) []byte {
			v := document.Value(f.Text(0))
			for arg := 1; arg < len(c.roles); arg += group {
				if f.IsNull(0) || f.IsNull(arg) {
					f.Null()
					return nil
				}
				path := c.path(f, arg).steps
				if edit != document.Remove {
					c.builder.Start(with[:0])
					c.write(f, arg+1)
					with = c.finish(f)
				} else if len(path) == 0 {
					f.Fail(errRemovesAll)
				}
				c.builder.Start(next[:0])
				c.builder.Edited(v, path, edit, with)
				current, next = c.finish(f), current
				v = current
			}
			return v
		})
	}
}
