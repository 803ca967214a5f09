package rowset

import (
	"slices"
	"sort"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/merge"
	"tidemark/internal/storage/segment"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// Stream merges sorted runs in steps, holding one block of each. A step takes from every run the
// rows up to the least of their blocks' last keys, so all the rows of a key meet in one step.
type Stream struct {
	*merge.Merger
	Schema *catalog.Schema
	Use    segment.Use
	// cursors is in arrival order.
	cursors []*cursor
	pieces  []merge.Piece
	rows    []uint32
	live    vector.Mask
	bounds  []segment.Key
	// views is set if the runs are of several partitions, and only what each of those shows may merge.
	views *partitionViews
}

// cursor is the unread spans of one run.
type cursor struct {
	spans       []Span
	repeatsKeys bool
	partition   int
	// only, if set, marks for each span the live rows of its block that count.
	only []vector.Mask
	// source and key are those of spans[0], once loaded.
	source *BlockSource
	key    []*vector.Vector
}

// NewStream returns one without runs, which the caller must close.
func NewStream(schema *catalog.Schema, use segment.Use) Stream {
	return Stream{Merger: merge.New(schema), Schema: schema, Use: use}
}

// Add appends a run that is newer than the others.
func (s *Stream) Add(spans []Span, repeatsKeys bool) {
	s.cursors = append(s.cursors, &cursor{spans: spans, repeatsKeys: repeatsKeys})
}

// Close gives up the memory of every result.
func (s *Stream) Close() {
	s.Merger.Close()
	if s.views != nil {
		s.views.close()
	}
}

func (s *Stream) load(c *cursor) error {
	if c.source != nil {
		return nil
	}
	c.source = &BlockSource{Schema: s.Schema, use: s.Use, Part: c.spans[0].Part, Block: c.spans[0].Block, partition: c.partition}
	c.key = make([]*vector.Vector, len(s.Schema.Key))
	for i, position := range s.Schema.Key {
		var err error
		if c.key[i], err = c.source.Column(position); err != nil {
			return err
		}
	}
	return nil
}

// Step makes the next merged rows the Merger's result. It reports false at the end.
func (s *Stream) Step() (bool, error) {
	var pieces []merge.Piece
	repeatsKeys := false
	for len(pieces) == 0 {
		s.pieces, s.rows = s.pieces[:0], s.rows[:0]
		bound, more, err := s.bound()
		if !more || err != nil {
			return false, err
		}
		for _, c := range s.cursors {
			repeatsKeys = repeatsKeys || c.repeatsKeys
			if err := s.take(c, bound); err != nil {
				return false, err
			}
		}
		if pieces = s.pieces; s.views != nil {
			if pieces, err = s.views.of(pieces, repeatsKeys); err != nil {
				return false, err
			}
		}
	}
	if len(pieces) == 1 && !repeatsKeys {
		s.Pass(pieces[0])
		return true, nil
	}
	return true, s.Merge(pieces)
}

func (s *Stream) bound() (least segment.Key, more bool, err error) {
	if s.wide() {
		return s.wideBound()
	}
	for _, c := range s.cursors {
		if len(c.spans) == 0 {
			continue
		}
		if err := s.load(c); err != nil {
			return least, false, err
		}
		if last := (segment.Key{Columns: c.key, Row: c.spans[0].To - 1}); !more || last.Compare(least) < 0 {
			least, more = last, true
		}
	}
	return least, more, nil
}

// wide reports whether the runs are so many that a step to the end of one block could be too short to
// pay for visiting them all, or, if their blocks end together, too long to hold.
func (s *Stream) wide() bool { return len(s.cursors) > 32 }

// wideBound gives each run an equal share of a step, and lets a sixteenth of them exceed it.
func (s *Stream) wideBound() (bound segment.Key, more bool, err error) {
	const stepRows, exceeding = 1 << 17, 16
	share := max(stepRows/len(s.cursors), 1)
	s.bounds = s.bounds[:0]
	for _, c := range s.cursors {
		if len(c.spans) == 0 {
			continue
		}
		if err := s.load(c); err != nil {
			return bound, false, err
		}
		s.bounds = append(s.bounds, segment.Key{Columns: c.key, Row: min(c.spans[0].From+share, c.spans[0].To) - 1})
	}
	if len(s.bounds) == 0 {
		return bound, false, nil
	}
	slices.SortFunc(s.bounds, segment.Key.Compare)
	return s.bounds[len(s.bounds)/exceeding], true, nil
}

// take moves the live rows of c up to bound into pieces.
func (s *Stream) take(c *cursor, bound segment.Key) error {
	for len(c.spans) > 0 {
		if err := s.load(c); err != nil {
			return err
		}
		sp := &c.spans[0]
		taken := *sp
		taken.To = sp.From + sort.Search(sp.To-sp.From, func(i int) bool {
			return bound.Compare(segment.Key{Columns: c.key, Row: sp.From + i}) < 0
		})
		s.addPiece(c, taken)
		if sp.From = taken.To; sp.From < sp.To {
			break
		}
		if c.only != nil {
			c.only = c.only[1:]
		}
		// Only repeated keys and a wide step can carry the bound on into the next block.
		if c.spans, c.source = c.spans[1:], nil; !c.repeatsKeys && !s.wide() {
			break
		}
	}
	return nil
}

func (s *Stream) addPiece(c *cursor, sp Span) {
	piece := merge.Piece{Source: c.source, From: sp.From, Len: sp.To - sp.From}
	if dead := sp.Part.DeadIn(sp.Block); dead != nil || c.only != nil {
		// Earlier pieces keep the old array if this one outgrows it.
		if cap(s.rows)-len(s.rows) < piece.Len {
			s.rows = make([]uint32, 0, 2*(cap(s.rows)+piece.Len))
		}
		if c.only != nil {
			s.live = s.live.Slice(c.only[0], sp.From, sp.To)
		} else {
			s.live = s.live.Slice(dead, sp.From, sp.To)
			s.live.Invert(piece.Len)
		}
		piece.Rows = s.live.Rows(s.rows[len(s.rows):])
		kernel.Widen32(piece.Rows, piece.Rows, uint32(sp.From))
		piece.Len = len(piece.Rows)
		s.rows = s.rows[:len(s.rows)+piece.Len]
	}
	if piece.Len > 0 {
		s.pieces = append(s.pieces, piece)
	}
}
