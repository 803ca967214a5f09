package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/remote"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
	"tidemark/internal/storage/wire"
)

// A replica that lags, is damaged or is new becomes a copy of another's checkpoint. It fetches only the files
// whose digests it does not have, and rebuilds indexes and views from the rows. Until one record is written, the
// copy is files that nothing names, so a crash of either node leaves the replica as it was.

// Image describes a state of a tablet to another node.
type Image struct {
	Version uint64
	Rowsets []RowsetImage
	// Fences has the versions across which no rows were merged.
	Fences []uint64
}

// RowsetImage is a part of an Image.
type RowsetImage struct {
	Version     uint64
	RepeatsKeys bool
	Files       []FileImage
}

// FileImage is a segment file, and what its tablet knows of it.
type FileImage struct {
	// ID is its number on the node that offers it.
	ID, Digest, Version uint64
	Size                int64
	Rows, DeadRows      int
	Provisional         bool
	Deletes             []byte
	// Object is set if it is cold.
	Object remote.Object
}

// part returns what the image says of a local copy, after an error too.
func (f *FileImage) part(local *segment.Segment) (*rowset.Part, error) {
	p := &rowset.Part{Segment: local, Version: f.Version, Provisional: f.Provisional, DeadRows: f.DeadRows}
	if p.DeadRows == 0 {
		return p, nil
	}
	return p, p.DecodeDeletes(f.Deletes)
}

// Offer keeps the files of an Image until it is released.
type Offer struct {
	Image
	state *rowset.State
	files map[uint64]*segment.Segment
}

// newOffer takes over a hold on the state.
func newOffer(st *rowset.State) *Offer {
	return &Offer{Image: Image{Version: st.Version}, state: st, files: map[uint64]*segment.Segment{}}
}

// Offer returns a state of a tablet that has all commits so far, once it is saved.
func (s *Store) Offer(ctx context.Context, id catalog.ID) (offer *Offer, err error) {
	err = s.eachTablet(ctx, []catalog.ID{id}, func(t *tablet, ctx context.Context) error {
		if t.leftAt.Load() != 0 {
			return ErrBehind
		}
		t.mu.Lock()
		fences := t.fencesLocked()
		t.mu.Unlock()
		if err := t.checkpoint(ctx); err != nil {
			return err
		}
		t.memoryLane.Lock()
		defer t.memoryLane.Unlock()
		offer = newOffer(t.saved.Hold())
		offer.Fences = fences
		return nil
	})
	if offer == nil {
		return nil, errors.Join(ErrBehind, err)
	}
	if err := offer.describe(); err != nil {
		offer.Release()
		return nil, err
	}
	return offer, nil
}

func (o *Offer) describe() (err error) {
	for _, rs := range o.state.Rowsets {
		image := RowsetImage{Version: rs.Version, RepeatsKeys: rs.RepeatsKeys}
		for _, p := range rs.Parts {
			file := FileImage{ID: p.ID, Version: p.Version, Size: p.Size, Rows: p.Rows, DeadRows: p.DeadRows, Provisional: p.Provisional, Object: p.Object()}
			if file.Digest, err = p.Digest(); err == nil && p.DeadRows > 0 {
				file.Deletes, err = p.EncodeDeletes()
			}
			if err != nil {
				return err
			}
			o.files[p.ID], image.Files = p.Segment, append(image.Files, file)
		}
		o.Rowsets = append(o.Rowsets, image)
	}
	return nil
}

// File returns the bytes of one of the image's files.
func (o *Offer) File(id uint64) (io.Reader, error) {
	if o.files[id] == nil {
		return nil, fmt.Errorf("segment %d is not on offer", id)
	}
	return o.files[id].Reader(), nil
}

// Release lets the files go.
func (o *Offer) Release() { o.state.Release() }

// Source is a complete replica on another node.
type Source interface {
	// Image returns a state that has all commits up to a version.
	Image(through uint64) (*Image, error)
	// File returns the bytes of a file in that. They are read to their end before the next call.
	File(file *FileImage) (io.Reader, error)
}

// Mend makes a replica a copy of another, and has it go on with the commits that came meanwhile. It may still
// lack some afterwards. Await returns once this node has reached a version. One goroutine at a time mends a tablet.
func (s *Store) Mend(id catalog.ID, source Source, await func(version uint64) error) error {
	var old *tablet
	var next *rowset.State
	var image *Image
	err := s.using(id, func(t *tablet) (err error) {
		t.mu.Lock()
		if old = t; t.failure == nil {
			t.stopLocked()
		}
		through := max(t.lacks, t.latest)
		t.mu.Unlock()
		if image, err = source.Image(through); err != nil {
			return err
		}
		if image.Version < through {
			return ErrBehind
		}
		if err = await(image.Version); err == nil {
			next, err = t.assemble(image, source)
		}
		return err
	})
	if err != nil {
		return err
	}
	t, err := s.supersede(old, image)
	if err != nil {
		next.Release()
		return err
	}
	defer t.work.Done()
	old.stop()
	s.removals.await(id)
	err = s.DB.DeleteRange(tabletKey(id, manifestKind, 0), tabletKey(id, stagedKind, 0), pebble.NoSync)
	if err == nil {
		err = s.writeManifest(id, 0, rowset.NewState(0, nil), next, old.commits, pebble.Sync)
	}
	if err != nil {
		return err // both states stay held: either manifest may be on disk
	}
	old.free()
	t.resume(next)
	return nil
}

