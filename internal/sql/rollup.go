package sql

// RollupDefinition is a rollup's name and columns.
type RollupDefinition struct {
	Name    string
	Columns []string
	// From names the rollup that has all of the columns, or is empty.
	From string
}

// AddRollups is ADD ROLLUP.
type AddRollups struct{ Rollups []RollupDefinition }

// DropRollups is DROP ROLLUP.
type DropRollups struct{ Names []string }

// RenameRollup is RENAME ROLLUP.
type RenameRollup struct{ Name, To string }

// CancelRollups is CANCEL ALTER TABLE ROLLUP or MATERIALIZED VIEW.
type CancelRollups struct{ Table TableName }

func (*CancelRollups) statement()  {}
func (*AddRollups) alterClause()   {}
func (*DropRollups) alterClause()  {}
func (*RenameRollup) alterClause() {}

var clauseStarts = wordSet("ADD DROP RENAME MODIFY REPLACE SET ENABLE ORDER")

func (p *parser) rollupName() string { return p.name("a rollup name") }

func (p *parser) rollupDefinition() RollupDefinition {
	rollup := RollupDefinition{Name: p.rollupName(), Columns: p.columnNames()}
	if p.accept("FROM") {
		rollup.From = p.rollupName()
	}
	return rollup
}

// rollupList parses items with commas between, up to a comma before the next clause.
func rollupList[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.token.is(",") {
		if _, isClause := lookup(clauseStarts, p.peek()); isClause {
			break
		}
		p.advance()
		items = append(items, item())
	}
	return items
}

func (p *parser) rollupClause() AlterClause {
	switch {
	case p.acceptPair("ADD", "ROLLUP"):
		return &AddRollups{Rollups: rollupList(p, p.rollupDefinition)}
	case p.acceptPair("DROP", "ROLLUP"):
		return &DropRollups{Names: rollupList(p, p.rollupName)}
	case p.acceptPair("RENAME", "ROLLUP"):
		return &RenameRollup{Name: p.rollupName(), To: p.rollupName()}
	}
	return nil
}

// cancelRollups consumes nothing and returns nil unless the statement is one.
func (p *parser) cancelRollups() Statement {
	if !p.token.is("CANCEL") || !p.peek().is("ALTER") {
		return nil
	}
	if kind := p.scan(p.scan(p.peek().end).end); !kind.is("ROLLUP") && !kind.is("MATERIALIZED") {
		return nil
	}
	if p.expect("CANCEL", "ALTER", "TABLE"); !p.accept("ROLLUP") {
		p.expect("MATERIALIZED", "VIEW")
	}
	p.expect("FROM")
	return &CancelRollups{Table: p.tableName()}
}

// namedView parses v [ON t].
func (p *parser) namedView(show *Show) {
	if show.Table = p.tableName(); show.Table.Database == "" && p.accept("ON") {
		show.Rollup, show.Table = show.Table.Name, p.tableName()
	}
}

// likeRollups parses [WITH ROLLUP [(r, ..)]].
func (p *parser) likeRollups(like *CreateTableLike) {
	if !p.accept("WITH", "ROLLUP") {
		return
	}
	if like.AllRollups = !p.token.is("("); !like.AllRollups {
		like.Rollups = parenthesizedList(p, p.rollupName)
	}
}
