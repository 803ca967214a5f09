package txn

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/types"
	"tidemark/internal/types/sketch"
)

// row has a value for each column of a schema.
type row []types.Value

// model is a table as a map from key to rows, with the key models written out naively.
type model struct {
	schema *catalog.Schema
	rows   map[string][]row
}

func (m model) with(rows []row) model {
	next := model{schema: m.schema, rows: make(map[string][]row)}
	maps.Copy(next.rows, m.rows)
	for _, incoming := range rows {
		key := render(m.schema, incoming, m.schema.Key)
		if stored := next.rows[key]; stored == nil || m.schema.Model == catalog.Duplicate {
			next.rows[key] = append(slices.Clone(stored), incoming)
		} else {
			next.rows[key] = []row{m.merge(stored[0], incoming)}
		}
	}
	return next
}

func (m model) merge(stored, incoming row) row {
	older := func(sequence ...int) bool {
		for _, c := range sequence {
			if order := types.Compare(types.Integral, incoming[c], stored[c]); order != 0 {
				return order < 0
			}
		}
		return false
	}
	if older(m.schema.Sequence...) {
		return stored
	}
	merged := slices.Clone(incoming)
	for _, group := range m.schema.Groups {
		if older(group.Sequence) {
			for _, c := range append([]int{group.Sequence}, group.Members...) {
				merged[c] = stored[c]
			}
		}
	}
	for c, column := range m.schema.Columns {
		order := types.Compare(column.Type.Class(), incoming[c], stored[c])
		switch {
		case column.Merge == catalog.MergeNone || column.Merge == catalog.MergeReplace || stored[c].Null:
		case incoming[c].Null, column.Merge == catalog.MergeMin && order > 0, column.Merge == catalog.MergeMax && order < 0:
			merged[c] = stored[c]
		case column.Merge == catalog.MergeSum:
			merged[c].Int, _ = stored[c].Int.Add(incoming[c].Int)
		case column.Merge == catalog.MergeBitmapUnion:
			merged[c].Bytes = string(bitmapOf(stored[c], incoming[c]).AppendTo(nil))
		}
	}
	return merged
}

func bitmapOf(values ...types.Value) *sketch.Bitmap {
	bitmap := new(sketch.Bitmap)
	for _, value := range values {
		if err := bitmap.Merge([]byte(value.Bytes)); err != nil {
			panic(err)
		}
	}
	return bitmap
}

