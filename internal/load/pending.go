package load

import (
	"errors"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
	"tidemark/internal/vector"
)

// ErrOwnRow says that the transaction has written the row, which a pending change must not see.
var ErrOwnRow = errors.New("the transaction has already written the row")

// Conflict is the error of a COMMIT that would make the count of one of its statements untrue.
func Conflict(table *catalog.Table) error {
	return sqlerr.New(sqlerr.Conflict, "the transaction is rolled back, since another has changed "+
		"which rows of table '%s' its statement matches; try restarting transaction", table.Name)
}

// pendingChange is a KeyedChange inside a transaction. The first time that it is applied decides
// whether it matches a row. Its values are computed anew each time, and so last at the commit.
type pendingChange struct {
	*KeyedChange
	version    int // the position of the commit version
	committing func() bool

	tried, matched bool
}

// WritePending is Write for a statement of a longer transaction. The change must serve no other.
func (c *KeyedChange) WritePending(writer *txn.Writer, committing func() bool) error {
	return c.write(writer, &pendingChange{KeyedChange: c, version: c.table.Schema.WithRole(catalog.CommitVersion), committing: committing})
}

func (p *pendingChange) Reads() []int { return append(slices.Clip(p.KeyedChange.Reads()), p.version) }

func (p *pendingChange) Apply(staged *vector.Batch, stored *txn.Found) (*vector.Batch, error) {
	switch {
	case p.tried && !p.matched:
		return &vector.Batch{Len: 1, Live: vector.NewMask(1)}, nil
	case !p.tried && stored.Held.Has(0) && stored.Columns[p.version].Int(0) == 0:
		return nil, ErrOwnRow
	}
	whole, err := p.KeyedChange.Apply(staged, stored)
	switch {
	case err != nil:
		return nil, err
	case !p.tried:
		p.tried, p.matched = true, whole.IsLive(0)
	case !whole.IsLive(0) && p.committing():
		return nil, Conflict(p.table)
	}
	return whole, nil
}
