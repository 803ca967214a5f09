package function

import (
	"fmt"

	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// CommonType returns the type in which values of types a and b can stand side by side, as the
// branches of a CASE or of a UNION do.
func CommonType(a, b types.Type) (types.Type, error) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a == b || a.Kind == types.Null:
		return b, nil
	case (a.Kind.IsDocument() || b.Kind.IsDocument()) && documentCastable(a):
		return commonWithDocument(a, b), nil
	case b.Kind.IsNested() && a.Kind == b.Kind && len(a.Fields()) == len(b.Fields()):
		return commonNested(a, b)
	case !b.Kind.IsScalar():
		return types.Type{}, sqlerr.New(sqlerr.General, "%s and %s have no common type", a, b)
	case b.Kind.IsInteger():
		return b, nil
	case b.Kind == types.Decimal:
		a = a.AsDecimal()
		scale, whole := max(a.Scale, b.Scale), max(a.Precision-a.Scale, b.Precision-b.Scale)
		return types.DecimalOf(min(int(whole+scale), types.MaxPrecision), int(scale)), nil
	case b.Kind.IsFloat() && !isTemporal(a.Kind):
		return doubleType, nil
	case a.Kind.IsDate() && b.Kind.IsDate(), a.Kind == types.Time && b.Kind == types.Time:
		b.Scale = max(a.Scale, b.Scale)
		return b, nil
	case a.Kind.IsString() && b.Kind != types.String:
		return types.VarcharOf(int(max(a.Length, b.Length))), nil
	default:
		return stringType, nil
	}
}

// commonNested pairs the parts by position. The fields of a STRUCT keep the names that they have in a.
func commonNested(a, b types.Type) (_ types.Type, err error) {
	parts, others := a.Fields(), b.Fields()
	for i := 0; i < len(parts) && err == nil; i++ {
		parts[i].Type, err = CommonType(parts[i].Type, others[i].Type)
	}
	return types.Composite(a.Kind, parts...), err
}

// OrderKey binds the mapping of a number, or of text that spells one, to an integer that keeps
// its order and its equality with the multiples of 10^-scale. It lets values compare without
// loss when no type holds them all. A float takes only scale 0.
func OrderKey(env Env, from types.Type, scale int) *Bound {
	b := binding{Bound: &Bound{Name: fmt.Sprintf("order_key_%d", scale), Params: []types.Type{from}, Strict: true}}
	b.origin = Origin{Kind: fromOrderKey, Env: env, Args: argsOfTypes(from), Scale: scale}
	invalid := cast{from: from, to: doubleType}
	if from.Kind.IsString() {
		b.has(outcome(!env.StrictCast))
	}
	k := toWide(func(f *frame) types.Int128 {
		switch from.Class() {
		case types.Integral:
			return orderKey(types.LocateDecimal(f.wide(0), scale-int(from.Scale)))
		case types.Floating:
			return orderKey(types.LocateFloat(f.float(0)))
		}
		position, ok := types.LocateText(f.text(0), scale)
		if !ok {
			invalid.reject(f, !env.StrictCast)
		}
		return orderKey(position)
	})
	b.Result, b.newKernel = largeType, func() kernel { return k }
	return b.Bound
}

// orderKey gives the integers the even keys, and the gaps between them the odd ones.
func orderKey(p types.Position) types.Int128 {
	key, ok := p.Floor.Add(p.Floor)
	switch {
	case p.Beyond < 0 || (!ok && p.Floor.Sign() < 0):
		return types.MinInt128
	case p.Beyond > 0 || !ok:
		return types.MaxInt128
	case !p.Exact:
		key.Lo |= 1
	}
	return key
}