// assemble returns the state of an image, made of files that are here already or are fetched.
func (t *tablet) assemble(image *Image, source Source) (*rowset.State, error) {
	t.mu.Lock()
	head, atHand := t.headLocked().Hold(), slices.Clone(t.fetched)
	t.mu.Unlock()
	defer head.Release()
	for _, rs := range head.Rowsets {
		for _, p := range rs.Parts {
			atHand = append(atHand, p.Segment)
		}
	}
	var rowsets []*rowset.Rowset
	for _, described := range image.Rowsets {
		rs := &rowset.Rowset{ID: t.store.rowsetIDs.Add(1), Version: described.Version, RepeatsKeys: described.RepeatsKeys}
		for i := range described.Files {
			file := &described.Files[i]
			var local *segment.Segment
			var err error
			// A file serves once, since its number is the key of its delete bitmap.
			if at := slices.IndexFunc(atHand, file.matches); at >= 0 {
				local = atHand[at]
				atHand = slices.Delete(atHand, at, at+1)
			} else if local, err = t.fetch(file, source); err != nil {
				return nil, err
			}
			p, err := file.part(local)
			if err != nil {
				return nil, err
			}
			rs.Parts = append(rs.Parts, p)
		}
		rowsets = append(rowsets, rs)
	}
	return rowset.NewState(image.Version, rowsets), nil
}

func (f *FileImage) matches(local *segment.Segment) bool {
	if local.Resident() || local.Size != f.Size || local.Rows != f.Rows || local.Object() != f.Object {
		return false
	}
	digest, err := local.Digest()
	return err == nil && digest == f.Digest && !local.Damaged()
}

func (t *tablet) fetch(file *FileImage, source Source) (*segment.Segment, error) {
	if err := context.Cause(t.ctx); err != nil {
		return nil, err
	}
	local, err := t.receive(file, source)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	t.fetched = append(t.fetched, local)
	t.mu.Unlock()
	if !file.matches(local) {
		return nil, wire.Corrupt("segment %d of another node is not the one that it described", file.ID)
	}
	return local, nil
}

// receive takes only the stub of a cold file, from the bucket.
func (t *tablet) receive(file *FileImage, source Source) (*segment.Segment, error) {
	if file.Object.Key != "" {
		return t.store.segments.Attach(t.ctx, file.Object, file.Rows, file.Size)
	}
	bytes, err := source.File(file)
	if err != nil {
		return nil, err
	}
	return t.store.segments.Receive(bytes, file.Rows, file.Size)
}

var errUnfenced = errors.New("the copy may have merged rows that a DELETE under way must tell apart")

// supersede lists, in the place of a tablet, an empty one that goes on queueing its commits. The caller must
// mark one piece of its work done.
func (s *Store) supersede(old *tablet, image *Image) (*tablet, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tablets.get(old.id) != old || old.leftAt.Load() != 0 {
		return nil, ErrTabletGone
	}
	old.mu.Lock()
	defer old.mu.Unlock()
	fences := slices.Clone(old.fences)
	for _, commit := range old.commits[old.applied:] { // the image has applied these
		for _, through := range commit.pieces.erasedThrough(nil) {
			at := slices.Index(fences, through)
			fences = slices.Delete(fences, at, at+1)
		}
	}
	needed := slices.Clone(fences)
	for _, commit := range old.queued {
		for i := 0; i < len(commit.deliveries) && commit.Version > image.Version; i++ {
			needed = Write(commit.deliveries[i].pieces).erasedThrough(needed)
		}
	}
	if slices.ContainsFunc(needed, func(fence uint64) bool { return fence < image.Version && !slices.Contains(image.Fences, fence) }) {
		return nil, errUnfenced
	}
	t := s.newTablet(s.ctx, old.id)
	t.schema.Store(old.schema.Load())
	t.binned.Store(old.binned.Load())
	t.failure, t.fences, t.readableFrom = ErrBehind, fences, image.Version
	t.lacks, t.queued = max(old.lacks, old.latest), old.queued
	old.queued, old.successor = nil, t
	t.work.Add(1)
	s.tablets.byID.Store(t.id, t)
	return t, nil
}

// erasedThrough appends the version of each erasure in w.
func (w Write) erasedThrough(versions []uint64) []uint64 {
	for _, p := range w {
		if p.erases() {
			versions = append(versions, p.rowset.Erases.Through)
		}
	}
	return versions
}

// resume gives a tablet that supersede has made its saved state, and the commits that were queued.
func (t *tablet) resume(saved *rowset.State) {
	s := t.store
	t.memoryLane.Lock()
	defer t.memoryLane.Unlock()
	t.edit.Lock()
	defer t.edit.Unlock()
	s.mu.Lock()
	t.mu.Lock()
	t.saved, t.states[0], t.latest = saved, saved.Hold(), saved.Version
	var queued []queuedCommit
	if t.lacks <= saved.Version && t.ctx.Err() == nil {
		queued, t.queued, t.lacks, t.failure = t.queued, nil, 0, nil
	}
	t.mu.Unlock()
	for _, commit := range queued {
		s.unqueue(commit)
		for _, d := range commit.deliveries {
			s.staged[stagedKey{tablet: t.id, bundle: d.bundle}] = d
		}
		s.enqueueLocked(commit.Commit)
	}
	clear(s.stats)
	s.mu.Unlock()
	t.tend()
}
