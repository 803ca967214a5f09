package storage

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage/loose"
	"tidemark/internal/vector"
)

// ErrAltered refuses a write that cannot be carried across a change to its table. Bound anew, it can run.
var ErrAltered = sqlerr.New(sqlerr.Conflict, "the table was altered in a way that the write could not follow; try restarting transaction")

// WholeRule is a Rule that may write rows without regard to the values of the stored ones. Any other
// leaves a live row its values in the columns that the rule does not know.
type WholeRule interface {
	WritesWholeRows() bool
}

// ComputingRule is a Rule that computes from some columns, and so cannot do without them.
type ComputingRule interface {
	Uses(position int) bool
}

// extension applies a rule under a schema to which columns have been added since it was made.
type extension struct {
	Rule
	schema *catalog.Schema
	// known counts the leading columns that the rule knows, and kept lists those of the rest that stored rows keep.
	known int
	kept  []int
	whole vector.Batch
}

// extended returns the resolution under a later schema of its table.
func (r Resolution) extended(later *catalog.Schema) (*Resolution, error) {
	before := r.Shape.Table.Schema
	if rule, computes := r.Rule.(ComputingRule); computes {
		for position := range before.Columns {
			if later.Position(before.Columns[position].ID) < 0 && rule.Uses(position) {
				return nil, ErrAltered
			}
		}
	}
	r.Shape = newShape(r.Shape.Table.Extended(later))
	e := &extension{Rule: r.Rule, schema: r.Shape.Table.Schema, known: len(before.Columns)}
	if rule, may := r.Rule.(WholeRule); !may || !rule.WritesWholeRows() {
		e.kept = slices.DeleteFunc(slices.Clone(r.Shape.written), func(position int) bool { return position < e.known })
	}
	r.Rule = e
	return &r, nil
}

func (e *extension) Reads() []int { return slices.Concat(e.Rule.Reads(), e.kept) }

func (e *extension) Apply(staged *vector.Batch, stored *Found) (*vector.Batch, error) {
	knownStaged, knownStored := *staged, *stored
	knownStaged.Columns, knownStored.Columns = staged.Columns[:e.known], stored.Columns[:e.known]
	whole, err := e.Rule.Apply(&knownStaged, &knownStored)
	if err != nil || whole.Count() == 0 {
		return whole, err
	}
	e.whole = vector.Batch{Columns: slices.Concat(whole.Columns[:e.known], staged.Columns[e.known:]), Len: whole.Len, Live: whole.Live}
	for _, position := range e.kept {
		keeps := stored.Live
		if slices.Contains(e.schema.Sequence, position) {
			keeps = stored.Held
		}
		var values vector.Builder
		values.Reset(e.schema.Columns[position].Type.Class())
		for row := range whole.Len {
			if keeps.Has(row) {
				values.AppendRow(stored.Columns[position], row)
			} else {
				values.AppendRow(staged.Columns[position], row)
			}
		}
		e.whole.Columns[position] = values.View()
	}
	return &e.whole, nil
}

// rowSchema returns the schema under which the tablet's rows are written. An erasure from before a column was dropped
// may name it, so the column stays for as long as there is a fence from that time.
func (t *tablet) rowSchema() *catalog.Schema {
	schema := t.schema.Load()
	if len(schema.Retired) == 0 {
		return schema
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if fences := t.fencesLocked(); len(fences) > 0 {
		return schema.WithRetired(slices.Min(fences))
	}
	return schema
}

// CheckCurrent gives ErrTabletGone unless the table still stores its rows as it did when w was staged.
func (s *Store) CheckCurrent(shape *Shape, w Write) error {
	if len(w) == 0 {
		return nil
	}
	_, err := s.schemaFor(shape, w)
	return err
}

// schemaFor is CheckCurrent for a write that has rows, and returns the table's present schema.
func (s *Store) schemaFor(shape *Shape, w Write) (*catalog.Schema, error) {
	if current := s.Catalog(); current.Placement != nil { // the tablet may be on other nodes
		_, table := current.TableByID(shape.Table.ID)
		if table == nil || table.Schema.Rewrites != shape.Table.Schema.Rewrites {
			return nil, ErrTabletGone
		}
		return table.Schema, nil
	}
	t, err := s.tablet(w[0].tablet)
	if err != nil {
		return nil, err
	}
	if now := t.schema.Load(); now.Rewrites == shape.Table.Schema.Rewrites {
		return now, nil
	}
	return nil, ErrTabletGone
}

// Erases reports whether some of w removes rows.
func (w Write) Erases() bool { return slices.ContainsFunc(w, piece.erases) }

// EachBatch lends out the rows of a write that erases nothing, with the columns that writers supply by position. Those of
// one key come in arrival order.
func (w Write) EachBatch(shape *Shape, visit func(*vector.Batch) error) (err error) {
	schema := shape.Table.Schema
	var decoded loose.Columns
	batch := vector.Batch{Columns: make([]*vector.Vector, len(schema.Columns))}
	for _, p := range w {
		if p.sorted() {
			if err = p.rowset.Open(); err == nil {
				err = p.rowset.EachBlock(schema, shape.written, visit)
			}
		} else {
			decoded.Reset(schema, shape.written)
			decoded.Decode(p.run, loose.Undecided)
			for _, position := range shape.written {
				batch.Columns[position] = decoded.Builder(position).View()
			}
			batch.Len = p.run.Rows
			err = visit(&batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
