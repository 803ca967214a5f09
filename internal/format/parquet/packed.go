package parquet

import (
	"encoding/binary"
	"errors"
	"math"

	"tidemark/internal/format/columnar"
	"tidemark/internal/vector/kernel"
)

// groupValues are packed together into whole bytes.
const groupValues = 8

// hybrid reads runs, each of which repeats one value or packs several. Its data is padded.
type hybrid struct {
	data []byte
	bits int
	// One of these counts what is left of the run.
	repeats, packed int
	value           uint32
	// group[groupAt:groupEnd] has been unpacked and not yet read.
	group             [groupValues]uint32
	groupAt, groupEnd int
}

func (h *hybrid) betweenRuns() bool {
	return h.repeats == 0 && h.packed == 0 && h.groupAt == h.groupEnd
}

func (h *hybrid) nextRun() error {
	header, n := binary.Uvarint(h.data)
	if n <= 0 || header > math.MaxUint32 {
		return columnar.ErrCutOff
	}
	count, data := int(header>>1), h.data[n:]
	switch size := (h.bits + 7) / 8; {
	case header&1 == 0 && size > len(data):
		return columnar.ErrCutOff
	case header&1 == 0:
		h.repeats, h.value, data = count, binary.LittleEndian.Uint32(data[:4])&uint32(1<<(8*size)-1), data[size:]
	case h.bits == 0:
		h.repeats, h.value = groupValues*count, 0
	default: // some writers leave out the end of the last run
		h.packed = min(groupValues*count, 8*len(data)/h.bits)
	}
	h.data = data
	return nil
}

// skipRun passes over the next n values if they are one run of a given value.
func (h *hybrid) skipRun(value uint32, n int) bool {
	if h.betweenRuns() && h.nextRun() != nil || h.repeats < n || h.value != value {
		return false
	}
	h.repeats -= n
	return true
}

func (h *hybrid) read(dst []uint32) error {
	for len(dst) > 0 {
		n := 0
		switch {
		case h.groupAt < h.groupEnd:
			n = copy(dst, h.group[h.groupAt:h.groupEnd])
			h.groupAt += n
		case h.repeats > 0:
			n = min(h.repeats, len(dst))
			for i := range dst[:n] {
				dst[i] = h.value
			}
			h.repeats -= n
		case h.packed >= groupValues && len(dst) >= groupValues:
			n = min(h.packed, len(dst)) &^ (groupValues - 1)
			h.unpack(dst[:n])
		case h.packed > 0:
			h.groupAt, h.groupEnd = 0, min(h.packed, groupValues)
			h.unpack(h.group[:h.groupEnd])
		default:
			if err := h.nextRun(); err != nil {
				return err
			}
		}
		dst = dst[n:]
	}
	return nil
}

func (h *hybrid) unpack(dst []uint32) {
	kernel.Unpack(dst, h.data, 0, h.bits)
	h.data = h.data[(len(dst)*h.bits+7)/8:]
	h.packed -= len(dst)
}

var errDeltaHeader = errors.New("its deltas have a malformed header")

// delta reads integers that are stored as differences, in blocks of miniblocks that each have a width.
// Its data is padded.
type delta struct {
	data                        []byte
	miniblocks, miniblockValues int
	// left counts the differences that are still packed.
	left int

	least  int64  // of the block's differences
	widths []byte // of its later miniblocks
	// The current miniblock has inMiniblock more values of bits each, in packed.
	packed            []byte
	bits, inMiniblock int

	// values[at:end] have been decoded and not yet read.
	values  [128]int64
	at, end int
}

func (d *delta) start(data []byte) error {
	var header [3]int
	for i := range header {
		value, n := binary.Uvarint(data)
		if n <= 0 || value > math.MaxInt32 {
			return errDeltaHeader
		}
		header[i], data = int(value), data[n:]
	}
	blockValues, miniblocks, count := header[0], header[1], header[2]
	first, n := binary.Varint(data)
	if n <= 0 || miniblocks == 0 || blockValues == 0 || blockValues%(miniblocks*groupValues) != 0 {
		return errDeltaHeader
	}
	*d = delta{data: data[n:], miniblocks: miniblocks, miniblockValues: blockValues / miniblocks, left: max(count-1, 0), end: min(count, 1)}
	d.values[0] = first
	return nil
}

// startBefore is start, and returns what follows the integers.
func (d *delta) startBefore(data []byte) ([]byte, error) {
	if err := d.start(data); err != nil {
		return nil, err
	}
	scout := *d
	for ; scout.left > 0; scout.left -= scout.inMiniblock {
		if err := scout.nextMiniblock(); err != nil {
			return nil, err
		}
	}
	return scout.data, nil
}

func (d *delta) nextMiniblock() (err error) {
	if len(d.widths) == 0 {
		var n int
		if d.least, n = binary.Varint(d.data); n <= 0 {
			return columnar.ErrCutOff
		}
		if d.widths, d.data, err = cut(d.data[n:], d.miniblocks); err != nil {
			return err
		}
	}
	d.bits, d.widths, d.inMiniblock = int(d.widths[0]), d.widths[1:], min(d.miniblockValues, d.left)
	if d.bits > 64 {
		return errDeltaHeader
	}
	if d.inMiniblock*d.bits > 8*len(d.data) {
		return columnar.ErrCutOff
	}
	d.packed, d.data, err = cut(d.data, min(d.miniblockValues*d.bits/8, len(d.data)))
	return err
}

func (d *delta) read(dst []int64) error {
	for len(dst) > 0 {
		if d.at == d.end {
			if err := d.decode(); err != nil {
				return err
			}
		}
		n := copy(dst, d.values[d.at:d.end])
		d.at, dst = d.at+n, dst[n:]
	}
	return nil
}

// read32 reads integers whose sums wrap at 32 bits.
func (d *delta) read32(dst []int64) error {
	err := d.read(dst)
	for i, value := range dst {
		dst[i] = int64(int32(value))
	}
	return err
}

func (d *delta) decode() error {
	if d.left == 0 {
		return columnar.ErrCutOff
	}
	if d.inMiniblock == 0 {
		if err := d.nextMiniblock(); err != nil {
			return err
		}
	}
	n, last := min(d.inMiniblock, len(d.values)), d.values[d.end-1]
	values := d.values[:n]
	unpackWords(columnar.Words(values), d.packed, d.bits)
	for i, difference := range values {
		last += d.least + difference
		values[i] = last
	}
	d.packed, d.inMiniblock, d.left, d.at, d.end = d.packed[n*d.bits/8:], d.inMiniblock-n, d.left-n, 0, n
	return nil
}

// unpackWords is kernel.Unpack for any width up to 64.
func unpackWords(dst []uint64, src []byte, bits int) {
	if bits > 0 && bits <= kernel.MaxPackedBits {
		kernel.Unpack(dst, src, 0, bits)
		return
	}
	src = src[:cap(src)]
	for i := range dst {
		at, shift := i*bits>>3, i*bits&7
		dst[i] = (binary.LittleEndian.Uint64(src[at:])>>shift | uint64(src[at+8])<<(64-shift)) & (1<<bits - 1)
	}
}
