package parse

import (
	"strings"

	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// hole is a place in a statement's text whose value may differ between runs.
type hole struct {
	start, end int
	literal    *sql.Literal
}

// Template is a parsed statement that can stand for any text which differs from its own only in
// literals. Applications repeat a few such shapes, and matching one costs far less than parsing.
type Template struct {
	Statement sql.Statement
	lexer     // of the first text
	holes     []hole
}

// WithTemplate is Statements. For a lone query or write it also returns a template, which shares the tree.
func WithTemplate(m sql.Mode, text string) (statements []sql.Statement, _ *Template, err error) {
	defer sqlerr.Recover(&err)
	p := newParser(text, m)
	p.literalsAreHoles = true
	if statements = p.statements(); len(statements) != 1 {
		return statements, nil, nil
	}
	switch statements[0].(type) {
	case *sql.Select, *sql.Insert, *sql.Update, *sql.Delete:
		return statements, &Template{Statement: statements[0], lexer: p.lexer, holes: p.holes}, nil
	}
	return statements, nil, nil
}

// Fill reports whether text has the template's shape. If so, Statement has become what parsing text
// would give. If not, its literals are unspecified.
func (t *Template) Fill(text string, mode sql.Mode) bool {
	filled, err := t.fill(lexer{source: text, mode: mode})
	return filled && err == nil
}

func (t *Template) fill(l lexer) (_ bool, err error) {
	defer sqlerr.Recover(&err)
	if l.mode != t.mode {
		return false, nil
	}
	from, at := 0, 0
	for _, h := range t.holes {
		fixed := t.source[from:h.start]
		if !strings.HasPrefix(l.source[at:], fixed) {
			return false, nil
		}
		if from, at = h.end, l.scanLiteral(at+len(fixed), h.literal); at == 0 {
			return false, nil
		}
	}
	return l.source[at:] == t.source[from:], nil
}

// scanLiteral reads a literal that starts exactly at an offset, and returns its end, or else 0.
func (l *lexer) scanLiteral(start int, into *sql.Literal) (end int) {
	digits := start
	if l.byteAt(start) == '-' {
		digits++
	}
	switch c := l.byteAt(start); {
	case isDigit(l.byteAt(digits)):
		if number := l.scanNumber(digits); number.isNumber() {
			*into = sql.Literal{Kind: literalKinds[number.kind], Text: l.source[start:number.end]}
			return number.end
		}
	case c == '\'' || c == '"':
		text := l.scanQuoted(stringToken, start, !l.mode.NoBackslashEscapes)
		*into = sql.Literal{Kind: sql.StringLiteral, Text: text.text}
		return text.end
	case startsWord(c):
		word := l.scanWord(start)
		if literal, found := lookup(wordLiterals, word); found {
			*into = literal
			return word.end
		}
	}
	return 0
}

// literalHole consumes a literal that any other could replace, or returns nil. After these symbols no
// literal joins the token before it, or changes how that is read.
func (p *parser) literalHole() sql.Expr {
	if p.previousEnd == 0 || strings.IndexByte("(,=<>", p.source[p.previousEnd-1]) < 0 {
		return nil
	}
	var scanned sql.Literal
	end := p.scanLiteral(p.token.start, &scanned)
	if end == 0 {
		return nil
	}
	literal := p.literal(scanned.Kind, scanned.Text)
	p.holes = append(p.holes, hole{start: p.token.start, end: end, literal: literal})
	p.token.end = end
	p.advance()
	return literal
}
