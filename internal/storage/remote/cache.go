package remote

import (
	"container/list"
	"errors"
	"strconv"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// chunkBytes is the unit in which objects are fetched. A fetch takes as many chunks more as are cached just before
	// its first, up to readAhead, so a lookup fetches little and a scan makes few requests.
	chunkBytes = 64 << 10
	readAhead  = 32
)

// cache keeps a file for each range that was fetched, and deletes the least recently used. Its files are not synced: a
// start deletes them, and readers test the checksums of pages.
type cache struct {
	disk   vfs.FS
	folder string
	limit  func() int64
	aside  func(wait func())

	mu sync.Mutex
	// objects has the range that holds each chunk, by key.
	objects map[string]map[int64]*cachedRange
	// byUse lists the ranges that have files, the latest first.
	byUse    list.List
	bytes    int64
	lastFile uint64
}

type cachedRange struct {
	key          string
	offset, size int64
	path         string
	// ready is closed once the fetch has ended, with err.
	ready chan struct{}
	err   error
	// use is nil unless it is in byUse.
	use *list.Element
}

type fetcher func(object Object, dst []byte, offset int64) error

func newCache(disk vfs.FS, folder string, limit func() int64, aside func(wait func())) *cache {
	return &cache{disk: disk, folder: folder, limit: limit, aside: aside, objects: map[string]map[int64]*cachedRange{}}
}

func (c *cache) read(object Object, dst []byte, offset int64, fetch fetcher) error {
	for len(dst) > 0 {
		r, isNew := c.find(object, offset, int64(len(dst)))
		part := dst[:min(int64(len(dst)), r.offset+r.size-offset)]
		if isNew {
			data := make([]byte, r.size)
			c.aside(func() { r.err = fetch(object, data, r.offset) })
			copy(part, data[offset-r.offset:])
			c.finish(r, data)
		}
		select {
		case <-r.ready:
		default:
			c.aside(func() { <-r.ready })
		}
		if r.err != nil {
			return r.err
		}
		if isNew || c.readFile(r, part, offset) {
			dst, offset = dst[len(part):], offset+int64(len(part))
		}
	}
	return nil
}

// find returns the range that holds a byte. If that is new, the caller must fetch and finish it.
func (c *cache) find(object Object, offset, wanted int64) (r *cachedRange, isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	chunks, first := c.objects[object.Key], offset/chunkBytes
	if r = chunks[first]; r != nil {
		if r.use != nil {
			c.byUse.MoveToFront(r.use)
		}
		return r, false
	}
	if chunks == nil {
		chunks = map[int64]*cachedRange{}
		c.objects[object.Key] = chunks
	}
	var ahead int64
	for ahead < readAhead && chunks[first-1-ahead] != nil {
		ahead++
	}
	c.lastFile++
	r = &cachedRange{
		key: object.Key, offset: first * chunkBytes, ready: make(chan struct{}),
		path: c.disk.PathJoin(c.folder, strconv.FormatUint(c.lastFile, 10)),
	}
	end := min(object.FarSize, max(offset+wanted, r.offset+ahead*chunkBytes))
	for chunk := first; chunk*chunkBytes < end && chunks[chunk] == nil; chunk++ {
		chunks[chunk], r.size = r, min((chunk+1)*chunkBytes, object.FarSize)-r.offset
	}
	return r, true
}

// finish keeps a fetched range if the disk takes it.
func (c *cache) finish(r *cachedRange, data []byte) {
	defer close(r.ready)
	limit := c.limit()
	kept := r.err == nil && r.size <= limit
	if kept {
		c.makeRoom(r.size, limit)
	}
	if kept && c.writeFile(r.path, data) == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		r.use = c.byUse.PushFront(r)
		return
	}
	if kept {
		c.makeRoom(-r.size, limit)
	}
	c.drop(r)
}

// makeRoom counts some bytes as used, and deletes old ranges until all fit.
func (c *cache) makeRoom(bytes, limit int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.bytes += bytes; c.bytes > limit && c.byUse.Len() > 0; {
		c.dropLocked(c.byUse.Back().Value.(*cachedRange))
	}
}

func (c *cache) writeFile(path string, data []byte) error {
	if err := c.disk.MkdirAll(c.folder, 0o700); err != nil {
		return err
	}
	file, err := c.disk.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// readFile drops a range whose file fails, so that the caller fetches it anew.
func (c *cache) readFile(r *cachedRange, dst []byte, offset int64) bool {
	if file, err := c.disk.Open(r.path); err == nil {
		n, _ := file.ReadAt(dst, offset-r.offset) // the count tells
		if _ = file.Close(); n == len(dst) {
			return true
		}
	}
	c.drop(r)
	return false
}

func (c *cache) drop(r *cachedRange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropLocked(r)
}

func (c *cache) dropLocked(r *cachedRange) {
	chunks := c.objects[r.key]
	for chunk := r.offset / chunkBytes; chunks[chunk] == r; chunk++ {
		delete(chunks, chunk)
	}
	if len(chunks) == 0 {
		delete(c.objects, r.key)
	}
	if r.use != nil {
		c.byUse.Remove(r.use)
		r.use, c.bytes = nil, c.bytes-r.size
	}
	_ = c.disk.Remove(r.path) // it may have no file; one that stays goes at the next start
}

// forget leaves the ranges that are being fetched.
func (c *cache) forget(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.objects[key] {
		if r.use != nil {
			c.dropLocked(r)
		}
	}
}
