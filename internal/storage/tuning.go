package storage

import (
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/shred"
	"tidemark/internal/vector"
)

// Tuning holds the sizes at which storage changes its ways. None of them changes a result.
// The zero value stands for the defaults.
type Tuning struct {
	// BlockRows and SegmentRows are the most rows in a block and in a segment.
	BlockRows, SegmentRows int
	// BlockBytes is the most in a block, and so what a merge holds of each input.
	BlockBytes int
	// NestedBlockBytes and NestedLoadBufferBytes are for tables with nested columns. Their rows spell out
	// keys that a file has only once, and would else make small blocks and segments.
	NestedBlockBytes      int
	NestedLoadBufferBytes int64
	// Paths says which keys of a MAP or a document get pages of their own.
	Paths shred.Tuning
	// ClusterBlocks is about how many blocks a scan puts into a cluster.
	ClusterBlocks int
	// SmallCommitBytes is the most that a transaction writes to a tablet without making a file.
	SmallCommitBytes int64
	// LooseRows is the most that a statement writes without sorting them into columns, and WaitingRows how
	// many such rows a tablet collects before it applies them.
	LooseRows, WaitingRows int
	// LoadBufferBytes is how much a transaction holds before it sorts some and writes it out.
	LoadBufferBytes int64
	// CheckpointBytes is how much a tablet commits between checkpoints.
	CheckpointBytes int64
	// ResidentBytes is how much all tablets hold in memory before some flush. At twice as much, writers wait.
	ResidentBytes int64
	// QuietPeriod is how long a tablet goes without a commit before it is flushed and tidied.
	QuietPeriod time.Duration
	// RetryDelay is how long a failed job waits before it, or another, is tried.
	RetryDelay time.Duration
	// IndexBytes is how much of an index is built in memory at once.
	IndexBytes int
	// ThoroughIndexes uses indexes even where a scan would be cheaper.
	ThoroughIndexes bool
}

// waitingBytes is to the size of loose rows what WaitingRows is to their number.
func (t *Tuning) waitingBytes() int64 { return t.CheckpointBytes / 16 }

// foundBytes is about the most that a write holds of the stored rows that it builds on.
func (t *Tuning) foundBytes() int { return 4 * t.BlockBytes }

func hasNested(schema *catalog.Schema) bool {
	for i := range schema.Columns {
		if shred.Splits(schema.Columns[i].Type) {
			return true
		}
	}
	return false
}

func (t *Tuning) blockBytes(schema *catalog.Schema) int {
	if hasNested(schema) {
		return t.NestedBlockBytes
	}
	return t.BlockBytes
}

func (t *Tuning) loadBufferBytes(schema *catalog.Schema) int64 {
	if hasNested(schema) {
		return t.NestedLoadBufferBytes
	}
	return t.LoadBufferBytes
}

// blockRows falls a little short of a power of two, so that a decoded page and its padding just fill
// a size class of the allocator. Otherwise up to a fifth of the cache's memory would hold nothing.
const blockRows = vector.BatchRows - 64

func defaultTuning(budget int64) Tuning {
	return Tuning{
		BlockRows:             blockRows,
		SegmentRows:           1 << 20,
		BlockBytes:            int(min(4<<20, budget/192)),
		NestedBlockBytes:      int(min(16<<20, budget/192)),
		NestedLoadBufferBytes: min(128<<20, budget/32),
		Paths:                 shred.DefaultTuning(),
		ClusterBlocks:         8,
		SmallCommitBytes:      256 << 10,
		LooseRows:             1024,
		WaitingRows:           vector.BatchRows,
		LoadBufferBytes:       min(32<<20, budget/32),
		CheckpointBytes:       32 << 20,
		ResidentBytes:         min(128<<20, budget/8),
		QuietPeriod:           30 * time.Second,
		RetryDelay:            2 * time.Second,
		IndexBytes:            int(min(32<<20, budget/128)),
	}
}

// TinyTuning makes a handful of rows take the paths of millions. It is for tests.
func TinyTuning() Tuning {
	return Tuning{
		BlockRows:             3,
		SegmentRows:           9,
		BlockBytes:            4 << 10,
		Paths:                 shred.Tuning{Keys: 5, LeastRows: 1, Rarity: 2},
		NestedBlockBytes:      4 << 10,
		NestedLoadBufferBytes: 6 << 10,
		ClusterBlocks:         1,
		SmallCommitBytes:      2 << 10,
		LooseRows:             3,
		WaitingRows:           8,
		LoadBufferBytes:       6 << 10,
		CheckpointBytes:       12 << 10,
		ResidentBytes:         64 << 10,
		QuietPeriod:           5 * time.Millisecond,
		RetryDelay:            2 * time.Second,
		IndexBytes:            512,
		ThoroughIndexes:       true,
	}
}
