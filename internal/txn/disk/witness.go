package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/storage/wire"
)

// Pebble takes a bad record in its manifest, or near the end of its log, for a write that a crash has torn, and drops
// it and all after it. The witness tells the two apart: it is a file that says how much of each was synced, and with
// what checksum. It is written after the sync that it tells of, so it may lag but never claims too much.
const (
	witnessFile    = "SYNCED"
	witnessVersion = 1
	// witnessLag is how long the witness itself may go without a sync.
	witnessLag = time.Second
)

// logNames has the pattern of the names of each kind of log, in the order of the witness's marks.
var logNames = [...]string{"%06d.log", "MANIFEST-%06d"}

// mark says that the file with a number starts with so many bytes, whose checksum is Sum.
type mark struct {
	Version        uint32
	Number, Length uint64
	Sum            uint32
}

// A mark is followed by its own checksum.
const markBody, markSize = 24, 28

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (m mark) appendTo(dst []byte) []byte {
	order := binary.LittleEndian
	dst = order.AppendUint32(order.AppendUint64(order.AppendUint64(order.AppendUint32(dst, witnessVersion), m.Number), m.Length), m.Sum)
	return order.AppendUint32(dst, crc32.Checksum(dst[len(dst)-markBody:], castagnoli))
}

// readMarks leaves those zero that were never written, or are damaged.
func readMarks(disk vfs.FS, dir string) (marks [len(logNames)]mark, damaged bool, err error) {
	file, err := disk.Open(disk.PathJoin(dir, witnessFile))
	if errors.Is(err, fs.ErrNotExist) {
		return marks, false, nil
	} else if err != nil {
		return marks, false, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	var content [len(logNames) * markSize]byte
	if _, err := file.ReadAt(content[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return marks, false, err
	}
	for kind := range marks {
		raw := content[kind*markSize:][:markSize]
		if binary.LittleEndian.Uint32(raw[markBody:]) != crc32.Checksum(raw[:markBody], castagnoli) {
			damaged = damaged || bytes.Count(raw, []byte{0}) < markSize
			continue
		}
		_, err = binary.Decode(raw, binary.LittleEndian, &marks[kind])
		if err = errors.Join(err, wire.CheckVersion(uint64(marks[kind].Version), witnessVersion)); err != nil {
			return marks, damaged, err
		}
	}
	return marks, damaged, nil
}

// DamageError is what is wrong with one file.
type DamageError struct {
	Path  string
	Cause error
}

func (d DamageError) Error() string { return d.Path + ": " + d.Cause.Error() }

func (d DamageError) Unwrap() error { return d.Cause }

// CheckWitness finds damage that a start mends by itself.
func CheckWitness(disk vfs.FS, dir string) []DamageError {
	if _, damaged, _ := readMarks(disk, dir); damaged { // CheckLogs reports an error
		return []DamageError{{disk.PathJoin(dir, witnessFile), wire.Corrupt("it fails its checksum; a start writes it anew")}}
	}
	return nil
}

// CheckLogs tests that the store's log and manifest have all that was synced, and that Pebble will find them.
func CheckLogs(disk vfs.FS, dir string) (damage []DamageError) {
	marks, _, err := readMarks(disk, dir)
	if err != nil {
		return []DamageError{{disk.PathJoin(dir, witnessFile), err}}
	}
	store := disk.PathJoin(dir, StoreFolder)
	if err := checkMarker(disk, store); err != nil {
		damage = append(damage, DamageError{store, err})
	}
	for kind, m := range marks {
		if m.Length == 0 {
			continue
		}
		path := disk.PathJoin(store, fmt.Sprintf(logNames[kind], m.Number))
		if err := m.check(disk, path); err != nil {
			damage = append(damage, DamageError{path, err})
		}
	}
	return damage
}

// checkMarker finds a store that has lost the name of its manifest. Pebble would take it for a new one, and delete its data.
func checkMarker(disk vfs.FS, store string) error {
	names, err := disk.List(store)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, ".log") || strings.HasSuffix(name, ".sst") }) {
		return nil
	}
	found, err := pebble.Peek(store, disk)
	if err == nil && !found.Exists {
		return wire.Corrupt("the empty file marker.manifest.*, whose name says which manifest is in use, is missing")
	}
	return err
}

func (m mark) check(disk vfs.FS, path string) (err error) {
	file, err := disk.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	sum := crc32.New(castagnoli)
	n, err := io.Copy(sum, io.LimitReader(file, int64(m.Length)))
	if err == nil && (n < int64(m.Length) || sum.Sum32() != m.Sum) {
		return wire.Corrupt("its first %d bytes are not those that were synced, so commits may be lost", m.Length)
	}
	return err
}

