package jointable

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// testCrew runs each task on a goroutine of its own.
func testCrew(workers, taskRows int) *Crew {
	step := func() error { return nil }
	return &Crew{
		Workers: workers, TaskRows: taskRows, Step: step,
		Run: func(tasks int, work func(int, func() error) error) error {
			var group sync.WaitGroup
			failures := make([]error, tasks)
			for task := range tasks {
				group.Go(func() { failures[task] = work(task, step) })
			}
			group.Wait()
			return errors.Join(failures...)
		},
		Allocate: func(_ int, allocate func()) error { allocate(); return nil },
	}
}

// asText is a stride whose multiples are written out, some short enough to be their own words and some not.
const asText = 33_333

func texts(values []int64) *vector.Vector {
	var builder vector.Builder
	builder.Reset(types.Bytes)
	for _, value := range values {
		builder.AppendBytes(fmt.Append(nil, value))
	}
	return builder.Pack()
}

// checkTable builds a table of rows whose keys are the given multiples of some numbers, and whose
// payload is the row's number. It then looks up those keys and others.
func checkTable(t *testing.T, random *rand.Rand, rows, distinct int, strides []int64) index {
	t.Helper()
	keysOf := func(numbers []int64) (keys []*vector.Vector) {
		for i, stride := range strides {
			values := make([]int64, len(numbers))
			for row, number := range numbers {
				values[row] = (number>>(3*i) - 5) * stride
			}
			if stride == asText {
				keys = append(keys, texts(values))
			} else {
				keys = append(keys, integers(values...))
			}
		}
		return keys
	}
	builder := Builder{Payload: []int{len(strides)}, Need: Matches}
	for i, stride := range strides {
		builder.Keys = append(builder.Keys, Key{Position: i, Type: types.Of(types.BigInt)})
		if stride == asText {
			builder.Keys[i].Type = types.Of(types.String)
		}
	}
	order, want := random.Perm(rows), map[int64][]int64{}
	var chunks []*vector.Batch
	for piece := range slices.Chunk(order, 1+random.IntN(min(rows, vector.BatchRows))) {
		var numbers, payload []int64
		for _, row := range piece {
			number := int64(row % distinct)
			numbers, payload, want[number] = append(numbers, number), append(payload, int64(row)), append(want[number], int64(row))
		}
		chunks = append(chunks, &vector.Batch{Columns: append(keysOf(numbers), integers(payload...)), Len: len(piece)})
		builder.Observe(chunks[len(chunks)-1])
	}
	table, err := builder.Build(chunks, random.IntN(4) > 0, testCrew(1+random.IntN(4), 1+rows>>random.IntN(7)))
	if err != nil {
		t.Fatal(err)
	}
	defer table.Recycle()
	sought := make([]int64, distinct+40)
	for i := range sought {
		sought[i] = int64(i - 20)
	}
	lookup, found := Lookup{Table: table}, vector.Mask{}.Filled(len(sought))
	lookup.Find(found, keysOf(sought), len(sought))
	for row, entry := range lookup.Entries() {
		from, to := entry, entry+1
		if !table.Unique() {
			from, to = table.Starts()[from], table.Starts()[to]
		}
		var got []int64
		for ; from < to && found.Has(row); from++ {
			got = append(got, table.Payload(0).Int(int(from)))
		}
		if !slices.Equal(got, want[sought[row]]) {
			t.Fatalf("index %d, strides %v: key %d finds %v, want %v", table.index, strides, sought[row], got, want[sought[row]])
		}
	}
	return table.index
}

func TestTablesMatchAMap(t *testing.T) {
	used := map[index]bool{}
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 2))
			strides := make([]int64, 1+random.IntN(3))
			for i := range strides {
				strides[i] = []int64{1, -1, 40, 100_001, 1 << 40, math.MaxInt64 / 3000, asText}[random.IntN(7)]
			}
			rows := 1 + random.IntN(2500)
			used[checkTable(t, random, rows, []int{rows, rows, 1 + rows/3, min(rows, 2)}[random.IntN(4)], strides)] = true
		})
	}
	if len(used) < int(byKeySet) {
		t.Errorf("only the indexes %v were used", used)
	}
}

// Among so many keys, some have equal tags.
func TestKeysWithEqualTagsStayApart(t *testing.T) {
	checkTable(t, rand.New(rand.NewPCG(1, 2)), 300_000, 300_000, []int64{1<<40 + 12345})
	checkTable(t, rand.New(rand.NewPCG(1, 2)), 300_000, 250_000, []int64{asText})
}
