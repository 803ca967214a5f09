package aggregate

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tidemark/internal/types"
	"tidemark/internal/types/sketch"
	"tidemark/internal/vector"
)

// row is a model's input. No two rows have the same serial.
type row struct{ serial, small, group int }

// argument is a column of a model's rows.
type argument struct {
	typ      types.Type
	value    func(row) types.Value
	constant bool
}

func integers(of func(row) int) argument {
	return argument{typ: bigintType, value: func(r row) types.Value { return types.IntValue(int64(of(r))) }}
}

func floats(of func(row) float64) argument {
	return argument{typ: doubleType, value: func(r row) types.Value { return types.Value{Float: of(r)} }}
}

func strs(of func(row) string) argument {
	return argument{typ: stringType, value: func(r row) types.Value { return types.Value{Bytes: of(r)} }}
}

func fixed(t types.Type, v types.Value) argument {
	return argument{typ: t, value: func(row) types.Value { return v }, constant: true}
}

func serialOf(r row) int   { return r.serial }
func smallOf(r row) int    { return r.small }
func farOf(r row) float64  { return 1e9 + float64(r.small)/4 } // its square loses the variance
func nearOf(r row) float64 { return float64(r.serial) - 20.5 }
func wordOf(r row) string  { return strings.Repeat("w", r.small) }
func keyOf(r row) string   { return fmt.Sprintf("%06d", r.serial) }

func membersOf(r row) (members []uint64) {
	for n := range uint64(50) {
		if n != uint64(r.serial%70) && (r.small > 0 || n < 20) {
			members = append(members, n)
		}
	}
	return members
}

var bitmaps = argument{typ: bitmapType, value: func(r row) types.Value {
	var set sketch.Bitmap
	for _, member := range membersOf(r) {
		set.Add(member)
	}
	return types.Value{Bytes: string(set.AppendTo(nil))}
}}

func mapped[T any](rows []row, of func(row) T) (values []T) {
	for _, r := range rows {
		values = append(values, of(r))
	}
	return values
}

// products sums the products of distances from the means.
func products(rows []row, x, y func(row) float64) (sum float64) {
	var meanX, meanY float64
	for _, r := range rows {
		meanX, meanY = meanX+x(r), meanY+y(r)
	}
	meanX, meanY = meanX/float64(len(rows)), meanY/float64(len(rows))
	for _, r := range rows {
		sum += (x(r) - meanX) * (y(r) - meanY)
	}
	return sum
}

func interpolated(values []float64, fraction float64) float64 {
	slices.Sort(values)
	at := fraction * float64(len(values)-1)
	low, high := values[int(math.Floor(at))], values[int(math.Ceil(at))]
	return low + (high-low)*(at-math.Floor(at))
}

func bySerial(a, b row) int { return cmp.Compare(a.serial, b.serial) }

func folded(rows []row, apply func(a, b int) int) string {
	result := rows[0].serial
	for _, r := range rows[1:] {
		result = apply(result, r.serial)
	}
	return strconv.Itoa(result)
}

// sharedMembers counts the members that every list of rows has in some row.
func sharedMembers(lists ...[]row) (count int) {
	for member := range uint64(50) {
		has := func(r row) bool { return slices.Contains(membersOf(r), member) }
		if !slices.ContainsFunc(lists, func(rows []row) bool { return !slices.ContainsFunc(rows, has) }) {
			count++
		}
	}
	return count
}

func withSmall(rows []row, small int) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.small != small })
}

type modelCase struct {
	name     string
	args     []argument
	sortKeys int
	distinct bool
	// number or text gives the result for two rows or more.
	number func(rows []row, count float64) float64
	text   func(rows []row) string
}

