package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/google/uuid"
	meta "github.com/parquet-go/parquet-go/format"

	"tidemark/internal/format/columnar"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// oldDictionary is how many writers still label both a dictionary and its codes.
const oldDictionary = meta.PlainDictionary //nolint:staticcheck // it is deprecated only for writers

// pageValues is a place among the values of a page.
type pageValues struct {
	encoding meta.Encoding
	// rest has the capacity for columnar.Padding more.
	rest []byte
	// taken counts the values that have been read. A page of NULLs may have no bytes, so the
	// encoding's header is not read before the first value.
	taken int

	runs              hybrid
	numbers, prefixes delta
	// previous is the last string, with which the next shares a prefix.
	previous []byte

	codes           []uint32
	lengths, shared []int64
	joined          []byte
}

func (p *pageValues) startValues(encoding meta.Encoding, data []byte) {
	p.encoding, p.rest, p.taken, p.previous = encoding, data, 0, p.previous[:0]
}

func (l *leaf) isString() bool { return l.Type.Class() == types.Bytes && !l.uuid }

func (l *leaf) errEncoding(encoding meta.Encoding) error {
	return fmt.Errorf("the encoding %s is not supported for %s", encoding, l.physical)
}

// readValues reads n values that are not NULL.
func (c *cursor) readValues(n int, values *columnar.Values) (err error) {
	switch encoding, physical := c.encoding, c.physical; {
	case encoding == meta.Plain:
		err = c.readPlain(n, values)
	case encoding == meta.RLEDictionary || encoding == oldDictionary:
		err = c.readCoded(n, values)
	case encoding == meta.RLE && physical == meta.Boolean:
		err = c.readBooleanRuns(n, values)
	case encoding == meta.DeltaBinaryPacked && (physical == meta.Int32 || physical == meta.Int64):
		err = c.readDeltas(n, values)
	case encoding == meta.DeltaLengthByteArray && physical == meta.ByteArray,
		encoding == meta.DeltaByteArray && (physical == meta.ByteArray || physical == meta.FixedLenByteArray):
		err = c.readDeltaArrays(n, values)
	case encoding == meta.ByteStreamSplit && c.width > 0:
		err = c.readSplit(n, values)
	default:
		err = c.errEncoding(encoding)
	}
	c.taken += n
	return err
}

func (c *cursor) readPlain(n int, values *columnar.Values) (err error) {
	var data []byte
	switch {
	case c.physical == meta.Boolean:
		if c.taken+n > 8*len(c.rest) {
			return columnar.ErrCutOff
		}
		values.AppendBits(c.rest, c.taken, n)
	case c.width > 0:
		if data, c.rest, err = cut(c.rest, n*c.width); err == nil {
			err = c.appendFixed(data, values)
		}
	case c.isString():
		err = c.readPlainStrings(n, values)
	default:
		for ; n > 0 && err == nil; n-- {
			if data, c.rest, err = cutSized(c.rest); err == nil {
				err = c.appendArray(data, values)
			}
		}
	}
	return err
}

func (c *cursor) readPlainStrings(n int, values *columnar.Values) error {
	const block = 64 // a short string is copied as one fixed-size block, which is inlined
	if err := values.Room(0); err != nil {
		return err
	}
	ends := columnar.Extend(&values.Offsets, n)
	src, from, size := c.rest[:len(c.rest)+block], 0, len(c.rest)
	dst, to := values.Text[:cap(values.Text)], len(values.Text)
	for i := range ends {
		length := int(binary.LittleEndian.Uint32(src[from:]))
		if from += 4; from+length > size {
			return columnar.ErrCutOff
		}
		if to+length+columnar.Padding > len(dst) {
			values.Text = dst[:to]
			if err := values.Room(length); err != nil {
				return err
			}
			dst = values.Text[:cap(values.Text)]
		}
		if length <= block {
			moved := [block]byte(src[from:])
			*(*[block]byte)(dst[to:]) = moved
		} else {
			copy(dst[to:], src[from:from+length])
		}
		from, to = from+length, to+length
		ends[i] = uint32(to)
	}
	c.rest, values.Text = c.rest[from:], dst[:to]
	return nil
}

// readWantedStrings is readPlainStrings for the values of n rows from a given one, of which it copies only the wanted.
func (c *cursor) readWantedStrings(row, n int, values *columnar.Values) error {
	if err := values.Room(0); err != nil {
		return err
	}
	rest := c.rest
	for end := row + n; row < end; row++ {
		if values.Nulls.Has(row) {
			continue
		}
		if len(rest) < 4 {
			return columnar.ErrCutOff
		}
		size := 4 + int(binary.LittleEndian.Uint32(rest))
		if size > len(rest) {
			return columnar.ErrCutOff
		}
		if !values.Wanted.Has(row) {
			values.Offsets = append(values.Offsets, uint32(len(values.Text)))
		} else if err := values.AppendString(rest[4:size]); err != nil {
			return err
		}
		rest = rest[size:]
	}
	c.rest = rest
	return nil
}

