package parse

import (
	"strings"

	"tidemark/internal/sql"
)

// hintedStatement parses a statement. A hint anywhere in it holds for all of it.
func (p *parser) hintedStatement() sql.Statement {
	p.settings, p.ordered = nil, false
	statement := p.statement()
	if _, sets := statement.(*sql.Set); p.ordered && !sets {
		p.settings = append(p.settings, sql.Assignment{Variable: sql.Variable{Name: "disable_join_reorder"}, Value: p.literal(sql.StringLiteral, "ON")})
	}
	if len(p.settings) == 0 {
		return statement
	}
	return &sql.Hinted{Settings: sql.Set{Assignments: p.settings}, Statement: statement}
}

// hints parses the hints that may follow SELECT, INSERT or DELETE.
func (p *parser) hints() {
	for p.token.kind == hintToken {
		// The inner parser keeps the text before the hint, so that its errors give their true place.
		inner := &parser{lexer: lexer{source: p.source[:p.token.end-len("*/")], mode: p.mode}, depth: p.depth}
		inner.token = inner.scan(p.token.start + len("/*+"))
		for open := 0; inner.token.kind != endToken; {
			switch {
			case inner.accept("SET_VAR"):
				p.settings = append(p.settings, parenthesizedList(inner, inner.hintSetting)...)
			case open == 0 && inner.accept("ORDERED"):
				p.ordered = true
			case inner.accept("("):
				open++
			case inner.accept(")"):
				open--
			default:
				inner.advance()
			}
		}
		p.advance()
	}
}

func (p *parser) hintSetting() sql.Assignment {
	name := strings.ToLower(p.nameOrString("a variable name"))
	p.expect("=")
	return sql.Assignment{Variable: sql.Variable{Name: name}, Value: p.setting()}
}
