package rowset

import (
	"iter"
	"slices"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"

	"tidemark/internal/storage/wire"
	"tidemark/internal/vector"
)

type blockMask struct {
	words  [vector.BatchRows / 64]uint64
	editor Editor
}

// DeadIn returns the deleted rows of a block, or nil if there are none.
func (p *Part) DeadIn(block int) vector.Mask {
	if block >= len(p.dead) || p.dead[block] == nil {
		return nil
	}
	return p.dead[block].words[:vector.MaskWords(p.BlockRows(block))]
}

// DiedSince yields each block with rows that are deleted in p and not in an earlier version of it. The rows are valid for one step.
func (p *Part) DiedSince(then *Part) iter.Seq2[int, vector.Mask] {
	return func(yield func(block int, rows vector.Mask) bool) {
		var died vector.Mask
		for block := 0; p != then && block < len(p.dead); block++ {
			if p.dead[block] == nil || block < len(then.dead) && p.dead[block] == then.dead[block] {
				continue
			}
			died = append(died[:0], p.DeadIn(block)...)
			if died.AndNot(then.DeadIn(block)); died.Any() && !yield(block, died) {
				return
			}
		}
	}
}

// LacksDeletes reports whether the part has deleted rows, and its bitmap has not been decoded.
func (p *Part) LacksDeletes() bool { return p.DeadRows > 0 && p.dead == nil }

// Editor makes the rowsets of the next state from those of the last. It copies a rowset, a part or
// a mask when it first changes it, and marks the copy as its own.
type Editor uint64

var lastEditor atomic.Uint64

// NewEditor returns one that owns nothing yet.
func NewEditor() Editor { return Editor(lastEditor.Add(1)) }

// Copy returns a rowset whose list of parts is the editor's own.
func (e Editor) Copy(rs *Rowset) *Rowset {
	return &Rowset{ID: rs.ID, Version: rs.Version, Parts: slices.Clone(rs.Parts), RepeatsKeys: rs.RepeatsKeys, editor: e}
}

// Kill marks live rows of one block of rowsets[at] as deleted.
func (e Editor) Kill(rowsets []*Rowset, at int, where Place, rows []uint32) {
	if len(rows) == 0 {
		return
	}
	if rs := rowsets[at]; rs.editor != e {
		rowsets[at] = e.Copy(rs)
	}
	parts := rowsets[at].Parts
	if p := parts[where.Part]; p.editor != e {
		edited := *p
		edited.dead, edited.editor = make([]*blockMask, p.Blocks()), e
		copy(edited.dead, p.dead)
		parts[where.Part] = &edited
	}
	p := parts[where.Part]
	if old := p.dead[where.Block]; old == nil {
		p.dead[where.Block] = &blockMask{editor: e}
	} else if old.editor != e {
		p.dead[where.Block] = &blockMask{words: old.words, editor: e}
	}
	dead := p.DeadIn(where.Block)
	for _, row := range rows {
		dead.Set(int(row))
	}
	p.DeadRows += len(rows)
}

const blockWords = vector.BatchRows / 64

// EncodeDeletes returns the delete bitmap as it is stored.
func (p *Part) EncodeDeletes() ([]byte, error) {
	words := make([]uint64, len(p.dead)*blockWords)
	for block, mask := range p.dead {
		if mask != nil {
			copy(words[block*blockWords:], mask.words[:])
		}
	}
	bitmap := roaring.FromDense(words, false)
	bitmap.RunOptimize()
	return bitmap.ToBytes()
}

// DecodeDeletes is the inverse of EncodeDeletes, for a part that has its DeadRows.
func (p *Part) DecodeDeletes(encoded []byte) error {
	bitmap := roaring.New()
	if err := bitmap.UnmarshalBinary(encoded); err != nil || bitmap.GetCardinality() != uint64(p.DeadRows) {
		return wire.Corrupt("the delete bitmap of segment %d does not match its manifest", p.ID)
	}
	words := bitmap.ToDense()
	p.dead = make([]*blockMask, (len(words)+blockWords-1)/blockWords)
	for block := range p.dead {
		if mask := words[block*blockWords : min(len(words), (block+1)*blockWords)]; vector.Mask(mask).Any() {
			p.dead[block] = new(blockMask)
			copy(p.dead[block].words[:], mask)
		}
	}
	return nil
}
