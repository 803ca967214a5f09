package sql

import "strings"

// call parses a function's name and arguments, with the special forms that Call lists.
func (p *parser) call() Expr {
	name := strings.ToLower(p.advance())
	p.expect("(")
	if p.atQuery() && (name == "any" || name == "some") {
		p.unsupported(quantifiedComparison)
	}
	var result Expr
	switch name {
	case "cast", "try_cast":
		operand := p.expr()
		p.expect("AS")
		result = p.castOf(operand, name == "try_cast")
	case "convert":
		result = p.convertArguments()
	case "extract":
		result = p.extractArguments()
	case "trim":
		result = p.trimArguments()
	case "position":
		result = p.positionArguments()
	case "timestampadd", "timestampdiff":
		result = p.unitArguments(name == "timestampadd")
	default:
		result = p.plainArguments(name)
	}
	p.expect(")")
	if call, isCall := result.(*Call); isCall && p.accept("OVER") {
		call.Over = p.window()
	}
	return result
}

func (p *parser) plainArguments(name string) Expr {
	call := &Call{Name: name}
	if name == "count" && p.accept("*") {
		call.Star = true
		return call
	}
	call.Distinct = p.accept("DISTINCT")
	if !call.Distinct && !p.accept("ALL") && p.token.is(")") {
		return call
	}
	if strings.HasPrefix(name, "array_") && p.atLambda() {
		call.Args = append(call.Args, p.lambda())
		p.expect(",")
	}
	for more := true; more; more = p.accept(",") {
		p.checkLimit(len(call.Args)+1, MaxArguments, "arguments")
		call.Args = append(call.Args, p.expr())
	}
	single := len(call.Args) == 1
	call.OrderBy = p.orderBy()
	switch {
	case name == "char" && p.accept("USING"):
		oneOf(p, utf8Names, "utf8 or utf8mb4")
	case single && name == "group_concat" && p.accept("SEPARATOR"):
		call.Args = append(call.Args, p.expr())
	case single && (name == "substring" || name == "substr" || name == "mid") && p.accept("FROM"):
		call.Args = appendPresent(append(call.Args, p.expr()), p.optionalExpr("FOR"))
	case !p.token.is(")"):
		p.expected(`"," or ")"`)
	}
	return call
}

var utf8Names = wordSet("UTF8 UTF8MB3 UTF8MB4")

func (p *parser) convertArguments() Expr {
	operand := p.expr()
	if p.accept("USING") {
		oneOf(p, utf8Names, "utf8 or utf8mb4")
		return &Cast{Operand: operand, Type: stringType}
	}
	p.expect(",")
	return p.castOf(operand, false)
}

var extractedFields = map[string]string{
	"DAYOFWEEK": "dayofweek", "DOW": "dayofweek", "DAYOFYEAR": "dayofyear", "DOY": "dayofyear",
}

func (p *parser) extractArguments() Expr {
	field, found := lookup(extractedFields, p.token)
	if found {
		p.advance()
	} else {
		field = p.timeUnit()
	}
	p.expect("FROM")
	return &Call{Name: field, Args: []Expr{p.expr()}}
}

var trimSides = map[string]string{"BOTH": "trim", "LEADING": "ltrim", "TRAILING": "rtrim"}

func (p *parser) trimArguments() Expr {
	name, sided := lookup(trimSides, p.token)
	if sided {
		p.advance()
		var stripped Expr
		if !p.token.is("FROM") {
			stripped = p.expr()
		}
		p.expect("FROM")
		return &Call{Name: name, Args: appendPresent([]Expr{p.expr()}, stripped)}
	}
	args := commaList(p, p.expr)
	if len(args) == 1 && p.accept("FROM") {
		args = []Expr{p.expr(), args[0]}
	}
	return &Call{Name: "trim", Args: args}
}

func (p *parser) positionArguments() Expr {
	args := []Expr{p.exprFrom(comparisonLevel)}
	if !p.accept("IN") && !p.accept(",") {
		p.expected(`IN or ","`)
	}
	return &Call{Name: "locate", Args: append(args, commaList(p, p.expr)...)}
}

// unitArguments parses the arguments of TIMESTAMPADD or TIMESTAMPDIFF.
func (p *parser) unitArguments(add bool) Expr {
	unit := p.timeUnit()
	p.expect(",")
	first := p.expr()
	p.expect(",")
	second := p.expr()
	if !add {
		return &Call{Name: unit + "s_diff", Args: []Expr{second, first}}
	}
	p.deepen()
	return &Call{Name: "date_add", Args: []Expr{second, &Interval{Value: first, Unit: unit}}}
}
