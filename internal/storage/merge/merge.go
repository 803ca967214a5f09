// Package merge is the one answer to "given the rows of a key in arrival order, what remains?".
// Loads, commits, reads and compaction all ask it here.
package merge

import (
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/order"
)

// Source gives columns by their position in the schema.
type Source interface {
	Column(position int) (*vector.Vector, error)
}

// Piece is some rows of a source.
type Piece struct {
	Source Source
	// Rows lists the Len rows, in arrival order. If it is nil they are those that start at From.
	From, Len int
	Rows      []uint32
}

// Rows returns the number of rows in all the pieces.
func Rows(pieces []Piece) int {
	rows := 0
	for _, piece := range pieces {
		rows += piece.Len
	}
	return rows
}

// Merger sorts rows by key and merges those of equal keys. It works column by column, and reads
// only the columns that are asked for and those that decide between rows.
type Merger struct {
	// Tally, unless it is nil, counts the meetings of rows of a Unique table.
	Tally *Tally

	schema *catalog.Schema
	pieces []Piece
	// direct is set when the one piece is the result as it stands, and is read in place.
	direct  bool
	columns []column
	// sets is the input of a union in key order.
	sets vector.Vector

	sorter order.Sorter
	// picked holds the input row that stands for each result row, unless a column says otherwise.
	picked []uint32
	keys   []order.Key
	all    []uint32
	slice  vector.Vector
	// joined and extractor serve one column after another, for Arranged.
	joined    vector.Builder
	extractor vector.Extractor
}

// column is the working memory for one position of the schema.
type column struct {
	joined   vector.Builder
	input    *vector.Vector
	picked   []uint32
	totals   vector.Vector
	arranged vector.Vector
}

var spareMergers = sync.Pool{New: func() any { return new(Merger) }}

// New returns a merger for rows of the schema, which the caller must close.
func New(schema *catalog.Schema) *Merger {
	m := spareMergers.Get().(*Merger)
	m.schema, m.columns = schema, vector.Resize(m.columns, len(schema.Columns))
	return m
}

// Close gives up the merger's memory, and with it every result.
func (m *Merger) Close() {
	m.reset(nil, false)
	m.Tally = nil
	m.slice.ResetInts(0, 0, 0)
	spareMergers.Put(m)
}

func (m *Merger) reset(pieces []Piece, direct bool) {
	m.pieces, m.direct = pieces, direct
	for i := range m.columns {
		m.columns[i].input = nil
	}
}

// Pass makes a piece that is already sorted and merged the result.
func (m *Merger) Pass(piece Piece) {
	m.reset([]Piece{piece}, true)
	if piece.Rows == nil {
		m.picked = vector.Sequence(m.picked, piece.From, piece.From+piece.Len)
	} else {
		m.picked = append(m.picked[:0], piece.Rows...)
	}
}

// Merge makes the merge of the pieces, which are in arrival order, the result.
func (m *Merger) Merge(pieces []Piece) error {
	if len(pieces) == 1 && pieces[0].Len == 1 {
		m.Pass(pieces[0])
		return nil
	}
	m.reset(pieces, false)
	m.keys = m.keys[:0]
	for _, position := range m.schema.Key {
		input, err := m.input(position)
		if err != nil {
			return err
		}
		m.keys = append(m.keys, order.Key{Column: input})
	}
	m.sorter.Sort(m.keys, Rows(m.pieces))
	return m.pick()
}

func (m *Merger) pick() (err error) {
	if !m.keysRepeat() {
		m.picked = append(m.picked[:0], m.sorter.Rows...)
		return nil
	}
	m.picked, err = m.winners(m.picked, m.schema.Sequence, m.Tally)
	return err
}

// keysRepeat reports whether some rows have to be merged.
func (m *Merger) keysRepeat() bool {
	return !m.direct && m.schema.Model != catalog.Duplicate && m.groups() < len(m.sorter.Rows)
}

func (m *Merger) groups() int { return len(m.sorter.Starts) - 1 }

// group returns the input rows of one key, in arrival order.
func (m *Merger) group(g int) []uint32 {
	return m.sorter.Rows[m.sorter.Starts[g]:m.sorter.Starts[g+1]]
}

// input returns one column of all the pieces, end to end.
func (m *Merger) input(position int) (*vector.Vector, error) {
	c := &m.columns[position]
	if c.input != nil {
		return c.input, nil
	}
	if m.direct {
		return m.pieces[0].Source.Column(position)
	}
	var err error
	c.input, err = m.join(&c.joined, position)
	return c.input, err
}

