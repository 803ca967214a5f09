package txn

import (
	"errors"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
	"tidemark/internal/types"
)

func TestJobsAdvanceOnceFromEachRevision(t *testing.T) {
	schema := &catalog.Schema{Columns: []catalog.Column{{Name: "k", Type: types.Of(types.Int)}}, Key: []int{0}}
	n := createNode(t, testConfig(vfs.NewMem(), storage.Tuning{}), schema, 1)
	id, err := n.CreateJob(&catalog.Job{
		Name: "j", Database: "d", DatabaseID: n.database().ID, Table: "t", TableID: n.table().ID, State: catalog.JobNeedsSchedule,
	})
	must(t, err)
	progress := catalog.Progress{Offsets: map[int32]int64{0: 7, 3: 0}, TopicID: "id", Loaded: 1, RecentRejected: 2}
	advance := func(from *catalog.Job) error {
		tx, err := n.Begin(n.database(), "")
		if err == nil {
			tx.Advance(from, progress)
			_, err = tx.Commit(t.Context())
		}
		return err
	}
	expectStale := func(from *catalog.Job) {
		t.Helper()
		if err := advance(from); !errors.Is(err, ErrStaleJob) {
			t.Errorf("got %v", err)
		}
	}

	for range 20 {
		var rivals sync.WaitGroup
		var winners atomic.Int32
		for job, i := n.Job(id), 0; i < 4; i++ {
			rivals.Go(func() {
				if advance(job) == nil {
					winners.Add(1)
				}
			})
		}
		if rivals.Wait(); winners.Load() != 1 {
			t.Fatalf("%d batches committed", winners.Load())
		}
	}
	before := n.Job(id)
	must(t, n.ChangeJob(id, func(*catalog.Job) error { return nil }))
	expectStale(before)

	must(t, n.log.Cut())
	progress.Loaded++
	must(t, advance(n.Job(id)))
	n = n.reopen(t)
	if before = n.Job(id); before.State != catalog.JobRunning || !reflect.DeepEqual(before.Progress, progress) {
		t.Errorf("got %+v", before)
	}
	must(t, n.Alter(t.Context(), catalog.Change{Action: catalog.DropTable, Database: "d", Name: "t"}))
	expectStale(before)
	expectStale(n.Job(id))
}
