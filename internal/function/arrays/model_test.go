package arrays

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/types/nested"
	"tidemark/internal/vector"
	"tidemark/internal/vector/vectortest"
)

// In the model every value is its encoding as an element, which compares and sorts as the value does.
const null = "\x00"

func elementsOf(array string) (elements []string) {
	for _, e := range nested.Elements(nested.Element(array).Text()) {
		elements = append(elements, string(e))
	}
	return elements
}

func arrayOf(elements ...string) string {
	return string(nested.AppendString(nil, []byte(strings.Join(elements, ""))))
}

func number(n int) string { return string(nested.AppendInt64(nil, int64(n))) }

func integer(element string) int { return int(types.IntegralElement(nested.Element(element)).Lo) }

func flag(holds bool) string {
	if holds {
		return number(1)
	}
	return number(0)
}

func at(elements []string, i int) string {
	if i < 0 || i >= len(elements) {
		return null
	}
	return elements[i]
}

func where(elements []string, keep func(i int) bool) (kept []string) {
	for i, e := range elements {
		if keep(i) {
			kept = append(kept, e)
		}
	}
	return kept
}

func distinct(a []string) []string {
	return where(a, func(i int) bool { return slices.Index(a, a[i]) == i })
}

func values(a []string) []string { return where(a, func(i int) bool { return a[i] != null }) }

func sorted(a []string) []string { return slices.Sorted(slices.Values(a)) }

func reversed(a []string) []string {
	a = slices.Clone(a)
	slices.Reverse(a)
	return a
}

func everyOther(entries []string, first int) []string {
	return where(entries, func(i int) bool { return i%2 == first })
}

func fromEitherEnd(a []string, position int) int {
	if position < 0 {
		return len(a) + position
	}
	return position - 1
}

// row is the arguments of one call: a has the elements of the first, and b those of the second, if they have any.
type row struct {
	args []string
	a, b []string
}

// A model's letters name its arguments: an array a, a map m, an element or a key x, and a small number n. A
// capital one makes the result NULL if it is.
var models = []struct {
	name, letters string
	want          func(r row) string
}{
	{"array", "xxx", func(r row) string { return arrayOf(r.args...) }},
	{"struct", "xa", func(r row) string { return arrayOf(r.args...) }},
	{"map", "xaxa", func(r row) string {
		return arrayOf(string(nested.AppendMap(nil, []byte(strings.Join(r.args, "")))))
	}},
	{"size", "A", func(r row) string { return number(len(r.a)) }},
	{"element_at", "AN", func(r row) string { return at(r.a, fromEitherEnd(r.a, integer(r.args[1]))) }},
	{"array_slice", "ANN", func(r row) string {
		from := fromEitherEnd(r.a, integer(r.args[1]))
		return arrayOf(where(r.a, func(i int) bool { return from >= 0 && i >= from && i < from+integer(r.args[2]) })...)
	}},
	{"array_popback", "A", func(r row) string { return arrayOf(r.a[:max(len(r.a)-1, 0)]...) }},
	{"array_popfront", "A", func(r row) string { return arrayOf(r.a[min(len(r.a), 1):]...) }},
	{"array_pushback", "Ax", func(r row) string { return arrayOf(append(r.a, r.args[1])...) }},
	{"array_pushfront", "Ax", func(r row) string { return arrayOf(slices.Insert(r.a, 0, r.args[1])...) }},
	{"array_concat", "AA", func(r row) string { return arrayOf(slices.Concat(r.a, r.b)...) }},
	{"array_contains", "Ax", func(r row) string { return flag(slices.Contains(r.a, r.args[1])) }},
	{"array_position", "Ax", func(r row) string { return number(slices.Index(r.a, r.args[1]) + 1) }},
	{"countequal", "Ax", func(r row) string { return number(len(where(r.a, func(i int) bool { return r.a[i] == r.args[1] }))) }},
	{"array_remove", "Ax", func(r row) string { return arrayOf(where(r.a, func(i int) bool { return r.a[i] != r.args[1] })...) }},
	{"array_contains_all", "AA", func(r row) string {
		return flag(len(r.b) == 0 || where(r.a, func(i int) bool { return slices.Equal(r.a[i:min(i+len(r.b), len(r.a))], r.b) }) != nil)
	}},
	{"array_sort", "A", func(r row) string { return arrayOf(sorted(r.a)...) }},
	{"array_reverse_sort", "A", func(r row) string { return arrayOf(reversed(sorted(r.a))...) }},
	{"reverse", "A", func(r row) string { return arrayOf(reversed(r.a)...) }},
	{"array_min", "A", func(r row) string { return at(sorted(values(r.a)), 0) }},
	{"array_max", "A", func(r row) string { return at(reversed(sorted(values(r.a))), 0) }},
	{"array_distinct", "A", func(r row) string { return arrayOf(distinct(r.a)...) }},
	{"array_compact", "A", func(r row) string { return arrayOf(slices.Compact(r.a)...) }},
	{"array_union", "AA", func(r row) string { return arrayOf(distinct(slices.Concat(r.a, r.b))...) }},
	{"array_intersect", "AA", func(r row) string {
		return arrayOf(distinct(where(r.a, func(i int) bool { return slices.Contains(r.b, r.a[i]) }))...)
	}},
	{"array_except", "AA", func(r row) string {
		return arrayOf(distinct(where(r.a, func(i int) bool { return !slices.Contains(r.b, r.a[i]) }))...)
	}},
	{"arrays_overlap", "AA", func(r row) string {
		shares := slices.ContainsFunc(values(r.a), func(e string) bool { return slices.Contains(r.b, e) })
		if !shares && slices.Contains(slices.Concat(r.a, r.b), null) {
			return null
		}
		return flag(shares)
	}},
	{"array_enumerate_uniq", "A", func(r row) string {
		counts, seen := make([]string, len(r.a)), map[string]int{}
		for i, e := range r.a {
			seen[e]++
			counts[i] = number(seen[e])
		}
		return arrayOf(counts...)
	}},
	{"map_keys", "M", func(r row) string { return arrayOf(everyOther(r.a, keyPart)...) }},
	{"map_values", "M", func(r row) string { return arrayOf(everyOther(r.a, valuePart)...) }},
	{"map_contains_key", "Mx", func(r row) string { return flag(slices.Contains(everyOther(r.a, keyPart), r.args[1])) }},
	{"element_at", "MX", func(r row) string {
		return at(everyOther(r.a, valuePart), slices.Index(everyOther(r.a, keyPart), r.args[1]))
	}},
}

