package columnar

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"tidemark/internal/format"
	"tidemark/internal/memory"
	"tidemark/internal/types"
	"tidemark/internal/types/document"
	"tidemark/internal/types/nested"
	"tidemark/internal/vector"
)

// Nested returns a column of the kind Array, Map or Struct. It can be read if all its parts can. The fields of a
// struct keep the case of their names, which JSON needs.
func Nested(kind types.Kind, parts ...Column) Column {
	fields := make([]types.Field, len(parts))
	for i, part := range parts {
		if part.Unreadable != nil {
			unreadable := Of(types.String)
			unreadable.Unreadable = fmt.Errorf("its part '%s': %w", part.Name, part.Unreadable)
			return unreadable
		}
		if fields[i].Type = part.Type; kind == types.Struct {
			fields[i].Name = part.Name
		}
	}
	switch {
	case len(parts) == 0 || (kind == types.Array && len(parts) != 1) || (kind == types.Map && len(parts) != 2):
		return Unsupported(fmt.Sprintf("%s of %d parts", kind, len(parts)))
	case kind == types.Map && !parts[0].Type.Kind.IsScalar():
		return Unsupported("a map whose keys are " + parts[0].Type.String())
	}
	return Column{Field: format.Field{Type: types.Composite(kind, fields...)}, Parts: parts}
}

// TooDeep returns a column that is nested beyond MaxNesting.
func TooDeep() Column {
	return Unsupported(fmt.Sprintf("nested deeper than the limit of %d levels", MaxNesting))
}

// Same reports whether two columns that can be read are read alike.
func (c *Column) Same(other *Column) bool {
	return c.Name == other.Name && c.Type == other.Type && c.Binary == other.Binary && c.Unsigned == other.Unsigned &&
		c.Nanoseconds == other.Nanoseconds && c.Instant == other.Instant && c.Julian == other.Julian
}

// partRowBytes is about what one row of a part takes on its way to a vector, apart from its text.
const partRowBytes = 32

// Afford must precede keeping so many rows of a part of a nested column.
func (v *Values) Afford(rows int64) error {
	if rows <= v.afforded {
		return nil
	}
	if rows > MaxPieceBytes/partRowBytes {
		return fmt.Errorf("one batch of rows has more than the limit of %d elements", MaxPieceBytes/partRowBytes)
	}
	if err := v.Account.Hold((rows - v.afforded) * partRowBytes); err != nil {
		return err
	}
	v.afforded = rows
	return nil
}

// Expect says how many rows the empty values of a part are to have, of which none is NULL yet.
func (v *Values) Expect(rows int64) error {
	if err := v.Afford(rows); err != nil {
		return err
	}
	v.rows, v.Nulls = int(rows), v.Nulls.Cleared(int(rows))
	return nil
}

// Extents returns room to say, for each row of a nested column, which rows of its parts are its own: any number for
// a list or a map, and one for a struct. A NULL may have any.
func (v *Values) Extents(rows int) (starts, ends []uint32) {
	v.starts, v.ends = vector.Resize(v.starts, rows), vector.Resize(v.ends, rows)
	return v.starts, v.ends
}

// nest is what a finisher has for a nested column.
type nest struct {
	parts   []finisher
	values  []*Values
	slots   []slot
	vectors []*vector.Vector
	// lists is the column before it is encoded, and entries a map before repeated keys are dropped.
	lists, entries vector.Vector
}

func newNest(column *Column, request *format.Request, account *memory.Account) *nest {
	if len(column.Parts) == 0 {
		return nil
	}
	n := &nest{slots: make([]slot, len(column.Parts))}
	for i := range column.Parts {
		part := newFinisher(&column.Parts[i], request, account)
		values := &Values{Account: account, Parts: part.nest.partValues()}
		n.parts, n.values, n.vectors = append(n.parts, part), append(n.values, values), append(n.vectors, &n.slots[i].vector)
	}
	return n
}

