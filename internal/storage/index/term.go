package index

import (
	"tidemark/internal/function/words"
	"tidemark/internal/types"
	"tidemark/internal/types/nested"
	"tidemark/internal/vector"
)

// A term is empty for NULL. Any other is valueTag and then bytes that sort as the values do.
const valueTag = 1

// maxTerm is where a dictionary cuts its terms. One of this length stands for all that begin with it.
const maxTerm = 256

func appendTerm(dst []byte, class types.Class, value types.Value) []byte {
	dst = append(dst, valueTag)
	switch class {
	case types.Integral:
		return types.AppendIntegralElement(dst, value.Int)
	case types.Floating:
		return types.AppendFloatElement(dst, value.Float)
	default:
		return append(dst, value.Bytes...)
	}
}

// termReader finds the terms of stored rows.
type termReader struct {
	form                  *Form
	term, folded, printed []byte
}

// each calls visit with the terms of a row. They may repeat.
func (r *termReader) each(v *vector.Vector, row int, visit func(term []byte)) {
	switch {
	case v.IsNull(row):
		visit(nil)
	case r.form.Variant:
		r.variant(v.Bytes(row), visit)
	case v.Layout == vector.Lists:
		for elements, i := v.Nest.Parts[0], int(v.Nest.Starts[row]); i < int(v.Nest.Ends[row]); i++ {
			if !elements.IsNull(i) {
				r.scalar(elements, i, visit)
			}
		}
	case r.form.Array:
		for _, element := range nested.Elements(v.Bytes(row)) {
			r.element(element, visit)
		}
	default:
		r.scalar(v, row, visit)
	}
}

func (r *termReader) scalar(v *vector.Vector, row int, visit func(term []byte)) {
	switch r.form.class {
	case types.Floating:
		r.term = appendTerm(r.term[:0], types.Floating, types.Value{Float: v.Float(row)})
		visit(r.term)
	case types.Integral:
		r.term = appendTerm(r.term[:0], types.Integral, types.Value{Int: v.Wide(row)})
		visit(r.term)
	default:
		r.text(v.Bytes(row), visit)
	}
}

func (r *termReader) element(element nested.Element, visit func(term []byte)) {
	switch {
	case element.IsNull():
	case r.form.class == types.Bytes:
		r.text(element.Text(), visit)
	default:
		visit(r.tagged(element))
	}
}

func (r *termReader) text(text []byte, visit func(term []byte)) {
	splitter := &r.form.Splitter
	if splitter.Parser == words.Whole {
		visit(r.tagged(text))
		return
	}
	r.folded = splitter.Fold(r.folded, text)
	splitter.Terms(r.folded, func(word []byte) bool {
		visit(r.tagged(word))
		return true
	})
}

func (r *termReader) tagged(bytes []byte) []byte {
	r.term = append(append(r.term[:0], valueTag), bytes...)
	return r.term
}
