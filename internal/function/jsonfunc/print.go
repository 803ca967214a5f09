package jsonfunc

import (
	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/types/document"
	"tidemark/internal/types/itoa"
	"tidemark/internal/vector"
)

const valueText, arrayText = "to_json_text", "json_array_text"

func init() {
	for _, name := range []string{valueText, arrayText} {
		function.AddUnlisted(name, func(env function.Env, args []function.Arg) (*function.Bound, error) {
			return Printing(env, args, name == arrayText)
		})
	}
}

// Printing binds what gives the text of to_json(x) for a nested x, or of json_array(x, ..), and builds no document on the way.
// No argument has a MAP in it.
func Printing(env function.Env, args []function.Arg, inArray bool) (*function.Bound, error) {
	name, traits := valueText, function.CanFail
	if inArray {
		name, traits = arrayText, making
	}
	return function.ResolveWith(env, name, args, func(b *function.Binding) error {
		b.TakesNests = true
		params := b.Params
		return b.Gives(stringType, traits, func() function.Kernel {
			printers := make([]printer, len(params))
			for i, t := range params {
				printers[i] = newPrinter(t)
			}
			return function.ToBytes(func(dst []byte, f *function.Frame) []byte {
				row := printing{f: f, end: len(dst) + types.MaxNestedBytes}
				if !inArray {
					return printers[0].print(dst, f.Args()[0], f.Row(), &row)
				}
				dst = append(dst, '[')
				for i, arg := range f.Args() {
					dst = append(printers[i].print(dst, arg, f.Row(), &row), ',')
				}
				return closed(dst, ']')
			})
		})
	})
}

// printing is the work on one row. The rows of Lists share elements, so it gives up once its text has grown past end.
type printing struct {
	f   *function.Frame
	end int
}

// printer writes the values of one type as JSON text.
type printer struct {
	typ               types.Type
	isInteger, isText bool
	// key is the name of a field in quotes, and a colon.
	key   []byte
	parts []printer

	maker         *types.DocumentMaker
	element, made []byte
}

func newPrinter(t types.Type) printer {
	p := printer{typ: t, isInteger: t.Kind.IsInteger() && !t.IsWide(), isText: t.Kind.IsString()}
	if t.Kind.IsNested() {
		for _, field := range t.Fields() {
			part := newPrinter(field.Type)
			part.key = append(document.AppendQuoted(nil, []byte(field.Name)), ':')
			p.parts = append(p.parts, part)
		}
	}
	return p
}

func (p *printer) print(dst []byte, v *vector.Vector, row int, work *printing) []byte {
	switch {
	case v.IsNull(row):
		return append(dst, "null"...)
	case p.isInteger:
		return itoa.AppendInt(dst, v.Int(row))
	case p.isText:
		return document.AppendQuoted(dst, v.Bytes(row))
	case v.Layout == vector.Structs:
		dst = append(dst, '{')
		for i, field := range v.Nest.Parts {
			dst = append(p.parts[i].print(append(dst, p.parts[i].key...), field, row, work), ',')
		}
		return closed(dst, '}')
	case v.Layout == vector.Lists:
		dst = append(dst, '[')
		for i, end := int(v.Nest.Starts[row]), int(v.Nest.Ends[row]); i < end && len(dst) <= work.end; i++ {
			dst = append(p.parts[0].print(dst, v.Nest.Parts[0], i, work), ',')
		}
		return closed(dst, ']')
	default:
		return p.printByDocument(dst, v, row, work)
	}
}

func (p *printer) printByDocument(dst []byte, v *vector.Vector, row int, work *printing) []byte {
	if p.maker == nil {
		p.maker = types.NewDocumentMaker(jsonType, types.ParseOptions{})
	}
	var err error
	if p.typ.Kind.IsNested() {
		p.made, err = p.maker.FromNested(p.made[:0], p.typ, v.Bytes(row))
	} else {
		p.element = v.AppendAsElement(p.element[:0], row)
		p.made, err = p.maker.FromElement(p.made[:0], p.typ, p.element)
	}
	work.f.Fail(err)
	return document.Value(p.made).AppendText(dst)
}

// closed ends a container, whose parts are each followed by a comma.
func closed(dst []byte, bracket byte) []byte {
	if last := len(dst) - 1; dst[last] == ',' {
		dst = dst[:last]
	}
	return append(dst, bracket)
}
