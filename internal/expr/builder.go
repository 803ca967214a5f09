package expr

import (
	"strings"
	"time"

	"tidemark/internal/function"
	"tidemark/internal/function/jsonfunc"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// Builder makes expressions for one statement.
type Builder struct {
	Now        time.Time // in the session's zone
	StrictCast bool
}

func (b Builder) env() function.Env { return function.Env(b) }

// Literal returns the constant that a literal spells.
func (b Builder) Literal(literal *sql.Literal) (Expr, error) {
	var t types.Type
	text := []byte(literal.Text)
	switch literal.Kind {
	case sql.NullLiteral:
		return NewNull(t), nil
	case sql.StringLiteral:
		return NewString(literal.Text), nil
	case sql.IntegerLiteral:
		if v, ok := types.ParseInteger(text, types.RefuseFractions); ok {
			return newInteger(v), nil
		}
		t = types.Of(types.Double)
	case sql.DecimalLiteral:
		t = decimalLiteralType(literal.Text)
	case sql.BooleanLiteral:
		t = boolean
	case sql.FloatLiteral:
		t = types.Of(types.Double)
	case sql.DateLiteral:
		t = types.Of(types.Date)
	case sql.TimestampLiteral:
		t = types.DateTimeOf(int(function.DateTypeOf(literal.Text).Scale))
	}
	v, err := types.Parse(t, text, types.ParseOptions{Zone: b.Now.Location()})
	if err != nil {
		return nil, sqlerr.New(sqlerr.BadValue, "%w", err)
	}
	return NewConstant(t, v), nil
}

// newInteger returns a constant of the narrowest integer type that holds v.
func newInteger(v types.Int128) *Constant {
	t := types.Of(types.TinyInt)
	for !t.Holds(v) {
		t.Kind++
	}
	return NewConstant(t, types.Value{Int: v})
}

// decimalLiteralType is the DECIMAL with the literal's digits, or DOUBLE if there are too many.
func decimalLiteralType(text string) types.Type {
	whole, fraction, _ := strings.Cut(strings.TrimLeft(text, "-0"), ".")
	if precision := len(whole) + len(fraction); precision <= types.MaxPrecision {
		return types.DecimalOf(max(precision, 1), len(fraction))
	}
	return types.Of(types.Double)
}

// Unary applies a unary operator.
func (b Builder) Unary(op sql.Operator, x Expr) (Expr, error) {
	if op != sql.OpNot {
		return b.operator(op, x)
	}
	x, err := b.Condition(x)
	if err != nil {
		return nil, err
	}
	return NewNot(x), nil
}

// Binary applies a binary operator.
func (b Builder) Binary(op sql.Operator, left, right Expr) (Expr, error) {
	switch {
	case op == sql.OpAnd || op == sql.OpOr:
		return b.Logical(op, []Expr{left, right})
	case op == sql.OpXor:
		sides, err := b.castAll([]Expr{left, right}, boolean)
		if err != nil {
			return nil, err
		}
		return newCompare(sql.OpNotEqual, sides[0], sides[1]), nil
	case mirrored[op] != "":
		return b.compare(op, left, right)
	default:
		return b.operator(op, left, right)
	}
}

func (b Builder) operator(op sql.Operator, operands ...Expr) (Expr, error) {
	bound, err := function.Operator(op, describe(operands))
	return b.apply(bound, err, operands)
}

// Like tests x against a LIKE pattern. escape may be nil.
func (b Builder) Like(x, pattern, escape Expr, not bool) (Expr, error) {
	operands := []Expr{x, pattern}
	if escape != nil {
		operands = append(operands, escape)
	}
	return b.match(function.Like, operands, not)
}

// Regexp tests x against a regular expression.
func (b Builder) Regexp(x, pattern Expr, not bool) (Expr, error) {
	return b.match(function.Regexp, []Expr{x, pattern}, not)
}

func (b Builder) match(bind func([]function.Arg) (*function.Bound, error), operands []Expr, not bool) (Expr, error) {
	bound, err := bind(describe(operands))
	e, err := b.apply(bound, err, operands)
	if err != nil {
		return nil, err
	}
	return negatedIf(not, e), nil
}

// AddInterval moves t by n units, backward if subtract is set.
func (b Builder) AddInterval(t, n Expr, unit string, subtract bool) (Expr, error) {
	operands := []Expr{t, n}
	bound, err := function.AddInterval(b.env(), describe(operands), unit, subtract)
	return b.apply(bound, err, operands)
}

// Call applies the scalar function with this lower-case name.
func (b Builder) Call(name string, args ...Expr) (Expr, error) {
	switch {
	case name == "if" && len(args) == 3:
		return b.Case(nil, []When{{args[0], args[1]}}, args[2])
	case name == "coalesce" && len(args) > 0, (name == "ifnull" || name == "nvl") && len(args) == 2:
		operands, err := b.unify(args)
		if err != nil {
			return nil, err
		}
		return newCoalesce(operands), nil
	case name == "nullif" && len(args) == 2:
		return b.Case(args[0], []When{{args[1], NewNull(args[0].Type())}}, args[0])
	case name == "element_at" && len(args) == 2 && args[0].Type().Kind == types.Variant:
		return b.variantPath(args[0], args[1])
	case name == "array_apply" && len(args) == 3 && args[0].Type().Kind == types.Null:
		return args[0], nil
	case name == "array_apply" && len(args) == 3 && args[0].Type().Kind == types.Array:
		return b.arrayApply(args[0], args[1], args[2])
	case name == "isnull" && len(args) == 1:
		return NewIsNull(args[0], false), nil
	case name == "field" && len(args) > 1:
		return b.Case(args[0], pair(args[1:], positions(len(args)-1)), newInteger(types.Int128{}))
	case name == "elt" && len(args) > 1:
		return b.elt(args[0], args[1:])
	}
	if err := CheckFunction(name); err != nil {
		return nil, err
	}
	bound, err := b.resolve(name, args)
	return b.apply(bound, err, args)
}

func (b Builder) elt(n Expr, choices []Expr) (Expr, error) {
	n, err := b.Cast(n, types.Of(types.BigInt), false)
	if err != nil {
		return nil, err
	}
	if choices, err = b.castAll(choices, types.Of(types.String)); err != nil {
		return nil, err
	}
	return b.Case(n, pair(positions(len(choices)), choices), nil)
}

// positions returns the constants 1 to n.
func positions(n int) []Expr {
	numbers := make([]Expr, n)
	for i := range numbers {
		numbers[i] = NewConstant(types.Of(types.Int), types.IntValue(int64(i+1)))
	}
	return numbers
}

func pair(conditions, results []Expr) []When {
	whens := make([]When, len(conditions))
	for i := range whens {
		whens[i] = When{Condition: conditions[i], Result: results[i]}
	}
	return whens
}

func describe(operands []Expr) []function.Arg {
	args := make([]function.Arg, len(operands))
	for i, operand := range operands {
		args[i].Type = operand.Type()
		if c, ok := operand.(*Constant); ok {
			args[i].Constant = &c.Value
		}
	}
	return args
}

// apply calls a function that was bound without error, casting its arguments.
func (b Builder) apply(bound *function.Bound, err error, operands []Expr) (Expr, error) {
	if err != nil {
		return nil, err
	}
	args := make([]Expr, len(operands))
	for i, operand := range operands {
		if args[i], err = b.Cast(operand, bound.Params[i], false); err != nil {
			return nil, err
		}
	}
	return newCall(bound, args...), nil
}

func newCall(bound *function.Bound, args ...Expr) Expr {
	for _, arg := range args {
		if bound.Strict && isNullConstant(arg) {
			return NewNull(bound.Result)
		}
	}
	if literal := nestedLiteral(bound, args); literal != nil {
		return literal
	}
	call := &Call{Function: bound, Args: args}
	if bound.Volatile {
		return call
	}
	return fold(call)
}

// Cast is CAST, or with try set TRY_CAST. Implicit casts are the same as CAST.
func (b Builder) Cast(x Expr, to types.Type, try bool) (Expr, error) {
	mode := b.env().CastMode()
	if try {
		mode.NullIfInvalid, mode.NullIfOverflow = true, true
	}
	return b.cast(x, to, mode)
}

// WithRoomFor returns the type of CAST(x AS to). A cast cuts no string, so a length that x may exceed is dropped.
func WithRoomFor(x Expr, to types.Type) types.Type {
	if c, ok := x.(*Constant); ok && c.typ.Kind.IsString() && to.Kind.IsString() && len(c.Value.Bytes) <= int(to.Length) {
		return to
	}
	return withRoom(x.Type(), to)
}

func withRoom(from, to types.Type) types.Type {
	if to.Kind.IsNested() {
		parts, sources := to.Fields(), from.Fields()
		for i := range parts {
			source := types.Of(types.String)
			if from.Kind == to.Kind && i < len(sources) {
				source = sources[i].Type
			}
			parts[i].Type = withRoom(source, parts[i].Type)
		}
		return types.Composite(to.Kind, parts...)
	}
	switch {
	case !to.Kind.IsString(), to.Kind == types.String, from.Kind == types.Null:
	case from.Kind.IsString() && from.Length <= to.Length:
	case from.Class() != types.Bytes && from.TextLength() <= int(to.Length):
	default:
		return types.Of(types.Varchar)
	}
	return to
}

// Assign converts x for storing in a column of type to. A value that does not convert, or is
// beyond the column's range or length, fails with a *function.RowError.
func (b Builder) Assign(x Expr, to types.Type, fractions types.Fractions) (Expr, error) {
	return b.cast(x, to, function.CastMode{Fractions: fractions, ChecksLength: true})
}

// AssignOrNull is Assign for a load that is not strict. Only a string that is too long fails.
func (b Builder) AssignOrNull(x Expr, to types.Type) (Expr, error) {
	return b.cast(x, to, function.CastMode{Fractions: types.DropFractions, NullIfInvalid: true, NullIfOverflow: true, ChecksLength: true})
}

func (b Builder) cast(x Expr, to types.Type, mode function.CastMode) (Expr, error) {
	// Only storing checks the length of a string, so its type proves nothing.
	if x.Type() == to && (!mode.ChecksLength || !to.Kind.IsString() && !to.Kind.IsNested()) {
		return x, nil
	}
	if c, ok := x.(*Constant); ok {
		if v, ok := function.CastLiteral(b.env(), c.typ, to, mode, c.Value); ok {
			return NewConstant(to, v), nil
		}
	}
	if operands, inArray, ok := printable(x); ok && to == types.Of(types.String) && !mode.ChecksLength {
		bound, err := jsonfunc.Printing(b.env(), describe(operands), inArray)
		return b.apply(bound, err, operands)
	}
	bound, err := function.Cast(b.env(), x.Type(), to, mode)
	if err != nil {
		return nil, err
	}
	return newCall(bound, x), nil
}

func (b Builder) castAll(operands []Expr, to types.Type) ([]Expr, error) {
	cast := make([]Expr, len(operands))
	for i, operand := range operands {
		var err error
		if cast[i], err = b.Cast(operand, to, false); err != nil {
			return nil, err
		}
	}
	return cast, nil
}

// unify casts the operands to their common type.
func (b Builder) unify(operands []Expr) ([]Expr, error) {
	var common types.Type
	for _, operand := range operands {
		var err error
		if common, err = function.CommonType(common, operand.Type()); err != nil {
			return nil, err
		}
	}
	return b.castAll(operands, common)
}
