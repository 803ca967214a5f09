// Package remote reads and writes the objects of cold segments, with a cache on the local disk.
package remote

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/singleflight"

	"tidemark/internal/catalog"
	"tidemark/internal/filestore"
	"tidemark/internal/sql"
)

// ErrUnavailable marks every fault of a bucket. It says nothing against the replica that met it.
var ErrUnavailable = errors.New("cold data is unavailable")

const (
	// A read cannot be cancelled, so it gives up after patience. If it has failed after more than
	// briefWait the bucket is silent: later reads wait only that long for a probe, which has probePatience.
	patience      = 10 * time.Second
	briefWait     = 250 * time.Millisecond
	probePatience = 3 * time.Second

	objectSuffix = ".cold"
)

// Object is a cold segment's place.
type Object struct {
	Resource, Key string
	// The object has FarSize bytes that are read through the cache, and then a stub that each replica copies.
	FarSize, StubSize int64
	StubChecksum      uint32
}

// NewObject returns one whose key no other has.
func NewObject(resource *catalog.Resource, tablet catalog.ID) Object {
	return Object{Resource: resource.Name, Key: fmt.Sprintf("%s%d/%s%s", resource.Folder, tablet, rand.Text(), objectSuffix)}
}

// TabletOf returns the tablet for which an object was made, if NewObject made its key.
func TabletOf(resource *catalog.Resource, key string) (_ catalog.ID, ok bool) {
	digits, name, _ := strings.Cut(strings.TrimPrefix(key, resource.Folder), "/")
	id, err := strconv.ParseUint(digits, 10, 64)
	return catalog.ID(id), err == nil && strings.HasSuffix(name, objectSuffix)
}

// Damaged returns the error for an object that has other bytes than were written.
func Damaged(object Object, reason string) error {
	return unavailable(object, fmt.Errorf("the object %s is damaged: %s", object.Key, reason))
}

// unavailable keeps only the text of the cause, so that a missing object is not taken for a missing file.
func unavailable(object Object, cause error) error {
	return fmt.Errorf("%w from resource '%s': %s", ErrUnavailable, object.Resource, cause.Error())
}

// Connect returns the bucket of a resource. It makes no request.
func Connect(resource *catalog.Resource) (*filestore.S3, error) {
	config, err := filestore.ParseS3(resource.Access)
	if err != nil {
		return nil, err
	}
	return filestore.NewS3(config, resource.Bucket)
}

// Buckets is one node's way to those of all resources. It is safe for concurrent use.
type Buckets struct {
	// ctx ends the reads when the store closes.
	ctx     context.Context
	catalog func() *catalog.Catalog
	cache   *cache

	mu     sync.Mutex
	byName map[string]*bucket
}

type bucket struct {
	*filestore.S3
	resource *catalog.Resource
	silent   atomic.Bool
	probes   singleflight.Group
}

// Open empties the cache's folder, which is made when first needed. It makes no request. Aside, unless nil, runs the waits of reads.
func Open(ctx context.Context, disk vfs.FS, folder string, current func() *catalog.Catalog, aside func(wait func())) (*Buckets, error) {
	if aside == nil {
		aside = func(wait func()) { wait() }
	}
	limit := func() int64 { return current().Setting(catalog.ColdCacheSize) }
	return &Buckets{ctx: ctx, catalog: current, cache: newCache(disk, folder, limit, aside), byName: map[string]*bucket{}}, disk.RemoveAll(folder)
}

func (b *Buckets) of(object Object) (*bucket, error) {
	resource, err := catalog.FindRemote(sql.Resource, b.catalog().Remote.Resources, object.Resource)
	if err != nil {
		return nil, unavailable(object, err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if known := b.byName[resource.Name]; known != nil && known.resource == resource {
		return known, nil
	}
	store, err := Connect(resource)
	if err != nil {
		return nil, unavailable(object, err)
	}
	b.byName[resource.Name] = &bucket{S3: store, resource: resource}
	return b.byName[resource.Name], nil
}

// Write makes an object of what fill writes, whole or not at all.
func (b *Buckets) Write(ctx context.Context, object Object, fill func(io.Writer) error) error {
	bucket, err := b.of(object)
	if err != nil {
		return err
	}
	w, err := bucket.Create(ctx, object.Key)
	if err != nil {
		return err
	}
	defer w.Abort()
	if err := fill(w); err != nil {
		return err
	}
	return w.Commit()
}

// CopyStub writes an object's stub to w.
func (b *Buckets) CopyStub(ctx context.Context, w io.Writer, object Object) error {
	bucket, err := b.of(object)
	if err != nil {
		return err
	}
	stub, err := bucket.Read(ctx, object.Key, object.FarSize, object.StubSize)
	if err != nil {
		return unavailable(object, err)
	}
	defer stub.Close()
	_, err = io.Copy(w, stub)
	return err
}

// ReadAt fills dst with some of an object's far bytes.
func (b *Buckets) ReadAt(object Object, dst []byte, offset int64) error {
	return b.cache.read(object, dst, offset, b.fetch)
}

var errNoAnswer = errors.New("the bucket does not answer")

func (b *Buckets) fetch(object Object, dst []byte, offset int64) error {
	bucket, err := b.of(object)
	if err != nil {
		return err
	}
	if bucket.silent.Load() && !bucket.answers(b.ctx, object.Key) {
		return unavailable(object, errNoAnswer)
	}
	ctx, cancel := context.WithTimeoutCause(b.ctx, patience, errNoAnswer)
	defer cancel()
	start := time.Now()
	if err = filestore.ReadAt(ctx, bucket, object.Key, dst, offset); err == nil || b.ctx.Err() != nil {
		return err
	}
	bucket.silent.Store(time.Since(start) > briefWait)
	return unavailable(object, err)
}

// answers reports whether a silent bucket is back. The probe goes on after the caller has given up.
func (b *bucket) answers(ctx context.Context, key string) bool {
	ended := b.probes.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(ctx, probePatience)
		defer cancel()
		_, err := b.Stat(ctx, key)
		b.silent.Store(err != nil && !errors.Is(err, fs.ErrNotExist))
		return nil, err
	})
	select {
	case <-ended:
	case <-time.After(briefWait):
	}
	return !b.silent.Load()
}

// Forget drops what the cache has of an object.
func (b *Buckets) Forget(object Object) { b.cache.forget(object.Key) }
