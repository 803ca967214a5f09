package parquet

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	meta "github.com/parquet-go/parquet-go/format"

	"tidemark/internal/format/columnar"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// depth is a repetition level and a definition level.
type depth struct{ repetition, definition uint32 }

// has is 1 if an entry of a leaf, with these levels, starts a row of the node whose rows are at d.
func (d depth) has(repetition, definition uint32) uint32 {
	return uint32(kernel.Bit(repetition <= d.repetition) & kernel.Bit(definition >= d.definition))
}

// node is a column or a part of one. Each leaf below it has an entry for each of its rows, and maybe more.
type node struct {
	columnar.Column
	rows depth
	// defined is the least definition level of a row that is not NULL.
	defined uint32
	parts   []node
	leaf    *leaf // nil if there are parts
}

func nestedNode(kind types.Kind, rows depth, defined uint32, parts ...node) node {
	columns := make([]columnar.Column, len(parts))
	for i := range parts {
		columns[i] = parts[i].Column
	}
	return node{Column: columnar.Nested(kind, columns...), rows: rows, defined: defined, parts: parts}
}

// inner returns where the rows of a repeated element are, within one that is defined at a level.
func (d depth) inner(defined uint32) depth { return depth{d.repetition + 1, defined + 1} }

// newNode reads an element with its repetition. One that is repeated is a list that is never NULL.
func newNode(e *element, rows depth) (n node) {
	switch e.RepetitionType.V {
	case meta.Repeated:
		inner := rows.inner(rows.definition)
		n = nestedNode(types.Array, rows, rows.definition, valueNode(e, inner, inner.definition))
	case meta.Optional:
		n = valueNode(e, rows, rows.definition+1)
	default:
		n = valueNode(e, rows, rows.definition)
	}
	n.Name = e.Name
	return n
}

// valueNode reads an element apart from its repetition.
func valueNode(e *element, rows depth, defined uint32) (n node) {
	_, isList := e.LogicalType.Value.(*meta.ListType)
	_, isMap := e.LogicalType.Value.(*meta.MapType)
	_, isVariant := e.LogicalType.Value.(*meta.VariantType)
	if converted := e.ConvertedType.V; e.ConvertedType.Valid {
		isList, isMap = isList || converted == deprecated.List, isMap || converted == deprecated.Map || converted == deprecated.MapKeyValue
	}
	switch {
	case e.tooDeep:
		n.Column = columnar.TooDeep()
	case isVariant:
		n.Column = columnar.Unsupported("in Parquet's own encoding of variants")
	case len(e.children) == 0 && e.Type.Valid:
		l := newLeaf(e.SchemaElement)
		l.chunk, l.deepest = e.chunk, depth{rows.repetition, defined}
		n = node{Column: l.Column, rows: rows, defined: defined, leaf: &l}
	case (isList || isMap) && len(e.children) == 1 && e.children[0].RepetitionType.V == meta.Repeated:
		n = collectionNode(e, isMap, rows, defined)
	default:
		n = nestedNode(types.Struct, rows, defined, fieldNodes(e, depth{rows.repetition, defined})...)
	}
	n.Name = e.Name
	return n
}

func fieldNodes(e *element, rows depth) []node {
	fields := make([]node, len(e.children))
	for i := range fields {
		fields[i] = newNode(&e.children[i], rows)
	}
	return fields
}

// collectionNode reads a list or a map. Old writers make the repeated element itself the element of a list.
func collectionNode(e *element, isMap bool, rows depth, defined uint32) node {
	repeated, inner := &e.children[0], rows.inner(defined)
	switch fields := repeated.children; {
	case isMap && len(fields) == 2:
		return nestedNode(types.Map, rows, defined, fieldNodes(repeated, inner)...)
	case len(fields) != 1 || fields[0].RepetitionType.V == meta.Repeated || repeated.Name == "array" || repeated.Name == e.Name+"_tuple":
		return nestedNode(types.Array, rows, defined, valueNode(repeated, inner, inner.definition))
	default:
		return nestedNode(types.Array, rows, defined, fieldNodes(repeated, inner)...)
	}
}

