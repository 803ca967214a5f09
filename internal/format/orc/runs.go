package orc

import (
	"cmp"
	"encoding/binary"
	"errors"

	"tidemark/internal/format/columnar"
)

const (
	maxRunValues = 512
	// maxRunBytes is more than the longest run takes, with its header and patches.
	maxRunBytes = 9 * maxRunValues
	// minRepeat is the length of a run of repeats whose header says 0.
	minRepeat = 3
)

var errRun = errors.New("a run of integers is malformed")

// runForm is how a stream encodes integers.
type runForm uint8

const (
	byteRuns runForm = iota // of signed bytes
	runsV1
	runsV2
)

// runs reads a stream of integers, a run at a time.
type runs struct {
	stream
	form   runForm
	signed bool
	// pending is the rest of the current run, in values.
	pending []int64
	values  [maxRunValues]int64
}

func (r *runs) start(f *file, place extent, form runForm, signed bool) {
	r.stream.start(f, place)
	r.form, r.signed, r.pending = form, signed, nil
}

func (r *runs) read(dst []int64) error {
	for len(dst) > 0 {
		if len(r.pending) == 0 {
			if err := r.nextRun(); err != nil {
				return err
			}
		}
		n := copy(dst, r.pending)
		dst, r.pending = dst[n:], r.pending[n:]
	}
	return nil
}

func (r *runs) nextRun() error {
	data, err := r.peek(maxRunBytes)
	if err != nil {
		return err
	}
	in := runInput{data: data, signed: r.signed}
	switch r.form {
	case byteRuns:
		r.pending = in.byteRun(r.values[:])
	case runsV1:
		r.pending = in.runV1(r.values[:])
	default:
		r.pending = in.runV2(r.values[:])
	}
	if in.err != nil {
		return r.at(in.err)
	}
	r.skip(len(data) - len(in.data))
	return nil
}

// runInput decodes one run into the start of a list. After a fault it gives arbitrary values.
type runInput struct {
	data   []byte // padded
	signed bool
	err    error
}

func (in *runInput) byte() int {
	if len(in.data) == 0 {
		in.err = columnar.ErrCutOff
		return 0
	}
	first := in.data[0]
	in.data = in.data[1:]
	return int(first)
}

func (in *runInput) varint() uint64 {
	value, n := binary.Uvarint(in.data)
	if n <= 0 {
		in.err = cmp.Or(in.err, errRun)
		return 0
	}
	in.data = in.data[n:]
	return value
}

func (in *runInput) bigEndian(bytes int) (value uint64) {
	for range bytes {
		value = value<<8 | uint64(in.byte())
	}
	return value
}

func unzigzag(value uint64) int64 { return int64(value>>1) ^ -int64(value&1) }

func (in *runInput) integer(stored uint64) int64 {
	if in.signed {
		return unzigzag(stored)
	}
	return int64(stored)
}

func progression(dst []int64, first, step int64) []int64 {
	for i := range dst {
		dst[i] = first
		first += step
	}
	return dst
}

func (in *runInput) byteRun(dst []int64) []int64 {
	header := int(int8(in.byte()))
	if header >= 0 {
		return progression(dst[:header+minRepeat], int64(int8(in.byte())), 0)
	}
	for i := range -header {
		dst[i] = int64(int8(in.byte()))
	}
	return dst[:-header]
}

func (in *runInput) runV1(dst []int64) []int64 {
	header := int(int8(in.byte()))
	if header >= 0 {
		step := int64(int8(in.byte()))
		return progression(dst[:header+minRepeat], in.integer(in.varint()), step)
	}
	for i := range -header {
		dst[i] = in.integer(in.varint())
	}
	return dst[:-header]
}

// widths are the numbers of bits that five bits of a header stand for.
var widths = [32]int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28, 30, 32, 40, 48, 56, 64}

// The kinds of runs in version 2.
const (
	shortRepeat = iota
	direct
	patchedBase
)

func (in *runInput) runV2(dst []int64) []int64 {
	header := in.byte()
	if header>>6 == shortRepeat {
		return progression(dst[:header&7+minRepeat], in.integer(in.bigEndian(header>>3+1)), 0)
	}
	widthCode, dst := header>>1&31, dst[:(header&1<<8|in.byte())+1]
	switch header >> 6 {
	case direct:
		in.unpack(dst, widths[widthCode])
		for i := 0; in.signed && i < len(dst); i++ {
			dst[i] = unzigzag(uint64(dst[i]))
		}
	case patchedBase:
		in.patchedRun(dst, widths[widthCode])
	default:
		in.deltaRun(dst, widthCode)
	}
	return dst
}

// unpack reads values of a given width, most significant bit first, up to a whole byte.
func (in *runInput) unpack(dst []int64, bits int) {
	size := (len(dst)*bits + 7) / 8
	if size > len(in.data) {
		in.err = columnar.ErrCutOff
		return
	}
	src := in.data[:size+8]
	for i := range dst { // a width over 32 is whole bytes, so one word always holds a value
		dst[i] = int64(binary.BigEndian.Uint64(src[i*bits>>3:]) << (i * bits & 7) >> ((64 - bits) & 63))
	}
	in.data = in.data[size:]
}

// patchedRun reads offsets from a base, of which a few have their high bits in a list after them.
func (in *runInput) patchedRun(dst []int64, bits int) {
	third, fourth := in.byte(), in.byte()
	baseBytes, patchBits, gapBits := third>>5+1, widths[third&31], fourth>>5+1
	sign := uint64(1) << (8*baseBytes - 1)
	stored := in.bigEndian(baseBytes)
	base := int64(stored &^ sign)
	if stored&sign != 0 {
		base = -base
	}
	in.unpack(dst, bits)
	var list [31]int64
	patches, code := list[:fourth&31], 0
	for ; widths[code] < patchBits+gapBits; code++ {
		if code == len(widths)-1 {
			in.err = errRun
			return
		}
	}
	in.unpack(patches, widths[code])
	at := uint64(0)
	for _, patch := range patches {
		if at += uint64(patch) >> patchBits; at >= uint64(len(dst)) {
			in.err = errRun
			return
		}
		dst[at] |= patch & (1<<patchBits - 1) << bits
	}
	for i := range dst {
		dst[i] += base
	}
}

// deltaRun reads a first value and a first step, whose sign all later steps share.
func (in *runInput) deltaRun(dst []int64, widthCode int) {
	first, step := in.integer(in.varint()), unzigzag(in.varint())
	if widthCode == 0 || len(dst) <= 2 {
		progression(dst, first, step)
		return
	}
	progression(dst[:2], first, step)
	in.unpack(dst[2:], widths[widthCode])
	sign := step>>63 | 1
	for i := 2; i < len(dst); i++ {
		dst[i] = dst[i-1] + sign*dst[i]
	}
}

// booleans reads bits from runs of bytes, most significant first.
type booleans struct {
	runs
	// The low left bits of current have not been read.
	current [1]int64
	left    int
}

func (b *booleans) start(f *file, place extent) {
	b.runs.start(f, place, byteRuns, true)
	b.left = 0
}

func (b *booleans) read(dst []int64) error {
	for i := range dst {
		if b.left == 0 {
			if err := b.runs.read(b.current[:]); err != nil {
				return err
			}
			b.left = 8
		}
		b.left--
		dst[i] = b.current[0] >> b.left & 1
	}
	return nil
}
