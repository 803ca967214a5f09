package rowset

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/merge"
	"tidemark/internal/vector"
)

// partitionViews turns the pieces of a step into the rows that each partition shows by itself.
type partitionViews struct {
	schema *catalog.Schema
	merged []*mergedSource
	used   int
	shown  []merge.Piece
	hidden vector.Mask
}

// newPartitionViews returns nil if the stored rows can meet as they are: those of a table that has
// resolved its keys on write, and keeps its tombstones to compete by their sequence.
func newPartitionViews(schema *catalog.Schema) *partitionViews {
	if schema.MergeOnWrite && len(schema.Sequence) > 0 {
		return nil
	}
	return &partitionViews{schema: schema}
}

// of takes pieces in the order of their partitions. Its result is valid until they change.
func (v *partitionViews) of(pieces []merge.Piece, repeatsKeys bool) ([]merge.Piece, error) {
	v.shown, v.used = v.shown[:0], 0
	for len(pieces) > 0 {
		piece, n := pieces[0], 1
		for v.schema.MergesOnRead() && n < len(pieces) && partitionOf(pieces[n]) == partitionOf(piece) {
			n++
		}
		var err error
		if n > 1 || repeatsKeys {
			piece, err = v.merge(pieces[:n])
		}
		if err == nil {
			piece, err = v.withoutHidden(piece)
		}
		if err != nil {
			return nil, err
		}
		if piece.Len > 0 {
			v.shown = append(v.shown, piece)
		}
		pieces = pieces[n:]
	}
	return v.shown, nil
}

func partitionOf(piece merge.Piece) int { return piece.Source.(*BlockSource).partition }

func (v *partitionViews) merge(pieces []merge.Piece) (merge.Piece, error) {
	if v.used == len(v.merged) {
		v.merged = append(v.merged, &mergedSource{merger: merge.New(v.schema), columns: vector.NewVectors(len(v.schema.Columns))})
	}
	source := v.merged[v.used]
	v.used++
	source.ready = source.ready.Cleared(len(source.columns))
	err := source.merger.Merge(pieces)
	return merge.Piece{Source: source, Len: source.merger.Len()}, err
}

func (v *partitionViews) withoutHidden(piece merge.Piece) (_ merge.Piece, err error) {
	var some bool
	if v.hidden, some, err = HiddenRows(v.schema, piece.Source.Column, v.hidden); !some || err != nil {
		return piece, err
	}
	rows := slices.Clone(piece.Rows)
	if rows == nil {
		rows = vector.Sequence(nil, piece.From, piece.From+piece.Len)
	}
	piece.Rows = slices.DeleteFunc(rows, func(row uint32) bool { return v.hidden.Has(int(row)) })
	piece.Len = len(piece.Rows)
	return piece, nil
}

func (v *partitionViews) close() {
	for _, source := range v.merged {
		source.merger.Close()
	}
}

// mergedSource is the result of a merge, as the input of another.
type mergedSource struct {
	merger  *merge.Merger
	columns []*vector.Vector
	ready   vector.Mask
}

// Column implements merge.Source.
func (s *mergedSource) Column(position int) (*vector.Vector, error) {
	if !s.ready.Has(position) {
		merged, err := s.merger.Column(position)
		if err != nil {
			return nil, err
		}
		s.columns[position].Gather(merged.Vector, merged.Rows)
		s.ready.Set(position)
	}
	return s.columns[position], nil
}