// visible returns the sorted text of the rows that a query would see and that keep admits.
func (m model) visible(keep func(row) bool) []string {
	var lines []string
	sign := m.schema.WithRole(catalog.DeleteSign)
	for _, rows := range m.rows {
		for _, r := range rows {
			if (sign < 0 || r[sign].Int.IsZero()) && keep(r) {
				lines = append(lines, render(m.schema, r, declared(m.schema)))
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func declared(schema *catalog.Schema) []int {
	var positions []int
	for position := range schema.Columns {
		if !schema.Columns[position].Hidden() {
			positions = append(positions, position)
		}
	}
	return positions
}

func render(schema *catalog.Schema, r row, positions []int) string {
	var text strings.Builder
	for _, c := range positions {
		switch columnType := schema.Columns[c].Type; {
		case r[c].Null:
			text.WriteString("NULL|")
		case columnType.Kind == types.Bitmap:
			fmt.Fprint(&text, slices.Collect(bitmapOf(r[c]).All()), "|")
		default:
			fmt.Fprintf(&text, "%q|", types.AppendText(nil, columnType, r[c]))
		}
	}
	return text.String()
}

// randomValue draws from about spread values, so that keys repeat and sequences tie.
func randomValue(random *rand.Rand, column *catalog.Column, spread int) types.Value {
	n := int64(random.IntN(spread) - spread/4)
	switch {
	case column.Role == catalog.DeleteSign:
		return types.BoolValue(random.IntN(4) == 0)
	case column.Type.Kind == types.Bitmap:
		return types.Value{Bytes: string(sketch.AppendMember(nil, uint64(n&7)))}
	case column.Nullable && random.IntN(10) == 0:
		return types.NullValue()
	case column.Type.Kind == types.Double:
		return types.Value{Float: float64(n) / 4}
	case column.Type.Kind.IsString():
		return types.Value{Bytes: strings.Repeat("prefix ", int(n&3)*4) + fmt.Sprint(n)[:min(2, n&7, int64(len(fmt.Sprint(n))))]}
	case column.Type.Kind == types.LargeInt && n%2 == 1:
		return types.Value{Int: types.Int128{Hi: n, Lo: uint64(n)}}
	case column.Type.Kind == types.BigInt:
		return types.IntValue(n * n * n * n * n * n * n)
	default:
		return types.IntValue(n)
	}
}

func randomRows(random *rand.Rand, schema *catalog.Schema, n int) []row {
	rows := make([]row, n)
	for i := range rows {
		rows[i] = make(row, len(schema.Columns))
		for c := range schema.Columns {
			if column := &schema.Columns[c]; column.Role != catalog.DeleteSign || len(schema.Groups) == 0 {
				spread := 12
				if c == 0 {
					spread = 90 / len(schema.Key)
				}
				rows[i][c] = randomValue(random, column, spread)
			}
		}
	}
	return rows
}

// newSchema makes the leading columns the key.
func newSchema(model catalog.Model, keys int, columns ...catalog.Column) *catalog.Schema {
	schema := &catalog.Schema{Model: model, Columns: columns, Key: []int{0, 1}[:keys]}
	if model == catalog.Unique {
		schema.Columns = append(schema.Columns,
			catalog.Column{Type: types.Of(types.TinyInt), Role: catalog.DeleteSign},
			catalog.Column{Type: types.Of(types.BigInt), Role: catalog.CommitVersion})
	}
	for i := range schema.Columns {
		schema.Columns[i].ID, schema.Columns[i].Name = catalog.ColumnID(i+1), fmt.Sprint("c", i)
	}
	return schema
}

func nullable(kind types.Kind) catalog.Column { return merged(kind, catalog.MergeNone) }

func merged(kind types.Kind, merge catalog.Merge) catalog.Column {
	return catalog.Column{Type: types.Of(kind), Nullable: true, Merge: merge}
}

func uniqueSchema(onWrite bool, sequence []int, keys int, first catalog.Column) *catalog.Schema {
	schema := newSchema(catalog.Unique, keys, first,
		nullable(types.Int), nullable(types.Int), nullable(types.LargeInt), nullable(types.String), nullable(types.Double))
	schema.MergeOnWrite, schema.Sequence = onWrite, sequence
	return schema
}

func modelSchemas() map[string]*catalog.Schema {
	bigint, text := catalog.Column{Type: types.Of(types.BigInt)}, catalog.Column{Type: types.Of(types.String)}
	groups := uniqueSchema(false, nil, 1, bigint)
	groups.Groups = []catalog.SequenceGroup{{Sequence: 1, Members: []int{4}}, {Sequence: 3, Members: []int{2, 5}}}
	aggregate := newSchema(catalog.Aggregate, 2, nullable(types.Int), nullable(types.String),
		merged(types.Int, catalog.MergeSum), merged(types.LargeInt, catalog.MergeSum),
		merged(types.String, catalog.MergeMin), merged(types.Double, catalog.MergeMax),
		merged(types.Int, catalog.MergeReplace), merged(types.String, catalog.MergeReplaceIfNotNull),
		merged(types.Bitmap, catalog.MergeBitmapUnion))
	aggregate.Compression = catalog.Zstd
	return map[string]*catalog.Schema{
		"duplicate":                  newSchema(catalog.Duplicate, 1, nullable(types.Int), nullable(types.String), nullable(types.Double)),
		"aggregate":                  aggregate,
		"merge-on-write":             uniqueSchema(true, []int{2}, 1, bigint),
		"merge-on-write-by-arrival":  uniqueSchema(true, nil, 1, nullable(types.LargeInt)),
		"merge-on-write-string-key":  uniqueSchema(true, []int{3}, 1, text),
		"merge-on-write-two-columns": uniqueSchema(true, []int{2, 3}, 2, nullable(types.String)),
		"merge-on-read":              uniqueSchema(false, []int{2}, 1, bigint),
		"merge-on-read-by-arrival":   uniqueSchema(false, nil, 2, nullable(types.Int)),
		"sequence-groups":            groups,
	}
}
