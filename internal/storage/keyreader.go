package storage

import (
	"context"
	"slices"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/scan"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

const (
	// MaxListedKeys bounds the keys that are worth finding one by one, and on one goroutine.
	MaxListedKeys = 1024
	// listedBytes bounds the rows that a KeyReader holds at once, unless one alone is larger.
	listedBytes = 4 << 20
)

// KeyReader reads the live rows of a Unique table whose keys are listed, in key order. Unlike a scan it
// does not wait for small commits to be applied, and decodes no page that the cache will not keep.
type KeyReader struct {
	// Values has the ascending, distinct values of each key column. Every combination is a key.
	Values [][]types.Value

	table    *catalog.Table
	finder   Finder
	builders []vector.Builder
	key      []*vector.Vector
}

// All sessions share a few readers, which so stay in the processor's cache.
var spareKeyReaders = sync.Pool{New: func() any { return new(KeyReader) }}

// NewKeyReader returns a reader whose Values the caller fills, and which it must close.
func NewKeyReader(table *catalog.Table) *KeyReader {
	r, parts := spareKeyReaders.Get().(*KeyReader), len(table.Schema.Key)
	r.table, r.Values, r.finder.portion = table, vector.Resize(r.Values, parts), nil
	r.builders, r.key = vector.Resize(r.builders, parts), vector.Resize(r.key, parts)
	return r
}

// Close ends the life of the reader and of the rows that it gave.
func (r *KeyReader) Close() {
	for _, values := range r.Values {
		clear(values) // strings may be part of a long statement
	}
	spareKeyReaders.Put(r)
}

// Confine has the reader pass over the keys of the tablets that are not in a portion.
func (r *KeyReader) Confine(portion scan.Portion) { r.finder.portion = portion }

// AllHere reports whether this node can read the tablets of all the keys.
func (r *KeyReader) AllHere(snap *Snapshot) bool {
	count := r.Keys()
	if count == 0 {
		return true
	}
	r.listKeys(count, 0, count)
	r.finder.route(snap.store.Shape(r.table), r.key)
	return !slices.ContainsFunc(r.finder.targets, func(id uint64) bool { return id != 0 && !snap.CanRead(catalog.ID(id)) })
}

// Keys counts the keys, as far as MaxListedKeys + 1.
func (r *KeyReader) Keys() int {
	keys := 1
	for _, values := range r.Values {
		keys = min(keys*len(values), MaxListedKeys+1)
	}
	return keys
}

// Read passes the columns at positions to consume, in batches that have live rows and whose masks it may
// change. There must be no more than MaxListedKeys.
func (r *KeyReader) Read(ctx context.Context, snap *Snapshot, positions []int, consume func(*vector.Batch) error) error {
	count, step := r.Keys(), 1
	if count > 1 {
		step = max(listedBytes/greatestRowBytes(r.table.Schema, positions), 1)
	}
	for from := 0; from < count; from += step {
		r.listKeys(count, from, min(from+step, count))
		found, err := r.finder.Find(ctx, snap.Serving(r.table), r.table, r.key, positions)
		if err == nil && found.Live.Any() {
			err = consume(&found.Batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func greatestRowBytes(schema *catalog.Schema, positions []int) int {
	const fixedBytes = 16
	bytes := fixedBytes
	for _, position := range positions {
		t := schema.Columns[position].Type
		if bytes += fixedBytes + int(t.Length); !t.Kind.IsScalar() {
			bytes += types.MaxStringLength
		}
	}
	return bytes
}

// listKeys sets key to some of all count keys.
func (r *KeyReader) listKeys(count, from, to int) {
	schema, run := r.table.Schema, count // run is how many keys in a row share a value of the part
	for part, values := range r.Values {
		builder := &r.builders[part]
		builder.Reset(schema.Columns[schema.Key[part]].Type.Class())
		run /= len(values)
		for key := from; key < to; key++ {
			builder.AppendValue(values[key/run%len(values)])
		}
		r.key[part] = builder.View()
	}
}