func (n *nest) partValues() []*Values {
	if n == nil {
		return nil
	}
	return n.values
}

func (f *finisher) finishNested(s *slot, v *Values, rows int) error {
	n := f.nest
	for i, values := range n.values {
		if n.slots[i].faults = nil; values.rows > 0 {
			if err := n.parts[i].finish(&n.slots[i], values, values.rows); err != nil {
				return err
			}
		}
		f.adoptFaults(s, v, i)
	}
	n.lists.SetExtents(v.starts, v.ends, n.vectors...)
	n.lists.Nulls = v.Nulls
	encoded := &s.vector
	if f.Type.Kind == types.Map {
		encoded = &n.entries
	}
	if encoded.Encode(&n.lists, nil, MaxPieceBytes/2) < rows {
		return fmt.Errorf("the values of one batch of rows pass the limit of %d MiB", MaxPieceBytes>>21)
	}
	if f.Type.Kind == types.Map {
		s.vector.ResetStrings()
		for row := range rows {
			s.vector.Data = nested.AppendMap(s.vector.Data, encoded.Flat(row))
			s.vector.EndString()
		}
	}
	for row := 0; row < rows && len(s.vector.Data) > types.MaxNestedBytes; row++ {
		if size := len(s.vector.Flat(row)); size > types.MaxNestedBytes {
			s.reject(v, row, fmt.Errorf("a value of %d bytes is larger than the limit of %d MiB", size, types.MaxNestedBytes>>20))
		}
	}
	return s.charge(v.Account)
}

// adoptFaults makes the faults of a part those of the rows that have it.
func (f *finisher) adoptFaults(s *slot, v *Values, part int) {
	faults := f.nest.slots[part].faults
	slices.SortStableFunc(faults, func(a, b fault) int { return cmp.Compare(a.row, b.row) })
	for row := 0; row < len(v.starts) && len(faults) > 0; row++ {
		start := int(v.starts[row])
		first, _ := slices.BinarySearchFunc(faults, start, func(f fault, row int) int { return cmp.Compare(f.row, row) })
		if first == len(faults) || faults[first].row >= int(v.ends[row]) || v.Nulls.Has(row) {
			continue
		}
		place := fmt.Sprintf("field '%s'", f.Parts[part].Name)
		if position := faults[first].row - start + 1; f.Type.Kind == types.Array {
			place = fmt.Sprintf("element %d", position)
		} else if f.Type.Kind == types.Map {
			place = fmt.Sprintf("%s %d", [...]string{"key", "value"}[part], position)
		}
		s.reject(v, row, fmt.Errorf("%s: %w", place, faults[first].reason))
	}
}

// finishDocuments parses the JSON text that the slot has.
func (f *finisher) finishDocuments(s *slot, v *Values, rows int) error {
	var texts vector.Vector
	if texts.View(&s.vector); texts.Layout == vector.Dict {
		texts.Data = slices.Clone(texts.Data) // the codes are in the slot's own memory
	}
	s.vector.ResetStrings()
	for row := range rows {
		var err error
		if !v.Nulls.Has(row) {
			s.vector.Data, err = f.maker.FromText(s.vector.Data, texts.Bytes(row))
		}
		if s.vector.EndString(); len(s.vector.Data) > MaxPieceBytes {
			return CheckSize("the JSON of one batch of rows", int64(len(s.vector.Data)), MaxPieceBytes)
		}
		if err != nil && f.lenient && !errors.Is(err, document.ErrLimit) {
			v.Nulls.Set(row)
		} else if err != nil {
			s.reject(v, row, err)
		}
	}
	return s.charge(v.Account)
}

func (s *slot) reject(v *Values, row int, reason error) {
	s.faults = append(s.faults, fault{row, reason})
	v.Nulls.Set(row)
}

// charge holds the memory of strings that are the vector's own.
func (s *slot) charge(account *memory.Account) error {
	grown := max(cap(s.vector.Data)-s.charged, 0)
	s.charged += grown
	return account.Hold(int64(grown))
}
