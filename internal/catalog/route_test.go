package catalog

import (
	"math/rand/v2"
	"slices"
	"testing"

	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/vectortest"
)

func createTable(t *testing.T, table *Table, kinds ...types.Kind) *Table {
	t.Helper()
	table.Schema = new(Schema)
	for _, kind := range kinds {
		table.Schema.Columns = append(table.Schema.Columns, Column{Name: "c", Type: types.Of(kind)})
	}
	c, err := new(Catalog).Apply(Change{Action: CreateDatabase})
	if err == nil {
		_, err = c.Apply(Change{Action: CreateTable, Table: table})
	}
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func equalTo(column int, value types.Value) Constraint {
	if value.Null {
		return Constraint{Column: column, Null: true}
	}
	return Constraint{Column: column, Ranges: []Range{{Low: value, High: value}}}
}

func TestPruningFindsTheTabletThatRoutingChose(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	null, ten := types.NullValue(), types.IntValue(10)
	table := createTable(t, &Table{
		Partitioning: ByRange, PartitionBy: []int{0}, HashBy: []int{0, 1, 2}, Buckets: 7,
		Partitions: []*Partition{{Low: Tuple{null}, High: Tuple{ten}}, {Low: Tuple{ten}}},
	}, types.LargeInt, types.String, types.Double)
	router := NewRouter(table, nil)
	for range 100 {
		batch := &vector.Batch{Len: 30}
		for _, column := range table.Schema.Columns {
			class := column.Type.Class()
			batch.Columns = append(batch.Columns, vectortest.Vector(random, class, vectortest.Values(random, class, batch.Len)))
		}
		targets, err := router.Route(batch, 0, nil)
		if err != nil {
			t.Fatal(err)
		}
		for row, target := range targets {
			var constraints []Constraint
			for column, v := range batch.Columns {
				constraints = append(constraints, equalTo(column, v.Value(row)))
			}
			if got, want := table.TabletsFor(nil, constraints), ID(target); !slices.Equal(got, []ID{want}) {
				t.Fatalf("%v is routed to %d and sought in %v", constraints, want, got)
			}
		}
	}
}

func TestAListPartitionNeedsOneMemberToMeetAllConstraints(t *testing.T) {
	one, two := types.IntValue(1), types.IntValue(2)
	table := createTable(t, &Table{
		Partitioning: ByList, PartitionBy: []int{0, 1}, Buckets: 1,
		Partitions: []*Partition{{Values: []Tuple{{one, one}, {two, two}}}, {Values: []Tuple{{one, two}}}},
	}, types.Int, types.Int)
	if got := table.TabletsFor(nil, []Constraint{equalTo(0, one), equalTo(1, two)}); !slices.Equal(got, table.Partitions[1].Tablets) {
		t.Errorf("the scan reads tablets %v", got)
	}
}

// Stored rows were placed by the hash, so a change to it would hide them from lookups.
func TestTheBucketHashIsFixed(t *testing.T) {
	var got []uint64
	for class, value := range map[types.Class]types.Value{types.Integral: types.IntValue(-42), types.Bytes: {Bytes: "tide"}} {
		hashes := []uint64{0}
		hashColumn(hashes, vector.Const(class, value, 1))
		got = append(got, hashes[0])
	}
	if slices.Sort(got); !slices.Equal(got, []uint64{0x4604ce27b8bb658b, 0x7d782bcc74041619}) {
		t.Errorf("the hashes are %#x", got)
	}
}
