package expr_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"tidemark/internal/expr"
	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// term is an expression on exact numbers, with a model of its value: nil for NULL, and 0 or 1 for
// a truth.
type term struct {
	text  string
	value func(batch *vector.Batch, row int) *big.Rat
}

const exactColumns = 7 // the first of columns

func rational(text string) *big.Rat {
	r, _ := new(big.Rat).SetString(text)
	return r
}

func truth(holds bool) *big.Rat {
	if holds {
		return big.NewRat(1, 1)
	}
	return new(big.Rat)
}

func randomLiteral(r *rand.Rand) term {
	text := pick(r, "0", "1", "2", "-1", "3", "7", "1.5", "-0.07", "6.999", "127", "-128.5", "1000", "70000", "NULL",
		"9007199254740993", "9223372036854775807", "-9223372036854775809", "0.000000000000000000015")
	return term{text, func(*vector.Batch, int) *big.Rat { return rational(text) }}
}

func randomOperand(r *rand.Rand) term {
	if r.IntN(3) == 0 {
		return randomLiteral(r)
	}
	i := r.IntN(exactColumns)
	return term{columns[i].name, func(batch *vector.Batch, row int) *big.Rat {
		return rational(string(types.AppendText(nil, columns[i].typ, batch.Columns[i].Value(row))))
	}}
}

func combine(a term, op string, b term, apply func(x, y *big.Rat) *big.Rat) term {
	return term{fmt.Sprintf("(%s %s %s)", a.text, op, b.text), func(batch *vector.Batch, row int) *big.Rat {
		return apply(a.value(batch, row), b.value(batch, row))
	}}
}

func compared(a term, op string, b term) term {
	return combine(a, op, b, func(x, y *big.Rat) *big.Rat {
		switch {
		case (x == nil || y == nil) && op == "<=>":
			return truth(x == y)
		case x == nil || y == nil:
			return nil
		case op == "<=>":
			return truth(x.Cmp(y) == 0)
		default:
			return truth(strings.Contains(op, "<=>"[x.Cmp(y)+1:][:1]))
		}
	})
}

func connected(a term, op string, b term) term {
	decisive := truth(op == "OR")
	return combine(a, op, b, func(x, y *big.Rat) *big.Rat {
		switch {
		case (x != nil && x.Cmp(decisive) == 0) || (y != nil && y.Cmp(decisive) == 0):
			return decisive
		case x == nil:
			return nil
		default:
			return y
		}
	})
}

func randomCondition(r *rand.Rand, depth int) term {
	a := randomOperand(r)
	switch choice := r.IntN(8); {
	case depth > 0 && choice < 3:
		return connected(randomCondition(r, depth-1), pick(r, "AND", "OR"), randomCondition(r, depth-1))
	case depth > 0 && choice == 3:
		inner := randomCondition(r, depth-1)
		zero := term{"", func(*vector.Batch, int) *big.Rat { return new(big.Rat) }}
		return term{"(NOT " + inner.text + ")", compared(inner, "=", zero).value}
	case choice == 4:
		low, high := randomOperand(r), randomLiteral(r)
		return term{
			fmt.Sprintf("(%s BETWEEN %s AND %s)", a.text, low.text, high.text),
			connected(compared(a, ">=", low), "AND", compared(a, "<=", high)).value,
		}
	case choice == 5:
		item := randomOperand(r)
		list, model := item.text, compared(a, "=", item)
		for range r.IntN(6) {
			item = randomLiteral(r)
			list, model = list+", "+item.text, connected(model, "OR", compared(a, "=", item))
		}
		return term{fmt.Sprintf("(%s IN (%s))", a.text, list), model.value}
	case depth > 0 && choice == 6:
		a = randomCondition(r, depth-1)
	}
	return compared(a, pick(r, "=", "<>", "<", "<=", ">", ">=", "<=>"), randomOperand(r))
}

func TestConditionsMatchExactModel(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	batches := randomBatches(t, r)
	for range 1500 {
		model := randomCondition(r, 3)
		e := bind(t, model.text)
		evaluator, filter := compileBoth(e)
		for range 2 {
			batch := pick(r, batches...)
			checkBatch(t, e, evaluator, filter, batch, func(row int) (string, bool) {
				if v := model.value(batch, row); v != nil {
					return v.RatString(), true
				}
				return "NULL", true
			})
		}
	}
}