var modelCases = []modelCase{
	{name: "var_samp", args: []argument{floats(farOf)}, number: func(rows []row, n float64) float64 {
		return products(rows, farOf, farOf) / (n - 1)
	}},
	{name: "stddev", args: []argument{floats(nearOf)}, number: func(rows []row, n float64) float64 {
		return math.Sqrt(products(rows, nearOf, nearOf) / n)
	}},
	{name: "covar_samp", args: []argument{floats(farOf), floats(nearOf)}, number: func(rows []row, n float64) float64 {
		return products(rows, farOf, nearOf) / (n - 1)
	}},
	{name: "corr", args: []argument{floats(farOf), floats(nearOf)}, number: func(rows []row, _ float64) float64 {
		return products(rows, farOf, nearOf) / max(math.Sqrt(products(rows, farOf, farOf)*products(rows, nearOf, nearOf)), 1e-9)
	}},
	{name: "avg_weighted", args: []argument{floats(nearOf), floats(farOf)}, number: func(rows []row, _ float64) float64 {
		var total, weight float64
		for _, r := range rows {
			total, weight = total+nearOf(r)*farOf(r), weight+farOf(r)
		}
		return total / weight
	}},
	{name: "median", args: []argument{floats(nearOf)}, number: func(rows []row, _ float64) float64 {
		return interpolated(mapped(rows, nearOf), 0.5)
	}},
	{
		name: "percentile", args: []argument{floats(farOf), fixed(doubleType, types.Value{Float: 0.83})},
		text: func(rows []row) string {
			return string(types.AppendFloat(nil, interpolated(mapped(rows, farOf), 0.83), types.Double))
		},
	},
	{name: "max_by", args: []argument{strs(wordOf), floats(nearOf)}, text: func(rows []row) string {
		return wordOf(slices.MaxFunc(rows, bySerial))
	}},
	{name: "min_by", args: []argument{floats(nearOf), strs(keyOf)}, number: func(rows []row, _ float64) float64 {
		return nearOf(slices.MinFunc(rows, bySerial))
	}},
	{name: "group_bit_xor", args: []argument{integers(serialOf)}, text: func(rows []row) string {
		return folded(rows, func(a, b int) int { return a ^ b })
	}},
	{name: "group_bit_and", args: []argument{integers(serialOf)}, text: func(rows []row) string {
		return folded(rows, func(a, b int) int { return a & b })
	}},
	{name: "group_concat", args: []argument{strs(wordOf)}, text: func(rows []row) string { return strings.Join(mapped(rows, wordOf), ",") }},
	{
		name: "group_concat", args: []argument{strs(wordOf), fixed(stringType, types.Value{Bytes: "+"}), strs(keyOf)}, sortKeys: 1, distinct: true,
		text: func(rows []row) string {
			var words []string
			for _, r := range slices.SortedFunc(slices.Values(rows), bySerial) {
				if !slices.Contains(words, wordOf(r)) {
					words = append(words, wordOf(r))
				}
			}
			return strings.Join(words, "+")
		},
	},
	{name: "bitmap_intersect", args: []argument{bitmaps}, text: func(rows []row) string {
		return strconv.Itoa(sharedMembers(slices.Collect(slices.Chunk(rows, 1))...))
	}},
	{
		name: "intersect_count",
		args: []argument{bitmaps, integers(smallOf), fixed(bigintType, types.IntValue(0)), fixed(bigintType, types.IntValue(2))},
		text: func(rows []row) string { return strconv.Itoa(sharedMembers(withSmall(rows, 0), withSmall(rows, 2))) },
	},
}

func (c modelCase) resolve(t *testing.T) *Function {
	t.Helper()
	var argTypes []types.Type
	var constants []*types.Value
	for i, arg := range c.args[:len(c.args)-c.sortKeys] {
		argTypes, constants = append(argTypes, arg.typ), append(constants, nil)
		if arg.constant {
			constants[i] = new(arg.value(row{}))
		}
	}
	f, err := Resolve(c.name, argTypes, c.distinct)
	if err == nil {
		err = f.Configure(constants, c.sortKeys)
	}
	if err != nil {
		t.Fatal(err)
	}
	return f
}

const modelGroups = 3

func (c modelCase) stateOf(t *testing.T, f *Function, rows []row) State {
	t.Helper()
	state := f.NewState()
	state.Grow(modelGroups)
	for batch := range slices.Chunk(rows, 100) {
		var args []*vector.Vector
		for _, arg := range c.args {
			var b vector.Builder
			b.Reset(arg.typ.Class())
			for _, r := range batch {
				b.AppendValue(arg.value(r))
			}
			args = append(args, b.Pack())
		}
		if err := state.Add(args, mapped(batch, func(r row) uint32 { return uint32(r.group) })); err != nil {
			t.Fatal(err)
		}
	}
	return state
}

// results gives the text of each group's value, and for a set that of its size.
func results(t *testing.T, f *Function, state State) (texts []string) {
	t.Helper()
	var b vector.Builder
	b.Reset(f.Result.Class())
	if err := state.Finish(&b, 0, modelGroups); err != nil {
		t.Fatal(err)
	}
	for group := range modelGroups {
		text := types.AppendText(nil, f.Result, b.View().Value(group))
		if f.Result == bitmapType {
			var set sketch.Bitmap
			if err := set.Merge(b.View().Bytes(group)); err != nil {
				t.Fatal(err)
			}
			text = strconv.AppendInt(nil, set.Count(), 10)
		}
		texts = append(texts, string(text))
	}
	return texts
}

func TestMergedStatesMatchTheirModels(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	all := vector.Sequence(nil, 0, modelGroups)
	for range 60 {
		var rows []row
		for _, serial := range r.Perm(r.IntN(1 << r.IntN(10))) {
			rows = append(rows, row{serial: serial, small: r.IntN(5), group: r.IntN(modelGroups)})
		}
		for _, c := range modelCases {
			f := c.resolve(t)
			merged := c.stateOf(t, f, nil)
			for part := range slices.Chunk(rows, 1+r.IntN(len(rows)+1)) {
				state := c.stateOf(t, f, part)
				before := results(t, f, state)
				merged.Merge(state, all, all)
				results(t, f, merged) // which must leave it able to go on
				if after := results(t, f, state); !slices.Equal(before, after) {
					t.Fatalf("merging a state of %s changes it from %q to %q", c.name, before, after)
				}
			}
			for group, got := range results(t, f, merged) {
				c.check(t, slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.group != group }), f, got)
			}
		}
	}
}

