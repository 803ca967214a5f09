package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	meta "github.com/parquet-go/parquet-go/format"

	"tidemark/internal/format/columnar"
	"tidemark/internal/vector"
)

const (
	// A page's header is short, unless it has the least and the greatest of some long strings.
	usualHeaderBytes = 512
	maxHeaderBytes   = 16 << 20
	// uncountedBytes allows for old writers, which leave the dictionary's header out of a chunk's size.
	uncountedBytes = 100
)

var codecs = map[meta.CompressionCodec]*columnar.Codec{
	meta.Uncompressed: nil, meta.Snappy: columnar.Snappy, meta.Gzip: columnar.Gzip, meta.Zstd: columnar.Zstd,
	meta.Lz4: columnar.LZ4Hadoop, meta.Lz4Raw: columnar.LZ4Block,
}

// cursor reads a column's pages, and holds one at a time.
type cursor struct {
	*file
	*leaf
	codec *columnar.Codec
	// page is where the current page starts in the file, and following where the next does. None passes end.
	page, following, end int64
	// chunkRows is the number of rows in later pages, and pageRows what is left of this one. In a nested column they count entries.
	chunkRows int64
	pageRows  int

	stored, expanded columnar.Buffer
	entries          columnar.DictionaryBuilder
	dictionary       *columnar.Dictionary

	repetitions, levels hybrid
	pageValues
}

func (c *cursor) Start(group *columnar.Group[[]columnChunk]) error {
	chunk := &group.Layout[c.chunk]
	if err := c.startChunk(chunk); err != nil || chunk.Pages.Values == group.Rows {
		return err
	}
	return fmt.Errorf("it claims %d values for %d rows", chunk.Pages.Values, group.Rows)
}

func (c *cursor) startChunk(chunk *columnChunk) error {
	codec, known := codecs[chunk.Pages.Codec]
	switch {
	case chunk.OtherFile != "" || chunk.Encrypted != nil:
		return errors.New("it is encrypted, or lies in another file")
	case !known:
		return fmt.Errorf("the codec %s is not supported; use snappy, gzip, zstd, lz4 or none", chunk.Pages.Codec)
	}
	extent := c.extentOf(&chunk.Pages)
	c.codec, c.dictionary, c.following, c.end = codec, nil, extent.Start, extent.End
	c.chunkRows, c.pageRows = chunk.Pages.Values, 0
	return nil
}

func (c *cursor) Read(rows int, values *columnar.Values) error {
	for row := 0; row < rows; {
		n := min(rows-row, c.pageRows)
		var err error
		if n == 0 {
			err = c.nextPage(0)
		} else {
			err = c.readRows(row, n, values)
		}
		if err != nil {
			return fmt.Errorf("the page at byte %d: %w", c.page, err)
		}
		row += n
	}
	return nil
}

func (c *cursor) readRows(row, n int, values *columnar.Values) (err error) {
	c.pageRows -= n
	present := n
	if c.deepest.definition > 0 {
		if present, err = c.readNulls(values.Nulls, row, n); err != nil || present == 0 {
			return err
		}
	}
	if values.Wanted != nil && c.encoding == meta.Plain && c.width == 0 && c.Type.Kind.IsString() {
		return c.readWantedStrings(row, n, values)
	}
	return c.readValues(present, values)
}

// readNulls marks the NULLs among n rows, and returns the number of the others.
func (c *cursor) readNulls(nulls vector.Mask, row, n int) (int, error) {
	if c.levels.skipRun(1, n) {
		return n, nil
	}
	c.codes = vector.Resize(c.codes, n)
	if err := c.levels.read(c.codes); err != nil {
		return 0, err
	}
	for i, level := range c.codes {
		null := uint64(^level & 1)
		nulls[(row+i)>>6] |= null << ((row + i) & 63)
		n -= int(null)
	}
	return n, nil
}

// nextPage leaves the values of a page unread if it has no more than the rows that are to be skipped.
func (c *cursor) nextPage(skipping int64) error {
	c.page = c.following
	var header meta.PageHeader
	start, err := c.readHeader(&header)
	if err != nil {
		return err
	}
	if rows := max(header.DataPageHeader.V.NumValues, header.DataPageHeaderV2.V.NumValues); rows > 0 && int64(rows) <= skipping {
		return c.claimRows(rows)
	}
	stored, err := c.load(start, c.following-start)
	if err != nil {
		return err
	}
	if header.CRC != 0 && crc32.ChecksumIEEE(stored) != uint32(header.CRC) {
		return errors.New("its checksum is wrong")
	}
	size := int64(header.UncompressedPageSize)
	switch {
	case header.Type == meta.DictionaryPage && header.DictionaryPageHeader.Valid:
		return c.readDictionary(&header.DictionaryPageHeader.V, stored, size)
	case header.Type == meta.DataPage && header.DataPageHeader.Valid:
		return c.startPage(&header.DataPageHeader.V, stored, size)
	case header.Type == meta.DataPageV2 && header.DataPageHeaderV2.Valid:
		return c.startPageV2(&header.DataPageHeaderV2.V, stored, size)
	case header.Type == meta.IndexPage:
		return nil
	}
	return errors.New("its header is malformed")
}

