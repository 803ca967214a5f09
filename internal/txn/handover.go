package txn

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io"

	"github.com/cockroachdb/pebble/v2"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/wire"
	"tidemark/internal/txn/disk"
)

// exportedPrefixes are those of the records that the machine writes outside its state.
var exportedPrefixes = []byte{labelPrefix, openPrefix, endedPrefix}

// Catalog implements consensus.Machine.
func (m *machine) Catalog() *catalog.Catalog {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.Catalog
}

// Snapshot implements consensus.Machine. The commits that tablets would still replay are saved before the log is cut.
func (m *machine) Snapshot() (state []byte, beforeCut func() error, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.store == nil || m.failure != nil {
		return nil, nil, nil
	}
	state, err = encodeGob(&m.state)
	return state, m.store.SaveDecisions, err
}

// Export implements consensus.Machine. The entries after the snapshot write some of the records again, and
// leave them as they were.
func (m *machine) Export(to io.Writer) (err error) {
	records, err := m.ledger.db.NewIter(nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, records.Close()) }()
	var w wire.Writer
	w.Uint(disk.FormatVersion)
	for _, prefix := range exportedPrefixes {
		for more := records.SeekGE([]byte{prefix}); more && records.Key()[0] == prefix; more = records.Next() {
			w.Bytes(records.Key())
			w.Bytes(records.Value())
		}
		if err := records.Error(); err != nil {
			return err
		}
	}
	_, err = to.Write(w)
	return err
}

// Restore implements consensus.Machine. In a cluster it may come while the tablets are attached.
func (m *machine) Restore(encoded, exported []byte) error {
	state := machineState{Catalog: new(catalog.Catalog)}
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&state); err != nil {
		return err
	}
	if err := m.adopt(exported); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.clockMu.Lock()
	earlier := m.state
	m.state = state
	m.clockMu.Unlock()
	if m.store != nil {
		m.jump(&earlier)
		m.announceHolds()
	}
	return nil
}

// adopt needs no sync, since the snapshot that it comes with is restored again at the next start.
func (m *machine) adopt(exported []byte) (err error) {
	if len(exported) == 0 || m.ledger.readOnly {
		return nil
	}
	batch := m.ledger.db.NewBatch()
	defer func() { err = errors.Join(err, batch.Close()) }()
	r := wire.NewReader(exported)
	err = wire.CheckVersion(r.Uint(), disk.FormatVersion)
	for _, prefix := range exportedPrefixes {
		err = errors.Join(err, batch.DeleteRange([]byte{prefix}, []byte{prefix + 1}, nil))
	}
	for err == nil && r.More() {
		err = errors.Join(batch.Set(r.Bytes(), r.Bytes(), nil), r.Err())
	}
	if err != nil {
		return err
	}
	return batch.Commit(pebble.NoSync)
}

func encodeGob[T any](value T) ([]byte, error) {
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(value)
	return encoded.Bytes(), err
}
