package function

import (
	"errors"

	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/types/document"
)

// documentCastable reports whether JSON and VARIANT convert to and from a type.
func documentCastable(t types.Type) bool { return !t.Kind.IsSketch() && t.Kind != types.Null }

// withDocuments converts to or from JSON or VARIANT.
func (c *cast) withDocuments(b *binding) (newKernel func() kernel) {
	if c.from == c.to || (c.from.Kind == types.Variant && (c.to.Kind == types.JSON || c.to == types.Of(types.Variant))) {
		b.has(cheap)
		return func() kernel { return unchanged }
	}
	b.CanFail = c.mode.ChecksLength
	if c.to.Kind.IsDocument() {
		c.options.NullElements, c.options.AnyLength = c.mode.NullIfInvalid, !c.mode.ChecksLength
		// Only text can be malformed. Anything else that passes a limit is an error.
		c.mode.NullIfInvalid = c.mode.NullIfInvalid && (c.from.Kind.IsString() || c.mode.NullIfOverflow)
		if c.from.Class() == types.Bytes {
			b.has(outcome(c.mode.NullIfInvalid))
			b.MakesNulls = b.MakesNulls || c.to.Kind == types.Variant
		}
		return c.toDocument
	}
	if c.from.Kind == types.Variant && !c.mode.ChecksLength { // unless it is stored, what does not convert is NULL
		c.mode.Fractions, c.options.Fractions, c.mode.NullIfInvalid = types.DropFractions, types.DropFractions, true
	}
	c.options.NullElements, c.options.AnyLength = c.mode.NullIfInvalid, !c.mode.ChecksLength
	if !c.to.Kind.IsString() {
		b.has(makesNulls | outcome(c.mode.NullIfInvalid))
	}
	return func() kernel {
		return c.fromDocuments(func(f *frame) document.Value { return f.text(0) })
	}
}

// forgives reports whether a value that does not convert is NULL. One that is too large to store never is.
func (c *cast) forgives(err error) bool {
	return c.mode.NullIfInvalid && (!c.mode.ChecksLength || !errors.Is(err, document.ErrLimit))
}

func (c *cast) toDocument() kernel {
	maker := types.NewDocumentMaker(c.to, c.options)
	return toText(func(dst []byte, f *frame) []byte {
		var made []byte
		var err error
		switch from := c.from; {
		case from.Kind.IsString():
			made, err = maker.FromText(dst, f.text(0))
		case from.Kind.IsDocument():
			made, err = maker.FromDocument(dst, f.text(0))
		case from.Kind.IsNested():
			made, err = maker.FromNested(dst, from, f.text(0))
		case from.Kind.IsFloat():
			made, err = maker.FromFloat(dst, from.Kind, f.float(0))
		default:
			made, err = maker.FromIntegral(dst, from, f.wide(0))
		}
		if err != nil && !c.forgives(err) {
			f.fail(sqlerr.New(sqlerr.BadValue, "%w", err))
		} else if len(made) == len(dst) {
			f.null()
		}
		return made
	})
}

// FromDocuments returns the kernel that converts, as TRY_CAST does, the value that find gives for each row. Missing is NULL.
func FromDocuments(env Env, to types.Type, find func(f *Frame) document.Value) Kernel {
	mode := CastMode{Fractions: types.DropFractions, NullIfInvalid: true}
	return (&cast{to: to, mode: mode, options: env.parseOptions(mode)}).fromDocuments(find)
}

func (c *cast) fromDocuments(find func(f *frame) document.Value) kernel {
	reject := func(f *frame, v document.Value) {
		if c.mode.NullIfInvalid || v.Kind() <= document.Null {
			f.null()
		} else {
			f.fail(sqlerr.New(sqlerr.BadValue, "%w", types.InvalidDocument(c.to, v)))
		}
	}
	switch c.to.Class() {
	case types.Integral:
		parser := types.NewParser(c.to, c.options)
		convert := func(f *frame) types.Int128 {
			v := find(f)
			n, ok := parser.Document(v)
			if !ok {
				reject(f, v)
			}
			return n
		}
		if c.to.IsWide() {
			return toWide(convert)
		}
		return toInt(func(f *frame) int64 { return int64(convert(f).Lo) })
	case types.Floating:
		return toFloat(func(f *frame) float64 {
			v := find(f)
			x, ok := types.DocumentFloat(v, c.to.Kind)
			if !ok {
				reject(f, v)
				return 0
			}
			return x
		})
	}
	if c.to.Kind.IsNested() {
		return c.nestedFromDocuments(find)
	}
	return toText(func(dst []byte, f *frame) []byte {
		v := find(f)
		if v == nil {
			f.null()
			return dst
		}
		longer := v.AppendUnquoted(dst)
		if c.mode.ChecksLength && len(longer)-len(dst) > int(c.to.Length) {
			f.fail(sqlerr.New(sqlerr.BadValue, "%w", types.InvalidDocument(c.to, v)))
		}
		return longer
	})
}

func (c *cast) nestedFromDocuments(find func(f *frame) document.Value) kernel {
	reader := types.NewDocumentReader(c.to, c.options)
	return toText(func(dst []byte, f *frame) []byte {
		v := find(f)
		if v.Kind() <= document.Null {
			f.null()
			return dst
		}
		dst, err := reader.Append(dst, v)
		if err != nil && c.forgives(err) {
			f.null()
		} else if err != nil {
			f.fail(sqlerr.New(sqlerr.BadValue, "%w", err))
		}
		return dst
	})
}

// commonWithDocument is CommonType where either type is JSON or VARIANT, and they differ.
func commonWithDocument(a, b types.Type) types.Type {
	if !b.Kind.IsDocument() {
		a, b = b, a
	}
	switch {
	case a.Kind.IsDocument():
		return types.Of(min(a.Kind, b.Kind))
	case a.Kind.IsString():
		return stringType
	case b.Kind == types.JSON:
		return b
	case a.Kind.IsNumeric():
		return doubleType
	case a.Kind.IsDate():
		return types.DateTimeOf(types.MaxTimeScale)
	default:
		return a
	}
}
