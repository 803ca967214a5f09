package orc

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"tidemark/internal/format/columnar"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// cursor reads the streams of one column.
type cursor struct {
	file *file
	*column
	parts  []*cursor
	isPart bool
	// These mark the rows that are not NULL as a whole, and in this column. They are nil if all are.
	whole, present *booleans
	// Values are in one of these, by their kind.
	bits    booleans
	numbers runs
	raw     stream
	// extra has the lengths of strings, the scales of decimals or the nanoseconds of timestamps.
	extra runs

	entries    columnar.DictionaryBuilder
	dictionary *columnar.Dictionary
	// Seconds count from epoch, which is the start of 2015 on the writer's clock.
	clock columnar.Clock
	epoch int64

	scratch []int64
	codes   []uint32
}

func newCursor(f *file, column *column, isPart bool) *cursor {
	c := &cursor{file: f, column: column, isPart: isPart}
	for i := range column.parts {
		c.parts = append(c.parts, newCursor(f, &column.parts[i], true))
	}
	return c
}

func (c *cursor) Start(group *columnar.Group[*stripeLayout]) error {
	for _, part := range c.parts {
		if err := part.Start(group); err != nil {
			return err
		}
	}
	layout := &group.Layout.columns[c.number]
	streams, form := &layout.streams, runsV1
	if layout.encoding&withRunsV2 != 0 {
		form = runsV2
	}
	coded, isString := layout.encoding&withDictionary != 0, c.Type.Kind.IsString()
	if layout.encoding > withDictionary|withRunsV2 || coded && !isString {
		return fmt.Errorf("the encoding number %d is not supported for its type", layout.encoding)
	}
	if !c.isPart {
		c.whole = c.startPresence(c.whole, group.Layout.columns[0].streams[presentStream])
	}
	c.present = c.startPresence(c.present, streams[presentStream])
	c.dictionary = nil
	c.bits.start(c.file, streams[dataStream])
	c.raw.start(c.file, streams[dataStream])
	c.numbers.start(c.file, streams[dataStream], form, !coded)
	c.extra.start(c.file, streams[secondaryStream], form, c.kind == decimalKind)
	switch {
	case c.kind == byteKind:
		c.numbers.form = byteRuns
	case c.kind == timestampKind:
		return c.setZone(group.Layout.zone)
	case c.kind == instantKind:
		return c.setZone("")
	case isString || c.parts != nil:
		c.extra.start(c.file, streams[lengthStream], form, false)
	}
	if coded {
		c.raw.start(c.file, streams[dictionaryStream])
		return c.readDictionary(layout.entries, group.Rows)
	}
	return nil
}

func (c *cursor) startPresence(reused *booleans, place extent) *booleans {
	if place.length == 0 {
		return nil
	}
	if reused == nil {
		reused = new(booleans)
	}
	reused.start(c.file, place)
	return reused
}

func (c *cursor) setZone(name string) (err error) {
	zone := time.UTC
	if name = strings.TrimPrefix(name, "GMT"); name != "" && name != "0" { // Java calls an offset GMT+08:00
		if zone, err = types.LoadZone(name); err != nil {
			return fmt.Errorf("its writer is in an %w", err)
		}
	}
	c.clock, c.epoch = columnar.Clock{Zone: zone}, time.Date(2015, time.January, 1, 0, 0, 0, 0, zone).Unix()
	return nil
}

func (c *cursor) readDictionary(entries, rows int64) error {
	if entries > rows && !c.isPart {
		return fmt.Errorf("its dictionary claims %d entries for %d rows", entries, rows)
	}
	c.entries.Restart(c.file.account)
	if err := c.entries.Expect(entries); err != nil {
		return err
	}
	for left := int(entries); left > 0; left -= vector.BatchRows {
		if err := c.readStrings(min(left, vector.BatchRows), &c.entries.Values); err != nil {
			return fmt.Errorf("its dictionary: %w", err)
		}
	}
	c.dictionary = c.entries.Build(&c.Column)
	return nil
}

func (c *cursor) Read(rows int, values *columnar.Values) error {
	n, err := c.readNulls(rows, values.Nulls)
	if err == nil && c.parts != nil {
		return c.readNested(rows, n, values)
	}
	if err != nil || n == 0 {
		return err
	}
	switch c.kind {
	case booleanKind:
		return c.bits.read(columnar.Extend(&values.Ints, n))
	case byteKind, shortKind, intKind, longKind, dateKind:
		return c.numbers.read(columnar.Extend(&values.Ints, n))
	case floatKind, doubleKind:
		width := 4 << (c.kind - floatKind)
		data, err := c.raw.take(n * width)
		values.AppendFloats(data, width)
		return err
	case decimalKind:
		return c.readDecimals(columnar.Extend(&values.Wides, n))
	case timestampKind, instantKind:
		return c.readTimestamps(columnar.Extend(&values.Ints, n))
	}
	if c.dictionary != nil {
		return c.readCoded(n, values)
	}
	return c.readStrings(n, values)
}

