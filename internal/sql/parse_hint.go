package sql

import "strings"

// hintedStatement parses a statement. A SET_VAR hint anywhere in it holds for all of it.
func (p *parser) hintedStatement() Statement {
	p.settings = nil
	statement := p.statement()
	if len(p.settings) == 0 {
		return statement
	}
	return &Hinted{Settings: Set{Assignments: p.settings}, Statement: statement}
}

// hints parses the SET_VAR hints that may follow SELECT, INSERT or DELETE.
func (p *parser) hints() {
	for p.token.kind == hintToken {
		// The inner parser keeps the text before the hint, so that its errors give their true place.
		inner := &parser{lexer: lexer{source: p.source[:p.token.end-len("*/")], mode: p.mode}, depth: p.depth}
		inner.token = inner.scan(p.token.start + len("/*+"))
		for inner.token.kind != endToken {
			if inner.accept("SET_VAR") {
				p.settings = append(p.settings, parenthesizedList(inner, inner.hintSetting)...)
			} else {
				inner.advance()
			}
		}
		p.advance()
	}
}

func (p *parser) hintSetting() Assignment {
	name := strings.ToLower(p.nameOrString("a variable name"))
	p.expect("=")
	return Assignment{Variable: Variable{Name: name}, Value: p.setting()}
}
