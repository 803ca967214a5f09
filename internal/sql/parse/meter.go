package parse

import (
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// What a token comes to in memory: as a node of the tree, of the plans and of a program; and in VALUES, where
// only the tree lasts.
const (
	tokenBytes      = 256
	valueTokenBytes = 32
	meterStep       = 1 << 20
)

// Meter is told, a mebibyte at a time, of the memory that a statement will take apart from its rows. Its error
// ends the parsing.
type Meter func(bytes int64) error

// Metered is Statements for text that may be long.
func Metered(m sql.Mode, text string, meter Meter) (_ []sql.Statement, err error) {
	defer sqlerr.Recover(&err)
	p := newParser(text, m)
	p.meter = meter
	return p.statements(), nil
}

func (p *parser) meterToken() {
	if p.inValues {
		p.unmetered += valueTokenBytes
	} else {
		p.unmetered += tokenBytes
	}
	if p.unmetered < meterStep {
		return
	}
	p.unmetered -= meterStep
	if err := p.meter(meterStep); err != nil {
		p.failAt(p.token.start, sqlerr.CodeOf(err), "statement too long", err.Error())
	}
}
