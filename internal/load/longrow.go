package load

import (
	"context"
	"io"

	"tidemark/internal/format/text"
	"tidemark/internal/memory"
)

// shortBytes is what a reader of text may take in for one chunk before that is charged.
const shortBytes = 4 * text.ChunkBytes

// longRows reserves memory before a reader of text gathers a long row, which is in no chunk yet. It takes
// all at once, so that loads which each hold a part cannot wait for each other.
type longRows struct {
	source  io.Reader
	reserve func() (int64, error)
	// Both count since the last chunk.
	read, reserved int64
}

func meterLongRows(ctx context.Context, source io.Reader, account *memory.Account) *longRows {
	const allowances = 24 // under a small limit, two loads still fit beside each other
	bytes := min(chunkCost*text.MaxRowBytes, allowances*account.Allowance())
	return &longRows{source: source, reserve: func() (int64, error) { return bytes, account.Await(ctx, bytes) }}
}

func (r *longRows) Read(buffer []byte) (int, error) {
	if r.read >= shortBytes && r.reserved == 0 {
		bytes, err := r.reserve()
		if err != nil {
			return 0, err
		}
		r.reserved = bytes
	}
	n, err := r.source.Read(buffer)
	r.read += int64(n)
	return n, err
}

// handOver ends a chunk, and returns what has been reserved for it. r may be nil.
func (r *longRows) handOver() (reserved int64) {
	if r != nil {
		reserved, r.read, r.reserved = r.reserved, 0, 0
	}
	return reserved
}
