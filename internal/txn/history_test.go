package txn

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
	"tidemark/internal/types"
)

var seeds = flag.Uint64("seeds", 2, "how many random histories to run for each key model")

// TestRandomHistories runs upserts, late events, deletes, overwrites, two-phase loads, compactions and power losses
// against a map, while readers check that they always see exactly some prefix of the commits.
func TestRandomHistories(t *testing.T) {
	for name, schema := range modelSchemas() {
		for seed := range *seeds {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				t.Parallel()
				h := &history{t: t, random: rand.New(rand.NewPCG(seed, uint64(len(name)))), tuning: storage.TinyTuning()}
				if seed%2 == 1 { // more of the rows stay resident, and blocks are searched
					h.tuning.BlockRows, h.tuning.SegmentRows, h.tuning.SmallCommitBytes = 64, 64, 8<<10
					h.tuning.LoadBufferBytes, h.tuning.CheckpointBytes, h.tuning.ResidentBytes = 16<<10, 48<<10, 1<<20
					h.tuning.LooseRows, h.tuning.WaitingRows = 40, 64
				}
				h.run(schema)
			})
		}
	}
}

type history struct {
	t      *testing.T
	random *rand.Rand
	tuning storage.Tuning
	node   testNode

	// models[i] is the table after i commits. All but the last are acknowledged, and the last too
	// if acknowledged says so.
	mu           sync.Mutex
	models       []model
	acknowledged int

	twoPhase twoPhaseHistory

	// When countdown, in file operations, reaches zero, wreck gets what a power loss would leave.
	countdown atomic.Int64
	wreck     atomic.Pointer[wreck]
}

type wreck struct {
	disk            *vfs.MemFS
	oldest, nearest int
}

func (h *history) run(schema *catalog.Schema) {
	h.models = []model{{schema: schema}}
	h.node = createNode(h.t, h.config(vfs.NewCrashableMem()), schema, 1+h.random.IntN(3))
	for range 5 {
		stopReaders := h.startReaders()
		h.countdown.Store(int64(1 + h.random.IntN(900)))
		for step := 0; h.wreck.Load() == nil && !h.t.Failed(); step++ {
			if h.step(schema); step == 40 {
				h.countdown.Store(1)
			}
		}
		stopReaders()
		if h.t.Failed() {
			return
		}
		h.recover()
	}
	must(h.t, h.node.Compact(h.t.Context(), h.node.table()))
	h.check(h.random)
}

// config runs a node on the disk, and counts its file operations down to the power loss.
func (h *history) config(disk *vfs.MemFS) Config {
	crash := vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * h.random.IntN(3), RNG: rand.New(rand.NewPCG(h.random.Uint64(), 0))}
	return testConfig(errorfs.Wrap(disk, errorfs.InjectorFunc(func(errorfs.Op) error {
		if h.countdown.Add(-1) == 0 {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.wreck.CompareAndSwap(nil, &wreck{disk: disk.CrashClone(crash), oldest: h.acknowledged, nearest: len(h.models) - 1})
		}
		return nil
	})), h.tuning)
}

func label(commit int) string { return fmt.Sprint("commit-", commit) }

func (h *history) step(schema *catalog.Schema) {
	size := 1 + h.random.IntN(4)
	if h.random.IntN(3) == 0 {
		size = h.random.IntN(120)
	}
	rows := randomRows(h.random, schema, size)
	h.twoPhase.unsure = nil
	switch h.random.IntN(26) {
	case 0:
		must(h.t, h.node.Compact(h.t.Context(), h.node.table()))
	case 1:
		must(h.t, h.node.log.Cut())
	case 2:
		tx, err := h.node.stage(label(len(h.models)), rows)
		must(h.t, err)
		_, err = tx.Keep(h.t.Context())
		must(h.t, err)
		tx.Abort()
	case 3:
		h.overwrite(schema, rows)
	case 4, 5, 6, 7:
		if schema.Model != catalog.Unique {
			h.erase(schema)
		} else {
			h.count(schema, rows)
		}
	case 8, 9, 10:
		h.precommit(schema, rows)
	case 11, 12, 13:
		h.decide()
	default:
		h.commit(h.latest().with(rows), func(label string) error { return h.node.write(label, rows...) })
	}
	// A scan applies the commits that wait, so most steps leave them waiting.
	if h.checkKeys(h.random); h.random.IntN(4) == 0 {
		h.check(h.random)
	}
}