// readNulls returns the number of the other rows.
func (c *cursor) readNulls(rows int, nulls vector.Mask) (int, error) {
	c.scratch = vector.Resize(c.scratch, rows)
	if c.whole != nil {
		if err := c.whole.read(c.scratch); err != nil {
			return 0, err
		}
		if slices.Contains(c.scratch, 0) {
			return 0, errors.New("a row is NULL as a whole")
		}
	}
	if c.present == nil {
		return rows, nil
	}
	err := c.present.read(c.scratch)
	for row, present := range c.scratch {
		nulls[row>>6] |= uint64(^present&1) << (row & 63)
	}
	return rows - nulls.Count(), err
}

func (c *cursor) readExtra(n int) ([]int64, error) {
	c.scratch = vector.Resize(c.scratch, n)
	return c.scratch, c.extra.read(c.scratch)
}

func (c *cursor) readCoded(n int, values *columnar.Values) error {
	c.scratch, c.codes = vector.Resize(c.scratch, n), vector.Resize(c.codes, n)
	if err := c.numbers.read(c.scratch); err != nil {
		return err
	}
	for i, code := range c.scratch {
		c.codes[i] = uint32(min(uint64(code), math.MaxUint32))
	}
	return values.AppendCoded(c.dictionary, c.codes)
}

func (c *cursor) readStrings(n int, values *columnar.Values) error {
	lengths, err := c.readExtra(n)
	if err != nil {
		return err
	}
	text, err := values.ExtendStrings(lengths)
	if err != nil {
		return err
	}
	if err := c.raw.read(text); err != nil || c.kind != charKind {
		return err
	}
	// A CHAR is stored with the spaces that fill it.
	values.Text = values.Text[:len(values.Text)-len(text)]
	ends := values.Offsets[len(values.Offsets)-n:]
	for i, length := range lengths {
		values.Text = append(values.Text, bytes.TrimRight(text[:length], " ")...)
		ends[i], text = uint32(len(values.Text)), text[length:]
	}
	return nil
}

// readDecimals makes a value that is too large into one that no DECIMAL holds.
func (c *cursor) readDecimals(dst []types.Int128) error {
	scales, err := c.readExtra(len(dst))
	if err != nil {
		return err
	}
	for i, scale := range scales {
		if dst[i], err = c.readWideVarint(); err != nil {
			return err
		}
		if scale == int64(c.Type.Scale) {
			continue
		}
		if scale < -types.MaxPrecision || scale > types.MaxPrecision {
			return fmt.Errorf("a decimal has the scale %d", scale)
		}
		var fits bool
		if dst[i], fits = types.Rescale(dst[i], int(c.Type.Scale)-int(scale), types.HalfAway); !fits {
			dst[i] = types.MaxInt128
		}
	}
	return nil
}

func (c *cursor) readWideVarint() (types.Int128, error) {
	const maxBytes, lastBits = 19, 2
	data, err := c.raw.peek(maxBytes)
	if err != nil {
		return types.Int128{}, err
	}
	var low, high uint64
	for i, b := range data {
		if i == maxBytes-1 && b>>lastBits != 0 {
			return types.Int128{}, c.raw.at(errors.New("a decimal has more than 128 bits"))
		}
		if bits, shift := uint64(b&0x7f), 7*i; shift < 64 {
			low, high = low|bits<<shift, bits>>(64-shift)
		} else {
			high |= bits << (shift - 64)
		}
		if b < 0x80 {
			c.raw.skip(i + 1)
			sign := -(low & 1)
			return types.Int128{Lo: (low>>1 | high<<63) ^ sign, Hi: int64(high>>1 ^ sign)}, nil
		}
	}
	return types.Int128{}, c.raw.at(columnar.ErrCutOff)
}

// nanosecondFactors restore the zeros that the low three bits of a stored fraction count.
var nanosecondFactors = [8]int64{1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

func (c *cursor) readTimestamps(dst []int64) error {
	fractions, err := c.readExtra(len(dst))
	if err != nil {
		return err
	}
	if err := c.numbers.read(dst); err != nil {
		return err
	}
	for i, fraction := range fractions {
		seconds, nanoseconds := dst[i]+c.epoch, fraction>>3*nanosecondFactors[fraction&7]
		if nanoseconds <= -1e9 || nanoseconds >= 1e9 {
			return c.extra.at(fmt.Errorf("a timestamp has %d nanoseconds", nanoseconds))
		}
		if seconds < 0 && nanoseconds >= 1e6 { // writers divide milliseconds by 1,000, rounding toward 1970
			seconds--
		}
		dst[i] = columnar.Microseconds(seconds, nanoseconds)
	}
	c.clock.Show(dst, types.MaxTimeScale)
	return nil
}
