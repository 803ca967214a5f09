package loose

import (
	"encoding/binary"
	"math"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Columns collects some columns of a schema, from encoded rows or from vectors. Reset keeps its memory.
type Columns struct {
	// Positions lists the columns that are collected.
	Positions []int

	schema   *catalog.Schema
	builders []vector.Builder
	// of has the builder of each position, or nil.
	of []*vector.Builder

	// targets has the builder, or nil, for each field of layout. The positions in absent are not in it.
	layout  *Layout
	targets []*vector.Builder
	absent  []int
	version *vector.Builder
}

// Reset empties c, and has it collect the columns at positions, which are distinct.
func (c *Columns) Reset(schema *catalog.Schema, positions []int) {
	if schema != c.schema || !slices.Equal(positions, c.Positions) {
		c.schema, c.layout, c.Positions = schema, nil, append(c.Positions[:0], positions...)
		c.builders, c.of = vector.Resize(c.builders, len(positions)), vector.Resize(c.of, len(schema.Columns))
		clear(c.of)
		for i, position := range positions {
			c.of[position] = &c.builders[i]
		}
	}
	for i, position := range positions {
		c.builders[i].Reset(schema.Columns[position].Type.Class())
	}
}

// Builder returns that of one of the Positions.
func (c *Columns) Builder(position int) *vector.Builder { return c.of[position] }

// Size returns the bytes that the rows occupy.
func (c *Columns) Size() (size int) {
	for i := range c.builders {
		size += c.builders[i].Size()
	}
	return size
}

// Column returns a view of the rows so far, valid until more are added.
func (c *Columns) Column(position int) (*vector.Vector, error) { return c.of[position].View(), nil }

// adopt matches a layout's fields with the columns, which may have been altered since it was made.
func (c *Columns) adopt(l *Layout) {
	c.layout, c.absent, c.version = l, c.absent[:0], nil
	c.targets = vector.Resize(c.targets, len(l.fields))
	clear(c.targets)
	for field, position := range l.positions {
		if l.schema == c.schema {
			c.targets[field] = c.of[position]
		}
	}
	for _, position := range c.Positions {
		column := &c.schema.Columns[position]
		if column.Role == catalog.CommitVersion {
			c.version = c.of[position]
			continue
		}
		if l.schema == c.schema {
			continue
		}
		if at := slices.Index(l.fields, field{id: column.ID, class: column.Type.Class()}); at >= 0 {
			c.targets[at] = c.of[position]
		} else {
			c.absent = append(c.absent, position)
		}
	}
}

// Decode adds the rows of a run, which the given version wrote.
func (c *Columns) Decode(run Run, version int64) {
	if run.Layout != c.layout {
		c.adopt(run.Layout)
	}
	data, fields := run.Data, run.Layout.fields
	for range run.Rows {
		for i, target := range c.targets {
			head, size := binary.Uvarint(data)
			class := fields[i].class
			end := size + int(bodySize(class, head))
			if target != nil {
				appendDecoded(target, class, head, data[size:end])
			}
			data = data[end:]
		}
		for _, position := range c.absent {
			c.of[position].AppendValue(c.schema.Columns[position].Absent())
		}
		if c.version != nil {
			c.version.AppendWide(types.Int128From(version))
		}
	}
}

func appendDecoded(to *vector.Builder, class types.Class, head uint64, body []byte) {
	switch {
	case head == null:
		to.AppendNull()
	case class == types.Bytes:
		to.AppendBytes(body)
	case class == types.Floating:
		to.AppendFloat(math.Float64frombits(binary.LittleEndian.Uint64(body)))
	case head == full:
		to.AppendWide(types.Int128{Lo: binary.LittleEndian.Uint64(body), Hi: int64(binary.LittleEndian.Uint64(body[8:]))})
	default:
		zigzag := head - smallBias
		to.AppendWide(types.Int128From(int64(zigzag>>1) ^ -int64(zigzag&1)))
	}
}
