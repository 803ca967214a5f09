package expr

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// Walk visits e and, wherever visit returns true, the expressions below.
func Walk(e Expr, visit func(Expr) bool) {
	if !visit(e) {
		return
	}
	for _, child := range e.Children() {
		Walk(child, visit)
	}
}

// Rewrite returns e with each outermost part for which replace is not nil replaced by that
// expression, which must have the part's type. It folds what becomes constant.
func Rewrite(e Expr, replace func(Expr) Expr) Expr {
	if replacement := replace(e); replacement != nil {
		return replacement
	}
	children := slices.Clone(e.Children())
	changed := false
	for i, child := range children {
		children[i] = Rewrite(child, replace)
		changed = changed || children[i] != child
	}
	if !changed {
		return e
	}
	switch e := e.(type) {
	case *Compare:
		return newCompare(e.Op, children[0], children[1])
	case *In:
		return fold(&In{Operand: children[0], Values: e.Values, Not: e.Not})
	case *IsNull:
		return NewIsNull(children[0], e.Not)
	case *And:
		return NewAnd(children...)
	case *Or:
		return NewOr(children...)
	case *Not:
		return NewNot(children[0])
	case *Coalesce:
		return newCoalesce(children)
	case *Call:
		return newCall(e.Function, children...)
	}
	whens := make([]When, len(children)/2)
	for i := range whens {
		whens[i] = When{Condition: children[2*i], Result: children[2*i+1]}
	}
	return newCase(whens, children[len(children)-1])
}

// Equal reports whether a and b are the same computation.
func Equal(a, b Expr) bool {
	return a == b || (SameNode(a, b) && slices.EqualFunc(a.Children(), b.Children(), Equal))
}

// SameNode compares two nodes without their children.
func SameNode(a, b Expr) bool {
	switch a := a.(type) {
	case *Column:
		b, ok := b.(*Column)
		return ok && a.ID == b.ID
	case *Constant:
		b, ok := b.(*Constant)
		return ok && a.typ == b.typ && identical(a.Value, b.Value)
	case *Compare:
		b, ok := b.(*Compare)
		return ok && a.Op == b.Op
	case *In:
		b, ok := b.(*In)
		return ok && a.Not == b.Not && slices.EqualFunc(a.Values, b.Values, identical)
	case *IsNull:
		b, ok := b.(*IsNull)
		return ok && a.Not == b.Not
	case *Call:
		b, ok := b.(*Call)
		return ok && a.Function.Same(b.Function)
	default:
		return reflect.TypeOf(a) == reflect.TypeOf(b)
	}
}

func identical(a, b types.Value) bool {
	return a.Null == b.Null && a.Int == b.Int && a.Bytes == b.Bytes && math.Float64bits(a.Float) == math.Float64bits(b.Float)
}

// Columns returns the columns that the expressions use, each once, in order of first use.
func Columns(exprs ...Expr) []ColumnID {
	var ids []ColumnID
	seen := make(map[ColumnID]bool)
	for _, e := range exprs {
		Walk(e, func(e Expr) bool {
			if column, ok := e.(*Column); ok && !seen[column.ID] {
				seen[column.ID] = true
				ids = append(ids, column.ID)
			}
			return true
		})
	}
	return ids
}

// Conjuncts returns the conditions that must all be true for e to be. There are none for nil.
func Conjuncts(e Expr) []Expr {
	if and, ok := e.(*And); ok {
		return slices.Clone(and.Operands)
	}
	if e == nil || isBool(e, true) {
		return nil
	}
	return []Expr{e}
}

// CanFail reports whether some row could make e raise an error.
func CanFail(e Expr) bool {
	call, ok := e.(*Call)
	return (ok && call.Function.CanFail) || slices.ContainsFunc(e.Children(), CanFail)
}

// Volatile reports whether e draws a new value for each row, as rand() does. It is then no
// constant, though it may use no column, and a copy of it in another operator gives other values.
func Volatile(e Expr) bool {
	call, ok := e.(*Call)
	return (ok && call.Function.Volatile) || slices.ContainsFunc(e.Children(), Volatile)
}

// Nullable reports whether e can be NULL, given which columns can.
func Nullable(e Expr, column func(ColumnID) bool) bool {
	nullable := func(e Expr) bool { return Nullable(e, column) }
	switch e := e.(type) {
	case *Column:
		return column(e.ID)
	case *Constant:
		return e.Value.Null
	case *IsNull:
		return false
	case *Compare:
		if e.Op == sql.OpNullSafeEqual {
			return false
		}
	case *Coalesce:
		return !slices.ContainsFunc(e.Operands, func(e Expr) bool { return !nullable(e) })
	case *Case:
		return nullable(e.Else) || slices.ContainsFunc(e.Whens, func(w When) bool { return nullable(w.Result) })
	case *Call:
		if e.Function.MakesNulls || !e.Function.Strict {
			return e.Function.MakesNulls
		}
	}
	return slices.ContainsFunc(e.Children(), nullable)
}

