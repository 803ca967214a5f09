package optimize

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/function/pattern"
	"tidemark/internal/function/words"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/storage/index"
	"tidemark/internal/types"
)

// maxIndexedPredicates bounds the predicates of one scan that indexes are asked about.
const maxIndexedPredicates = 256

// useIndexes tells each scan what its indexes can answer of its filters. Whether that pays is decided
// as it runs, segment by segment.
func (p *planner) useIndexes(root plan.Node) plan.Node {
	plan.Walk(root, func(node plan.Node) {
		if scan, ok := node.(*plan.Scan); ok && !p.Env.Tuning.NoIndexes && scan.Table != nil && len(scan.Table.Schema.Indexes) > 0 {
			scan.Indexed = IndexConditions(scan)
		}
	})
	return root
}

// IndexConditions returns what a scan's Indexed is to be.
func IndexConditions(scan *plan.Scan) []index.Condition {
	t := indexTranslator{scan: scan, spare: maxIndexedPredicates, forms: map[expr.ColumnID][]index.Form{}}
	if conditions := t.conjuncts(scan.Filters); index.And(conditions...) != nil {
		return conditions
	}
	return nil
}

// indexTranslator turns filters into index conditions, which are nil where no index helps.
type indexTranslator struct {
	scan  *plan.Scan
	spare int
	forms map[expr.ColumnID][]index.Form
}

// formsOf returns the indexes of an operand that is a stored column or the text of a path, the inverted ones first.
func (t *indexTranslator) formsOf(operand expr.Expr) []index.Form {
	column, ok := operand.(*expr.Column)
	if !ok {
		return nil
	}
	forms, known := t.forms[column.ID]
	schema, position := t.scan.Table.Schema, t.scan.Positions[plan.IndexOf(t.scan.Read, column.ID)]
	path := t.scan.PathAt(position)
	if path != nil && path.GivesText() {
		position = path.Column
	}
	if known || position >= len(schema.Columns) {
		return forms
	}
	for i := range schema.Indexes {
		if declared := &schema.Indexes[i]; declared.Column == schema.Columns[position].ID {
			if form, stored := index.FormOf(&schema.Columns[position], declared); stored && form.Variant == (path != nil) {
				forms = append(forms, form)
			}
		}
	}
	slices.SortStableFunc(forms, func(a, b index.Form) int {
		return 4*(int(a.Kind)-int(b.Kind)) + int(a.Splitter.Parser) - int(b.Splitter.Parser)
	})
	t.forms[column.ID] = forms
	return forms
}

// ask returns the condition of the first index of an operand that serves a predicate.
func (t *indexTranslator) ask(operand expr.Expr, predicate func(*index.Form) index.Condition) index.Condition {
	forms := t.formsOf(operand)
	for i := 0; i < len(forms) && t.spare > 0; i++ {
		if condition := predicate(&forms[i]); condition != nil {
			t.spare--
			return condition
		}
	}
	return nil
}

// conjuncts translates conditions that must all hold. Where one bounds a column from below and another from
// above, each gets the range between them, which is narrower than either and holds just when both do.
func (t *indexTranslator) conjuncts(conditions []expr.Expr) []index.Condition {
	translated := make([]index.Condition, len(conditions))
	lower := map[expr.ColumnID]int{}
	for i, condition := range conditions {
		if column, low, _ := boundsOf(condition); column != nil && !low.Value.Null {
			lower[column.ID] = i
		}
	}
	for i, condition := range conditions {
		column, _, high := boundsOf(condition)
		if column == nil || high.Value.Null {
			continue
		}
		if other, paired := lower[column.ID]; paired {
			_, low, _ := boundsOf(conditions[other])
			translated[i] = t.ask(column, func(f *index.Form) index.Condition { return f.Between(low, high) })
			translated[other] = translated[i]
			delete(lower, column.ID)
		}
	}
	for i, condition := range conditions {
		if translated[i] == nil {
			translated[i] = t.translate(condition)
		}
	}
	return translated
}

