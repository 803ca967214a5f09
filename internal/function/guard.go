package function

import (
	"errors"
	"math"
	"slices"
	"sync"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

const (
	// A call reads up to watchedBytes of text, or watchedRowBytes for each row, without counting it.
	// Otherwise it polls after each pollBytes.
	watchedBytes, watchedRowBytes = 1 << 20, 256
	pollBytes                     = 64 << 10
)

// errTooManyRows asks InPieces for fewer rows, and never passes it.
var errTooManyRows = errors.New("the strings computed for these rows exceed their share of memory")

// Guard bounds the strings that one goroutine's expressions compute at once, and lets long work on
// them be cancelled. Under a nil Guard each call has only the fixed limits.
type Guard struct {
	share int
	// rowLimit stands for the share when a row is alone.
	rowLimit int
	poll     func() error
	// admit, unless nil, must succeed before a row may pass the share.
	admit func() error

	pieceRows int // the most rows that are expected to fit
	// Of the current piece: whether it is one row that may pass the share, and the bytes that have been computed for it.
	alone bool
	spent int

	unpolled int
	rows     []uint32
	piece    vector.Mask
}

// NewGuard returns a guard that allows share bytes, and stops the work once poll fails.
func NewGuard(share int, poll func() error) *Guard {
	const sharesForRow = 16
	rowLimit := max(sharesForRow*min(share, maxRowLimit/sharesForRow), minRowLimit)
	return &Guard{share: share, rowLimit: rowLimit, poll: poll, pieceRows: math.MaxInt}
}

// AdmittedBy has the guard call admit once, before its first row that exceeds the share. It returns g.
func (g *Guard) AdmittedBy(admit func() error) *Guard {
	g.admit = admit
	return g
}

// InPieces calls compute with all the live rows of a batch, or if their strings exceed the share,
// with some at a time, in order. compute must have no effect until its expressions have succeeded.
func (g *Guard) InPieces(rows int, live vector.Mask, compute func(live vector.Mask) error) error {
	if g == nil {
		return compute(live)
	}
	if rows <= g.pieceRows {
		if fitted, err := g.try(rows, live, compute); fitted {
			return err
		}
	}
	g.rows = (&vector.Batch{Len: rows, Live: live}).LiveRows(g.rows)
	for rest := g.rows; len(rest) > 0; {
		if err := g.poll(); err != nil {
			return err
		}
		count := min(len(rest), g.pieceRows)
		g.piece = g.piece.Cleared(rows)
		g.piece.SetAll(rest[:count])
		fitted, err := g.try(count, g.piece, compute)
		if err != nil {
			return err
		}
		if !fitted {
			continue
		}
		if rest = rest[count:]; g.spent/count*g.pieceRows < g.share/4 {
			g.pieceRows *= 2
		}
	}
	return nil
}

func (g *Guard) try(count int, live vector.Mask, compute func(live vector.Mask) error) (fitted bool, err error) {
	g.alone, g.spent = count <= 1 && g.admit == nil, 0
	switch err = compute(live); {
	case !errors.Is(err, errTooManyRows):
		return true, err
	case count > 1:
		g.pieceRows = count / 2
		return false, nil
	}
	if err := g.admit(); err != nil {
		return true, err
	}
	g.admit = nil
	return g.try(count, live, compute)
}

// Room returns the bytes that a call may compute. One that needs more fails with Exceeded.
func (g *Guard) Room() int {
	switch {
	case g == nil:
		return maxBatchGrowth
	case g.alone:
		return g.rowLimit - g.spent
	default:
		return min(g.share, math.MaxInt32) - g.spent
	}
}

// Exceeded returns the error of a call that has no room.
func (g *Guard) Exceeded() error {
	switch {
	case g == nil:
		return growthError(maxBatchGrowth)
	case g.alone:
		return growthError(g.rowLimit)
	default:
		return errTooManyRows
	}
}

// Spend counts bytes that a call has computed.
func (g *Guard) Spend(bytes int) {
	if g != nil {
		g.spent += bytes
	}
}

// forTable returns a guard for computing all entries of a table, which cannot be done in pieces.
func (g *Guard) forTable() *Guard {
	if g == nil {
		return nil
	}
	return NewGuard(g.share-g.spent, g.poll)
}

// watches reports whether so many rows of args hold about enough text to delay a cancellation.
func (g *Guard) watches(args []*vector.Vector, rows int) bool {
	if g == nil {
		return false
	}
	text := 0
	for _, arg := range args {
		switch arg.Layout {
		case vector.Strings:
			text += len(arg.Data)
		case vector.Dict:
			text += len(arg.Dict.Data) / max(arg.Dict.Len, 1) * rows
		}
	}
	return text > max(watchedBytes, rows*watchedRowBytes)
}

// read counts the text of a row of args, and polls if that is due.
func (g *Guard) read(args []*vector.Vector, row int) error {
	for _, arg := range args {
		if arg.Layout == vector.Strings || arg.Layout == vector.Dict {
			g.unpolled += len(arg.Bytes(row))
		}
	}
	if g.unpolled < pollBytes {
		return nil
	}
	g.unpolled = 0
	return g.poll()
}

// largeConstant is held while one is computed.
var largeConstant sync.Mutex

// GuardConstant has compute make one row that no account pays for. It allows what any memory limit does, but a
// large row only to one caller at a time.
func GuardConstant(compute func(*Guard) error) error {
	const smallBytes = 1 << 20
	err := compute(&Guard{share: smallBytes, poll: neverStop})
	if !errors.Is(err, errTooManyRows) {
		return err
	}
	largeConstant.Lock()
	defer largeConstant.Unlock()
	return compute(guardForRow(minRowLimit))
}

func neverStop() error { return nil }

func guardForRow(limit int) *Guard {
	return &Guard{alone: true, rowLimit: limit, poll: neverStop}
}

// OrOwn returns g, or if that is nil a guard under which all calls share the fixed limit.
func (g *Guard) OrOwn() *Guard {
	if g == nil {
		return guardForRow(maxBatchGrowth)
	}
	return g
}

// Poll fails if the work is to stop.
func (g *Guard) Poll() error { return g.poll() }

// Encoded returns v, or if that is Lists or Structs the encoding of its live rows in dst.
func (g *Guard) Encoded(v *vector.Vector, live vector.Mask, dst *vector.Vector) (*vector.Vector, error) {
	if !v.IsColumnar() {
		return v, nil
	}
	next, err := dst.TryEncode(v, live, g.Room())
	switch {
	case err != nil:
		return nil, &RowError{Row: next, Err: err}
	case next < v.Len || len(dst.Data) > g.Room():
		return nil, g.Exceeded()
	}
	g.Spend(len(dst.Data))
	return dst, nil
}

// elementBytes is what an element of a nested value counts for. Room thus keeps their number within 32 bits.
const elementBytes = 8

// affords spends bytes, if there is room for them.
func (g *Guard) affords(bytes int) bool {
	if bytes > g.Room() {
		return false
	}
	g.Spend(bytes)
	return true
}

// AffordsElements spends what so many elements of nested values count for, if there is room for them.
func (g *Guard) AffordsElements(n int) bool { return g.affords(elementBytes * n) }

// Append adds all rows of v, in any form, to a builder.
func (g *Guard) Append(b *vector.Builder, v, scratch *vector.Vector) error {
	v, err := g.Encoded(v, nil, scratch)
	if long, ok := errors.AsType[*RowError](err); ok {
		return long.Err // the row of v is none of the caller's
	} else if err != nil {
		return err
	}
	before := b.Size()
	if b.Append(v); !g.affords(max(b.Size()-before, 0)) {
		return g.Exceeded()
	}
	return nil
}

// Concatenated returns the rows of vectors of one class, one after another, in a builder.
func (g *Guard) Concatenated(vectors []*vector.Vector, b *vector.Builder, scratch *vector.Vector) (*vector.Vector, error) {
	class := vectors[0].Class()
	if b.Reset(class); class == types.Bytes && slices.ContainsFunc(vectors, func(v *vector.Vector) bool { return v.Layout != vector.Dict }) {
		b.ShunDictionary()
	}
	for _, v := range vectors {
		if err := g.Append(b, v, scratch); err != nil {
			return nil, err
		}
	}
	return b.View(), nil
}