// count commits a transaction of a few statements, most of which build on the stored rows.
func (h *history) count(schema *catalog.Schema, rows []row) {
	next, rule := h.latest(), counting{column: 5}
	statements := make([]statement, 1+h.random.IntN(3))
	for i := range statements {
		if statements[i].rows = rows; h.random.IntN(4) == 0 {
			next = next.with(rows)
		} else {
			next, statements[i].rule = next.counted(rule, rows), rule
		}
		rows = randomRows(h.random, schema, 1+h.random.IntN(1+len(rows)))
	}
	h.commit(next, func(label string) error { return h.node.transact(label, statements...) })
}

// checkKeys is check for some keys of a Unique table.
func (h *history) checkKeys(random *rand.Rand) {
	h.mu.Lock()
	oldest, schema := h.acknowledged, h.models[0].schema
	h.mu.Unlock()
	if schema.Model != catalog.Unique {
		return
	}
	keyed := randomRows(random, schema, 1+20*random.IntN(2))
	got, err := h.node.find(keyed)
	h.mu.Lock()
	candidates := h.models[oldest:]
	h.mu.Unlock()
	if err != nil || !slices.ContainsFunc(candidates, func(m model) bool { return slices.Equal(m.find(keyed), got) }) {
		h.t.Errorf("finding keys after commit %d gave %v:\n got %q\nwant %q", oldest, err, got, candidates[0].find(keyed))
	}
}

// recover restarts from the wreck. A commit that was under way counts if its label does.
func (h *history) recover() {
	must(h.t, h.node.Close())
	h.countdown.Store(0)
	w := h.wreck.Swap(nil)
	h.node = openNode(h.t, h.config(w.disk))
	h.acknowledged = w.nearest
	if h.status(cmp.Or(h.twoPhase.labels[w.nearest], label(w.nearest))) != Visible {
		h.acknowledged = max(0, w.nearest-1)
	}
	if h.acknowledged < w.oldest {
		h.t.Fatalf("the label of acknowledged commit %d is free again", w.oldest)
	}
	h.models = h.models[:h.acknowledged+1]
	h.checkTwoPhase()
	h.check(nil)
}

func (h *history) startReaders() (stop func()) {
	var stopped atomic.Bool
	var readers sync.WaitGroup
	for range 2 {
		random := rand.New(rand.NewPCG(h.random.Uint64(), 0))
		readers.Go(func() {
			for i := 0; i < 30 && !stopped.Load(); i++ {
				h.check(random)
				h.checkKeys(random)
			}
		})
	}
	return func() {
		stopped.Store(true)
		readers.Wait()
	}
}

// check reads the table, half the time under constraints, and compares it with the models that
// were current at some moment of the read.
func (h *history) check(random *rand.Rand) {
	h.mu.Lock()
	oldest, schema := h.acknowledged, h.models[0].schema
	h.mu.Unlock()
	var constraints []catalog.Constraint
	if random != nil && random.IntN(2) == 0 {
		constraints = randomConstraints(random, schema)
	}
	got, err := h.node.read(constraints...)
	if err != nil {
		h.t.Error(err)
		return
	}
	h.mu.Lock()
	candidates := h.models[oldest:]
	h.mu.Unlock()
	keep := func(r row) bool { return meets(schema, r, constraints) }
	if !slices.ContainsFunc(candidates, func(m model) bool { return slices.Equal(m.visible(keep), got) }) {
		h.t.Errorf("under %v after commit %d:\n got %v\nwant %v", constraints, oldest, got, candidates[0].visible(keep))
	}
}

func randomConstraints(random *rand.Rand, schema *catalog.Schema) []catalog.Constraint {
	var constraints []catalog.Constraint
	ends := randomRows(random, schema, 2)
	for _, c := range declared(schema) {
		column, low, high := &schema.Columns[c], ends[0][c], ends[random.IntN(2)][c]
		if column.Type.Kind == types.Bitmap || random.IntN(2+c) > 0 {
			continue
		}
		if types.Compare(column.Type.Class(), low, high) > 0 {
			low, high = high, low
		}
		constraint := catalog.Constraint{Column: c, Null: high.Null}
		if !high.Null {
			constraint.Ranges = []catalog.Range{{Low: low, High: high}}
		}
		constraints = append(constraints, constraint)
	}
	return constraints
}
