package sql

import (
	"strings"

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
	if err := t.Check(); err != nil {
		p.failAt(start, sqlerr.General, "bad type", err.Error())
	}
	return t
}
