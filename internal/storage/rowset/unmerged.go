package rowset

import (
	"slices"

	"tidemark/internal/storage/merge"
	"tidemark/internal/storage/segment"
	"tidemark/internal/vector"
)

// MergeMorsel is a range of keys in several rowsets of a table that merges on read, or of several partitions.
type MergeMorsel struct {
	Selector
	Rowsets []*Rowset
	// Partitions has the rank of each rowset's partition, in a scan across partitions.
	Partitions []int
}

// Unmerged is a MergeMorsel being read. If one rowset has most of its rows, then those whose keys no
// other rowset has are final as they are stored: they are read in place, and only the rest is merged.
type Unmerged struct {
	Stream
	// Final holds the spans of that rowset, and Contested, for each, the rows that the stream takes.
	Final     []Span
	Contested []vector.Mask
}

// Open starts on a morsel. The caller must close the stream.
func (u *Unmerged) Open(morsel *MergeMorsel) error {
	u.Stream = Stream{Merger: merge.New(morsel.Schema), Schema: morsel.Schema, Use: segment.Scan, rows: u.rows, live: u.live}
	u.Final = nil
	var largest, most, total int
	for i, rs := range morsel.Rowsets {
		spans, err := morsel.AppendSpans(nil, rs)
		if err != nil {
			return err
		}
		u.Add(spans, rs.RepeatsKeys)
		rows := 0
		for _, sp := range spans {
			rows += sp.To - sp.From
		}
		if total += rows; rows > most {
			largest, most = i, rows
		}
	}
	if morsel.Partitions != nil {
		for i, c := range u.cursors {
			c.partition = morsel.Partitions[i]
		}
		u.views = newPartitionViews(morsel.Schema)
	}
	repeatsKeys := slices.ContainsFunc(u.cursors, func(c *cursor) bool { return c.repeatsKeys && len(c.spans) > 0 })
	if repeatsKeys || 2*(total-most) > most {
		return nil
	}
	return u.setAside(u.cursors[largest], morsel.Rowsets[largest])
}

// setAside leaves to the cursor of a rowset only the rows whose keys the other cursors have too.
func (u *Unmerged) setAside(base *cursor, rs *Rowset) error {
	u.Final, base.spans = base.spans, nil
	u.Contested = vector.Resize(u.Contested, len(u.Final))
	for i, sp := range u.Final {
		u.Contested[i] = u.Contested[i].Cleared(sp.Part.BlockRows(sp.Block))
	}
	mark := func(at Place, _, rows []uint32) error {
		if i := slices.IndexFunc(u.Final, func(sp Span) bool { return sp.Block == at.Block && sp.Part == rs.Parts[at.Part] }); i >= 0 {
			u.Contested[i].SetAll(rows)
		}
		return nil
	}
	f := NewFinder(u.Schema)
	defer f.Close()
	for _, c := range u.cursors {
		for _, sp := range c.spans {
			if err := f.SeekKeysOf(sp.Part, sp.Block, segment.Scan); err != nil {
				return err
			}
			u.rows = vector.Sequence(u.rows, sp.From, sp.To)
			if err := f.Find(rs, u.rows, false, mark); err != nil {
				return err
			}
		}
	}
	for i, sp := range u.Final {
		if u.Contested[i].Any() {
			base.spans, base.only = append(base.spans, sp), append(base.only, u.Contested[i])
		}
	}
	return nil
}
