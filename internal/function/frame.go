package function

import (
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Limits on computed text.
const (
	maxResultBytes = 16 << 20  // of one string
	maxBatchGrowth = 256 << 20 // of the strings for rows that cannot be taken in pieces
)

// CheckResult fails if one computed string would be longer than is allowed.
func CheckResult(bytes int64) error {
	if bytes > maxResultBytes {
		return sqlerr.New(sqlerr.General, "a computed string would exceed the limit of %d MiB", maxResultBytes>>20)
	}
	return nil
}

// CheckGrowth fails if the strings computed for a batch outgrow their sources by more than is allowed.
func CheckGrowth(bytes int) error {
	if bytes > maxBatchGrowth {
		return errGrowth
	}
	return nil
}

var errGrowth = sqlerr.New(sqlerr.OutOfMemory,
	"the strings computed for one row, or at once for one aggregate, exceed the limit of %d MiB", maxBatchGrowth>>20)

// RowError is the failure of a function at one row of a batch.
type RowError struct {
	Row int
	Err error
}

func (e *RowError) Error() string { return e.Err.Error() }
func (e *RowError) Unwrap() error { return e.Err }

// A kernel fills f.out from f.args. Every row of f.out, dead and NULL ones too, gets a value of
// the result type. The frame keeps the NULL mask.
type kernel func(f *frame)

// frame is one application of a kernel, and the memory that the next one reuses.
type frame struct {
	args   []*vector.Vector
	rows   int
	live   vector.Mask
	out    vector.Vector
	err    error
	guard  *Guard
	serial uint64 // changes with each application
	row    int    // the current row of the adapters that go row by row

	nulls       vector.Mask // of the result; nil if none
	nullsBuffer vector.Mask
	wanted      vector.Mask
	wantedList  []uint32
	widened     [2][]int64
	results     []int64
	wideResults []types.Int128
}

func (f *frame) run(k kernel, strict bool, args []*vector.Vector, rows int, live vector.Mask) (*vector.Vector, error) {
	f.args, f.rows, f.live, f.nulls, f.err = args, rows, live, nil, nil
	f.serial++
	for _, arg := range args {
		if strict && arg.Nulls != nil {
			f.ownNulls().Or(arg.Nulls)
		}
	}
	k(f)
	f.out.Nulls = f.nulls
	return &f.out, f.err
}

func (f *frame) ownNulls() vector.Mask {
	if f.nulls == nil {
		f.nullsBuffer = f.nullsBuffer.Cleared(f.rows)
		f.nulls = f.nullsBuffer
	}
	return f.nulls
}

// wantedRows lists the rows that are live and not yet NULL.
func (f *frame) wantedRows() []uint32 {
	f.wanted = f.wanted.CopyOfLive(f.live, f.rows)
	f.wanted.AndNot(f.nulls)
	f.wantedList = f.wanted.Rows(f.wantedList)
	return f.wantedList
}

// each calls visit at every wanted row, until one fails.
func (f *frame) each(visit func()) {
	watched := f.guard.watches(f.args, f.rows)
	for _, row := range f.wantedRows() {
		f.row = int(row)
		if visit(); f.err != nil || watched && f.cancelled() {
			return
		}
	}
}

// cancelled counts the text of the current row, and fails the call if the guard stops it.
func (f *frame) cancelled() bool {
	f.err = f.guard.read(f.args, f.row)
	return f.err != nil
}

// The arguments at the current row.
func (f *frame) text(arg int) []byte       { return f.args[arg].Bytes(f.row) }
func (f *frame) int(arg int) int64         { return f.args[arg].Int(f.row) }
func (f *frame) wide(arg int) types.Int128 { return f.args[arg].Wide(f.row) }
func (f *frame) float(arg int) float64     { return f.args[arg].Float(f.row) }
func (f *frame) isNull(arg int) bool       { return f.args[arg].IsNull(f.row) }

// intOr returns an optional argument.
func (f *frame) intOr(arg int, absent int64) int64 {
	if arg >= len(f.args) {
		return absent
	}
	return f.int(arg)
}

// textOr returns an optional argument.
func (f *frame) textOr(arg int, absent []byte) []byte {
	if arg >= len(f.args) {
		return absent
	}
	return f.text(arg)
}

// ints returns all rows of the first or second argument.
func (f *frame) ints(arg int) []int64 { return f.args[arg].Int64s(&f.widened[arg]) }

func (f *frame) floats(arg int) []float64 { return vector.As[float64](f.args[arg]) }

// null makes the current row's result NULL.
func (f *frame) null() { f.ownNulls().Set(f.row) }

// fail fails the call at the current row, if err is not nil.
func (f *frame) fail(err error) {
	if f.err == nil && err != nil {
		f.err = &RowError{Row: f.row, Err: err}
	}
}

// allows reports whether a string result may be this long, and fails the call if not.
func (f *frame) allows(bytes int64) bool {
	if bytes > maxResultBytes {
		f.fail(CheckResult(bytes))
	}
	return f.err == nil
}

// boundedInts makes the result 64-bit integers within known bounds, for the kernel to fill.
func (f *frame) boundedInts(least, greatest int64) []int64 {
	values := f.out.ResetInt64s(f.rows)
	f.out.Min, f.out.Max = least, greatest
	return values
}

// toInt adapts a function of the current row that gives an Integral value of at most 64 bits.
func toInt(compute func(f *frame) int64) kernel {
	return func(f *frame) {
		f.results = vector.Resize(f.results, f.rows)
		clear(f.results)
		least, greatest, first := int64(0), int64(0), true
		watched := f.guard.watches(f.args, f.rows)
		for _, row := range f.wantedRows() {
			f.row = int(row)
			v := compute(f)
			if f.err != nil || watched && f.cancelled() {
				return
			}
			if f.nulls != nil && f.nulls.Has(f.row) {
				continue
			}
			if first {
				least, greatest, first = v, v, false
			}
			f.results[row], least, greatest = v, min(least, v), max(greatest, v)
		}
		if least > 0 || greatest < 0 { // bring the rows that were skipped within the bounds
			for i, v := range f.results {
				f.results[i] = min(max(v, least), greatest)
			}
		}
		f.out.SetInts(f.results, least, greatest)
	}
}

// toWide adapts a function of the current row that gives any Integral value.
func toWide(compute func(f *frame) types.Int128) kernel {
	return func(f *frame) {
		f.wideResults = vector.Resize(f.wideResults, f.rows)
		clear(f.wideResults)
		f.each(func() {
			if v := compute(f); f.nulls == nil || !f.nulls.Has(f.row) {
				f.wideResults[f.row] = v
			}
		})
		narrow := f.out.ResetInt64s(f.rows)
		for i, v := range f.wideResults {
			var fits bool
			if narrow[i], fits = v.Int64(); !fits {
				copy(f.out.ResetWides(f.rows), f.wideResults)
				return
			}
		}
		f.out.FitBounds()
	}
}

// toBool adapts a test of the current row.
func toBool(test func(f *frame) bool) kernel {
	return func(f *frame) {
		f.out.ResetInts(f.rows, 0, 1)
		clear(f.out.Data)
		f.each(func() {
			if test(f) {
				f.out.Data[f.row] = 1
			}
		})
	}
}

// toFloat adapts a function of the current row that gives a float.
func toFloat(compute func(f *frame) float64) kernel {
	return func(f *frame) {
		values := f.out.ResetFloats(f.rows)
		clear(values)
		f.each(func() { values[f.row] = compute(f) })
	}
}

// toText adapts a function that appends the current row's result to dst.
func toText(appendResult func(dst []byte, f *frame) []byte) kernel {
	return func(f *frame) {
		out, room := &f.out, f.guard.Room()
		out.ResetStrings()
		f.each(func() {
			for out.Len < f.row {
				out.EndString()
			}
			out.Data = appendResult(out.Data, f)
			if out.EndString(); len(out.Data) > room {
				f.fail(f.guard.Exceeded())
			}
		})
		f.guard.Spend(len(out.Data))
		for out.Len < f.rows {
			out.EndString()
		}
	}
}

// toLongerText is toText for a function whose result may be some times longer than its arguments.
func toLongerText(appendResult func(dst []byte, f *frame) []byte) kernel {
	return toText(func(dst []byte, f *frame) []byte {
		longer := appendResult(dst, f)
		f.allows(int64(len(longer) - len(dst)))
		return longer
	})
}

// toSlice adapts a function whose result is a part of one of its arguments.
func toSlice(slice func(f *frame) []byte) kernel {
	return toText(func(dst []byte, f *frame) []byte { return append(dst, slice(f)...) })
}

// unchanged is the kernel that returns its argument.
func unchanged(f *frame) { f.out.View(f.args[0]) }

// constant returns the kernel of a function without arguments.
func constant(class types.Class, v types.Value) kernel {
	return func(f *frame) { f.out.SetConst(class, v, f.rows) }
}
