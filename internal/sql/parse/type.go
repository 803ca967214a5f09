package parse

import (
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

var stringType = types.Of(types.String)

var typeKinds = map[string]types.Kind{
	"BOOLEAN": types.Boolean, "BOOL": types.Boolean, "TINYINT": types.TinyInt, "SMALLINT": types.SmallInt,
	"INT": types.Int, "INTEGER": types.Int, "BIGINT": types.BigInt, "LARGEINT": types.LargeInt,
	"DECIMAL": types.Decimal, "DECIMALV3": types.Decimal, "NUMERIC": types.Decimal,
	"FLOAT": types.Float, "DOUBLE": types.Double,
	"DATE": types.Date, "DATEV2": types.Date, "DATETIME": types.DateTime, "DATETIMEV2": types.DateTime,
	"TIME": types.Time, "CHAR": types.Char, "VARCHAR": types.Varchar, "STRING": types.String,
	"TEXT": types.String, "BITMAP": types.Bitmap, "HLL": types.HLL,
	"ARRAY": types.Array, "MAP": types.Map, "STRUCT": types.Struct,
	"JSON": types.JSON, "JSONB": types.JSON, "VARIANT": types.Variant,
}

var unsupportedTypes = map[string]string{
	"IPV4": "the type IPV4", "IPV6": "the type IPV6",
	"QUANTILE_STATE": "the type QUANTILE_STATE", "AGG_STATE": "the type AGG_STATE", "UNSIGNED": "UNSIGNED",
}

func (p *parser) typeName() types.Type {
	p.refuse(unsupportedTypes)
	kind := oneOf(p, typeKinds, "a type")
	if kind.IsNested() {
		return p.nestedType(kind)
	}
	if kind == types.Variant {
		return p.variantType()
	}
	result := p.optionalParameters(types.Of(kind))
	if kind == types.Double {
		p.accept("PRECISION")
	}
	if p.token.is("UNSIGNED") {
		p.unsupported("UNSIGNED")
	}
	return result
}

// optionalParameters returns a type of the kind of plain, which stands if no parameters are next.
func (p *parser) optionalParameters(plain types.Type) types.Type {
	if !p.accept("(") {
		return plain
	}
	result := p.typeParameters(plain.Kind)
	p.expect(")")
	return result
}

func (p *parser) typeParameters(kind types.Kind) types.Type {
	switch {
	case kind.IsInteger():
		p.count("a display width")
	case kind == types.Decimal:
		precision, scale := p.countBetween(1, types.MaxPrecision, "a precision"), 0
		if p.accept(",") {
			scale = p.countBetween(0, precision, "a scale")
		}
		return types.DecimalOf(precision, scale)
	case kind == types.DateTime:
		return types.DateTimeOf(p.countBetween(0, types.MaxTimeScale, "a precision"))
	case kind == types.Time:
		return types.TimeOf(p.countBetween(0, types.MaxTimeScale, "a precision"))
	case kind == types.Char:
		return types.CharOf(p.countBetween(1, types.MaxCharLength, "a length"))
	case kind == types.Varchar:
		if !p.accept("*") {
			return types.VarcharOf(p.countBetween(1, types.MaxVarcharLength, "a length"))
		}
	default:
		p.syntaxErrorAt(p.previousEnd-1, `found "(", expected no parameters after `+kind.String())
	}
	return types.Of(kind)
}

// castOf parses the target of a cast. UNSIGNED is the low 64 bits, as in MySQL, in a LARGEINT.
func (p *parser) castOf(operand sql.Expr, try bool) sql.Expr {
	signed := p.accept("SIGNED")
	if !signed && !p.accept("UNSIGNED") {
		return &sql.Cast{Operand: operand, Type: p.castType(), Try: try}
	}
	if !p.accept("INTEGER") {
		p.accept("INT")
	}
	if signed {
		return &sql.Cast{Operand: operand, Type: types.Of(types.BigInt), Try: try}
	}
	lowBits := &sql.Literal{Kind: sql.IntegerLiteral, Text: "18446744073709551615"}
	return &sql.Binary{Op: sql.OpBitAnd, Left: &sql.Cast{Operand: operand, Type: types.Of(types.LargeInt), Try: try}, Right: lowBits}
}

func (p *parser) castType() types.Type {
	if (p.token.is("CHAR") || p.token.is("VARCHAR")) && !p.peek().is("(") {
		p.advance()
		return stringType
	}
	return p.typeName()
}
