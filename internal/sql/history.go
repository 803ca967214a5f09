package sql

// ExplainKey is `EXPLAIN KEY table (value, ..)`.
type ExplainKey struct {
	Table TableName
	Key   []Expr
}

// Reconcile is `ADMIN RECONCILE TABLE table [AGAINST events]`.
type Reconcile struct {
	Table   TableName
	Against *TableName // nil: the table's history
}

// Advise is ADMIN ADVISE TABLE.
type Advise struct {
	Table TableName
}

func (*ExplainKey) statement() {}
func (*Reconcile) statement()  {}
func (*Advise) statement()     {}

// explainKey parses what follows EXPLAIN, or returns nil if that is not KEY and a table.
func (p *parser) explainKey() Statement {
	if next := p.peek(); !p.token.is("KEY") || next.kind == endToken || next.is(";") || next.is(".") || next.is("ALL") {
		return nil
	}
	p.advance()
	return &ExplainKey{Table: p.tableName(), Key: parenthesizedList(p, p.expr)}
}

// adminModel parses what follows ADMIN, or returns nil if that is not about a table's key model.
func (p *parser) adminModel() Statement {
	if p.accept("ADVISE", "TABLE") {
		return &Advise{Table: p.tableName()}
	}
	if !p.accept("RECONCILE", "TABLE") {
		return nil
	}
	reconcile := &Reconcile{Table: p.tableName()}
	if p.accept("AGAINST") {
		reconcile.Against = new(p.tableName())
	}
	return reconcile
}

// asOf parses FOR SEQUENCE AS OF, which may stand before or after a table's alias.
func (p *parser) asOf(ref *TableRef) {
	if !p.acceptPair("FOR", "SEQUENCE") {
		return
	}
	p.expect("AS", "OF")
	if ref.AsOf = p.expr(); ref.Alias == "" {
		ref.Alias = p.alias()
	}
}
