package shred

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/page"
	"tidemark/internal/storage/wire"
	"tidemark/internal/types"
	"tidemark/internal/types/document"
	"tidemark/internal/types/nested"
	"tidemark/internal/vector"
	"tidemark/internal/vector/vectortest"
)

// generator makes values whose keys are of a few that are common and many that are rare.
type generator struct {
	*rand.Rand
	keys    int
	ordered bool
}

func (g generator) scalarType() types.Type {
	return types.Of([]types.Kind{types.BigInt, types.LargeInt, types.Double, types.String}[g.IntN(4)])
}

func (g generator) nestedType(depth int) types.Type {
	part := func() types.Type {
		if depth == 0 || g.IntN(2) == 0 {
			return g.scalarType()
		}
		return g.nestedType(depth - 1)
	}
	switch g.IntN(6) {
	case 0:
		return types.ArrayOf(part())
	case 1:
		return types.StructOf(types.Field{Name: "a", Type: part()}, types.Field{Name: "b", Type: part()})
	case 2:
		return types.Of(types.JSON)
	case 3:
		return types.Of(types.Variant)
	default:
		return types.MapOf(g.scalarType(), part())
	}
}

func (g generator) someKeys() []int {
	keys := make([]int, g.IntN(5))
	for i := range keys {
		keys[i] = g.IntN(1 + g.IntN(g.keys))
	}
	slices.Sort(keys)
	if keys = slices.Compact(keys); !g.ordered {
		g.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	}
	return keys
}

