package parse

import (
	"fmt"

	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// Prepared is a statement with parameters. Each is a Literal of the tree, or a count such as LIMIT's,
// and is never read as SQL.
type Prepared struct {
	// Statement has NULL for each parameter and 0 for each count, until Bind.
	Statement sql.Statement
	lexer
	parameters []parameter
}

type parameter struct {
	literal *sql.Literal
	// counts is set where the tree holds the value as a number, so that another needs a new tree.
	counts bool
}

// Prepare parses one statement in which question marks stand for values. The meter may be nil.
func Prepare(m sql.Mode, text string, meter Meter) (*Prepared, error) {
	return prepare(m, text, nil, meter)
}

func prepare(m sql.Mode, text string, values []sql.Literal, meter Meter) (_ *Prepared, err error) {
	defer sqlerr.Recover(&err)
	p := newParser(text, m)
	p.preparing, p.values, p.meter = true, values, meter
	statements := p.statements()
	if len(statements) != 1 {
		return nil, sqlerr.New(sqlerr.Syntax, "a prepared statement must be one statement, but the text holds %d", len(statements))
	}
	if len(p.parameters) > 0 && !takesParameters(statements[0]) {
		return nil, sqlerr.New(sqlerr.Syntax, "a definition cannot have parameters")
	}
	return &Prepared{Statement: statements[0], lexer: p.lexer, parameters: p.parameters}, nil
}

// takesParameters is false for the statements that store their text.
func takesParameters(statement sql.Statement) bool {
	switch statement := statement.(type) {
	case *sql.Hinted:
		return takesParameters(statement.Statement)
	case *sql.Select, *sql.Explain, *sql.ExplainKey, *sql.Insert, *sql.Update, *sql.Delete, *sql.Merge, *sql.Set, *sql.Show, *sql.Kill:
		return true
	}
	return false
}

// Text returns the statement as it was written.
func (p *Prepared) Text() string { return p.source }

// Parameters returns the number of question marks.
func (p *Prepared) Parameters() int { return len(p.parameters) }

// Bind gives Statement a value for each parameter. It changes the tree in place where it can.
func (p *Prepared) Bind(values []sql.Literal) error {
	for i, parameter := range p.parameters {
		value := sql.Literal{Kind: values[i].Kind, Text: values[i].Text, Parameter: true}
		if parameter.counts && *parameter.literal != value {
			next, err := prepare(p.mode, p.source, values, nil)
			if err == nil {
				*p = *next
			}
			return err
		}
		*parameter.literal = value
	}
	return nil
}

// Unbind lets go of the values.
func (p *Prepared) Unbind() {
	for _, parameter := range p.parameters {
		if !parameter.counts {
			*parameter.literal = sql.Literal{Parameter: true}
		}
	}
}

// Copy returns the statement with the values, in a tree that no later call changes.
func (p *Prepared) Copy(values []sql.Literal) (sql.Statement, error) {
	next, err := prepare(p.mode, p.source, values, nil)
	if err != nil {
		return nil, err
	}
	return next.Statement, nil
}

func (p *parser) atParameter() bool { return p.preparing && p.token.is("?") }

// parameter consumes a question mark.
func (p *parser) parameter() *sql.Literal {
	if len(p.parameters) == sql.MaxParameters {
		p.failAt(p.token.start, sqlerr.TooManyParameters, "statement too complex", fmt.Sprintf("more than %d parameters", sql.MaxParameters))
	}
	var value sql.Literal
	if p.values != nil {
		value = p.values[len(p.parameters)]
	}
	p.advance()
	literal := p.literal(value.Kind, value.Text)
	literal.Parameter = true
	p.parameters = append(p.parameters, parameter{literal: literal})
	return literal
}

// countParameter consumes a question mark that stands for a whole number, and returns its digits.
// Drivers without integers send one as a string or a float.
func (p *parser) countParameter(what string) string {
	start, literal := p.token.start, p.parameter()
	p.parameters[len(p.parameters)-1].counts = true
	if p.values == nil {
		literal.Kind, literal.Text = sql.IntegerLiteral, "0"
	}
	digits := lexer{source: literal.Text}
	if literal.Text == "" || digits.skipDigits(0) != len(literal.Text) {
		p.failAt(start, sqlerr.WrongArguments, "bad parameter", "expected "+what)
	}
	return literal.Text
}
