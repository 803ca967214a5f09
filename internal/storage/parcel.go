package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/loose"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/wire"
)

// Parcel is staged rows in the form in which they travel to other nodes. It is safe for concurrent use.
//
// Each stretch of a tablet's pieces is a frame, and the files of a rowset follow theirs. An empty frame is the end.
type Parcel struct {
	// Tablets ascends.
	Tablets []catalog.ID
	rows    map[catalog.ID]Write
	frames  map[catalog.ID][]frame
}

type frame struct {
	encoded []byte
	files   []*rowset.Part
	err     error
}

const frameHead = 4

// copied returns the same rows, with references of its own to their files, for another commit to stamp.
func (w Write) copied() Write {
	w = slices.Clone(w)
	for i := range w {
		if w[i].run.Data = slices.Clip(w[i].run.Data); !w[i].sorted() {
			continue
		}
		rs := *w[i].rowset
		rs.Parts, w[i].rowset = slices.Clone(rs.Parts), &rs
		for j, p := range rs.Parts {
			own := *p
			own.Ref()
			rs.Parts[j] = &own
		}
	}
	return w
}

func (p piece) inFiles() bool { return p.sorted() && len(p.rowset.Parts) > 0 && !p.rowset.Resident() }

// Pack returns a parcel that outlasts w. The caller must close it.
func Pack(w Write) *Parcel {
	p := &Parcel{rows: map[catalog.ID]Write{}, frames: map[catalog.ID][]frame{}}
	for pieces := range w.copied().byTablet() {
		id := pieces[0].tablet
		pieces = joinRuns(pieces)
		p.Tablets, p.rows[id] = append(p.Tablets, id), pieces
		for len(pieces) > 0 {
			n := slices.IndexFunc(pieces, piece.inFiles)
			if n < 0 {
				n = len(pieces)
			}
			p.frames[id], pieces = append(p.frames[id], frameOf(pieces[:max(n, 1)])), pieces[max(n, 1):]
		}
	}
	return p
}

// joinRuns makes one of the neighbouring runs of a tablet that have one layout.
func joinRuns(pieces Write) (joined Write) {
	for _, p := range pieces {
		if n := len(joined); n > 0 && !p.sorted() && joined[n-1].run.Layout == p.run.Layout {
			last := &joined[n-1].run
			last.Data, last.Rows = append(last.Data, p.run.Data...), last.Rows+p.run.Rows
		} else {
			joined = append(joined, p)
		}
	}
	return joined
}

// frameOf takes one piece that is in files, or any number that are not.
func frameOf(pieces Write) (f frame) {
	w, first := make(wire.Writer, frameHead, 256), pieces[0]
	w.Uint(uint64(first.tablet))
	if w.Bool(first.inFiles()); first.inFiles() {
		f.files = first.rowset.Parts
		appendRowsetHeader(&w, first.rowset)
		w.Count(len(f.files))
		for _, p := range f.files {
			w.Count(p.Rows)
			w.Int(p.Size)
			w.Bool(p.Provisional)
			if w.Count(p.DeadRows); p.DeadRows > 0 {
				deletes, err := p.EncodeDeletes()
				f.err = errors.Join(f.err, err)
				w.Bytes(deletes)
			}
		}
	} else {
		appendPieces(&w, pieces)
	}
	binary.LittleEndian.PutUint32(w, uint32(len(w)-frameHead))
	f.encoded = w
	return f
}

// Rows returns a copy of those for some tablets, for this node.
func (p *Parcel) Rows(tablets []catalog.ID) (w Write) {
	for _, id := range tablets {
		w = append(w, p.rows[id].copied()...)
	}
	return w
}

// Send writes the rows for some tablets, which Unpack reads.
func (p *Parcel) Send(to io.Writer, tablets []catalog.ID) error {
	for _, id := range tablets {
		for _, f := range p.frames[id] {
			if f.err != nil {
				return f.err
			}
			if _, err := to.Write(f.encoded); err != nil {
				return err
			}
			for _, file := range f.files {
				if _, err := io.Copy(to, file.Reader()); err != nil {
					return err
				}
			}
		}
	}
	_, err := to.Write(make([]byte, frameHead))
	return err
}

// Close lets go of the files.
func (p *Parcel) Close() {
	for _, w := range p.rows {
		w.Discard()
	}
}

// Unpack reads what a Parcel has sent. Its files are then durable.
func (s *Store) Unpack(from io.Reader) (w Write, err error) {
	var encoded bytes.Buffer
	var head [frameHead]byte
	for layouts := make(loose.Layouts); err == nil; {
		if _, err = io.ReadFull(from, head[:]); err != nil {
			break
		}
		size := int64(binary.LittleEndian.Uint32(head[:]))
		if size == 0 {
			return w, nil
		}
		encoded.Reset()
		if _, err = io.CopyN(&encoded, from, size); err != nil {
			break
		}
		r := wire.NewReader(encoded.Bytes())
		if tablet := catalog.ID(r.Uint()); r.Bool() {
			rs := &rowset.Rowset{}
			w, err = append(w, piece{tablet: tablet, rowset: rs}), s.receiveRowset(rs, r, from)
		} else {
			w = append(w, s.readPieces(r, tablet, layouts)...)
		}
		err = errors.Join(err, r.Err())
	}
	w.Discard()
	return nil, err
}

func (s *Store) receiveRowset(rs *rowset.Rowset, r *wire.Reader, files io.Reader) error {
	readRowsetHeader(r, rs)
	for n := r.Items(); n > 0; n-- {
		rows, size, provisional := r.Count(math.MaxInt32), r.Int(), r.Bool()
		deadRows, deletes := r.Count(rows), []byte(nil)
		if deadRows > 0 {
			deletes = r.Bytes()
		}
		if r.Err() != nil {
			break
		}
		file, err := s.segments.Receive(io.LimitReader(files, size), rows, size)
		if err != nil {
			return err
		}
		p := &rowset.Part{Segment: file, Provisional: provisional, DeadRows: deadRows}
		if rs.Parts = append(rs.Parts, p); deadRows > 0 {
			if err := p.DecodeDeletes(deletes); err != nil {
				return err
			}
		}
	}
	return nil
}
