package parse

import (
	"strings"

	"tidemark/internal/sql"
)

var (
	indexMethods = map[string]string{"INVERTED": "INVERTED", "BITMAP": "BITMAP", "NGRAM_BF": "NGRAM_BF"}
	// typeWrappers are the types that take others in parentheses.
	typeWrappers = wordSet("NULLABLE LOWCARDINALITY ARRAY MAP TUPLE")
)

// tableIndex parses an entry of a column list if that is an INDEX, and not a column of that name or
// one of MySQL's secondary keys.
func (p *parser) tableIndex(create *sql.CreateTable) bool {
	if !p.token.is("INDEX") {
		return false
	}
	var ahead [6]token
	for i, last := 0, p.token; i < len(ahead); i++ {
		last = p.scan(last.end)
		ahead[i] = last
	}
	wraps, _ := lookup(typeWrappers, ahead[0])
	_, hasMethod := lookup(indexMethods, ahead[5])
	switch listsColumn := ahead[1].is("(") && (ahead[2].kind == wordToken || ahead[2].kind == quotedNameToken); {
	case ahead[2].is("TYPE") && !ahead[0].is("(") && !ahead[1].is("(") && !ahead[1].is(","), ahead[4].is("USING") && hasMethod:
	case create.Dialect == sql.MySQL, wraps, namesClickHouseType(ahead[0]) && !listsColumn:
		return false
	}
	p.advance()
	p.accept("IF", "NOT", "EXISTS")
	create.Indexes = append(create.Indexes, p.indexDefinition(p.name("an index name")))
	return true
}

// indexDefinition parses from the column on.
func (p *parser) indexDefinition(name string) sql.IndexDefinition {
	index := sql.IndexDefinition{Name: name, Method: "INVERTED"}
	enclosed := p.accept("(")
	index.Column = p.name("a column name")
	if _, operator := lookup(infixes, p.token); operator || p.token.is("(") || p.token.is("[") {
		p.unsupported("an index on an expression")
	}
	if enclosed && p.token.is(",") {
		p.unsupported("an index on more than one column, as '" + name + "' is,")
	}
	if enclosed {
		p.expect(")")
	}
	if !enclosed || p.token.is("TYPE") {
		p.skipIndexType(&index)
		return index
	}
	if p.accept("USING") {
		index.Method = oneOf(p, indexMethods, "INVERTED, BITMAP or NGRAM_BF")
	}
	if p.accept("PROPERTIES") {
		index.Properties = p.properties()
	}
	if p.accept("COMMENT") {
		index.Comment = p.stringText("a quoted comment")
	}
	return index
}

func (p *parser) skipIndexType(index *sql.IndexDefinition) {
	p.expect("TYPE")
	index.Method, index.SkipIndex = strings.ToLower(p.anyName("a kind of index")), true
	if p.token.is("(") && p.peek().is(")") {
		p.expect("(", ")")
	} else if p.token.is("(") {
		index.Arguments = parenthesizedList(p, func() string {
			if !p.token.isNumber() {
				p.expected("a number")
			}
			return p.advance()
		})
	}
	if p.accept("GRANULARITY") {
		index.Granularity = p.count("a number of granules")
	}
}

func (p *parser) indexClause() sql.AlterClause {
	switch {
	case p.acceptPair("ADD", "INDEX"):
		return &sql.AddIndex{IfNotExists: p.accept("IF", "NOT", "EXISTS"), Index: p.indexDefinition(p.name("an index name"))}
	case p.acceptPair("DROP", "INDEX"):
		return p.droppedIndex()
	}
	return nil
}

func (p *parser) droppedIndex() *sql.DropIndex {
	return &sql.DropIndex{IfExists: p.accept("IF", "EXISTS"), Name: p.name("an index name")}
}

// createIndex parses what follows CREATE INDEX.
func (p *parser) createIndex() sql.Statement {
	add, name := &sql.AddIndex{IfNotExists: p.accept("IF", "NOT", "EXISTS")}, p.name("an index name")
	p.expect("ON")
	table := p.tableName()
	add.Index = p.indexDefinition(name)
	return &sql.AlterTable{Table: table, Clauses: []sql.AlterClause{add}}
}

// dropIndex parses what follows DROP INDEX.
func (p *parser) dropIndex() sql.Statement {
	drop := p.droppedIndex()
	p.expect("ON")
	return &sql.AlterTable{Table: p.tableName(), Clauses: []sql.AlterClause{drop}}
}

// buildIndex parses what follows BUILD INDEX.
func (p *parser) buildIndex() sql.Statement {
	build := &sql.BuildIndex{Name: p.name("an index name")}
	p.expect("ON")
	build.Table = p.tableName()
	build.Partitions = p.partitionNames()
	return build
}

// materializeIndex parses what follows MATERIALIZE INDEX, which takes no other clause beside it.
func (p *parser) materializeIndex(table sql.TableName) sql.Statement {
	build := &sql.BuildIndex{Table: table, IfExists: p.accept("IF", "EXISTS"), Name: p.name("an index name")}
	if p.token.is("IN") {
		p.unsupported("MATERIALIZE INDEX in one partition")
	}
	return build
}

// textSearch parses a MATCH operator and its right side, as a call of the function that it stands for.
func (p *parser) textSearch(operand sql.Expr, not bool) sql.Expr {
	name := strings.ToLower(p.advance())
	if name == "match" {
		name = "match_any"
	}
	call := &sql.Call{Name: name, Args: []sql.Expr{operand, p.exprFrom(comparisonLevel)}}
	if !not {
		return call
	}
	p.deepen()
	return &sql.Unary{Op: sql.OpNot, Operand: call}
}

var textSearches = wordSet("MATCH MATCH_ANY MATCH_ALL MATCH_PHRASE MATCH_PHRASE_PREFIX MATCH_REGEXP")