func (g generator) json(depth int) string {
	if depth == 0 || g.IntN(4) == 0 {
		return []string{"null", "true", "false", fmt.Sprint(g.Int64() >> g.IntN(64)), "2.50", "-0.1", "1e9", `""`, `"x\u0000"`, `[1,{"a":null}]`}[g.IntN(10)]
	}
	var members []string
	for _, key := range g.someKeys() {
		members = append(members, fmt.Sprintf(`"k%d":%s`, key, g.json(depth-1-g.IntN(depth))))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func scalar(t types.Type, n int) types.Value {
	value := types.Value{Int: types.Int128From(int64(n))}
	switch t.Kind {
	case types.LargeInt:
		value.Int.Hi = int64(n % 2)
	case types.Double:
		value = types.Value{Float: float64(n) / 4}
	case types.String:
		value = types.Value{Bytes: strings.Repeat("\x01k", n%3) + fmt.Sprint(n)}
	}
	return value
}

func (g generator) value(t types.Type) types.Value {
	var encoded []byte
	add := func(t types.Type, v types.Value) { encoded = vector.Const(t.Class(), v, 1).AppendAsElement(encoded, 0) }
	switch {
	case g.IntN(8) == 0:
		return types.NullValue()
	case t.Kind.IsDocument():
		encoded, _ = (&document.Builder{Variant: t.Kind == types.Variant}).Parse(nil, []byte(g.json(g.IntN(maxObjectDepth*2))))
	case t.Kind == types.Array:
		for range g.IntN(4) {
			add(t.Element(), g.value(t.Element()))
		}
	case t.Kind == types.Struct:
		for _, field := range t.Fields() {
			add(field.Type, g.value(field.Type))
		}
	case t.Kind == types.Map:
		if g.IntN(20) == 0 {
			add(t.Key(), types.NullValue())
			add(t.Element(), g.value(t.Element()))
		}
		for _, key := range g.someKeys() {
			add(t.Key(), scalar(t.Key(), key))
			add(t.Element(), g.value(t.Element()))
		}
	default:
		return scalar(t, g.IntN(100))
	}
	return types.Value{Bytes: string(encoded)}
}

// write returns the bytes of a block, and how many parts it has.
func write(t types.Type, v *vector.Vector, tuning Tuning) (out wire.Writer, parts int) {
	Append(&out, t, v, Options{Tuning: tuning, Style: page.Style{Compression: catalog.LZ4}, Found: func(*Part) { parts++ }})
	return out, parts
}

func randomBlock(seed uint64, mostRows int) ([]byte, []types.Value) {
	random := rand.New(rand.NewPCG(seed, 5))
	g := generator{Rand: random, keys: 1 << random.IntN(10), ordered: random.IntN(2) == 0}
	t, values := g.nestedType(3), make([]types.Value, 1+g.IntN(mostRows))
	for i := range values {
		values[i] = g.value(t)
	}
	out, _ := write(t, vectortest.Vector(random, types.Bytes, values), Tuning{Keys: g.IntN(40), LeastRows: g.IntN(4), Rarity: 1 + g.IntN(100)})
	return out, values
}

func requireRows(t *testing.T, encoded []byte, values []types.Value, from, to int) {
	t.Helper()
	r := wire.NewReader(encoded)
	v := Read(r, len(values), from, to)
	if r.Err() != nil {
		t.Fatalf("rows %d to %d: %v", from, to, r.Err())
	}
	if mismatch := vectortest.Mismatch(v, values[from:to]); mismatch != "" {
		t.Fatalf("rows %d to %d: %.300s", from, to, mismatch)
	}
}

func TestBlocksReadBack(t *testing.T) {
	for seed := range uint64(600) {
		encoded, values := randomBlock(seed, 1<<(seed%9))
		n := len(values)
		for _, rows := range [][2]int{{0, n}, {0, 1}, {n - 1, n}, {n / 2, n/2 + 1}, {n / 3, n - n/3}} {
			requireRows(t, encoded, values, rows[0], rows[1])
		}
	}
}

var countsByName = types.MapOf(types.Of(types.String), types.Of(types.BigInt))

// mapsOf returns a full block of MAPs whose values are all 1.
func mapsOf(keys func(row int) []string) (v *vector.Vector, values []types.Value) {
	v = new(vector.Vector)
	v.ResetStrings()
	for row := range vector.BatchRows {
		for _, key := range keys(row) {
			v.Data = nested.AppendInt64(nested.AppendString(v.Data, []byte(key)), 1)
		}
		v.EndString()
		values = append(values, v.Value(row))
	}
	return v, values
}

func TestRareKeysShareAPart(t *testing.T) {
	v, values := mapsOf(func(row int) (keys []string) {
		for i := range 10 {
			keys = append(keys, fmt.Sprint("rare", 10*row+i))
		}
		return append(keys, "common")
	})
	encoded, parts := write(countsByName, v, DefaultTuning())
	if requireRows(t, encoded, values, 0, v.Len); parts != 4 || len(encoded) > len(v.Data)/2 {
		t.Errorf("got %d parts in %d bytes from %d, want the column, its sizes, one key and the overflow", parts, len(encoded), len(v.Data))
	}
}

func TestAnOrderThatAllRowsShareIsFree(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	order := random.Perm(32)
	v, values := mapsOf(func(int) (keys []string) {
		for _, key := range order {
			if random.IntN(2) == 0 {
				keys = append(keys, fmt.Sprint(key))
			}
		}
		return keys
	})
	encoded, _ := write(countsByName, v, DefaultTuning())
	if requireRows(t, encoded, values, 0, v.Len); len(encoded) > 5*v.Len {
		t.Errorf("got %d bytes, want little more than a bit for each row and key", len(encoded))
	}
}

func TestAKeyThatRepeatsIsKept(t *testing.T) {
	v, values := mapsOf(func(int) []string { return []string{"a", "b", "a"} })
	encoded, _ := write(countsByName, v, DefaultTuning())
	requireRows(t, encoded, values, 0, v.Len)
}

func TestLongRepeatedValuesStayADictionary(t *testing.T) {
	value := types.Value{Bytes: string(nested.AppendString(nil, make([]byte, maxWrittenOut/100)))}
	encoded, _ := write(types.ArrayOf(types.Of(types.String)), vector.Const(types.Bytes, value, 100), DefaultTuning())
	if v := Read(wire.NewReader(encoded), 100, 0, 100); v.Size() > 2*len(value.Bytes) || v.Value(99) != value {
		t.Errorf("the rows read back in %d bytes", v.Size())
	}
}

// readDamaged requires that any bytes give the right number of rows, or an error that says they are damaged.
func readDamaged(t *testing.T, data []byte, rows int) {
	t.Helper()
	defer func(most int) { maxValues = most }(maxValues)
	maxValues = 1 << 12
	for _, from := range []int{0, rows / 2} {
		r := wire.NewReader(data)
		if v := Read(r, rows, from, rows); r.Err() == nil && v.Len != rows-from || r.Err() != nil && !errors.Is(r.Err(), wire.ErrCorrupt) {
			t.Errorf("from row %d: got %v", from, r.Err())
		}
	}
}

func TestDamageIsNoPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for seed := range uint64(200) {
		encoded, values := randomBlock(seed, 20)
		for range 50 {
			damaged := slices.Clone(encoded)
			damaged[random.IntN(len(damaged))] ^= 1 << random.IntN(8)
			readDamaged(t, damaged, len(values))
		}
	}
}

func FuzzRead(f *testing.F) {
	for seed := range uint64(40) {
		encoded, values := randomBlock(seed, 20)
		f.Add(encoded, uint8(len(values)))
	}
	f.Fuzz(func(t *testing.T, data []byte, rows uint8) { readDamaged(t, data, max(int(rows), 1)) })
}
