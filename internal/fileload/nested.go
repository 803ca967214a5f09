package fileload

import (
	"tidemark/internal/types"
	"tidemark/internal/types/document"
)

// containerProfile sums up the arrays and objects among the values of a field of JSON.
type containerProfile struct {
	tally
	// elements is the profile of what the arrays hold. It counts for nothing once a value is deep: an object, or
	// an array with more than scalars.
	elements *profile
	deep     bool

	builder      document.Builder
	parsed, text []byte
}

func (c *containerProfile) add(line int, text []byte, kind types.Kind) {
	fits := kind.IsDocument() && c.exceptions == 0
	if fits {
		var err error
		c.parsed, err = c.builder.Parse(c.parsed[:0], text)
		fits = err == nil
	}
	if c.tally.add(fits, line, text); !fits {
		return
	}
	if c.elements == nil {
		c.elements = new(profile)
	}
	v := document.Value(c.parsed)
	c.deep = c.deep || v.Kind() != document.Array
	for _, element := range v.Elements() {
		if c.deep = c.deep || element.Kind().IsContainer(); c.deep {
			return
		}
		if element.Kind() != document.Null {
			c.text = element.AppendUnquoted(c.text[:0])
			c.elements.addJSON(line, c.text, kindOfScalar(element.Kind()))
		}
	}
}

func kindOfScalar(kind document.Kind) types.Kind {
	switch {
	case kind.IsNumber():
		return types.Double
	case kind == document.String:
		return types.String
	default:
		return types.Boolean
	}
}

func (c *containerProfile) typ() types.Type {
	if c.deep {
		return types.Of(types.Variant)
	}
	element, _ := c.elements.typ()
	return types.ArrayOf(element)
}

// storable returns the type of a file's column, or JSON if it is nested in a way that no table's is.
func storable(t types.Type) types.Type {
	if t.Kind.IsNested() && (t.Contains(types.Time) || !isSound(t)) {
		return types.Of(types.JSON)
	}
	return t
}

func isSound(t types.Type) bool {
	for i, field := range t.Fields() {
		if !isSound(field.Type) || (t.Kind == types.Struct && (field.Name == "" || t.FindField(field.Name) != i)) {
			return false
		}
	}
	return t.Check() == nil
}
