package load

import (
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/txn"
	"tidemark/internal/vector"
)

// keyConflict is the rule of INSERT IGNORE and of REPLACE.
type keyConflict struct {
	replaces bool
	whole    vector.Batch
}

func (*keyConflict) Reads() []int { return nil }

func (*keyConflict) Reduces() bool { return false }

func (*keyConflict) WritesWholeRows() bool { return true }

func (c *keyConflict) For(*catalog.Table) (txn.Rule, error) { return c, nil }

func (*keyConflict) StandIns(*vector.Batch, int) vector.Mask { return nil }

func (c *keyConflict) Apply(staged *vector.Batch, stored *txn.Found) (*vector.Batch, error) {
	if c.replaces {
		return staged, nil
	}
	c.whole = vector.Batch{Columns: staged.Columns, Len: staged.Len, Live: c.whole.Live.Filled(staged.Len)}
	c.whole.Live.AndNot(stored.Live)
	return &c.whole, nil
}

// onDuplicate is the rule of ON DUPLICATE KEY UPDATE.
type onDuplicate struct {
	*assignments
	blenders []*blender
}

func newOnDuplicate(env *plan.Env, table *catalog.Table, insert *sql.Insert, listed []int) (*onDuplicate, error) {
	a, err := newAssignments(env, table, &sql.TableRef{Table: insert.Table}, insert.OnDuplicate, func(item sql.ColumnAssignment) bool {
		return restatesKey(table, insert, listed, item)
	})
	if err != nil {
		return nil, err
	}
	a.inTurn = true
	return &onDuplicate{assignments: a}, a.scope.AddIncoming(insert, listed)
}

// restatesKey reports whether an assignment gives a key column its own stored or incoming value.
func restatesKey(table *catalog.Table, insert *sql.Insert, listed []int, item sql.ColumnAssignment) bool {
	position := table.Schema.Find(item.Column.Name)
	ref, isColumn := item.Value.(*sql.ColumnRef)
	if !isColumn || position < 0 || !table.Schema.DecidesKey(position) || item.Column.Table != "" && item.Column.Table != table.Name {
		return false
	}
	// A generated key may follow from several columns, so that restating one could change it.
	if key := table.Schema.Key; !slices.ContainsFunc(key, func(k int) bool { return k == position || table.Schema.Columns[k].Follows(position) }) {
		return false
	}
	if !slices.Contains([]string{"", table.Name, sql.IncomingRow, insert.RowAlias}, ref.Table) {
		return false
	}
	alias := slices.IndexFunc(insert.RowAliasColumns, func(name string) bool { return strings.EqualFold(name, ref.Name) })
	if named := table.Schema.Find(ref.Name); alias < 0 || named >= 0 && ref.Table != insert.RowAlias {
		return named == position
	}
	return alias < len(listed) && listed[alias] == position
}

func (d *onDuplicate) Reads() []int { return d.values }

func (*onDuplicate) Reduces() bool { return false }

func (d *onDuplicate) Apply(staged *vector.Batch, stored *txn.Found) (*vector.Batch, error) {
	if !stored.Live.Any() {
		return staged, nil
	}
	d.load(staged, stored)
	if err := d.run(); err != nil {
		return nil, err
	}
	whole := &d.whole
	whole.Live = whole.Live.Filled(staged.Len)
	for row := range stored.Live.All() {
		if !d.changes(stored, row) {
			whole.Live.Unset(row)
		}
	}
	for _, position := range d.values {
		whole.Columns[position] = blend(&d.blenders, position, stored.Live, whole.Columns[position], staged.Columns[position])
	}
	return whole, nil
}

func (d *onDuplicate) changes(stored *txn.Found, row int) bool {
	for i := range d.list {
		if position := d.list[i].position; vector.Compare(d.whole.Columns[position], row, stored.Columns[position], row) != 0 {
			return true
		}
	}
	return false
}
