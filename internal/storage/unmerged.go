package storage

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/merge"
	"tidemark/internal/storage/segment"
	"tidemark/internal/vector"
)

// mergeMorsel is a range of keys in several rowsets of a table that merges on read, or of several partitions.
type mergeMorsel struct {
	selector
	rowsets []*rowset
	// partitions has the rank of each rowset's partition, in a scan across partitions.
	partitions []int
}

// mergeMorselBlocks is the most blocks of one rowset that begin in a mergeMorsel.
const mergeMorselBlocks = 8

func (scan *Scan) addMerges(sel selector, rowsets []*rowset) error {
	// A value that is not merged yet says nothing of the merged one, so only keys may prune.
	sel.constraints = slices.DeleteFunc(slices.Clone(sel.constraints), func(c catalog.Constraint) bool {
		return !slices.Contains(sel.schema.Key, c.Column)
	})
	var cuts []segment.Key
	var spans []span
	for _, rs := range rowsets {
		var err error
		if spans, err = sel.appendSpans(spans[:0], rs); err != nil {
			return err
		}
		for i := mergeMorselBlocks; i < len(spans); i += mergeMorselBlocks {
			cuts = append(cuts, spans[i].part.FirstKey(spans[i].block))
		}
	}
	slices.SortFunc(cuts, segment.Key.Compare)
	for _, cut := range cuts {
		before := sel
		before.keys.high, before.keys.excludeHigh, sel.keys.low = cut, true, cut
		scan.merges = append(scan.merges, mergeMorsel{selector: before, rowsets: rowsets})
	}
	scan.merges = append(scan.merges, mergeMorsel{selector: sel, rowsets: rowsets})
	return nil
}

// unmerged is a mergeMorsel being read. If one rowset has most of its rows, then those whose keys no
// other rowset has are final as they are stored: they are read in place, and only the rest is merged.
type unmerged struct {
	stream
	// final holds the spans of that rowset, and contested, for each, the rows that the stream takes.
	final     []span
	contested []vector.Mask
}

// open starts on a morsel. The caller must close the stream.
func (u *unmerged) open(morsel *mergeMorsel) error {
	u.stream = stream{Merger: merge.New(morsel.schema), schema: morsel.schema, use: segment.Scan, rows: u.rows, live: u.live}
	u.final = nil
	var largest, most, total int
	for i, rs := range morsel.rowsets {
		spans, err := morsel.appendSpans(nil, rs)
		if err != nil {
			return err
		}
		u.add(spans, rs.repeatsKeys)
		rows := 0
		for _, sp := range spans {
			rows += sp.to - sp.from
		}
		if total += rows; rows > most {
			largest, most = i, rows
		}
	}
	if morsel.partitions != nil {
		for i, c := range u.cursors {
			c.partition = morsel.partitions[i]
		}
		u.views = newPartitionViews(morsel.schema)
	}
	repeatsKeys := slices.ContainsFunc(u.cursors, func(c *cursor) bool { return c.repeatsKeys && len(c.spans) > 0 })
	if repeatsKeys || 2*(total-most) > most {
		return nil
	}
	return u.setAside(u.cursors[largest], morsel.rowsets[largest])
}

// setAside leaves to the cursor of a rowset only the rows whose keys the other cursors have too.
func (u *unmerged) setAside(base *cursor, rs *rowset) error {
	u.final, base.spans = base.spans, nil
	u.contested = vector.Resize(u.contested, len(u.final))
	for i, sp := range u.final {
		u.contested[i] = u.contested[i].Cleared(sp.part.BlockRows(sp.block))
	}
	mark := func(at place, _, rows []uint32) error {
		if i := slices.IndexFunc(u.final, func(sp span) bool { return sp.block == at.block && sp.part == rs.parts[at.part] }); i >= 0 {
			u.contested[i].SetAll(rows)
		}
		return nil
	}
	f := newFinder(u.schema)
	defer f.close()
	for _, c := range u.cursors {
		for _, sp := range c.spans {
			if err := f.seekKeysOf(sp.part, sp.block, segment.Scan); err != nil {
				return err
			}
			u.rows = vector.Sequence(u.rows, sp.from, sp.to)
			if err := f.find(rs, u.rows, false, mark); err != nil {
				return err
			}
		}
	}
	for i, sp := range u.final {
		if u.contested[i].Any() {
			base.spans, base.only = append(base.spans, sp), append(base.only, u.contested[i])
		}
	}
	return nil
}