func randomBatches(t *testing.T, r *rand.Rand) (batches []*vector.Batch) {
	for range 200 {
		batches = append(batches, randomBatch(t, r))
	}
	return batches
}

// cut drops the digits of x beyond a scale.
func cut(x *big.Rat, scale uint8) *big.Rat {
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	digits := new(big.Int).Mul(x.Num(), unit)
	return new(big.Rat).SetFrac(digits.Quo(digits, x.Denom()), unit)
}

func calculate(op string, scale uint8, x, y *big.Rat) *big.Rat {
	result := new(big.Rat)
	switch {
	case x == nil || y == nil:
		return nil
	case op == "+":
		return result.Add(x, y)
	case op == "-":
		return result.Sub(x, y)
	case op == "*":
		return result.Mul(x, y)
	case y.Sign() == 0:
		return nil
	case op == "%":
		return result.Sub(x, result.Mul(cut(result.Quo(x, y), 0), y))
	default:
		return cut(result.Quo(x, y), scale)
	}
}

func TestArithmeticMatchesExactModel(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	batches := randomBatches(t, r)
	for range 2500 {
		var result types.Type
		op := pick(r, "+", "-", "*", "/", "DIV", "%")
		model := combine(randomOperand(r), op, randomOperand(r), func(x, y *big.Rat) *big.Rat { return calculate(op, result.Scale, x, y) })
		e := bind(t, model.text)
		if result = e.Type(); result.Kind == types.Double {
			continue
		}
		evaluator, filter := compileBoth(e)
		for range 3 {
			batch := pick(r, batches...)
			checkBatch(t, e, evaluator, filter, batch, func(row int) (string, bool) {
				exact := model.value(batch, row)
				if exact == nil {
					return "NULL", true
				}
				v, err := types.Parse(result, []byte(exact.FloatString(int(result.Scale))), types.ParseOptions{})
				if err != nil && !expr.CanFail(e) {
					t.Fatalf("%s is said never to fail: %v", model.text, err)
				}
				return string(types.AppendText(nil, result, v)), err == nil
			})
		}
	}
}

func randomArgument(r *rand.Rand, depth int) string {
	if depth > 0 && r.IntN(4) == 0 {
		return randomCall(r, depth-1)
	}
	if r.IntN(2) == 0 {
		return pick(r, "2", "-1", "0", "1.5", "2e0", "NULL", "'b'", "''", "'%e%'", "'%Y %j %T'", "'hour'", "'month'", "'2031-05-17'",
			"to_bitmap(tiny)", "hll_hash(word)", "[tiny, price]", "[ratio, 2]", "[born, seen]", "split_by_string(word, 'b')", "{word: big, 'b': 1}",
			"json_array(tiny, word, json_object('b', price))", "CAST(to_json(word) AS VARIANT)", "CAST({'b': ratio} AS VARIANT)['b']", "'$[2].b'", "'$[*]'")
	}
	return pick(r, columns...).name
}

func randomCall(r *rand.Rand, depth int) string {
	a, b, c := randomArgument(r, depth), randomArgument(r, depth), randomArgument(r, depth)
	switch r.IntN(8) {
	case 0:
		return fmt.Sprintf("(%s %s %s)", a, pick(r, "+", "-", "*", "/", "DIV", "%", "&", "^", "<", "=", ">=", "<=>", "LIKE", "REGEXP", "XOR"), b)
	case 1:
		return fmt.Sprintf("%s(%s AS %s)", pick(r, "CAST", "TRY_CAST"), a, pick(r,
			"BOOLEAN", "TINYINT", "BIGINT", "DECIMAL(5,1)", "DECIMAL(30,4)", "FLOAT", "DOUBLE", "STRING", "DATE", "DATETIME", "DATETIME(6)", "JSON", "VARIANT"))
	case 2:
		return fmt.Sprintf(pick(r, "if(%s > 1, %s, %s)", "coalesce(%s, %s, %s)", "(%s NOT IN (%s, %s, 7, 'ebb'))",
			"CASE WHEN %s IS NULL THEN 'none' WHEN %s > %s THEN 'more' END", "(- %s + ~%s * %s)"), a, b, c)
	}
	// A function that is asked for megabytes in every row would only make the test slow.
	name := pick(r, function.Docs()...).Names[0]
	if name == "repeat" || name == "lpad" || name == "rpad" {
		b = "tiny"
	}
	return fmt.Sprintf("%s(%s)", name, strings.Join([]string{a, b, c}[:1+r.IntN(3)], ", "))
}