// readHeader returns where the rest of the page starts.
func (c *cursor) readHeader(header *meta.PageHeader) (int64, error) {
	if c.page < 0 || c.page >= c.end {
		return 0, errors.New("it lies outside its column")
	}
	rest := c.end - c.page
	var length int
	for guess := int64(usualHeaderBytes); length == 0; guess *= 8 {
		encoded, err := c.load(c.page, min(guess, rest))
		if err != nil {
			return 0, err
		}
		length, err = decodeThrift(encoded, header, c.account)
		if err != nil && (!errors.Is(err, columnar.ErrCutOff) || guess >= min(rest, maxHeaderBytes)) {
			return 0, fmt.Errorf("its header: %w", err)
		}
	}
	size := int64(header.CompressedPageSize)
	if err := columnar.CheckSize("it", size, columnar.MaxPieceBytes); err != nil {
		return 0, err
	}
	if size > rest-int64(length) {
		return 0, fmt.Errorf("it claims %d bytes, which pass the end of its column", size)
	}
	c.following = c.page + int64(length) + size
	return c.page + int64(length), nil
}

func (c *cursor) load(offset, size int64) ([]byte, error) {
	data, err := c.stored.Resize(c.account, int(size))
	if err != nil {
		return nil, err
	}
	return data, columnar.ReadAt(c.data, data, offset)
}

func (c *cursor) expand(stored []byte, size int64) ([]byte, error) {
	if c.codec == nil {
		return stored, nil
	}
	return c.codec.ExpandTo(&c.expanded, c.account, stored, size)
}

func (c *cursor) readDictionary(header *meta.DictionaryPageHeader, stored []byte, size int64) error {
	if c.dictionary != nil {
		return errors.New("it is a second dictionary")
	}
	if header.Encoding != meta.Plain && header.Encoding != oldDictionary {
		return c.errEncoding(header.Encoding)
	}
	data, err := c.expand(stored, size)
	if err != nil {
		return err
	}
	count := int(header.NumValues)
	if count > 8*len(data) {
		return columnar.ErrCutOff
	}
	c.entries.Restart(c.account)
	if err := c.entries.Expect(int64(count)); err != nil {
		return err
	}
	if c.isString() {
		if err := c.entries.Values.Room(len(data)); err != nil {
			return err
		}
	}
	c.startValues(meta.Plain, data)
	if err := c.readValues(count, &c.entries.Values); err != nil {
		return err
	}
	c.dictionary = c.entries.Build(&c.Column)
	return nil
}

func (c *cursor) startPage(header *meta.DataPageHeader, stored []byte, size int64) error {
	data, err := c.expand(stored, size)
	if err != nil {
		return err
	}
	if c.repetitions, data, err = cutLevels(data, header.RepetitionLevelEncoding, c.deepest.repetition); err != nil {
		return err
	}
	if c.levels, data, err = cutLevels(data, header.DefinitionLevelEncoding, c.deepest.definition); err != nil {
		return err
	}
	c.startValues(header.Encoding, data)
	return c.claimRows(header.NumValues)
}

func cutLevels(data []byte, encoding meta.Encoding, greatest uint32) (levels hybrid, rest []byte, err error) {
	if greatest == 0 {
		return levels, data, nil
	}
	if encoding != meta.RLE {
		return levels, nil, fmt.Errorf("NULLs in the encoding %s are not supported", encoding)
	}
	data, rest, err = cutSized(data)
	return levelsIn(data, greatest), rest, err
}

func (c *cursor) startPageV2(header *meta.DataPageHeaderV2, stored []byte, size int64) (err error) {
	start, length := int(header.RepetitionLevelsByteLength), int(header.DefinitionLevelsByteLength)
	if start < 0 || length < 0 || start+length > len(stored) {
		return columnar.ErrCutOff
	}
	c.repetitions, c.levels = levelsIn(stored[:start], c.deepest.repetition), levelsIn(stored[start:start+length], c.deepest.definition)
	data := stored[start+length:]
	if compressed, said := header.IsCompressed.Get(); compressed || !said {
		if data, err = c.expand(data, size-int64(start+length)); err != nil {
			return err
		}
	}
	c.startValues(header.Encoding, data)
	return c.claimRows(header.NumValues)
}

func (c *cursor) claimRows(rows int32) error {
	if rows < 0 || int64(rows) > c.chunkRows {
		return fmt.Errorf("it claims %d rows, and the row group has %d left", rows, c.chunkRows)
	}
	c.pageRows = int(rows)
	c.chunkRows -= int64(rows)
	return nil
}

// cutSized splits off bytes that follow their length.
func cutSized(data []byte) (sized, rest []byte, err error) {
	if len(data) < 4 {
		return nil, nil, columnar.ErrCutOff
	}
	return cut(data[4:], int(binary.LittleEndian.Uint32(data)))
}

func cut(data []byte, n int) (first, rest []byte, err error) {
	if n < 0 || n > len(data) {
		return nil, nil, columnar.ErrCutOff
	}
	return data[:n], data[n:], nil
}