// boundsOf returns the column that a condition bounds on one side, if it does.
func boundsOf(condition expr.Expr) (column *expr.Column, low, high index.Bound) {
	low.Value, high.Value = types.NullValue(), types.NullValue()
	compare, ok := condition.(*expr.Compare)
	if !ok {
		return nil, low, high
	}
	constant, ok := compare.Right.(*expr.Constant)
	switch {
	case !ok:
	case compare.Op == sql.OpLess, compare.Op == sql.OpLessEqual:
		high = index.Bound{Value: constant.Value, Excluded: compare.Op == sql.OpLess}
		column, _ = compare.Left.(*expr.Column)
	case compare.Op == sql.OpGreater, compare.Op == sql.OpGreaterEqual:
		low = index.Bound{Value: constant.Value, Excluded: compare.Op == sql.OpGreater}
		column, _ = compare.Left.(*expr.Column)
	}
	return column, low, high
}

func (t *indexTranslator) translate(condition expr.Expr) index.Condition {
	switch e := condition.(type) {
	case *expr.And:
		return index.And(t.conjuncts(e.Operands)...)
	case *expr.Or:
		operands := make([]index.Condition, len(e.Operands))
		for i, operand := range e.Operands {
			if operands[i] = t.translate(operand); operands[i] == nil {
				return nil
			}
		}
		return index.Or(operands...)
	case *expr.Not:
		if call, ok := e.Operand.(*expr.Call); ok {
			return t.call(call, true)
		}
	case *expr.Call:
		return t.call(e, false)
	case *expr.IsNull:
		if e.Not {
			return t.among(e.Operand, true)
		}
		return t.ask(e.Operand, (*index.Form).IsNull)
	case *expr.In:
		return t.among(e.Operand, e.Not, e.Values...)
	case *expr.Compare:
		return t.compare(e)
	case *expr.Column:
		return t.among(e, true, types.BoolValue(false))
	}
	return nil
}

func (t *indexTranslator) among(operand expr.Expr, not bool, values ...types.Value) index.Condition {
	return t.ask(operand, func(f *index.Form) index.Condition {
		if not {
			return f.NotIn(values...)
		}
		return f.In(values...)
	})
}

func (t *indexTranslator) compare(e *expr.Compare) index.Condition {
	if column, low, high := boundsOf(e); column != nil {
		return t.ask(column, func(f *index.Form) index.Condition { return f.Between(low, high) })
	}
	if constant, ok := e.Right.(*expr.Constant); ok {
		return t.among(e.Left, e.Op == sql.OpNotEqual, constant.Value)
	}
	return nil
}

// call translates a function of a column and of constants that are not NULL, or its negation.
func (t *indexTranslator) call(call *expr.Call, not bool) index.Condition {
	if len(call.Args) < 2 {
		return nil
	}
	// What is sought in an array must have the physical form of its elements.
	if array, sought := call.Args[0].Type(), call.Args[1].Type(); array.Kind == types.Array {
		if e := array.Element(); e.Class() != sought.Class() || e.Scale != sought.Scale || e.Kind.IsDate() && e.Kind != sought.Kind {
			return nil
		}
	}
	var values []types.Value
	for _, arg := range call.Args[1:] {
		constant, ok := arg.(*expr.Constant)
		if !ok || constant.Value.Null {
			return nil
		}
		values = append(values, constant.Value)
	}
	return t.ask(call.Args[0], func(f *index.Form) index.Condition {
		condition := callCondition(f, call.Function.Name, values)
		if not {
			return f.Not(condition)
		}
		return condition
	})
}

func callCondition(f *index.Form, name string, values []types.Value) index.Condition {
	text := []byte(values[0].Bytes)
	if operator, searches := words.Operators[name]; searches && len(values) == 2 {
		splitter, err := words.ParseSplitter([]byte(values[1].Bytes))
		if err != nil {
			return nil
		}
		return f.Match(operator, splitter, text)
	}
	switch name {
	case "array_contains":
		return f.HasElement(values[0])
	case "LIKE":
		escape := `\`
		if len(values) > 1 {
			escape = values[1].Bytes
		}
		literals := pattern.LikeLiterals(text, []byte(escape))
		return index.Loose(index.And(f.HasPrefix(literals[0]), f.HasPieces(literals...)))
	case "starts_with":
		return index.Loose(index.And(f.HasPrefix(text), f.HasPieces(text)))
	case "ends_with":
		return f.HasPieces(text)
	}
	return nil
}