// appendFixed adds plain values of the leaf's width.
func (l *leaf) appendFixed(data []byte, values *columnar.Values) error {
	switch {
	case l.Type.Class() == types.Floating:
		values.AppendFloats(data, l.width)
	case l.physical == meta.Int96:
		const julianDayOfEpoch = 2440588
		for ; len(data) > 0; data = data[l.width:] {
			nanoseconds, day := int64(binary.LittleEndian.Uint64(data)), int64(int32(binary.LittleEndian.Uint32(data[8:])))
			values.Ints = append(values.Ints, columnar.Microseconds((day-julianDayOfEpoch)*types.SecondsPerDay, nanoseconds))
		}
	case l.physical == meta.FixedLenByteArray:
		for ; len(data) > 0; data = data[l.width:] {
			if err := l.appendArray(data[:l.width], values); err != nil {
				return err
			}
		}
	default:
		values.AppendIntegers(data, l.width, !l.unsigned)
	}
	return nil
}

// appendArray adds the value that a byte array stands for.
func (l *leaf) appendArray(array []byte, values *columnar.Values) error {
	switch {
	case l.width > 0 && len(array) != l.width:
		return fmt.Errorf("a value has %d bytes in place of %d", len(array), l.width)
	case l.uuid:
		return values.AppendString([]byte(uuid.UUID(array).String()))
	case l.Type.Kind == types.Decimal:
		values.Wides = append(values.Wides, bigEndian(array))
	case l.Type.Kind == types.Float:
		values.AppendFloats(array, l.width)
	default:
		return values.AppendString(array)
	}
	return nil
}

// bigEndian reads two's complement. What passes 128 bits becomes a value that no DECIMAL holds.
func bigEndian(array []byte) types.Int128 {
	var value types.Int128
	if len(array) == 16 {
		return types.Int128{Hi: int64(binary.BigEndian.Uint64(array)), Lo: binary.BigEndian.Uint64(array[8:])}
	}
	if len(array) > 0 {
		value = types.Int128From(int64(int8(array[0])) >> 7)
	}
	for _, b := range array {
		if value.Hi<<8>>8 != value.Hi {
			return types.MaxInt128
		}
		value = types.Int128{Hi: value.Hi<<8 | int64(value.Lo>>56), Lo: value.Lo<<8 | uint64(b)}
	}
	return value
}

func (c *cursor) readCoded(n int, values *columnar.Values) error {
	if c.taken == 0 {
		if c.dictionary == nil {
			return errors.New("it refers to a dictionary, and there is none")
		}
		if len(c.rest) == 0 || c.rest[0] > 32 {
			return errors.New("its codes have no valid width")
		}
		c.runs = hybrid{data: c.rest[1:], bits: int(c.rest[0])}
	}
	c.codes = vector.Resize(c.codes, n)
	if err := c.runs.read(c.codes); err != nil {
		return err
	}
	return values.AppendCoded(c.dictionary, c.codes)
}

func (c *cursor) readBooleanRuns(n int, values *columnar.Values) error {
	if c.taken == 0 {
		data, _, err := cutSized(c.rest)
		if err != nil {
			return err
		}
		c.runs = hybrid{data: data, bits: 1}
	}
	c.codes = vector.Resize(c.codes, n)
	if err := c.runs.read(c.codes); err != nil {
		return err
	}
	for _, code := range c.codes {
		values.Ints = append(values.Ints, int64(code))
	}
	return nil
}

func (c *cursor) readDeltas(n int, values *columnar.Values) error {
	if c.taken == 0 {
		if err := c.numbers.start(c.rest); err != nil {
			return err
		}
	}
	ints := columnar.Extend(&values.Ints, n)
	if c.physical == meta.Int64 {
		return c.numbers.read(ints)
	}
	err := c.numbers.read32(ints)
	for i := 0; c.unsigned && i < n; i++ {
		ints[i] = int64(uint32(ints[i]))
	}
	return err
}

// readDeltaArrays reads byte arrays whose lengths come first, after those of their shared prefixes if any.
func (c *cursor) readDeltaArrays(n int, values *columnar.Values) (err error) {
	prefixed := c.encoding == meta.DeltaByteArray
	if c.taken == 0 && prefixed {
		c.rest, err = c.prefixes.startBefore(c.rest)
	}
	if c.taken == 0 && err == nil {
		c.rest, err = c.numbers.startBefore(c.rest)
	}
	if c.lengths = vector.Resize(c.lengths, n); err == nil {
		err = c.numbers.read32(c.lengths)
	}
	if c.shared = vector.Resize(c.shared, n); err == nil && prefixed {
		err = c.prefixes.read32(c.shared)
	}
	for i := 0; i < n && err == nil; i++ {
		var array []byte
		if array, c.rest, err = cut(c.rest, int(c.lengths[i])); err != nil {
			break
		}
		if prefixed {
			if uint64(c.shared[i]) > uint64(len(c.previous)) {
				return errors.New("a value shares more bytes than the one before it has")
			}
			c.previous = append(c.previous[:c.shared[i]], array...)
			array = c.previous
		}
		err = c.appendArray(array, values)
	}
	return err
}

// readSplit reads values whose first bytes all come first, then all their second bytes, and so on.
func (c *cursor) readSplit(n int, values *columnar.Values) error {
	count := len(c.rest) / c.width
	if c.taken+n > count || len(c.rest)%c.width != 0 {
		return columnar.ErrCutOff
	}
	c.joined = vector.Resize(c.joined, n*c.width)
	for part := range c.width {
		for i, b := range c.rest[part*count+c.taken:][:n] {
			c.joined[i*c.width+part] = b
		}
	}
	return c.appendFixed(c.joined, values)
}
