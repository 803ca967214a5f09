// Package window declares the functions that exist only with OVER, and the frames of windows.
package window

import "tidemark/internal/types"

// Function is a window function resolved for the types of its arguments.
type Function struct {
	Name string
	// Params holds the types to which the caller casts the arguments.
	Params   []types.Type
	Result   types.Type
	Nullable bool
}

// Frame is the rows of a partition that a call sees. Start and End are inclusive offsets from the
// current row, negative before it.
type Frame struct {
	// Range makes an offset of zero reach over the current row's peers. Its other offsets are unbounded.
	Range      bool
	Start, End int64
}

// Unbounded is an offset past the end of any partition, and its negation one before the start.
const Unbounded int64 = 1 << 61
