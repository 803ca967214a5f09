package window

// Frame is the rows of a partition that a call sees. Start and End are inclusive offsets from the
// current row, negative before it.
type Frame struct {
	// Range makes an offset of zero reach over the current row's peers. Its other offsets are unbounded.
	Range      bool
	Start, End int64
}

// Unbounded is an offset past the end of any partition, and its negation one before the start.
const Unbounded int64 = 1 << 61

// WholePartition is the frame that never moves.
var WholePartition = Frame{Start: -Unbounded, End: Unbounded}
