package jsonfunc

import (
	"fmt"
	"strings"

	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/types/document"
)

// VariantPath is the function that v['a']['b'], v['a.b'] and v.a.b stand for.
const VariantPath = "variant_path"

var variantFunctions = []function.Definition{
	function.Define(VariantPath, "(variant, path)", "What `variant[path]` gives: the value at a dotted path, or an array's element by its position from 1.",
		`variant_path(CAST('{"tide": {"m": 4.2}}' AS VARIANT), 'tide.m')`, "4.2", bindVariantPath),
	function.Define("variant_type", "(variant)", "The type of a value. For an object, JSON text with the type at each path.",
		`variant_type(CAST('{"tide": {"m": 4.2}, "n": 300}' AS VARIANT))`, `{"n":"smallint","tide.m":"double"}`, bindVariantType),
}

func takeVariant(b *function.Binding, count int) error {
	if len(b.Args()) != count {
		return function.ErrArguments
	}
	if b.Params[0].Kind != types.Variant {
		b.Params[0] = variantType
	}
	return nil
}

func bindVariantPath(b *function.Binding) error {
	if err := takeVariant(b, 2); err != nil {
		return err
	}
	if b.Params[1].Kind.IsInteger() {
		b.Params[1] = types.Of(types.BigInt)
		return b.Gives(variantType, function.MakesNulls, func() function.Kernel { return function.ToSlice(variantElement) })
	}
	traits := function.MakesNulls
	if path := b.Args()[1].Constant; path == nil {
		traits |= function.CanFail
	} else if err := checkDotted(path.Bytes); err != nil {
		return err
	}
	b.Params[1] = stringType
	return b.Gives(variantType, traits, func() function.Kernel {
		written, path := "", document.DottedOf("")
		return function.ToSlice(func(f *function.Frame) []byte {
			if written != string(f.Text(1)) {
				if err := checkDotted(string(f.Text(1))); err != nil {
					f.Fail(err)
					return nil
				}
				written = string(f.Text(1))
				path = document.DottedOf(written)
			}
			return unlessNull(f, path.Find(f.Text(0)))
		})
	})
}

// checkDotted bounds the ways in which the names of a path can be joined into keys.
func checkDotted(path string) error {
	if strings.Count(path, ".") >= document.MaxDepth {
		return fmt.Errorf("the path %s has more than the limit of %d names", types.Quote(path), document.MaxDepth)
	}
	return nil
}

func variantElement(f *function.Frame) []byte {
	v, position := document.Value(f.Text(0)), int(f.Int(1))
	if position < 0 {
		position += v.Len() + 1
	}
	return unlessNull(f, v.Element(position-1))
}

func bindVariantType(b *function.Binding) error {
	if err := takeVariant(b, 1); err != nil {
		return err
	}
	return b.Gives(stringType, function.CanFail, func() function.Kernel {
		var walker document.Walker
		var path []byte
		return function.ToBytes(func(dst []byte, f *function.Frame) []byte {
			v := document.Value(f.Text(0))
			if v.Kind() != document.Object || v.Len() == 0 {
				return append(dst, typeName(v, types.TinyInt)...)
			}
			start, separator := len(dst), byte('{')
			for keys, leaf := range walker.Leaves(v) {
				path = path[:0]
				for _, key := range keys {
					path = append(append(path, '.'), key...)
				}
				dst, separator = append(document.AppendQuoted(append(dst, separator), path[1:]), ':'), ','
				if dst = document.AppendQuoted(dst, typeName(leaf, types.TinyInt)); function.CheckResult(int64(len(dst)-start)) != nil {
					break
				}
			}
			return append(dst, '}')
		})
	})
}
