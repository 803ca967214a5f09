package parse

import (
	"strings"

	"tidemark/internal/sql"
)

// call parses a function's name and arguments, with the special forms that Call lists.
func (p *parser) call() sql.Expr {
	name := strings.ToLower(p.advance())
	p.expect("(")
	if p.atQuery() && (name == "any" || name == "some") {
		p.unsupported(quantifiedComparison)
	}
	var result sql.Expr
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
	if call, isCall := result.(*sql.Call); isCall && p.accept("OVER") {
		call.Over = p.window()
	}
	return result
}

func (p *parser) plainArguments(name string) sql.Expr {
	call := &sql.Call{Name: name}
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
		p.checkLimit(len(call.Args)+1, sql.MaxArguments, "arguments")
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
		if call.Args = append(call.Args, p.expr()); p.accept("FOR") {
			call.Args = append(call.Args, p.expr())
		}
	case !p.token.is(")"):
		p.expected(`"," or ")"`)
	}
	return call
}

var utf8Names = wordSet("UTF8 UTF8MB3 UTF8MB4")

func (p *parser) convertArguments() sql.Expr {
	operand := p.expr()
	if p.accept("USING") {
		oneOf(p, utf8Names, "utf8 or utf8mb4")
		return &sql.Cast{Operand: operand, Type: stringType}
	}
	p.expect(",")
	return p.castOf(operand, false)
}

var extractedFields = map[string]string{
	"DAYOFWEEK": "dayofweek", "DOW": "dayofweek", "DAYOFYEAR": "dayofyear", "DOY": "dayofyear",
}

func (p *parser) extractArguments() sql.Expr {
	field, found := lookup(extractedFields, p.token)
	if found {
		p.advance()
	} else {
		field = p.timeUnit()
	}
	p.expect("FROM")
	return &sql.Call{Name: field, Args: []sql.Expr{p.expr()}}
}

var trimSides = map[string]string{"BOTH": "trim", "LEADING": "ltrim", "TRAILING": "rtrim"}

func (p *parser) trimArguments() sql.Expr {
	name, sided := lookup(trimSides, p.token)
	if sided {
		p.advance()
		var stripped sql.Expr
		if !p.token.is("FROM") {
			stripped = p.expr()
		}
		p.expect("FROM")
		call := &sql.Call{Name: name, Args: []sql.Expr{p.expr()}}
		if stripped != nil {
			call.Args = append(call.Args, stripped)
		}
		return call
	}
	args := commaList(p, p.expr)
	if len(args) == 1 && p.accept("FROM") {
		args = []sql.Expr{p.expr(), args[0]}
	}
	return &sql.Call{Name: "trim", Args: args}
}

func (p *parser) positionArguments() sql.Expr {
	args := []sql.Expr{p.exprFrom(comparisonLevel)}
	if !p.accept("IN") && !p.accept(",") {
		p.expected(`IN or ","`)
	}
	return &sql.Call{Name: "locate", Args: append(args, commaList(p, p.expr)...)}
}

// unitArguments parses the arguments of TIMESTAMPADD or TIMESTAMPDIFF.
func (p *parser) unitArguments(add bool) sql.Expr {
	unit := p.timeUnit()
	p.expect(",")
	first := p.expr()
	p.expect(",")
	second := p.expr()
	if !add {
		return &sql.Call{Name: unit + "s_diff", Args: []sql.Expr{second, first}}
	}
	p.deepen()
	return &sql.Call{Name: "date_add", Args: []sql.Expr{second, &sql.Interval{Value: first, Unit: unit}}}
}
