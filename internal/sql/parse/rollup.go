package parse

import "tidemark/internal/sql"

var clauseStarts = wordSet("ADD DROP RENAME MODIFY REPLACE SET ENABLE ORDER")

func (p *parser) rollupName() string { return p.name("a rollup name") }

func (p *parser) rollupDefinition() sql.RollupDefinition {
	rollup := sql.RollupDefinition{Name: p.rollupName(), Columns: p.columnNames()}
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

func (p *parser) rollupClause() sql.AlterClause {
	switch {
	case p.acceptPair("ADD", "ROLLUP"):
		return &sql.AddRollups{Rollups: rollupList(p, p.rollupDefinition)}
	case p.acceptPair("DROP", "ROLLUP"):
		return &sql.DropRollups{Names: rollupList(p, p.rollupName)}
	case p.acceptPair("RENAME", "ROLLUP"):
		return &sql.RenameRollup{Name: p.rollupName(), To: p.rollupName()}
	}
	return nil
}

// cancelRollups consumes nothing and returns nil unless the statement is one.
func (p *parser) cancelRollups() sql.Statement {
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
	return &sql.CancelRollups{Table: p.tableName()}
}

// namedView parses v [ON t].
func (p *parser) namedView(show *sql.Show) {
	if show.Table = p.tableName(); show.Table.Database == "" && p.accept("ON") {
		show.Rollup, show.Table = show.Table.Name, p.tableName()
	}
}

// likeRollups parses [WITH ROLLUP [(r, ..)]].
func (p *parser) likeRollups(like *sql.CreateTableLike) {
	if !p.accept("WITH", "ROLLUP") {
		return
	}
	if like.AllRollups = !p.token.is("("); !like.AllRollups {
		like.Rollups = parenthesizedList(p, p.rollupName)
	}
}
