package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	meta "github.com/parquet-go/parquet-go/format"

	"tidemark/internal/types"
	"tidemark/internal/types/document"
	"tidemark/internal/types/nested"
	"tidemark/internal/vector"
)

// Group collects the rows of a row group, and encodes them. It serves one goroutine.
type Group struct {
	schema *Schema
	leaves []leafValues
	rows   int
	encoder
}

// leafValues has a definition level for each entry, and under a list a repetition level too.
type leafValues struct {
	*writtenLeaf
	repetitions, definitions []byte
	// plain has the values in the encoding of that name. If their sizes vary, ends has where each ends.
	plain []byte
	ends  []int
}

// levels are those of the next entry of a leaf, and depth is the number of lists around it.
type levels struct{ repetition, definition, depth int }

// lengthBytes come before a value whose size varies.
const lengthBytes = 4

// NewGroup returns an empty one.
func (s *Schema) NewGroup() *Group {
	g := &Group{schema: s, leaves: make([]leafValues, len(s.leaves)), encoder: encoder{codec: s.codec}}
	for i := range g.leaves {
		g.leaves[i].writtenLeaf = &s.leaves[i]
	}
	return g
}

// Rows counts those since the last Encode.
func (g *Group) Rows() int { return g.rows }

// Size returns the bytes that those take.
func (g *Group) Size() (bytes int64) {
	for i := range g.leaves {
		l := &g.leaves[i]
		bytes += int64(len(l.repetitions) + len(l.definitions) + len(l.plain) + 8*len(l.ends))
	}
	return bytes
}

// Add copies the listed rows of some columns.
func (g *Group) Add(columns []*vector.Vector, listed []uint32) error {
	g.rows += len(listed)
	for i, v := range columns {
		column := &g.schema.columns[i]
		switch l := &g.leaves[column.first]; {
		case v.Layout == vector.Ints && !column.Kind.IsNested() && (l.physical == meta.Int32 || l.physical == meta.Int64):
			l.addInts(v, listed, column.factor())
		case column.Kind.IsString() && v.Class() == types.Bytes:
			l.addStrings(v, listed)
		default:
			if err := g.addEach(column, v, listed); err != nil {
				return err
			}
		}
	}
	return nil
}

// factor turns a stored integer into the written one.
func (s *shape) factor() int64 {
	if s.Kind != types.DateTime {
		return 1
	}
	return types.Pow10(max(3, (int(s.Scale)+2)/3*3) - int(s.Scale))
}

// addDefinitions is for a column that is not nested. It returns a level for each listed row, which is 0 for NULL.
func (l *leafValues) addDefinitions(v *vector.Vector, listed []uint32) []byte {
	start := len(l.definitions)
	l.definitions = slices.Grow(l.definitions, len(listed))[:start+len(listed)]
	added := l.definitions[start:]
	for i, row := range listed {
		if added[i] = 1; v.IsNull(int(row)) {
			added[i] = 0
		}
	}
	return added
}

func (l *leafValues) addInts(v *vector.Vector, listed []uint32, factor int64) {
	defined, end, width := l.addDefinitions(v, listed), len(l.plain), l.width
	plain := slices.Grow(l.plain, width*len(listed)+8)
	for i, row := range listed {
		binary.LittleEndian.PutUint64(plain[end:end+8], uint64(v.Int(int(row))*factor))
		end += width * int(defined[i])
	}
	l.plain = plain[:end]
}

func (l *leafValues) addStrings(v *vector.Vector, listed []uint32) {
	for i, defined := range l.addDefinitions(v, listed) {
		if defined != 0 {
			l.addText(v.Bytes(int(listed[i])))
		}
	}
}

func (l *leafValues) addText(text []byte) {
	l.plain = append(binary.LittleEndian.AppendUint32(l.plain, uint32(len(text))), text...)
	l.ends = append(l.ends, len(l.plain))
}

// addWord takes as many of the low bytes as a value has.
func (l *leafValues) addWord(word uint64) {
	l.plain = binary.LittleEndian.AppendUint64(l.plain, word)[:len(l.plain)+l.width]
}

func (g *Group) addEach(column *shape, v *vector.Vector, listed []uint32) error {
	for _, row := range listed {
		switch row, at := int(row), (levels{definition: 1}); {
		case v.IsNull(row):
			g.addAbsent(column, levels{})
		case v.Class() == types.Floating:
			g.addFloat(column, v.Float(row), at)
		case v.Class() == types.Integral:
			g.addIntegral(column, v.Wide(row), at)
		default:
			if err := g.addBytes(column, v.Bytes(row), at); err != nil {
				return err
			}
		}
	}
	return nil
}

// addEntry returns the leaf, to which the caller adds the value if there is one.
func (g *Group) addEntry(leaf int, at levels) *leafValues {
	l := &g.leaves[leaf]
	if l.definitions = append(l.definitions, byte(at.definition)); l.deepest.repetition > 0 {
		l.repetitions = append(l.repetitions, byte(at.repetition))
	}
	return l
}

func (g *Group) addAbsent(s *shape, at levels) {
	for leaf := s.first; leaf < s.end; leaf++ {
		g.addEntry(leaf, at)
	}
}

func (g *Group) addFloat(s *shape, value float64, at levels) {
	if l := g.addEntry(s.first, at); s.Kind == types.Float {
		l.addWord(uint64(math.Float32bits(float32(value))))
	} else {
		l.addWord(math.Float64bits(value))
	}
}

func (g *Group) addIntegral(s *shape, value types.Int128, at levels) {
	switch l := g.addEntry(s.first, at); l.physical {
	case meta.ByteArray:
		g.body = types.AppendIntegral(g.body[:0], s.Type, value)
		l.addText(g.body)
	case meta.FixedLenByteArray:
		l.plain = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(l.plain, uint64(value.Hi)), value.Lo)
	case meta.Boolean:
		l.addWord(min(value.Lo, 1))
	default:
		l.addWord(value.Lo * uint64(s.factor()))
	}
}

func (g *Group) addBytes(s *shape, value []byte, at levels) error {
	switch {
	case s.Kind.IsNested():
		return g.addNested(s, value, at)
	case s.Kind.IsDocument():
		g.body = document.Value(value).AppendText(g.body[:0])
		value = g.body
	}
	g.addEntry(s.first, at).addText(value)
	return nil
}

func (g *Group) addNested(s *shape, value []byte, at levels) error {
	if len(value) == 0 {
		g.addAbsent(s, at)
		return nil
	}
	if s.Kind != types.Struct {
		at.definition, at.depth = at.definition+1, at.depth+1
	}
	for i, element := range nested.Elements(value) {
		part, inner := &s.parts[i%len(s.parts)], at
		if i >= len(s.parts) {
			inner.repetition = at.depth
		}
		isKey := s.Kind == types.Map && i%2 == 0
		if element.IsNull() {
			if isKey {
				return fmt.Errorf("a %s has the key NULL, which Parquet does not allow", s.Type)
			}
			g.addAbsent(part, inner)
			continue
		}
		if !isKey {
			inner.definition++
		}
		switch part.Class() {
		case types.Integral:
			g.addIntegral(part, types.IntegralElement(element), inner)
		case types.Floating:
			g.addFloat(part, types.FloatElement(element), inner)
		default:
			if err := g.addBytes(part, element.Text(), inner); err != nil {
				return err
			}
		}
	}
	return nil
}
