package parse

import (
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

var arrowFunctions = map[string]string{"->": "json_extract", "->>": "json_extract_string"}

// arrows parses any -> 'path' and ->> 'path' after an operand.
func (p *parser) arrows(operand sql.Expr) sql.Expr {
	for p.token.is("->") || p.token.is("->>") {
		p.deepen()
		function := arrowFunctions[p.advance()]
		if p.token.kind != stringToken && !p.atParameter() {
			p.expected("a JSON path in quotes")
		}
		operand = &sql.Call{Name: function, Args: []sql.Expr{operand, p.prefixed()}}
	}
	return operand
}

// variantType parses the <'path': TYPE, ..> that may follow VARIANT.
func (p *parser) variantType() types.Type {
	start := p.token.start
	if !p.accept("<") {
		return types.Of(types.Variant)
	}
	defer p.ascend(p.descend())
	paths := commaList(p, p.typedPath)
	p.expect(">")
	if len(paths) > types.MaxNestedParts {
		p.failAt(start, sqlerr.General, "bad type", fmt.Sprintf("a VARIANT has more than the limit of %d typed paths", types.MaxNestedParts))
	}
	for i, path := range paths {
		if path.Type.Kind.IsSketch() || path.Type.Contains(types.Variant) {
			p.failAt(start, sqlerr.General, "bad type", fmt.Sprintf("a path of a VARIANT cannot be %s", path.Type))
		}
		if slices.ContainsFunc(paths[:i], func(other types.Field) bool { return other.Name == path.Name }) {
			p.failAt(start, sqlerr.General, "bad type", fmt.Sprintf("a VARIANT names the path %s twice", types.Quote(path.Name)))
		}
	}
	return types.VariantOf(paths...)
}

func (p *parser) typedPath() types.Field {
	if p.token.is("PROPERTIES") {
		p.unsupported("PROPERTIES of a VARIANT")
	}
	plain := !p.accept("MATCH_NAME_GLOB") && p.accept("MATCH_NAME")
	if p.token.kind != stringToken {
		p.expected("a path in quotes")
	}
	path := p.advance()
	if plain {
		path = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`).Replace(path)
	}
	p.expect(":")
	return types.Field{Name: path, Type: p.typeName()}
}
