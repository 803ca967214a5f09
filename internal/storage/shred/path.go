package shred

import (
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/expr"
	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/types/document"
	"tidemark/internal/vector"
)

// Path is an expression that picks the same part out of every value of a column, and perhaps converts it:
// m['k'], s.a.b, size(s.a) or CAST(v['a'] AS INT). It cannot fail, and is NULL where the part is missing.
type Path struct {
	// Column is a position in a table's schema.
	Column int
	// Zone names the time zone in which the expression converts.
	Zone string

	// calls has the innermost first. Each takes the one before as its first argument.
	calls []*expr.Call
	moves []move
	// The values that the moves lead to are the result, unless the last call has more to do.
	ending ending
}

// move is a step from a part to one inside it.
type move struct {
	kind moveKind
	// text is a key as it is in a part's name, or a dotted path.
	text  string
	field int
	// call takes the value before the move, or else the whole document that this is within.
	call int
}

type moveKind uint8

const (
	toField moveKind = iota
	toKey
	toSize
	toMember
	alongDots
)

type ending uint8

const (
	asStored ending = iota
	// cast applies the last call to the values.
	cast
	// extracted is like cast, but the last call wants whole documents.
	extracted
	// computed is for a last call that does more with the values than to convert them.
	computed
	// present is TRUE where there is a value, even a NULL. Elsewhere it may be FALSE or NULL.
	present
)

// PathOf returns e as a path, and the column that it starts from. It returns nil if e is no path.
func PathOf(e expr.Expr) (*Path, *expr.Column) {
	var calls []*expr.Call
	for {
		call, ok := e.(*expr.Call)
		if !ok || len(call.Args) == 0 || !Splits(call.Args[0].Type()) {
			break
		}
		calls, e = append(calls, call), call.Args[0]
	}
	column, ok := e.(*expr.Column)
	if !ok || calls == nil {
		return nil, nil
	}
	slices.Reverse(calls)
	p := &Path{calls: calls}
	for i := range calls {
		if p.ending != asStored || !p.add(i) {
			return nil, nil
		}
	}
	return p, column
}

// AsksForKey reports whether e is a call of map_contains_key. As a path it is right only where it is TRUE.
func AsksForKey(e expr.Expr) bool {
	call, ok := e.(*expr.Call)
	return ok && call.Function.Name == "map_contains_key"
}

// GivesText reports whether the path's values are the text of a part of a document.
func (p *Path) GivesText() bool {
	return (p.ending == cast || p.ending == extracted) && p.Type().Kind.IsString()
}

// Key is equal for paths of one column that are likely to have equal values, in any statements.
func (p *Path) Key() string { return fmt.Sprint(p.moves, p.last().Function.Name, p.Type()) }

// Descends reports whether the path leads to a part. One that only converts cannot be read, but may follow another.
func (p *Path) Descends() bool { return len(p.moves) > 0 }

// add reports whether a call can be the next of the path.
func (p *Path) add(i int) bool {
	call := p.calls[i]
	name, from, next := call.Function.Name, call.Args[0].Type(), move{call: i}
	if i > 0 && p.calls[i-1].Args[0].Type().Kind.IsDocument() {
		next.call = p.moves[len(p.moves)-1].call
	}
	var operand *expr.Constant
	if len(call.Args) == 2 {
		operand, _ = call.Args[1].(*expr.Constant)
	}
	switch {
	case name == "size" && from.Kind.IsNested():
		next.kind = toSize
	case name == "cast" && from.Kind.IsDocument():
		p.ending = cast
		return !call.Function.CanFail
	case operand == nil || operand.Value.Null:
		return false
	case (name == "element_at" || AsksForKey(call)) && from.Kind == types.Map && alike(operand.Type(), from.Key()):
		if AsksForKey(call) {
			p.ending = present
		}
		next.kind, next.text = toKey, string(vector.Const(operand.Type().Class(), operand.Value, 1).AppendAsElement(nil, 0))
	case name == "struct_element" && from.Kind == types.Struct:
		if next.field = int(operand.Value.Int.Lo) - 1; operand.Type().Kind.IsString() {
			next.field = from.FindField(operand.Value.Bytes)
		}
	case !from.Kind.IsDocument() || !operand.Type().Kind.IsString():
		return false
	case name == "variant_path":
		next.kind, next.text = alongDots, operand.Value.Bytes
	default:
		return p.addJSON(name, operand.Value.Bytes, next)
	}
	p.moves = append(p.moves, next)
	return true
}

// alike reports whether equal values of two types have equal encodings.
func alike(a, b types.Type) bool {
	return a == b || a.Kind.IsString() && b.Kind.IsString() || a.Kind.IsInteger() && b.Kind.IsInteger()
}