// parseLogName returns a kind of -1 for any other file.
func parseLogName(name string) (kind int, number uint64) {
	for kind, scanned := range [len(logNames)]string{"%d.log", "MANIFEST-%d"} {
		if _, err := fmt.Sscanf(name, scanned, &number); err == nil && name == fmt.Sprintf(logNames[kind], number) {
			return kind, number
		}
	}
	return -1, 0
}

type witness struct {
	// syncing is held through a sync, and taken before mu.
	syncing, mu sync.Mutex
	// file is nil once it is closed, which takes both locks.
	file    vfs.File
	marks   [len(logNames)]mark
	encoded []byte
	// timer is set while a sync is due.
	timer *time.Timer
}

func openWitness(g *Guard) (*witness, error) {
	disk := insistentFS{g.fs, g}
	file, err := disk.OpenReadWrite(disk.PathJoin(g.dir, witnessFile), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	marks, _, err := readMarks(g.fs, g.dir)
	w := &witness{file: file}
	for kind := 0; kind < len(marks) && err == nil; kind++ {
		err = w.note(kind, marks[kind])
	}
	if err = errors.Join(err, SyncDir(disk, g.dir)); err != nil {
		return nil, errors.Join(err, w.close())
	}
	return w, nil
}

// SyncDir makes the names in a folder durable.
func SyncDir(disk vfs.FS, dir string) error {
	handle, err := disk.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}

func (w *witness) note(kind int, m mark) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.noteLocked(kind, m)
}

// forget makes sure that no mark on disk has a log that is about to go.
func (w *witness) forget(name string) (err error) {
	kind, number := parseLogName(name)
	if kind < 0 {
		return nil
	}
	w.mu.Lock()
	if w.marks[kind].Number == number {
		err = w.noteLocked(kind, mark{})
	}
	w.mu.Unlock()
	w.sync()
	return err
}

func (w *witness) noteLocked(kind int, m mark) error {
	if w.marks[kind] = m; w.timer == nil {
		w.timer = time.AfterFunc(witnessLag, w.sync)
	}
	w.encoded = m.appendTo(w.encoded[:0])
	_, err := w.file.WriteAt(w.encoded, int64(kind*markSize))
	return err
}

// sync keeps no commit waiting.
func (w *witness) sync() {
	w.syncing.Lock()
	defer w.syncing.Unlock()
	w.mu.Lock()
	due := w.timer
	w.timer = nil
	w.mu.Unlock()
	if due != nil && w.file != nil {
		due.Stop()
		_ = w.file.SyncData() // it succeeds or halts
	}
}

func (w *witness) close() error {
	w.syncing.Lock()
	defer w.syncing.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
	}
	file := w.file
	w.file = nil
	return errors.Join(file.SyncData(), file.Close())
}

// witnessedFS tells a witness of each sync of a log.
type witnessedFS struct {
	vfs.FS
	witness *witness
}

func (fs witnessedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(name, category)
	if err != nil {
		return nil, err
	}
	return fs.watch(name, file)
}

func (fs witnessedFS) ReuseForWrite(oldName, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := fs.witness.forget(fs.PathBase(oldName)); err != nil {
		return nil, err
	}
	file, err := fs.FS.ReuseForWrite(oldName, name, category)
	if err != nil {
		return nil, err
	}
	return fs.watch(name, file)
}

func (fs witnessedFS) Remove(name string) error {
	if err := fs.witness.forget(fs.PathBase(name)); err != nil {
		return err
	}
	return fs.FS.Remove(name)
}

// watch makes the name of a log durable before any mark has it.
func (fs witnessedFS) watch(name string, file vfs.File) (vfs.File, error) {
	kind, number := parseLogName(fs.PathBase(name))
	if kind < 0 {
		return file, nil
	}
	if err := SyncDir(fs.FS, fs.PathDir(name)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &witnessedFile{File: file, witness: fs.witness, kind: kind, written: mark{Number: number}}, nil
}

// witnessedFile is written from its start, in order, and synced by the one who writes it.
type witnessedFile struct {
	vfs.File
	witness *witness
	kind    int
	written mark
}

func (f *witnessedFile) Write(data []byte) (int, error) {
	// The sum comes first, since a file may change the bytes that it is given.
	f.written.Sum = crc32.Update(f.written.Sum, castagnoli, data)
	f.written.Length += uint64(len(data))
	return f.File.Write(data)
}

func (f *witnessedFile) Sync() error { return f.noted(f.File.Sync()) }

func (f *witnessedFile) SyncData() error { return f.noted(f.File.SyncData()) }

func (f *witnessedFile) noted(err error) error {
	if err != nil {
		return err
	}
	return f.witness.note(f.kind, f.written)
}
