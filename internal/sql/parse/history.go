package parse

import "tidemark/internal/sql"

// explainKey parses what follows EXPLAIN, or returns nil if that is not KEY and a table.
func (p *parser) explainKey() sql.Statement {
	if next := p.peek(); !p.token.is("KEY") || next.kind == endToken || next.is(";") || next.is(".") || next.is("ALL") {
		return nil
	}
	p.advance()
	return &sql.ExplainKey{Table: p.tableName(), Key: parenthesizedList(p, p.expr)}
}

// adminModel parses what follows ADMIN, or returns nil if that is not about a table's key model.
func (p *parser) adminModel() sql.Statement {
	if p.accept("ADVISE", "TABLE") {
		return &sql.Advise{Table: p.tableName()}
	}
	if !p.accept("RECONCILE", "TABLE") {
		return nil
	}
	reconcile := &sql.Reconcile{Table: p.tableName()}
	if p.accept("AGAINST") {
		reconcile.Against = new(p.tableName())
	}
	return reconcile
}

// asOf parses FOR SEQUENCE AS OF, which may stand before or after a table's alias.
func (p *parser) asOf(ref *sql.TableRef) {
	if !p.acceptPair("FOR", "SEQUENCE") {
		return
	}
	p.expect("AS", "OF")
	if ref.AsOf = p.expr(); ref.Alias == "" {
		ref.Alias = p.alias()
	}
}
