package txn

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
	"tidemark/internal/txn/disk"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

func batchOf(schema *catalog.Schema, rows []row) *vector.Batch {
	batch := &vector.Batch{Len: len(rows)}
	for c, column := range schema.Columns {
		var builder vector.Builder
		builder.Reset(column.Type.Class())
		for _, r := range rows {
			builder.AppendValue(r[c])
		}
		batch.Columns = append(batch.Columns, builder.View())
	}
	return batch
}

// without returns the model less the rows that meet a test, and those rows.
func (m model) without(doomed func(row) bool) (rest model, gone []row) {
	rest = model{schema: m.schema, rows: make(map[string][]row)}
	for _, key := range slices.Sorted(maps.Keys(m.rows)) {
		for _, r := range m.rows[key] {
			if doomed(r) {
				gone = append(gone, r)
			} else {
				rest.rows[key] = append(rest.rows[key], r)
			}
		}
	}
	return rest, gone
}

// commit makes next the model while write commits under the label that it is given.
func (h *history) commit(next model, write func(label string) error) {
	h.mu.Lock()
	commit := len(h.models)
	h.models = append(h.models, next)
	h.mu.Unlock()
	must(h.t, write(label(commit)))
	h.mu.Lock()
	h.acknowledged = commit
	h.mu.Unlock()
}

func (h *history) latest() model { return h.models[len(h.models)-1] }

func (h *history) overwrite(schema *catalog.Schema, rows []row) {
	h.commit(model{schema: schema}.with(rows), func(label string) error {
		tx, err := h.node.Begin(h.node.database(), label)
		must(h.t, err)
		w := tx.Writer(h.t.Context(), h.node.table(), nil)
		if w.Overwrite(false); len(rows) > 0 {
			must(h.t, w.Write(batchOf(schema, rows)))
		}
		_, err = tx.Commit(h.t.Context())
		return err
	})
}

// erase deletes by a random condition, in a transaction that stays open while others write and compact.
func (h *history) erase(schema *catalog.Schema) {
	candidates := schema.Key
	if schema.Model == catalog.Duplicate {
		candidates = declared(schema)
	}
	deciding := slices.DeleteFunc(slices.Clone(candidates), func(int) bool { return h.random.IntN(3) == 0 })
	bound := randomRows(h.random, schema, 1)[0]
	next, gone := h.latest().without(func(r row) bool {
		return !slices.ContainsFunc(deciding, func(c int) bool { return types.Compare(schema.Columns[c].Type.Class(), r[c], bound[c]) > 0 })
	})

	between := h.random.IntN(4)
	tx, err := h.node.Begin(h.node.database(), label(len(h.models)+between))
	must(h.t, err)
	defer tx.Abort()
	snapshot, err := tx.SnapshotToErase(h.node.table())
	must(h.t, err)
	if w := tx.Writer(h.t.Context(), h.node.table(), nil); len(deciding) == 0 {
		w.EraseAll(snapshot)
	} else if w.Erase(snapshot, deciding); len(gone) > 0 {
		must(h.t, w.Write(batchOf(schema, gone)))
	}
	snapshot.Release()
	_, err = tx.Keep(h.t.Context())
	must(h.t, err)

	for range between {
		rows := randomRows(h.random, schema, 1+h.random.IntN(1+30*h.random.IntN(2)))
		h.commit(h.latest().with(rows), func(label string) error { return h.node.write(label, rows...) })
		if next = next.with(rows); h.random.IntN(4) == 0 {
			must(h.t, h.node.Compact(h.t.Context(), h.node.table()))
		}
	}
	h.commit(next, func(string) error {
		_, err := tx.Commit(h.t.Context())
		return err
	})
}

func TestTruncatingFreesFilesAndSparesReaders(t *testing.T) {
	schema := modelSchemas()["duplicate"]
	h := &history{t: t, random: rand.New(rand.NewPCG(1, 1)), models: []model{{schema: schema}}}
	h.node = createNode(t, testConfig(vfs.NewMem(), storage.TinyTuning()), schema, 2)
	rows := randomRows(h.random, schema, 200)
	h.commit(h.latest().with(rows), func(label string) error { return h.node.write(label, rows...) })
	snapshot, want := h.node.Snapshot(), h.latest().visible(func(row) bool { return true })
	h.overwrite(schema, nil)
	h.node.expect(t)
	if got, err := readSnapshot(snapshot); err != nil || !slices.Equal(got, want) {
		t.Errorf("an older snapshot has %d of %d rows: %v", len(got), len(want), err)
	}
	snapshot.Release()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		files, err := h.node.config.FS.List(testDir + "/" + disk.SegmentsFolder)
		if must(t, err); len(files) == 0 {
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("these files are left: %v", files)
		}
	}
}

func TestCounterNeverRepeatsAfterPowerLoss(t *testing.T) {
	schema := newSchema(catalog.Duplicate, 1, catalog.Column{Type: types.Of(types.BigInt), Default: catalog.CounterDefault, DefaultValue: types.IntValue(1)})
	disk := vfs.NewCrashableMem()
	n := createNode(t, testConfig(disk, storage.Tuning{}), schema, 1)
	var last int64
	for round := range 4 {
		tx, err := n.Begin(n.database(), "")
		must(t, err)
		counter, entries := tx.Writer(t.Context(), n.table(), nil).Counter(n.table()), n.log.Applied()
		for range 100_000 {
			next, err := counter.Take(1)
			if must(t, err); next <= last {
				t.Fatalf("got %d after %d", next, last)
			}
			last = next
		}
		last += 1_000_000 * int64(round)
		must(t, counter.Pass(last))
		if written := n.log.Applied() - entries; written > 10 {
			t.Errorf("the values took %d log entries", written)
		}
		if tx.Abort(); round%2 == 1 {
			must(t, n.log.Cut())
		}
		disk = disk.CrashClone(vfs.CrashCloneCfg{})
		must(t, n.Close())
		n = openNode(t, testConfig(disk, storage.Tuning{}))
	}
}
