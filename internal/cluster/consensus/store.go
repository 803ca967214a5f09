package consensus

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"

	"tidemark/internal/storage/wire"
)

// Where raft's state lies in the key-value store.
const (
	logPrefix    = 'L'
	stablePrefix = 'R'
	snapshotKey  = "Snapshot"
	identityKey  = "Identity"
)

// logStore is raft's log and stable store.
type logStore struct {
	db *pebble.DB
}

func logKey(index uint64) []byte { return binary.BigEndian.AppendUint64([]byte{logPrefix}, index) }

func (s logStore) FirstIndex() (uint64, error) { return s.edge((*pebble.Iterator).First) }

func (s logStore) LastIndex() (uint64, error) { return s.edge((*pebble.Iterator).Last) }

func (s logStore) edge(seek func(*pebble.Iterator) bool) (index uint64, err error) {
	entries, err := s.db.NewIter(&pebble.IterOptions{LowerBound: []byte{logPrefix}, UpperBound: []byte{logPrefix + 1}})
	if err != nil {
		return 0, err
	}
	if seek(entries) {
		index = binary.BigEndian.Uint64(entries.Key()[1:])
	}
	return index, entries.Close()
}

func (s logStore) GetLog(index uint64, log *raft.Log) error {
	value, err := Get(s.db, logKey(index))
	if err != nil {
		return err
	}
	if value == nil {
		return raft.ErrLogNotFound
	}
	r := wire.NewReader(value)
	*log = raft.Log{
		Index: index, Term: r.Uint(), Type: raft.LogType(r.Uint()),
		AppendedAt: time.UnixMicro(r.Int()), Data: r.Bytes(), Extensions: r.Bytes(),
	}
	return r.Err()
}

func (s logStore) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

// StoreLogs is the one sync of a commit. It covers all that was written to the store before it.
func (s logStore) StoreLogs(logs []*raft.Log) (err error) {
	batch := s.db.NewBatch()
	defer func() { err = errors.Join(err, batch.Close()) }()
	var w wire.Writer
	for _, log := range logs {
		w = w[:0]
		w.Uint(log.Term)
		w.Uint(uint64(log.Type))
		w.Int(log.AppendedAt.UnixMicro())
		w.Bytes(log.Data)
		w.Bytes(log.Extensions)
		if err := batch.Set(logKey(log.Index), w, nil); err != nil {
			return err
		}
	}
	return batch.Commit(pebble.Sync)
}

func (s logStore) DeleteRange(first, last uint64) error {
	return s.db.DeleteRange(logKey(first), logKey(last+1), pebble.Sync)
}

func (s logStore) Set(key, value []byte) error {
	return s.db.Set(append([]byte{stablePrefix}, key...), value, pebble.Sync)
}

func (s logStore) Get(key []byte) ([]byte, error) {
	return Get(s.db, append([]byte{stablePrefix}, key...))
}

func (s logStore) SetUint64(key []byte, value uint64) error {
	return s.Set(key, binary.BigEndian.AppendUint64(nil, value))
}

func (s logStore) GetUint64(key []byte) (uint64, error) {
	value, err := s.Get(key)
	if err != nil || value == nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}

// snapshotStore keeps raft's latest snapshot as one record, so that replacing it is atomic.
type snapshotStore struct {
	db *pebble.DB

	mu sync.Mutex
	// index is that of the stored snapshot, once it has been read or written.
	index uint64
}

type storedSnapshot struct {
	Meta raft.SnapshotMeta
	Data []byte
}

func (s *snapshotStore) Create(version raft.SnapshotVersion, index, term uint64,
	members raft.Configuration, membersIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	return &snapshotSink{store: s, meta: raft.SnapshotMeta{
		Version: version, ID: fmt.Sprintf("%d-%d", term, index), Index: index, Term: term,
		Configuration: members, ConfigurationIndex: membersIndex,
	}}, nil
}

func (s *snapshotStore) load() (*storedSnapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, err := Get(s.db, []byte(snapshotKey))
	if err != nil || value == nil {
		return nil, err
	}
	snapshot := new(storedSnapshot)
	err = gob.NewDecoder(bytes.NewReader(value)).Decode(snapshot)
	s.index = snapshot.Meta.Index
	return snapshot, err
}

func (s *snapshotStore) latest() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.index
}

func (s *snapshotStore) save(snapshot *storedSnapshot) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if snapshot.Meta.Index < s.index { // the master's has overtaken this node's own
		return raft.ErrNothingNewToSnapshot
	}
	s.index = snapshot.Meta.Index
	return saveGob(s.db, snapshotKey, snapshot)
}

func (s *snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	snapshot, err := s.load()
	if err != nil || snapshot == nil {
		return nil, err
	}
	return []*raft.SnapshotMeta{&snapshot.Meta}, nil
}

func (s *snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	snapshot, err := s.load()
	if err != nil {
		return nil, nil, err
	}
	if snapshot == nil || snapshot.Meta.ID != id {
		return nil, nil, fmt.Errorf("snapshot %s has been replaced", id)
	}
	return &snapshot.Meta, io.NopCloser(bytes.NewReader(snapshot.Data)), nil
}

type snapshotSink struct {
	bytes.Buffer
	store *snapshotStore
	meta  raft.SnapshotMeta
	ended bool
}

func (s *snapshotSink) ID() string { return s.meta.ID }

func (s *snapshotSink) Cancel() error {
	s.ended = true
	return nil
}

func (s *snapshotSink) Close() error {
	if s.ended {
		return nil
	}
	s.ended, s.meta.Size = true, int64(s.Len())
	return s.store.save(&storedSnapshot{Meta: s.meta, Data: s.Bytes()})
}

func saveGob[T any](db *pebble.DB, key string, value *T) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(value); err != nil {
		return err
	}
	return db.Set([]byte(key), encoded.Bytes(), pebble.Sync)
}

// Get returns a copy of a value, or nil if there is none.
func Get(db *pebble.DB, key []byte) ([]byte, error) {
	value, closer, err := db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return append([]byte{}, value...), closer.Close()
}