func (c modelCase) check(t *testing.T, rows []row, f *Function, got string) {
	t.Helper()
	switch {
	case len(rows) == 0:
		if want := map[bool]string{true: "NULL", false: "0"}[f.Nullable]; got != want {
			t.Fatalf("%s of nothing is %s", c.name, got)
		}
	case len(rows) == 1 && strings.HasSuffix(c.name, "_samp"):
		if got != "NULL" {
			t.Fatalf("%s of one row is %s", c.name, got)
		}
	case c.text != nil:
		if want := c.text(rows); got != want {
			t.Fatalf("%s of %v is %s, not %s", c.name, rows, want, got)
		}
	default:
		number, err := strconv.ParseFloat(got, 64)
		if want := c.number(rows, float64(len(rows))); err != nil || !(math.Abs(number-want) <= 1e-9*(1+math.Abs(want))) {
			t.Fatalf("%s of %v is %v, not %s", c.name, rows, want, got)
		}
	}
}

func TestEstimatedPercentilesAreNearAndSmall(t *testing.T) {
	const count = 90000
	var rows []row
	for _, serial := range rand.New(rand.NewPCG(6, 6)).Perm(count) {
		rows = append(rows, row{serial: serial})
	}
	all := vector.Sequence(nil, 0, modelGroups)
	for _, fraction := range []float64{0, 0.01, 0.5, 0.999, 1} {
		c := modelCase{name: "percentile_approx", args: []argument{
			floats(nearOf), fixed(doubleType, types.Value{Float: fraction}), fixed(doubleType, types.Value{Float: 200}),
		}}
		f := c.resolve(t)
		merged := c.stateOf(t, f, nil)
		for part := range slices.Chunk(rows, count/7) {
			merged.Merge(c.stateOf(t, f, part), all, all)
		}
		got, err := strconv.ParseFloat(results(t, f, merged)[0], 64)
		if want := interpolated(mapped(rows, nearOf), fraction); err != nil || math.Abs(got-want) > count/200 || merged.Size() > 2*count {
			t.Errorf("fraction %v gives %v for %v, in %d bytes (%v)", fraction, got, want, merged.Size(), err)
		}
	}
}

func TestAFarFirstValueCostsNoPrecision(t *testing.T) {
	const count, far = 300000, 123456.789
	rows := make([]row, count)
	rows[0].small = 1
	x := floats(func(r row) float64 { return float64(r.small) * far })
	for _, c := range []modelCase{{name: "var_samp", args: []argument{x}}, {name: "covar_samp", args: []argument{x, x}}} {
		f := c.resolve(t)
		got, err := strconv.ParseFloat(results(t, f, c.stateOf(t, f, rows))[0], 64)
		if want := far * far / count; err != nil || math.Abs(got/want-1) > 1e-9 {
			t.Errorf("%s gives %v, not %v (%v)", c.name, got, want, err)
		}
	}
}

func TestListsReportTheirSize(t *testing.T) {
	const count, bytesPerRow = 5000, 4
	rows := slices.Repeat([]row{{small: bytesPerRow}}, count)
	for _, c := range modelCases {
		if c.name != "median" && c.name != "group_concat" {
			continue
		}
		f := c.resolve(t)
		merged := c.stateOf(t, f, nil)
		merged.Merge(c.stateOf(t, f, rows), []uint32{0}, []uint32{1})
		if size := merged.Size(); size < count*bytesPerRow || size > 20*count*bytesPerRow {
			t.Errorf("%s takes %d bytes", c.name, size)
		}
	}
}

// chainFrom follows the chain that starts at the first event, taking each step as early as it can.
func chainFrom(f funnel, events []event) int {
	length, last := 1, events[0]
	for _, e := range events[1:] {
		switch {
		case e.time-events[0].time > f.window:
			return length
		case e.steps>>length&1 != 0 && (f.chaining != needLaterTime || e.time > last.time):
			length, last = length+1, e
		case f.chaining == stopAtOthers, f.chaining == stopAtRepeat && e.steps&(1<<length-1) != 0:
			return length
		}
	}
	return length
}

func TestFunnelsMatchTryingEveryStart(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	for range 50000 {
		f := funnel{steps: 1 + r.IntN(4), window: r.Int64N(8), chaining: chaining(r.IntN(len(chainings)))}
		events, now, want := make([]event, r.IntN(12)), int64(-5), 0
		for i := range events {
			now += r.Int64N(2)
			events[i] = event{now, r.Uint64N(1<<f.steps) & r.Uint64N(1<<f.steps)}
		}
		for i, e := range events {
			if e.steps&1 != 0 {
				want = max(want, chainFrom(f, events[i:]))
			}
		}
		if got := f.longestChain(events); got != want {
			t.Fatalf("%+v over %v gives %d, not %d", f, events, got, want)
		}
	}
}
