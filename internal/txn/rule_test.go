package txn

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// counting is a rule that writes each staged row with one column set to 1, plus what a live row has in it.
type counting struct{ column int }

func (c counting) Reads() []int { return []int{c.column} }

func (counting) Reduces() bool { return false }

func (c counting) Apply(staged *vector.Batch, stored *Found) (*vector.Batch, error) {
	var counts vector.Builder
	counts.Reset(staged.Columns[c.column].Class())
	for row := range staged.Len {
		counts.AppendValue(c.next(stored.Columns[c.column].Value(row), stored.Live.Has(row)))
	}
	whole := &vector.Batch{Columns: slices.Clone(staged.Columns), Len: staged.Len}
	whole.Columns[c.column] = counts.View()
	return whole, nil
}

func (counting) next(stored types.Value, live bool) types.Value {
	if !live || stored.Null {
		return types.Value{Float: 1}
	}
	return types.Value{Float: stored.Float + 1}
}

// counted is with, for rows under the rule.
func (m model) counted(rule counting, rows []row) model {
	for _, r := range rows {
		stored, live := m.live(r)
		r = slices.Clone(r)
		r[rule.column] = rule.next(stored[rule.column], live)
		m = m.with([]row{r})
	}
	return m
}

// live returns the row of a Unique table that has the key of another, or if there is none that other.
func (m model) live(keyed row) (_ row, ok bool) {
	if stored := m.rows[render(m.schema, keyed, m.schema.Key)]; stored != nil && stored[0][m.schema.WithRole(catalog.DeleteSign)].Int.IsZero() {
		return stored[0], true
	}
	return keyed, false
}

// find returns the text of the live rows that have the keys of the given ones, and "" for the others.
func (n testNode) find(keyed []row) ([]string, error) {
	snap := n.Snapshot()
	defer snap.Release()
	schema, batch := n.table().Schema, batchOf(n.table().Schema, keyed)
	found, err := new(storage.Finder).Find(context.Background(), snap, n.table(), batch.Columns[:len(schema.Key)], declared(schema))
	if err != nil {
		return nil, err
	}
	lines := make([]string, len(keyed))
	for i := range found.Live.All() {
		var r row
		for _, column := range found.Columns {
			r = append(r, column.Value(i))
		}
		lines[i] = render(schema, r, declared(schema))
	}
	return lines, nil
}

func (m model) find(keyed []row) []string {
	lines := make([]string, len(keyed))
	for i, r := range keyed {
		if stored, live := m.live(r); live {
			lines[i] = render(m.schema, stored, declared(m.schema))
		}
	}
	return lines
}

// counterSchema has rows of key, count, delete sign and version.
func counterSchema() *catalog.Schema {
	schema := newSchema(catalog.Unique, 1, nullable(types.BigInt), nullable(types.Double))
	schema.MergeOnWrite = true
	return schema
}

// increment adds one to the count of each key, in a transaction with a statement for each.
func (n testNode) increment(label string, keys ...int64) error {
	statements := make([]statement, len(keys))
	for i, key := range keys {
		statements[i] = statement{rule: counting{1}, rows: []row{ints(key, 0, 0, 0)}}
	}
	return n.transact(label, statements...)
}

func isLogSync(op errorfs.Op) bool {
	return op.Kind == errorfs.OpFileSyncData && strings.HasSuffix(op.Path, ".log")
}

func TestCommitsThatBuildOnEachOtherShareASync(t *testing.T) {
	const writers = 20
	var syncs atomic.Int64
	var gate sync.RWMutex
	disk := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if isLogSync(op) {
			gate.RLock()
			defer gate.RUnlock()
			syncs.Add(1)
		}
		return nil
	}))
	n := createNode(t, testConfig(disk, storage.Tuning{}), counterSchema(), 2)
	must(t, n.increment("", 1))
	gate.Lock()
	before := syncs.Load()
	var committing sync.WaitGroup
	for writer := range writers {
		committing.Go(func() {
			if err := n.increment(fmt.Sprint("label-", writer), 1, 2); err != nil {
				t.Error(err)
			}
		})
	}
	for n.labelsOnTheirWay() < writers {
		n.expect(t, `"1"|"1"|`) // nothing shows before its sync
	}
	gate.Unlock()
	committing.Wait()
	if used := syncs.Load() - before; used < 1 || used > 2 {
		t.Errorf("%d commits took %d syncs", writers, used)
	}
	n.expect(t, `"1"|"21"|`, `"2"|"20"|`)
}

