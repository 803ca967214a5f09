package exec

import (
	"math"
	"sync"

	"tidemark/internal/memory"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// reservation is the part of an account that one structure holds.
type reservation struct {
	account *memory.Account
	bytes   int
}

// cover makes the reservation at least the given bytes.
func (r *reservation) cover(bytes int) error {
	if bytes <= r.bytes {
		return nil
	}
	if err := r.account.Grow(int64(bytes - r.bytes)); err != nil {
		return err
	}
	r.bytes = bytes
	return nil
}

func (r *reservation) add(bytes int) error { return r.cover(r.bytes + bytes) }

// trim makes the reservation at most the given bytes.
func (r *reservation) trim(bytes int) {
	if bytes < r.bytes {
		r.account.Shrink(int64(r.bytes - bytes))
		r.bytes = bytes
	}
}

func (r *reservation) free() {
	r.account.Shrink(int64(r.bytes))
	r.bytes = 0
}

// maxRecycledBytes bounds a buffer that is kept for later queries, which no budget counts.
const maxRecycledBytes = 32 << 20

// spareBuilders holds builders by class. Reusing their memory spares a join most of its page faults.
var spareBuilders [types.Bytes + 1]sync.Pool

// rowStore collects rows for a sort or for the build side of a join.
type rowStore struct {
	classes []types.Class
	columns []*vector.Builder
	rows    int
	// overhead is the bytes that the store's user will need for each row.
	overhead int
	memory   reservation
	live     []uint32
}

// rowStores holds each worker's store.
type rowStores struct {
	classes  []types.Class
	overhead int
	account  *memory.Account
	byWorker []*rowStore
}

func (e *execution) newRowStores(classes []types.Class, overhead int) *rowStores {
	return &rowStores{classes: classes, overhead: overhead, account: e.Account, byWorker: make([]*rowStore, len(e.workers))}
}

func (s *rowStores) newStore() *rowStore {
	store := &rowStore{classes: s.classes, overhead: s.overhead, memory: reservation{account: s.account}}
	for _, class := range s.classes {
		builder, ok := spareBuilders[class].Get().(*vector.Builder)
		if !ok {
			builder = new(vector.Builder)
		}
		builder.Reset(class)
		store.columns = append(store.columns, builder)
	}
	return store
}

func (s *rowStores) of(w *worker) *rowStore {
	if s.byWorker[w.index] == nil {
		s.byWorker[w.index] = s.newStore()
	}
	return s.byWorker[w.index]
}

// merge moves all rows into the store of w, and returns it.
func (s *rowStores) merge(w *worker) (*rowStore, error) {
	merged := s.of(w)
	for i, store := range s.byWorker {
		if store == nil || store == merged {
			continue
		}
		if err := w.occupy(merged.rows + store.rows); err != nil {
			return nil, err
		}
		if err := merged.add(store.views(), store.rows, nil); err != nil {
			return nil, err
		}
		store.free()
		s.byWorker[i] = nil
	}
	return merged, nil
}

func (s *rowStores) free() {
	for i, store := range s.byWorker {
		if store != nil {
			store.free()
			s.byWorker[i] = nil
		}
	}
}

// add copies the live ones of the given rows.
func (s *rowStore) add(columns []*vector.Vector, rows int, live vector.Mask) error {
	if live != nil {
		s.live = live.Rows(s.live)
		return s.addRows(columns, s.live)
	}
	for i, column := range columns {
		s.columns[i].Append(column)
	}
	return s.grew(rows)
}

// tryAdd copies the live rows of batch, or reports false if they do not fit and must be spilled. The
// store's rows have been partitioned level times. An empty store takes any batch, or fails.
func (s *rowStore) tryAdd(e *execution, batch *vector.Batch, level int) (bool, error) {
	if s.rows > 0 {
		rows := s.rows + batch.Count()
		if !e.fits(&s.memory, s.sizeWith(batch.Size()+8*batch.Count()*len(s.columns), rows), rows, level) {
			return false, nil
		}
	}
	return true, s.add(batch.Columns, batch.Len, batch.Live)
}

// addRows copies the listed rows.
func (s *rowStore) addRows(columns []*vector.Vector, rows []uint32) error {
	for i, column := range columns {
		s.columns[i].AppendRows(column, rows)
	}
	return s.grew(len(rows))
}

func (s *rowStore) grew(rows int) error {
	if s.rows += rows; s.rows > math.MaxInt32 {
		return sqlerr.New(sqlerr.OutOfMemory, "a sort or join exceeds the limit of %d rows held in memory", math.MaxInt32)
	}
	return s.memory.cover(s.sizeWith(0, s.rows))
}

// sizeWith returns the bytes to reserve for the given rows, whose values take extra bytes more than now.
func (s *rowStore) sizeWith(extra, rows int) int {
	size := extra
	for _, column := range s.columns {
		size += column.Size()
	}
	// Builders double, so on average they hold half as much again as they use.
	return size + size/2 + rows*s.overhead
}

// views returns the rows, which are valid until the store changes.
func (s *rowStore) views() []*vector.Vector {
	views := make([]*vector.Vector, len(s.columns))
	for i, column := range s.columns {
		views[i] = column.View()
	}
	return views
}

// free ends the use of the store and of its views.
func (s *rowStore) free() {
	for i, column := range s.columns {
		if column.Size() <= maxRecycledBytes {
			spareBuilders[s.classes[i]].Put(column)
		}
	}
	s.columns = nil
	s.memory.free()
}
