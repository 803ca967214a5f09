package parse

import (
	"fmt"
	"strings"

	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// nestedType parses what follows the word ARRAY, MAP or STRUCT.
func (p *parser) nestedType(kind types.Kind) types.Type {
	defer p.ascend(p.descend())
	start := p.token.start
	p.expect("<")
	var t types.Type
	switch kind {
	case types.Array:
		t = types.ArrayOf(p.typeName())
	case types.Map:
		key := p.typeName()
		p.expect(",")
		t = types.MapOf(key, p.typeName())
	default:
		t = types.StructOf(commaList(p, func() types.Field {
			name := strings.ToLower(p.anyName("a field name"))
			p.expect(":")
			return types.Field{Name: name, Type: p.typeName()}
		})...)
	}
	p.expect(">")
	return p.checkedType(t, start)
}

var clickHouseNestedKinds = map[string]types.Kind{"ARRAY": types.Array, "MAP": types.Map, "TUPLE": types.Struct}

// clickHouseNested parses Array(T), Map(K, V) or Tuple([name] T, ..). Any part may be NULL.
func (p *parser) clickHouseNested(kind types.Kind) (types.Type, types.Domain) {
	defer p.ascend(p.descend())
	start, position := p.token.start, 0
	p.advance()
	var domains []types.Domain
	parts := parenthesizedList(p, func() (field types.Field) {
		if position++; kind == types.Struct {
			if field.Name = fmt.Sprint("col", position); p.peek().kind == wordToken {
				field.Name = strings.ToLower(p.anyName("a field name"))
			}
		}
		var part sql.ColumnDefinition
		p.clickHouseType(&part)
		field.Type, domains = part.Type, append(domains, part.Domain)
		return field
	})
	if kind == types.Array && len(parts) != 1 || kind == types.Map && len(parts) != 2 {
		p.failAt(start, sqlerr.General, "bad type", "Array takes one type, and Map two")
	}
	t := p.checkedType(types.Composite(kind, parts...), start)
	return t, types.NestedDomain(t, domains)
}

func (p *parser) checkedType(t types.Type, start int) types.Type {
	if err := t.Check(); err != nil {
		p.failAt(start, sqlerr.General, "bad type", err.Error())
	}
	return t
}

// atLambda reports whether a name, or a list of names in parentheses, and then an arrow are next. An arrow
// before a JSON path is no lambda's.
func (p *parser) atLambda() bool {
	if !p.token.is("(") {
		arrow := p.peek()
		if !p.atName() || !arrow.is("->") {
			return false
		}
		body := p.scan(arrow.end)
		return body.kind != stringToken || !strings.HasPrefix(body.text, "$.") && !strings.HasPrefix(body.text, "$[")
	}
	for next := p.token; ; {
		name := p.scan(next.end)
		if name.kind != wordToken && name.kind != quotedNameToken {
			return false
		}
		if next = p.scan(name.end); !next.is(",") {
			return next.is(")") && p.scan(next.end).is("->")
		}
	}
}

func (p *parser) lambda() sql.Expr {
	defer p.ascend(p.descend())
	lambda := &sql.Lambda{Parameters: p.optionalColumnNames()}
	if lambda.Parameters == nil {
		lambda.Parameters = []string{p.name("a parameter")}
	}
	p.expect("->")
	lambda.Body = p.expr()
	return lambda
}