func (n testNode) labelsOnTheirWay() (labels int) {
	n.committer.mu.Lock()
	defer n.committer.mu.Unlock()
	for _, group := range []*commitGroup{n.committer.forming, n.committer.last} {
		if group != nil {
			labels += len(group.states)
		}
	}
	return labels
}

// TestPowerLossKeepsAPrefixOfTheGroups has each transaction count on a shared key and on its own. A
// commit that built on one that was lost would leave the shared count above the sum of the others.
func TestPowerLossKeepsAPrefixOfTheGroups(t *testing.T) {
	const writers, commits = 8, 40
	for seed := range 2 * *seeds {
		random, disk := rand.New(rand.NewPCG(seed, 1)), vfs.NewCrashableMem()
		var acknowledged, before [writers + 1]atomic.Int64
		var countdown atomic.Int64
		var wrecked atomic.Pointer[vfs.MemFS]
		n := createNode(t, testConfig(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if isLogSync(op) && countdown.Add(-1) == 0 {
				for writer := range before {
					before[writer].Store(acknowledged[writer].Load())
				}
				wrecked.Store(disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: random}))
			}
			return nil
		})), storage.TinyTuning()), counterSchema(), 3)
		countdown.Store(int64(5 + random.IntN(commits-5)))
		var committing sync.WaitGroup
		for writer := int64(1); writer <= writers; writer++ {
			committing.Go(func() {
				for range commits {
					if err := n.increment("", 0, writer); err != nil {
						t.Error(err)
					}
					acknowledged[writer].Add(1)
				}
			})
		}
		committing.Wait()

		lines, err := openNode(t, testConfig(wrecked.Load(), storage.TinyTuning())).read()
		must(t, err)
		var counts [writers + 1]int64
		for _, line := range lines {
			var key, count int64
			_, err := fmt.Sscanf(line, `"%d"|"%d"|`, &key, &count)
			must(t, err)
			counts[key] = count
		}
		var sum int64
		for writer := 1; writer <= writers; writer++ {
			if sum += counts[writer]; counts[writer] < before[writer].Load() {
				t.Errorf("seed %d: writer %d has %d of %d commits", seed, writer, counts[writer], before[writer].Load())
			}
		}
		if counts[0] != sum {
			t.Errorf("seed %d: the counts are %v", seed, counts)
		}
	}
}

func TestALongTransactionMovesItsRowsToFiles(t *testing.T) {
	tuning := storage.TinyTuning()
	tuning.BlockRows, tuning.SegmentRows, tuning.SmallCommitBytes = 64, 1000, 256
	n := createNode(t, testConfig(vfs.NewMem(), tuning), counterSchema(), 1)
	tx, err := n.Begin(n.database(), "")
	must(t, err)
	defer tx.Abort()
	want := model{schema: n.table().Schema}
	for i := range 300 {
		rows := []row{{types.IntValue(int64(i % 70)), {Float: float64(i)}, {}, {}}}
		want = want.with(rows)
		must(t, n.add(tx, statement{rows: rows}))
		_, err := tx.Keep(t.Context())
		if must(t, err); tx.memory > 2*tuning.LoadBufferBytes {
			t.Fatalf("after %d statements the transaction holds %d bytes", i, tx.memory)
		}
	}
	_, err = tx.Commit(t.Context())
	must(t, err)
	n.reopen(t).expect(t, want.visible(func(row) bool { return true })...)
}
