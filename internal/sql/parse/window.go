package parse

import "tidemark/internal/sql"

// window parses what follows OVER.
func (p *parser) window() *sql.Window {
	if p.atName() {
		p.unsupported("a named window")
	}
	p.expect("(")
	window := &sql.Window{}
	if p.accept("PARTITION", "BY") {
		window.PartitionBy = commaList(p, p.expr)
	}
	window.OrderBy = p.orderBy()
	if p.token.is("ROWS") || p.token.is("RANGE") {
		window.Frame = p.frame()
	}
	p.expect(")")
	return window
}

func (p *parser) frame() *sql.Frame {
	start := p.token.start
	frame := &sql.Frame{Range: p.token.is("RANGE")}
	p.advance()
	between := p.accept("BETWEEN")
	frame.Start = p.frameBound(frame.Range)
	if between {
		p.expect("AND")
		frame.End = p.frameBound(frame.Range)
	}
	if frame.Start > frame.End || frame.Start == sql.Unbounded || frame.End == -sql.Unbounded {
		p.syntaxErrorAt(start, "found a frame that starts after its end")
	}
	return frame
}

var frameDirections = map[string]int64{"PRECEDING": -1, "FOLLOWING": 1}

func (p *parser) frameBound(isRange bool) int64 {
	if p.accept("CURRENT", "ROW") {
		return 0
	}
	distance := sql.Unbounded
	if !p.accept("UNBOUNDED") {
		if isRange {
			p.unsupported("RANGE with an offset")
		}
		distance = min(p.count("UNBOUNDED, CURRENT ROW or a number of rows"), sql.Unbounded-1)
	}
	return distance * oneOf(p, frameDirections, "PRECEDING or FOLLOWING")
}
