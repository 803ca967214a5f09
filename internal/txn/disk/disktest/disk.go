// Package disktest is a file system in memory that fails as real ones do, for tests.
package disktest

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Fault is something that befalls a disk, or the process that uses it.
type Fault string

const (
	// PowerLoss keeps any of the unsynced sectors of each file, and the first so many unsynced changes of each folder.
	PowerLoss Fault = "power loss"
	// Kill ends the process, and leaves what it has not synced for a later power loss.
	Kill Fault = "kill"
	// FailedSync fails the next sync. What a file had waiting stays readable, but no later sync writes it.
	FailedSync Fault = "failed sync"
	// Full leaves hardly any room, until Free is called or one file has been refused a few times.
	Full Fault = "full disk"
	// Flooded is Full, and another process takes all the room that is freed.
	Flooded Fault = "flooded disk"
)

const (
	sectorSize = 512
	totalBytes = 4 << 20
	unlimited  = math.MaxInt32
	// patience is how often in a row a file is refused before somebody makes room.
	patience = 4
)

// Disk is a vfs.FS as one process sees it. Once that has ended it goes on without faults, so that the process
// can be shut down, and the next one gets its Survivor.
type Disk struct {
	vfs.FS // for paths

	mu     sync.Mutex
	random *rand.Rand
	root   *inode
	// room is the bytes that are left.
	room             int64
	flooded, badSync bool
	// due strikes at the change that takes countdown to 0.
	due       Fault
	countdown int
	survivor  *Disk
	failures  int
	log       func(event string)
}

// New returns an empty disk, which tells log of each fault.
func New(seed uint64, log func(event string)) *Disk {
	return &Disk{FS: vfs.NewMem(), random: rand.New(rand.NewPCG(seed, 0)), root: newFolder(), room: unlimited, log: log}
}

// Schedule has a fault strike just before the given change from now, counted from 1, unless another is due.
func (d *Disk) Schedule(fault Fault, change int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.countdown <= 0 {
		d.due, d.countdown = fault, change
	}
}

// Strike has a fault strike now.
func (d *Disk) Strike(fault Fault) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.strike(fault, "now")
}

// Free makes room, and calls off the faults that are due.
func (d *Disk) Free() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.room, d.flooded, d.badSync, d.countdown = unlimited, false, false, 0
}

// Survivor returns nil until a power loss or a kill.
func (d *Disk) Survivor() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.survivor
}

// Failures counts the calls that have failed, and one more while the disk is full.
func (d *Disk) Failures() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.room < totalBytes {
		return d.failures + 1
	}
	return d.failures
}

// changing comes before each change.
func (d *Disk) changing(operation, path string) {
	if d.countdown--; d.countdown == 0 {
		d.strike(d.due, "before "+operation+" "+path)
	}
}

func (d *Disk) strike(fault Fault, when string) {
	if d.survivor != nil {
		return
	}
	d.log(fmt.Sprint(fault, " ", when))
	switch fault {
	case FailedSync:
		d.badSync = true
	case Full, Flooded:
		d.room, d.flooded = d.random.Int64N(1<<d.random.IntN(14)), fault == Flooded
	default:
		next := New(d.random.Uint64(), d.log)
		if next.root = d.root.clone(); fault == PowerLoss {
			next.root.losePower(d.random, []int{0, 50, 90, 100}[d.random.IntN(4)])
		}
		if d.room < totalBytes { // the files that have no name are freed
			next.room = min(d.room+totalBytes/8, totalBytes-1)
		}
		d.survivor, d.room, d.flooded, d.badSync = next, unlimited, false, false
	}
}

// allot lets a file take a size, and returns how much of that it got.
func (d *Disk) allot(file *inode, size int64) (int64, error) {
	wanted := max(size-file.allotted, 0)
	got := min(wanted, d.room)
	if d.room, file.allotted = d.room-got, file.allotted+got; got == wanted {
		file.refusals = 0
		return size, nil
	}
	d.failures++
	if file.refusals++; file.refusals >= patience {
		d.log("somebody makes room")
		d.room, d.flooded = unlimited, false
	}
	return file.allotted, syscall.ENOSPC
}