// A row's result depends neither on the layout of its batch, nor on the other rows, nor on the
// batches before. One row of constants takes no shortcut through dictionaries or tables.
func TestBatchesAgreeWithSingleRows(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	batches := randomBatches(t, r)
	for range 8000 {
		e, err := tryBind(t, randomCall(r, 2))
		if err != nil || expr.Volatile(e) { // a random value differs by design
			continue
		}
		evaluator, filter := compileBoth(e)
		var batch *vector.Batch
		for round := range 4 {
			if round != 1 { // once, meet the same dictionaries again
				batch = pick(r, batches...)
			}
			checkBatch(t, e, evaluator, filter, batch, func(row int) (string, bool) { return evalRow(t, e, batch, row) })
		}
	}
}

func evalRow(t *testing.T, e expr.Expr, batch *vector.Batch, row int) (string, bool) {
	single, anyNull := &vector.Batch{Len: 1, Columns: make([]*vector.Vector, len(columns))}, false
	for _, id := range expr.Columns(e) {
		single.Columns[id] = vector.Const(columns[id].typ.Class(), batch.Columns[id].Value(row), 1)
		anyNull = anyNull || batch.Columns[id].IsNull(row)
	}
	v, err := expr.Compile(e, layout).Eval(single)
	if err != nil {
		if !expr.CanFail(e) {
			t.Fatalf("%s is said never to fail: %v", expr.String(e), err)
		}
		return "", false
	}
	if v.IsNull(0) && !expr.Nullable(e, func(expr.ColumnID) bool { return anyNull }) {
		t.Fatalf("%s is said never to be NULL", expr.String(e))
	}
	return string(types.AppendText(nil, e.Type(), v.Value(0))), true
}

func TestLiteralsConvertAsColumnsDo(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 9))
	batches := randomBatches(t, r)
	for range 2000 {
		id, target, batch := r.IntN(len(columns)), pick(r, columns...).typ, pick(r, batches...)
		assign := func(x expr.Expr) (expr.Expr, error) { return expr.Builder{}.Assign(x, target, types.ZeroFractions) }
		e, err := assign(bind(t, columns[id].name))
		if err != nil {
			continue
		}
		evaluator, filter := compileBoth(e)
		checkBatch(t, e, evaluator, filter, batch, func(row int) (string, bool) {
			literal, err := assign(expr.NewConstant(columns[id].typ, batch.Columns[id].Value(row)))
			if err != nil {
				t.Fatal(err)
			}
			v, err := expr.Value(literal)
			return string(types.AppendText(nil, target, v)), err == nil
		})
	}
}

func TestRewritingColumnsToConstantsGivesTheRowsValue(t *testing.T) {
	r := rand.New(rand.NewPCG(10, 10))
	batches := randomBatches(t, r)
	for range 3000 {
		e, err := tryBind(t, pick(r, randomCall(r, 1), randomCondition(r, 2).text))
		batch := pick(r, batches...)
		if err != nil || batch.Len == 0 {
			continue
		}
		want, ok := evalRow(t, e, batch, 0)
		for _, id := range expr.Columns(e) {
			e = expr.Rewrite(e, func(part expr.Expr) expr.Expr {
				if c, isColumn := part.(*expr.Column); isColumn && c.ID == id {
					return expr.NewConstant(c.Type(), batch.Columns[id].Value(0))
				}
				return nil
			})
		}
		if v, err := expr.Value(e); ok && (err != nil || string(types.AppendText(nil, e.Type(), v)) != want) {
			t.Fatalf("%s of %s: got %v, %v; want %s", expr.String(e), describeRow(batch, 0), v, err, want)
		}
	}
}
