package hashtable

import (
	"sync"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Assembly lets several goroutines fill one set, whose numbers then have gaps. First each sets its share
// of the rows aside by hash. Then each part goes into buckets and numbers of its own.
type Assembly struct {
	set     *KeySet
	columns []types.Type
	bits    int
	shares  []share
	bounds  []int
	// sections keeps the buffers of Fill.
	sections sync.Pool
}

type share struct {
	keys    KeySet
	backlog *Backlog
	rows    vector.Vector
}

// section is a view of the assembled set that adds keys from some number on.
type section struct {
	KeySet
	reader  Reader
	numbers []uint32
	rows    []int64
}

// Assemble starts on an empty set for the given columns, which is reserved for all the rows.
func (s *KeySet) Assemble(columns []types.Type, shares, partBits int) *Assembly {
	a := &Assembly{set: s, columns: columns, bits: partBits, shares: make([]share, shares)}
	for i := range a.shares {
		sh := &a.shares[i]
		sh.keys.ResetIn(Scope{Place: i}, columns)
		sh.backlog = sh.keys.NewBacklog(partBits, [][]types.Type{{types.Of(types.Int)}})
	}
	return a
}

// Add gives a share the rows from firstRow on. Each share takes one call at a time.
func (a *Assembly) Add(share int, columns []*vector.Vector, firstRow int) {
	sh := &a.shares[share]
	rows := sh.rows.ResetInt64s(columns[0].Len)
	for i := range rows {
		rows[i] = int64(firstRow + i)
	}
	sh.backlog.Add(0, sh.keys.Encode(columns, nil), nil, []*vector.Vector{&sh.rows}, nil)
}

// Seal follows the last rows of a share.
func (a *Assembly) Seal(share int) { a.shares[share].backlog.Seal() }

// Bounds comes between Seal and Fill. It returns how many rows precede each part, and then all.
func (a *Assembly) Bounds() []int {
	a.bounds = make([]int, 1<<a.bits+1)
	for i := range a.shares {
		a.set.Inherit(&a.shares[i].keys)
		for _, r := range a.shares[i].backlog.streams[0].runs {
			for part := range a.bounds {
				a.bounds[part] += int(r.starts[part])
			}
		}
	}
	s, rows := a.set, a.bounds[len(a.bounds)-1]
	s.table.count, s.keys.len, s.keys.words = rows, rows, s.keys.words[:rows*s.keys.width]
	return a.bounds
}

// Fill adds one part, sets the entry of each of its rows to its key's number plus one, and returns how many
// keys it has. Parts may be filled at once if the keys of one cannot overflow into the buckets of another.
func (a *Assembly) Fill(part int, entries []uint32, step func() error) (int, error) {
	s, first := a.takeSection(), a.bounds[part]
	defer a.sections.Put(s)
	s.table.count, s.keys.len, s.keys.words = first, first, a.set.keys.words[:first*s.keys.width]
	for i := range a.shares {
		err := s.reader.Read(a.shares[i].backlog, 0, part, part+1, func(keys *Rows, values []*vector.Vector) error {
			s.numbers = vector.Resize(s.numbers, keys.len)
			s.AddRows(s.numbers, keys)
			for i, row := range values[0].Int64s(&s.rows) {
				entries[row] = s.numbers[i] + 1
			}
			return step()
		})
		if err != nil {
			return 0, err
		}
	}
	return s.Len() - first, nil
}

func (a *Assembly) takeSection() *section {
	s, used := a.sections.Get().(*section)
	if !used {
		s = new(section)
		s.ResetIn(Scope{Place: len(a.shares)}, a.columns)
		s.Inherit(a.set)
		s.table.buckets, s.keys.width = a.set.table.buckets, a.set.keys.width
	}
	return s
}

// Release recycles the rows that were set aside. Their strings stay, for the set refers to them.
func (a *Assembly) Release() {
	for i := range a.shares {
		a.shares[i].backlog.arena.Release()
	}
}