// bytesIn estimates the size of the node's values in a row group.
func (n *node) bytesIn(group *rowGroup) (size int64) {
	if n.leaf != nil {
		const elementBytes, most = 8, 1 << 40
		pages := &group.Columns[n.leaf.chunk].Pages
		if size = pages.Size; n.rows.repetition > 0 {
			size += min(pages.Values, most) * elementBytes
		}
	}
	for i := range n.parts {
		size += n.parts[i].bytesIn(group)
	}
	return size
}

// nestedCursor reads a node of a nested column.
type nestedCursor struct {
	*node
	parts []*nestedCursor
	// first reads the first leaf below the node, whose levels give the node's rows.
	first *entryCursor
}

func newNestedCursor(f *file, n *node) *nestedCursor {
	c := &nestedCursor{node: n}
	for i := range n.parts {
		c.parts = append(c.parts, newNestedCursor(f, &n.parts[i]))
	}
	if n.leaf != nil {
		c.first = &entryCursor{cursor: cursor{file: f, leaf: n.leaf}}
	} else {
		c.first = c.parts[0].first
	}
	return c
}

func (c *nestedCursor) Start(group *columnar.Group[[]columnChunk]) error {
	if c.leaf != nil {
		return c.first.start(group)
	}
	for _, part := range c.parts {
		if err := part.Start(group); err != nil {
			return err
		}
	}
	return nil
}

var errMisaligned = errors.New("its parts disagree on the number of their values")

func (c *nestedCursor) Read(rows int, values *columnar.Values) error {
	if err := c.readLeaves(rows, values); err != nil {
		return err
	}
	return c.shape(rows, values)
}

func (c *nestedCursor) readLeaves(rows int, values *columnar.Values) error {
	if c.leaf != nil {
		return c.first.readRecords(rows, values)
	}
	for i, part := range c.parts {
		if err := part.readLeaves(rows, values.Parts[i]); err != nil {
			return err
		}
	}
	return nil
}

// shape marks the NULLs among the rows that the node's parent expects, and gives each its rows of the parts.
func (c *nestedCursor) shape(rows int, values *columnar.Values) error {
	if c.leaf != nil && rows == c.first.defined && rows == len(c.first.kept.definitions) {
		return nil // each entry is a row with a value
	}
	var starts, ends []uint32
	var below depth
	if c.leaf == nil {
		starts, ends = values.Extents(rows)
		below = c.parts[0].rows
	}
	if c.first.kept.markNulls(values.Nulls, c.node, rows) != rows || (c.leaf != nil && rows-values.Nulls.Count() != c.first.defined) {
		return errMisaligned
	}
	if c.leaf != nil {
		return nil
	}
	inner := c.first.kept.findStarts(starts, c.rows, below)
	if len(ends) > 0 {
		ends[copy(ends, starts[1:])] = inner
	}
	for i, part := range c.parts {
		if err := values.Parts[i].Expect(int64(inner)); err != nil {
			return err
		}
		if err := part.shape(int(inner), values.Parts[i]); err != nil {
			return err
		}
	}
	return nil
}

// entries are the levels of some entries of a leaf.
type entries struct{ repetitions, definitions []uint32 }

// markNulls counts the rows of a node, and marks the NULLs among the first so many.
func (e entries) markNulls(nulls vector.Mask, n *node, most int) (rows int) {
	definitions, own, defined := e.definitions[:len(e.repetitions)], n.rows, n.defined
	for i, repetition := range e.repetitions {
		if definitions[i] < defined && own.has(repetition, definitions[i]) != 0 && rows < most {
			nulls.Set(rows)
		}
		rows += int(own.has(repetition, definitions[i]))
	}
	return rows
}

