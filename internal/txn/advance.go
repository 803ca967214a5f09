package txn

import (
	"tidemark/internal/catalog"
	"tidemark/internal/storage/wire"
)

// advance moves a job on from one revision, in the log entry that commits the rows which it has read.
type advance struct {
	job, revision uint64
	progress      catalog.Progress
}

func (a *advance) numbers() []*int64 {
	p := &a.progress
	return []*int64{&p.Loaded, &p.Rejected, &p.Unselected, &p.Bytes, &p.Batches, &p.FailedBatches, &p.RecentRows, &p.RecentRejected}
}

func writeAdvances(w *wire.Writer, advances []advance) {
	w.Count(len(advances))
	for _, a := range advances {
		w.Uint(a.job)
		w.Uint(a.revision)
		w.Bytes([]byte(a.progress.TopicID))
		for _, number := range a.numbers() {
			w.Int(*number)
		}
		w.Count(len(a.progress.Offsets))
		for partition, offset := range a.progress.Offsets {
			w.Int(int64(partition))
			w.Int(offset)
		}
	}
}

func readAdvances(r *wire.Reader) (advances []advance) {
	for n := r.Items(); n > 0 && r.Err() == nil; n-- {
		a := advance{job: r.Uint(), revision: r.Uint()}
		a.progress = catalog.Progress{TopicID: string(r.Bytes()), Offsets: make(map[int32]int64)}
		for _, number := range a.numbers() {
			*number = r.Int()
		}
		for range r.Items() {
			partition := int32(r.Int())
			a.progress.Offsets[partition] = r.Int()
		}
		advances = append(advances, a)
	}
	return advances
}

// follows reports whether the advance is the next of a job, which may be nil.
func (a *advance) follows(job *catalog.Job) bool {
	return job != nil && job.Revision == a.revision && job.Active()
}