func randomArgument(random *rand.Rand, letter rune, t types.Type, rows int) *vector.Vector {
	column := vectortest.ValuesOf(random, t, rows)
	for i := range column {
		if letter == 'n' && !column[i].Null {
			column[i] = types.IntValue(int64(random.IntN(11) - 5))
		}
	}
	if random.IntN(5) == 0 {
		return vector.Const(t.Class(), column[0], rows)
	}
	return vectortest.AnyForm(random, t, column)
}

func TestFunctionsAgreeWithModels(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 4))
	for _, m := range models {
		for bindings := 0; bindings < 20; {
			element := vectortest.TypeOfDepth(random, random.IntN(5)/3)
			typeOf := map[rune]types.Type{'a': types.ArrayOf(element), 'x': element, 'n': bigintType, 'm': types.MapOf(element, types.ArrayOf(stringType))}
			var args []function.Arg
			for _, letter := range strings.ToLower(m.letters) {
				args = append(args, function.Arg{Type: typeOf[letter]})
			}
			bound, err := function.Resolve(function.Env{}, m.name, args)
			if err != nil || m.letters[0] == 'M' && element.Kind.IsNested() { // some take only what can be sorted, or be a key
				continue
			}
			runner := bound.NewRunner()
			for bindings++; random.IntN(4) > 0; {
				batch := vector.Batch{Len: 1 + random.IntN(70)}
				for i, letter := range strings.ToLower(m.letters) {
					batch.Columns = append(batch.Columns, randomArgument(random, letter, args[i].Type, batch.Len))
				}
				if random.IntN(2) == 0 {
					batch.Live = vector.Mask{random.Uint64(), random.Uint64()}
					batch.Live = batch.Live.Slice(batch.Live, 0, batch.Len)
				}
				if fault := checkBatch(runner, bound, &batch, m.letters, m.want); fault != "" {
					t.Fatalf("%s over %s: %s", m.name, element, fault)
				}
			}
		}
	}
}

func checkBatch(runner *function.Runner, bound *function.Bound, batch *vector.Batch, letters string, model func(row) string) string {
	result, err := runner.Run(batch.Columns, batch.Len, batch.Live)
	if err != nil {
		return err.Error()
	}
	for _, i := range batch.LiveRows(nil) {
		var r row
		want, given := "", ""
		for arg, column := range batch.Columns {
			r.args = append(r.args, string(column.AppendAsElement(nil, int(i))))
			given += vectortest.Describe(bound.Params[arg], column.Value(int(i)))
			switch letter := letters[arg]; {
			case letter < 'a' && r.args[arg] == null:
				want = null
			case (letter == 'A' || letter == 'M') && arg == 0:
				r.a = elementsOf(r.args[arg])
			case letter == 'A':
				r.b = elementsOf(r.args[arg])
			}
		}
		if want == "" {
			want = model(r)
		}
		if got := string(result.AppendAsElement(nil, int(i))); got != want {
			return fmt.Sprintf("%sgives %q, want %q", given, got, want)
		}
	}
	return ""
}

func TestMarksFindTheirEnds(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 5))
	for range 5000 {
		mask := vector.NewMask(300)
		for range random.IntN(5) {
			mask.Set(random.IntN(300))
		}
		from := random.Uint32N(301)
		to := from + random.Uint32N(301-from)
		within := slices.DeleteFunc(mask.Rows(nil), func(i uint32) bool { return i < from || i >= to })
		first, last, m := none, none, padded(&mask)
		if len(within) > 0 {
			first, last = within[0], within[len(within)-1]
		}
		if m.first(from, to) != first || m.last(from, to) != last || m.count(from, to) != len(within) {
			t.Fatalf("%d..%d has %v, but is found to have %d from %d to %d", from, to, within, m.count(from, to), m.first(from, to), m.last(from, to))
		}
	}
}
