package txn

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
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
	value, err := get(s.db, logKey(index))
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
	return get(s.db, append([]byte{stablePrefix}, key...))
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
}

type storedSnapshot struct {
	Meta raft.SnapshotMeta
	Data []byte
}

func (s snapshotStore) Create(version raft.SnapshotVersion, index, term uint64,
	members raft.Configuration, membersIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	return &snapshotSink{db: s.db, meta: raft.SnapshotMeta{
		Version: version, ID: fmt.Sprintf("%d-%d", term, index), Index: index, Term: term,
		Configuration: members, ConfigurationIndex: membersIndex,
	}}, nil
}

func (s snapshotStore) load() (*storedSnapshot, error) {
	value, err := get(s.db, []byte(snapshotKey))
	if err != nil || value == nil {
		return nil, err
	}
	snapshot := new(storedSnapshot)
	return snapshot, gob.NewDecoder(bytes.NewReader(value)).Decode(snapshot)
}

func (s snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	snapshot, err := s.load()
	if err != nil || snapshot == nil {
		return nil, err
	}
	return []*raft.SnapshotMeta{&snapshot.Meta}, nil
}

func (s snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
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
	db    *pebble.DB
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
	value, err := encodeGob(storedSnapshot{Meta: s.meta, Data: s.Bytes()})
	if err != nil {
		return err
	}
	return s.db.Set([]byte(snapshotKey), value, pebble.Sync)
}

func encodeGob[T any](value T) ([]byte, error) {
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(value)
	return encoded.Bytes(), err
}
