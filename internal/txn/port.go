package txn

import (
	"context"
	"errors"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
	"tidemark/internal/vector"
)

// PortableRule is a Rule that computes nothing from the types of columns, and so can follow its table through a rewrite.
type PortableRule interface {
	Rule
	// For returns the rule for the table as it is later.
	For(table *catalog.Table) (Rule, error)
	// StandIns marks the staged rows that were given no value for the column at a position, or is nil if there are none.
	StandIns(staged *vector.Batch, position int) vector.Mask
}

// porting runs an attempt again for as long as it fails because a table was rewritten under the transaction.
func (tx *Txn) porting(ctx context.Context, attempt func() error) error {
	for {
		failure := attempt()
		if !errors.Is(failure, storage.ErrTabletGone) {
			return failure
		}
		if err := tx.node.log.Confirm(ctx); err != nil { // it may be another node that has found them gone
			return err
		}
		if ported, err := tx.port(ctx); err != nil {
			return err
		} else if !ported {
			return failure
		}
	}
}

// port converts the steps that were staged before their table was rewritten, and reports whether there were any.
func (tx *Txn) port(ctx context.Context) (ported bool, err error) {
	tx.node.awaitChange()
	for i := range tx.steps {
		s := &tx.steps[i]
		if tx.node.store.CheckCurrent(s.shape, s.rows) == nil {
			continue
		}
		if now := tx.node.rewritten(s.shape.Table); now != nil {
			tx.trial.discard(tx.steps)
			if err := tx.portStep(ctx, s, now); err != nil {
				return ported, err
			}
			ported = true
		}
	}
	return ported, nil
}

// awaitChange returns once no change is half applied: tablets leave before the catalog shows why.
func (n *Node) awaitChange() {
	if n.front != nil {
		n.front.inspect(func(*machineState) {})
		return
	}
	n.committer.catalog.RLock()
	defer n.committer.catalog.RUnlock()
}

// rewritten returns a table as it is now if it has been rewritten, and else nil.
func (n *Node) rewritten(table *catalog.Table) *catalog.Table {
	if _, now := n.Catalog().TableByID(table.ID); now != nil && now.Schema.Rewrites != table.Schema.Rewrites {
		return now
	}
	return nil
}

// unlessRewritten returns the outcome of work on a table's tablets, or ErrAltered if it lost them to a rewrite.
func (n *Node) unlessRewritten(table *catalog.Table, err error) error {
	if err == nil {
		return nil
	}
	if n.awaitChange(); n.rewritten(table) != nil {
		return ErrAltered
	}
	return err
}

func (tx *Txn) portStep(ctx context.Context, s *step, now *catalog.Table) error {
	portable, isPortable := s.rule.(PortableRule)
	if s.rule != nil && !isPortable || s.redo != nil || s.rows.Erases() {
		return ErrAltered
	}
	converter, err := catalog.NewConverter(s.shape.Table.Schema, now.Schema)
	if err != nil {
		return err
	}
	w := tx.Writer(ctx, now, s.partitions)
	defer tx.closeWriters()
	if isPortable {
		rule, err := portable.For(now)
		if err != nil {
			return err
		}
		w.ResolveBy(rule)
	}
	err = s.rows.EachBatch(s.shape, func(batch *vector.Batch) error {
		converted, err := converter.Convert(batch, func(position int) vector.Mask {
			if !isPortable {
				return nil
			}
			return portable.StandIns(batch, position)
		})
		if err != nil {
			return err
		}
		return w.Write(converted)
	})
	if err == nil {
		w.rows, err = w.stage.Finish()
	}
	if err == nil {
		s.rows.Discard()
		*s, tx.keptReserved = w.step, len(tx.reserved)
	}
	return err
}