// release gives up a name or a handle of a file.
func (d *Disk) release(file *inode) {
	if file.holders--; file.holders == 0 && !d.flooded {
		d.room += file.allotted
	}
}

// GetDiskUsage implements vfs.FS.
func (d *Disk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	room := uint64(min(d.room, totalBytes))
	return vfs.DiskUsage{AvailBytes: room, TotalBytes: totalBytes, UsedBytes: totalBytes - room}, nil
}

// Files returns the bytes of each file by its path. A change to them is damage that the disk does not notice.
func (d *Disk) Files() map[string][]byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	files := make(map[string][]byte)
	var visit func(path string, folder *inode)
	visit = func(path string, folder *inode) {
		for name, child := range folder.entries {
			if child.entries != nil {
				visit(path+name+"/", child)
			} else {
				files[path+name] = child.data
			}
		}
	}
	visit("", d.root)
	return files
}

// inode is a file or, if it has entries, a folder.
type inode struct {
	data, durable []byte
	dirty         map[int]bool // by sector
	allotted      int64
	// holders counts its names and handles.
	holders, refusals int

	entries, durableEntries map[string]*inode
	// edits lead from the durable entries to the others.
	edits []edit
}

// edit takes one name from a folder and gives it another. Either may be empty.
type edit struct {
	removed, added string
	child          *inode
}

func newFolder() *inode {
	return &inode{entries: map[string]*inode{}, durableEntries: map[string]*inode{}}
}

func (e edit) applyTo(entries map[string]*inode) {
	if delete(entries, e.removed); e.added != "" {
		entries[e.added] = e.child
	}
}

func (n *inode) clone() *inode { return n.cloneOnce(map[*inode]*inode{}) }

func (n *inode) cloneOnce(clones map[*inode]*inode) *inode {
	if n == nil || clones[n] != nil {
		return clones[n]
	}
	c := &inode{
		data: slices.Clone(n.data), durable: slices.Clone(n.durable), dirty: maps.Clone(n.dirty), allotted: n.allotted, holders: 1,
		entries: maps.Clone(n.entries), durableEntries: maps.Clone(n.durableEntries), edits: slices.Clone(n.edits),
	}
	clones[n] = c
	for _, entries := range []map[string]*inode{c.entries, c.durableEntries} {
		for name, child := range entries {
			entries[name] = child.cloneOnce(clones)
		}
	}
	for i := range c.edits {
		c.edits[i].child = c.edits[i].child.cloneOnce(clones)
	}
	return c
}

// losePower keeps each unsynced sector with a chance in percent.
func (n *inode) losePower(random *rand.Rand, chance int) {
	if n.entries != nil {
		if chance < 100 {
			n.edits = n.edits[:random.IntN(len(n.edits)+1)*min(chance, 1)]
		}
		n.sync()
		n.entries = maps.Clone(n.durableEntries)
		for _, name := range slices.Sorted(maps.Keys(n.entries)) {
			n.entries[name].losePower(random, chance)
		}
		return
	}
	if grown := len(n.data) - len(n.durable); random.IntN(100) >= chance {
		n.data = n.data[:len(n.durable)+random.IntN(grown+1)*min(chance, 1)]
	}
	for _, sector := range slices.Sorted(maps.Keys(n.dirty)) {
		if random.IntN(100) >= chance {
			delete(n.dirty, sector)
		}
	}
	n.sync()
	n.data = slices.Clone(n.durable)
}

func (n *inode) sync() {
	for _, e := range n.edits {
		e.applyTo(n.durableEntries)
	}
	n.edits, n.durable = nil, append(n.durable, make([]byte, len(n.data)-len(n.durable))...)
	for sector := range n.dirty {
		if start := sector * sectorSize; start < len(n.data) {
			copy(n.durable[start:], n.data[start:min(start+sectorSize, len(n.data))])
		}
	}
	clear(n.dirty)
}