// jsonEndings has the functions of a document and a path that cannot fail, and give NULL if the path is missing.
var jsonEndings = func() map[string]ending {
	endings := map[string]ending{"json_extract": asStored, "json_extract_no_quotes": extracted, "get_json_object": extracted}
	for _, suffix := range strings.Fields("string int bigint largeint double bool") {
		endings["json_extract_"+suffix], endings["get_json_"+suffix] = extracted, extracted
	}
	for _, name := range strings.Fields("json_extract_isnull json_type json_length json_keys") {
		endings[name] = computed
	}
	return endings
}()

func (p *Path) addJSON(name, text string, next move) bool {
	ending, known := jsonEndings[strings.Replace(name, "jsonb_", "json_", 1)]
	steps, err := document.ParsePath(text)
	if !known || err != nil || !steps.IsDefinite() || len(steps) == 0 || steps[0].Move != document.ToMember {
		return false
	}
	p.ending, next.kind = ending, toMember
	for _, step := range steps {
		if step.Move != document.ToMember {
			p.ending = computed
			break
		}
		next.text = step.Key.Name()
		p.moves = append(p.moves, next)
	}
	return true
}

// Type returns that of the path's values.
func (p *Path) Type() types.Type { return p.last().Type() }

// Expr returns the expression that the path was made of.
func (p *Path) Expr() expr.Expr { return p.last() }

func (p *Path) last() *expr.Call { return p.calls[len(p.calls)-1] }

// Of returns the path's expression over another operand, which has the type of its column.
func (p *Path) Of(operand expr.Expr) expr.Expr { return p.from(0, operand) }

// from returns the calls from one on, applied to an operand.
func (p *Path) from(first int, operand expr.Expr) expr.Expr {
	for _, call := range p.calls[first:] {
		operand = &expr.Call{Function: call.Function, Args: append([]expr.Expr{operand}, call.Args[1:]...)}
	}
	return operand
}

// Same reports whether two paths of one statement are equal.
func (p *Path) Same(other *Path) bool {
	root := p.calls[0].Args[0]
	return p.Column == other.Column && slices.Equal(p.moves, other.moves) && expr.Equal(p.last(), other.Of(root))
}

// Form says in what type a part is decoded. The zero value stands for the type that it was stored from.
type Form struct {
	// conversion may depend on the zone.
	conversion *function.Bound
	zone       string
	// enclosed puts each value back into the objects that lead to it.
	enclosed bool
}

// Same reports whether two forms of one part have equal values.
func (f Form) Same(other Form) bool {
	if f.conversion == nil || other.conversion == nil {
		return f == other
	}
	return f.zone == other.zone && f.conversion.Same(other.conversion)
}

func (p *Path) form() Form {
	if p.ending == asStored {
		return Form{}
	}
	form := Form{conversion: p.last().Function}
	if kind := p.Type().Kind; !kind.IsNumeric() && !kind.IsString() {
		form.zone = p.Zone
	}
	return form
}

// takesBare reports whether the digits or texts of a part, which have the given bounds, are the path's values.
func (p *Path) takesBare(traits Traits, low, high types.Value) bool {
	switch t := p.Type(); {
	case p.ending != cast && p.ending != extracted:
		return false
	case traits.Holds == Texts:
		return t.Kind.IsString()
	case traits.Holds == Integers || traits.Holds == Decimals:
		return (t.Kind.IsInteger() || t.Kind == types.Decimal) && t.Scale == traits.Scale && t.Holds(low.Int) && t.Holds(high.Int)
	default:
		return false
	}
}

// takesDoubles reports whether the path's values are the numbers of a part as DOUBLEs.
func (p *Path) takesDoubles(traits Traits) bool {
	return (p.ending == cast || p.ending == extracted) && p.Type().Kind == types.Double &&
		(traits.Holds == Integers || traits.Holds == Decimals || traits.Holds == Numbers)
}

// Bounds turns those of the part at the end of the path into those of its values, if it can. These are then
// NULL just where the part has none. Bounds of integers that were attained still are.
func (p *Path) Bounds(traits Traits, low, high types.Value) (_, _ types.Value, ok bool) {
	switch {
	case p.ending == present:
		return low, high, false
	case traits.Holds == Scalars || p.takesBare(traits, low, high):
	case !p.takesDoubles(traits):
		return low, high, false
	case traits.Holds != Numbers:
		scale := int(traits.Scale)
		low, high = types.Value{Float: types.DecimalToFloat(low.Int, scale)}, types.Value{Float: types.DecimalToFloat(high.Int, scale)}
	}
	return low, high, true
}