// BecomesNull reports whether e is sure to be NULL when some columns all are.
func BecomesNull(e Expr, isNull func(ColumnID) bool) bool {
	strict := false
	switch e := e.(type) {
	case *Column:
		return isNull(e.ID)
	case *Compare:
		strict = e.Op != sql.OpNullSafeEqual
	case *In, *Not:
		strict = true
	case *Call:
		strict = e.Function.Strict
	}
	return strict && slices.ContainsFunc(e.Children(), func(child Expr) bool { return BecomesNull(child, isNull) })
}

// maxRepeatedNodes bounds what BETWEEN, IN and CASE make of an operand by repeating it, which
// would otherwise double with each level of nesting.
const maxRepeatedNodes = 1 << 17

func checkRepeats(operand Expr, copies int) error {
	extra := -copies // a plain column or constant costs no more than the list that repeats it
	Walk(operand, func(Expr) bool {
		extra += copies
		return extra <= maxRepeatedNodes
	})
	if extra > maxRepeatedNodes && copies > 1 {
		return sqlerr.New(sqlerr.Unsupported,
			"the operand of BETWEEN, IN, CASE or nullif expands past the limit of %d terms", maxRepeatedNodes)
	}
	return nil
}

// String returns e in a form like SQL, for people to read.
func String(e Expr) string {
	not := func(negated bool) string {
		if negated {
			return "NOT "
		}
		return ""
	}
	var parts []string
	for _, child := range e.Children() {
		parts = append(parts, String(child))
	}
	switch e := e.(type) {
	case *Column:
		return e.Name
	case *Constant:
		return constantText(e.typ, e.Value)
	case *Compare:
		return fmt.Sprintf("(%s %s %s)", parts[0], e.Op, parts[1])
	case *In:
		for _, v := range e.Values {
			parts = append(parts, constantText(e.Operand.Type(), v))
		}
		return fmt.Sprintf("(%s %sIN (%s))", parts[0], not(e.Not), strings.Join(parts[1:], ", "))
	case *IsNull:
		return fmt.Sprintf("(%s IS %sNULL)", parts[0], not(e.Not))
	case *And:
		return "(" + strings.Join(parts, " AND ") + ")"
	case *Or:
		return "(" + strings.Join(parts, " OR ") + ")"
	case *Not:
		return "(NOT " + parts[0] + ")"
	case *Coalesce:
		return "coalesce(" + strings.Join(parts, ", ") + ")"
	case *Call:
		return callText(e, parts)
	}
	text := []byte("CASE")
	for ; len(parts) > 1; parts = parts[2:] {
		text = fmt.Appendf(text, " WHEN %s THEN %s", parts[0], parts[1])
	}
	return fmt.Sprintf("%s ELSE %s END", text, parts[0])
}

func callText(e *Call, args []string) string {
	switch name := e.Function.Name; {
	case name == "cast":
		return fmt.Sprintf("CAST(%s AS %s)", args[0], e.Type())
	case e.Function.Lambda != nil:
		return e.Function.Lambda.(*lambda).callText(name, args)
	case e.Function.Infix && len(args) == 2:
		return fmt.Sprintf("(%s %s %s)", args[0], name, args[1])
	default:
		return strings.TrimPrefix(name, "unary ") + "(" + strings.Join(args, ", ") + ")"
	}
}

func constantText(t types.Type, v types.Value) string {
	text := string(types.AppendText(nil, t, v))
	switch {
	case v.Null || t.Kind.IsNumeric() || t.Kind == types.Boolean || t.Kind.IsNested():
		return text
	case t.Kind.IsSketch():
		return t.String()
	default:
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
}

// Substitute returns e with each column that has a value replaced by that.
func Substitute(e Expr, values map[ColumnID]Expr) Expr {
	return Rewrite(e, func(e Expr) Expr {
		if column, ok := e.(*Column); ok {
			return values[column.ID]
		}
		return nil
	})
}

// IndexOfEqual returns the position of the first expression that equals e, or -1.
func IndexOfEqual(exprs []Expr, e Expr) int {
	return slices.IndexFunc(exprs, func(other Expr) bool { return Equal(other, e) })
}

// Movable reports whether a condition may be copied, or tested on rows that would not have reached it.
func Movable(e Expr) bool { return !CanFail(e) && !Volatile(e) }
