package sql

// MaxAlterClauses is the most clauses in one ALTER TABLE.
const MaxAlterClauses = 4096

// AlterTable is ALTER TABLE t clause, ... The clauses apply in order, and all or none.
type AlterTable struct {
	Table   TableName
	Clauses []AlterClause
}

// AlterClause is one change that ALTER TABLE makes.
type AlterClause interface{ alterClause() }

// SetProperties is SET (..).
type SetProperties struct {
	Properties []Property
}

// EnableFeature is ENABLE FEATURE "name" [WITH PROPERTIES (..)].
type EnableFeature struct {
	Feature    string
	Properties []Property
}

func (*AlterTable) statement()      {}
func (*SetProperties) alterClause() {}
func (*EnableFeature) alterClause() {}

// alterTable parses what follows ALTER TABLE.
func (p *parser) alterTable() Statement {
	alter := &AlterTable{Table: p.tableName()}
	if p.acceptPair("MATERIALIZE", "INDEX") {
		return p.materializeIndex(alter.Table)
	}
	if renaming := p.renamingAlter(alter.Table); renaming != nil {
		return renaming
	}
	for more := true; more; more = p.accept(",") {
		alter.Clauses = append(alter.Clauses, p.alterClause())
		p.checkLimit(len(alter.Clauses), MaxAlterClauses, "clauses in ALTER TABLE")
	}
	return alter
}

// alterClause asks each family of clauses in turn. One that does not know the next words consumes
// nothing and returns nil.
func (p *parser) alterClause() AlterClause {
	families := []func() AlterClause{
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

func (p *parser) propertyClause() AlterClause {
	switch {
	case p.accept("SET"):
		return &SetProperties{Properties: p.properties()}
	case p.accept("ENABLE", "FEATURE"):
		enable := &EnableFeature{Feature: p.stringText("the quoted name of a feature")}
		if p.accept("WITH", "PROPERTIES") {
			enable.Properties = p.properties()
		}
		return enable
	}
	return nil
}