// textBytes returns the size of the flat strings in one column of the pieces that are ranges.
func (m *Merger) textBytes(position int) (bytes int) {
	for _, piece := range m.pieces {
		if v, err := piece.Source.Column(position); err == nil && v.Layout == vector.Strings && piece.Rows == nil {
			bytes += int(v.Offsets[piece.From+piece.Len] - v.Offsets[piece.From])
		}
	}
	return bytes
}

func (m *Merger) join(joined *vector.Builder, position int) (*vector.Vector, error) {
	class, rows := m.schema.Columns[position].Type.Class(), Rows(m.pieces)
	joined.Reset(class)
	if joined.Grow(rows); class == types.Bytes && rows > vector.BatchRows {
		joined.Reserve(m.textBytes(position))
	}
	for _, piece := range m.pieces {
		v, err := piece.Source.Column(position)
		switch {
		case err != nil:
			return nil, err
		case piece.Rows == nil:
			m.slice.Slice(v, piece.From, piece.From+piece.Len)
			joined.Append(&m.slice)
		default:
			joined.AppendRows(v, piece.Rows)
		}
	}
	return joined.View(), nil
}

// Len returns the number of rows in the result.
func (m *Merger) Len() int { return len(m.picked) }

// Column returns one column of the result, in key order. It is valid until the next result.
func (m *Merger) Column(position int) (vector.Selection, error) {
	input, err := m.input(position)
	if err != nil || !m.keysRepeat() {
		return vector.Selection{Vector: input, Rows: m.picked}, err
	}
	c := &m.columns[position]
	switch m.schema.Columns[position].Merge {
	case catalog.MergeSum:
		return m.computed(m.sum(position, input))
	case catalog.MergeBitmapUnion, catalog.MergeHLLUnion:
		return m.computed(m.union(position, input))
	case catalog.MergeMin:
		m.pickEach(c, input, func(next, best int) bool { return vector.Compare(input, next, input, best) < 0 })
	case catalog.MergeMax:
		m.pickEach(c, input, func(next, best int) bool { return vector.Compare(input, next, input, best) > 0 })
	case catalog.MergeReplaceIfNotNull:
		m.pickEach(c, input, func(int, int) bool { return true })
	default:
		rows, err := m.blindPicks(position)
		return vector.Selection{Vector: input, Rows: rows}, err
	}
	return vector.Selection{Vector: input, Rows: c.picked}, nil
}

// blindPicks returns the input rows that remain of a column whose own values do not decide that.
func (m *Merger) blindPicks(position int) (_ []uint32, err error) {
	c := &m.columns[position]
	if m.schema.Columns[position].Merge == catalog.MergeFirst {
		c.picked = vector.Resize(c.picked, m.groups())
		for g := range c.picked {
			c.picked[g] = m.group(g)[0]
		}
		return c.picked, nil
	}
	at := GroupOf(m.schema, position)
	if at < 0 {
		return m.picked, nil
	}
	c.picked, err = m.winners(c.picked, []int{m.schema.Groups[at].Sequence}, nil)
	return c.picked, err
}

// Picks is Column for a caller that wants only some function of a nested column. It returns the pieces, and the
// result's rows among theirs, end to end. There are no pieces if it would take the column's values to tell.
func (m *Merger) Picks(position int) (pieces []Piece, rows []uint32, err error) {
	switch {
	case m.direct:
		all, _ := m.computed(nil, nil)
		return m.pieces, all.Rows, nil
	case !m.keysRepeat():
		return m.pieces, m.picked, nil
	case m.schema.Columns[position].Merge == catalog.MergeReplaceIfNotNull:
		return nil, nil, nil
	}
	rows, err = m.blindPicks(position)
	return m.pieces, rows, err
}

// Arranged is Column for a result that is long, and is read in parts. It puts numbers in order at once,
// while they are in the processor's cache, and keeps them narrow.
func (m *Merger) Arranged(position int) (_ vector.Selection, err error) {
	if m.direct || m.schema.Columns[position].Type.Class() == types.Bytes {
		return m.Column(position)
	}
	c := &m.columns[position]
	if c.input == nil {
		if c.input, err = m.join(&m.joined, position); err != nil {
			return vector.Selection{}, err
		}
		defer func() { c.input = nil }()
	}
	selection, err := m.Column(position)
	if err == nil {
		m.extractor.ExtractInto(&c.arranged, selection.Vector, selection.Rows)
	}
	return m.computed(&c.arranged, err)
}

func (m *Merger) computed(result *vector.Vector, err error) (vector.Selection, error) {
	if len(m.all) < m.Len() {
		m.all = vector.Sequence(m.all, 0, m.Len())
	}
	return vector.Selection{Vector: result, Rows: m.all[:m.Len()], Whole: true}, err
}
