package parse

import "tidemark/internal/sql"

// alterTable parses what follows ALTER TABLE.
func (p *parser) alterTable() sql.Statement {
	alter := &sql.AlterTable{Table: p.tableName()}
	if p.acceptPair("MATERIALIZE", "INDEX") {
		return p.materializeIndex(alter.Table)
	}
	if renaming := p.renamingAlter(alter.Table); renaming != nil {
		return renaming
	}
	for more := true; more; more = p.accept(",") {
		alter.Clauses = append(alter.Clauses, p.alterClause())
		p.checkLimit(len(alter.Clauses), sql.MaxAlterClauses, "clauses in ALTER TABLE")
	}
	return alter
}

// alterClause asks each family of clauses in turn. One that does not know the next words consumes
// nothing and returns nil.
func (p *parser) alterClause() sql.AlterClause {
	families := []func() sql.AlterClause{
		p.propertyClause,
		p.rollupClause,
		p.commentClause,
		p.partitionClause,
		p.indexClause,
		p.columnClause,
	}
	for _, family := range families {
		if clause := family(); clause != nil {
			return clause
		}
	}
	p.unsupportedForm("ALTER TABLE with", "a clause such as SET or ADD PARTITION")
	return nil
}

// acceptPair consumes two words if both are next, and else neither.
func (p *parser) acceptPair(first, second string) bool {
	return p.token.is(first) && p.peek().is(second) && p.accept(first, second)
}

func (p *parser) propertyClause() sql.AlterClause {
	switch {
	case p.accept("SET"):
		return &sql.SetProperties{Properties: p.properties()}
	case p.accept("ENABLE", "FEATURE"):
		enable := &sql.EnableFeature{Feature: p.stringText("the quoted name of a feature")}
		if p.accept("WITH", "PROPERTIES") {
			enable.Properties = p.properties()
		}
		return enable
	}
	return nil
}
