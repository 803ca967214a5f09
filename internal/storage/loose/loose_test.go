package loose

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/wire"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/vectortest"
)

func testSchema() *catalog.Schema {
	schema := &catalog.Schema{Key: []int{2, 0}}
	for id, kind := range []types.Kind{types.LargeInt, types.Double, types.String} {
		schema.Columns = append(schema.Columns, catalog.Column{ID: catalog.ColumnID(id), Type: types.Of(kind), Nullable: true})
	}
	return schema
}

func randomRun(random *rand.Rand, schema *catalog.Schema, rows int) (Run, [][]types.Value, []*vector.Vector) {
	var values [][]types.Value
	var columns []*vector.Vector
	for _, column := range schema.Columns {
		values = append(values, vectortest.Values(random, column.Type.Class(), rows))
	}
	values[0][0] = types.IntValue([]int64{math.MinInt64, math.MaxInt64, math.MinInt64 + 1, 0}[random.IntN(4)])
	for i, column := range schema.Columns {
		columns = append(columns, vectortest.Vector(random, column.Type.Class(), values[i]))
	}
	run := Run{Layout: NewLayout(schema)}
	run.Append(columns, vector.Sequence(nil, 0, rows))
	return run, values, columns
}

func TestRunsReadBackUnderALaterSchema(t *testing.T) {
	random, schema, later := rand.New(rand.NewPCG(1, 2)), testSchema(), testSchema()
	later.Columns[1] = catalog.Column{ID: 7, Type: types.Of(types.Int), Default: catalog.ConstantDefault, DefaultValue: types.IntValue(5)}
	var columns Columns
	for round := range 100 {
		run, values, _ := randomRun(random, schema, 1+random.IntN(40))
		var w wire.Writer
		run.AppendTo(&w)
		reading := schema
		if round%2 == 1 {
			reading, values[1] = later, slices.Repeat([]types.Value{types.IntValue(5)}, run.Rows)
		}
		for _, run := range []Run{run, Layouts{}.ReadRun(wire.NewReader(w))} {
			columns.Reset(reading, []int{0, 1, 2})
			columns.Decode(run, 0)
			for position, want := range values {
				if mismatch := vectortest.Mismatch(columns.Builder(position).View(), want); mismatch != "" {
					t.Fatalf("round %d, column %d: %s", round, position, mismatch)
				}
			}
		}
	}
}

func TestAListFindsTheRowsOfAKeyNewestFirst(t *testing.T) {
	random, schema := rand.New(rand.NewPCG(3, 4)), testSchema()
	var list List
	versions := map[string][]int64{}
	for version := range int64(60) {
		run, _, columns := randomRun(random, schema, 1+random.IntN(20))
		list.Runs = append(list.Runs, Dated{Run: run, Version: version})
		for row := range run.Rows {
			key := string(AppendKey(nil, []*vector.Vector{columns[2], columns[0]}, row))
			versions[key] = append(versions[key], version)
		}
		if version == 30 {
			list.Drop(10)
		}
		through := random.Int64N(version + 1)
		for key, all := range versions {
			var got []int64
			for _, hit := range slices.Backward(list.Find(nil, []byte(key), through, math.MaxInt)) {
				got = append(got, hit.Version)
			}
			want := slices.DeleteFunc(slices.Clone(all), func(v int64) bool { return v > through || v < list.Runs[0].Version })
			if !slices.Equal(got, want) {
				t.Fatalf("key %q has versions %v up to %d, want %v", key, got, through, want)
			}
		}
	}
}

func FuzzReadRun(f *testing.F) {
	run, _, _ := randomRun(rand.New(rand.NewPCG(5, 6)), testSchema(), 3)
	var w wire.Writer
	run.AppendTo(&w)
	f.Add([]byte(w))
	f.Add([]byte(w[:len(w)-1]))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := wire.NewReader(data)
		run := Layouts{}.ReadRun(r)
		if r.Err() != nil {
			if !errors.Is(r.Err(), wire.ErrCorrupt) {
				t.Errorf("got %v, want it marked as damage", r.Err())
			}
			return
		}
		var columns Columns
		columns.Reset(testSchema(), []int{0, 1, 2})
		if columns.Decode(run, 0); columns.Builder(0).Len() != run.Rows {
			t.Errorf("%d rows decode to %d", run.Rows, columns.Builder(0).Len())
		}
	})
}
