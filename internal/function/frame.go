package function

import (
	"tidemark/internal/function/calc"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Limits on computed text.
const (
	maxResultBytes = 16 << 20  // of one string
	maxBatchGrowth = 128 << 20 // of the strings for rows that cannot be taken in pieces
	// Those for one row have a limit between these two, by how short memory is.
	minRowLimit, maxRowLimit = 64 << 20, 256 << 20
)

// CheckResult fails if one computed string would be longer than is allowed.
func CheckResult(bytes int64) error {
	if bytes > maxResultBytes {
		return errTooLong
	}
	return nil
}

// CheckGrowth fails if the strings computed for a batch outgrow their sources by more than is allowed.
func CheckGrowth(bytes int) error {
	if bytes > maxBatchGrowth {
		return growthError(maxBatchGrowth)
	}
	return nil
}

var errTooLong = sqlerr.New(sqlerr.General, "a computed string would exceed the limit of %d MiB", maxResultBytes>>20)

func growthError(limit int) error {
	return sqlerr.New(sqlerr.OutOfMemory,
		"the strings and arrays computed for one row, or at once for one aggregate, exceed the limit of %d MiB", limit>>20)
}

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
	wanted      vector.Mask // the rows that are live and were not NULL at the start
	wantedList  []uint32
	found       vector.Mask
	opened      []openArgument
	calc        calc.Calculator
	results     []int64
}

// openArgument is an argument in the form that is quickest to read row by row.
type openArgument struct {
	ints    []int64
	data    []byte
	offsets []uint32
	codes   []uint32 // nil unless the strings are a dictionary

	intsBuffer  []int64
	codesBuffer []uint32
	wideBuffer  []types.Int128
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

// want finds the wanted rows, and opens the arguments.
func (f *frame) want() {
	f.wanted = f.wanted.CopyOfLive(f.live, f.rows)
	f.wanted.AndNot(f.nulls)
	f.opened = vector.Resize(f.opened, len(f.args))
	for i, arg := range f.args {
		a := &f.opened[i]
		switch arg.Layout {
		case vector.Ints:
			a.ints = arg.Int64s(&a.intsBuffer)
		case vector.Strings:
			a.data, a.offsets, a.codes = arg.Data, arg.Offsets, nil
		case vector.Dict:
			a.data, a.offsets, a.codes = arg.Dict.Data, arg.Dict.Offsets, arg.Codes(&a.codesBuffer)
		}
	}
}

// wantedRows lists the rows that are live and not yet NULL.
func (f *frame) wantedRows() []uint32 {
	f.want()
	f.wantedList = f.wanted.Rows(f.wantedList)
	return f.wantedList
}

// startColumn reports whether one argument is worth taking as a whole: it is Strings that are not
// very long, the others are constant, and some row is wanted. The first such becomes the current row.
func (f *frame) startColumn(arg int) bool {
	for i, other := range f.args {
		if i != arg && !other.IsConst() {
			return false
		}
	}
	if f.args[arg].Layout != vector.Strings || f.guard.watches(f.args, f.rows) {
		return false
	}
	f.want()
	return f.toFirstWanted()
}

func (f *frame) toFirstWanted() (found bool) {
	for row := range f.wanted.All() {
		f.row = row
		return true
	}
	return false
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

// text returns an argument at the current row, as do the functions that follow.
func (f *frame) text(arg int) []byte {
	a, row := &f.opened[arg], f.row
	if a.codes != nil {
		row = int(a.codes[row])
	}
	return a.data[a.offsets[row]:a.offsets[row+1]]
}

func (f *frame) int(arg int) int64         { return f.opened[arg].ints[f.row] }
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

// ints returns all rows of an argument, as do the functions that follow.
func (f *frame) ints(arg int) []int64 {
	f.opened = vector.Resize(f.opened, len(f.args))
	return f.args[arg].Int64s(&f.opened[arg].intsBuffer)
}

func (f *frame) wides(arg int) []types.Int128 {
	f.opened = vector.Resize(f.opened, len(f.args))
	return f.args[arg].Int128s(&f.opened[arg].wideBuffer)
}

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
		f.fail(errTooLong)
	}
	return f.err == nil
}