// findStarts gives each row at one depth its first row at the next, and counts those. No branch depends on the length of a list.
func (e entries) findStarts(starts []uint32, own, below depth) (inner uint32) {
	definitions, row := e.definitions[:len(e.repetitions)], 0
	for i, repetition := range e.repetitions {
		if row < len(starts) {
			starts[row] = inner // until the entry that begins the row
		}
		row += int(own.has(repetition, definitions[i]))
		inner += below.has(repetition, definitions[i])
	}
	return inner
}

// entryCursor reads a leaf of a nested column, a record at a time. A record may run over several pages.
type entryCursor struct {
	cursor
	// ahead has been read from the current page, but its values have not.
	ahead, room entries
	// kept belongs to the latest records, and defined counts those of its entries that have values.
	kept    entries
	defined int
	// recordsLeft are those of the row group.
	recordsLeft int64
}

func (c *entryCursor) start(group *columnar.Group[[]columnChunk]) error {
	c.ahead, c.recordsLeft = entries{}, group.Rows
	return c.startChunk(&group.Layout[c.chunk])
}

func (c *entryCursor) readRecords(records int, values *columnar.Values) error {
	c.kept, c.defined = entries{c.kept.repetitions[:0], c.kept.definitions[:0]}, 0
	c.recordsLeft -= int64(records)
	for more := true; more && (len(c.ahead.repetitions) > 0 || c.pageRows > 0 || c.chunkRows > 0); {
		var err error
		switch {
		case len(c.ahead.repetitions) > 0:
			records, err = c.take(records, values)
			more = len(c.ahead.repetitions) == 0
		case c.pageRows > 0:
			err = c.readAhead()
		default:
			err = c.nextPage(0)
		}
		if err != nil {
			return fmt.Errorf("the page at byte %d: %w", c.page, err)
		}
	}
	if records > 0 || (c.recordsLeft == 0 && len(c.ahead.repetitions) > 0) {
		return errors.New("its levels do not give the rows of the row group")
	}
	return nil
}

func (c *entryCursor) readAhead() error {
	n := min(c.pageRows, vector.BatchRows)
	c.pageRows -= n
	c.room = entries{vector.Resize(c.room.repetitions, n), vector.Resize(c.room.definitions, n)}
	c.ahead = c.room
	if err := readLevels(&c.repetitions, c.ahead.repetitions, c.deepest.repetition); err != nil {
		return err
	}
	return readLevels(&c.levels, c.ahead.definitions, c.deepest.definition)
}

func readLevels(from *hybrid, dst []uint32, greatest uint32) error {
	if greatest == 0 {
		clear(dst)
		return nil
	}
	if err := from.read(dst); err != nil {
		return err
	}
	if greatest&(greatest+1) != 0 && slices.Max(dst) > greatest {
		return errors.New("a level is deeper than the schema")
	}
	return nil
}

// take reads the entries ahead that belong to so many more records, and returns the number of those still to begin.
func (c *entryCursor) take(records int, values *columnar.Values) (int, error) {
	n, defined := 0, 0
	for i, repetition := range c.ahead.repetitions {
		if records -= int(kernel.Bit(repetition == 0)); records < 0 {
			records = 0
			break
		}
		n, defined = n+1, defined+int(kernel.Bit(c.ahead.definitions[i] == c.deepest.definition))
	}
	if err := values.Afford(int64(len(c.kept.repetitions) + n)); err != nil {
		return 0, err
	}
	c.kept = entries{append(c.kept.repetitions, c.ahead.repetitions[:n]...), append(c.kept.definitions, c.ahead.definitions[:n]...)}
	c.ahead = entries{c.ahead.repetitions[n:], c.ahead.definitions[n:]}
	if c.defined += defined; defined == 0 {
		return records, nil
	}
	return records, c.readValues(defined, values)
}

func levelsIn(data []byte, greatest uint32) hybrid {
	return hybrid{data: data, bits: bits.Len32(greatest)}
}
