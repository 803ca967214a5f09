package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"
)

const (
	// A page grows by whole rows, about pageStep entries at a time, until it has pageEntries or pageBytes.
	pageEntries, pageStep = 16 << 10, 64
	pageBytes             = 1 << 20
)

// Encoded is a row group, whose offsets count from its own start.
type Encoded struct {
	data []byte
	meta.RowGroup
}

// encoder makes pages of the first version, which every reader knows.
type encoder struct {
	codec      compress.Codec
	dictionary dictionary
	// data is the row group so far, and chunk describes its last column.
	data  []byte
	chunk meta.ColumnMetaData
	// body is a page before it is compressed, and part a piece of one.
	body, part []byte
}

// Encode empties the group. The result is valid until the next call.
func (g *Group) Encode() (*Encoded, error) {
	encoded := &Encoded{RowGroup: meta.RowGroup{NumRows: int64(g.rows)}}
	g.data, g.rows = g.data[:0], 0
	for i := range g.leaves {
		l := &g.leaves[i]
		if err := g.addChunk(l); err != nil {
			return nil, err
		}
		encoded.Columns = append(encoded.Columns, meta.ColumnChunk{MetaData: g.chunk})
		encoded.TotalByteSize += g.chunk.TotalUncompressedSize
		l.repetitions, l.definitions, l.plain, l.ends = l.repetitions[:0], l.definitions[:0], l.plain[:0], l.ends[:0]
	}
	encoded.data, encoded.TotalCompressedSize = g.data, int64(len(g.data))
	return encoded, nil
}

func (l *leafValues) count() int {
	if l.width > 0 {
		return len(l.plain) / l.width
	}
	return len(l.ends)
}

// start returns where plain has a value, which may be the one after the last.
func (l *leafValues) start(value int) int {
	if l.width > 0 || value == 0 {
		return value * l.width
	}
	return l.ends[value-1]
}

func (l *leafValues) value(i int) []byte { return l.plain[l.start(i):l.start(i+1)] }

// endPage returns the first entry and the first value after the page that starts with the given ones.
func (l *leafValues) endPage(entry, value int) (int, int) {
	lastEntry, lastByte, defined := min(entry+pageEntries, len(l.definitions)), l.start(value)+pageBytes, []byte{byte(l.deepest.definition)}
	for entry < lastEntry && l.start(value) < lastByte {
		end := min(entry+pageStep, lastEntry)
		for end < len(l.repetitions) && l.repetitions[end] > 0 {
			end++
		}
		entry, value = end, value+bytes.Count(l.definitions[entry:end], defined)
	}
	return entry, value
}

func (e *encoder) addChunk(l *leafValues) error {
	e.chunk = meta.ColumnMetaData{
		Type: l.physical, PathInSchema: l.path, Codec: e.codec.CompressionCodec(), NumValues: int64(len(l.definitions)),
		Encoding: []meta.Encoding{meta.Plain, meta.RLE}, Statistics: meta.Statistics{NullCount: int64(len(l.definitions) - l.count())},
	}
	distinct, encoding := l, meta.Plain
	if l.physical != meta.Boolean && e.dictionary.build(l) {
		distinct, encoding = &e.dictionary.entries, meta.RLEDictionary
		e.chunk.Encoding, e.chunk.DictionaryPageOffset = append(e.chunk.Encoding, encoding), int64(len(e.data))
		header := meta.DictionaryPageHeader{NumValues: int32(distinct.count()), Encoding: meta.Plain}
		if err := e.addPage(meta.PageHeader{Type: meta.DictionaryPage, DictionaryPageHeader: thrift.New(header)}, distinct.plain); err != nil {
			return err
		}
	}
	e.chunk.Statistics.MinValue, e.chunk.Statistics.MaxValue = distinct.bounds()
	e.chunk.DataPageOffset = int64(len(e.data))
	for entry, value := 0, 0; entry < len(l.definitions); {
		endEntry, endValue := l.endPage(entry, value)
		if err := e.addDataPage(l, encoding, span{entry, endEntry}, span{value, endValue}); err != nil {
			return err
		}
		entry, value = endEntry, endValue
	}
	return nil
}

type span struct{ from, to int }

func (e *encoder) addDataPage(l *leafValues, encoding meta.Encoding, entries, values span) (err error) {
	if e.body = e.body[:0]; l.deepest.repetition > 0 {
		if err := e.addLevels(l.repetitions[entries.from:entries.to], l.deepest.repetition); err != nil {
			return err
		}
	}
	if err := e.addLevels(l.definitions[entries.from:entries.to], l.deepest.definition); err != nil {
		return err
	}
	switch plain := l.plain[l.start(values.from):l.start(values.to)]; {
	case encoding == meta.RLEDictionary:
		if e.part, err = library.RLEDictionary.EncodeInt32(e.part, e.dictionary.codes[values.from:values.to]); err != nil {
			return err
		}
		e.body = append(e.body, e.part...)
	case l.physical == meta.Boolean:
		e.body = appendBits(e.body, plain)
	default:
		e.body = append(e.body, plain...)
	}
	header := meta.DataPageHeader{
		NumValues: int32(entries.to - entries.from), Encoding: encoding, DefinitionLevelEncoding: meta.RLE, RepetitionLevelEncoding: meta.RLE,
		Statistics: meta.Statistics{NullCount: int64(entries.to - entries.from - (values.to - values.from))},
	}
	return e.addPage(meta.PageHeader{Type: meta.DataPage, DataPageHeader: thrift.New(header)}, e.body)
}

func (e *encoder) addLevels(list []byte, deepest int) (err error) {
	e.part, err = (&rle.Encoding{BitWidth: bits.Len(uint(deepest))}).EncodeLevels(e.part, list)
	e.body = append(binary.LittleEndian.AppendUint32(e.body, uint32(len(e.part))), e.part...)
	return err
}

func appendBits(dst, flags []byte) []byte {
	for eight := range slices.Chunk(flags, 8) {
		var packed byte
		for i, flag := range eight {
			packed |= flag << i
		}
		dst = append(dst, packed)
	}
	return dst
}

func (e *encoder) addPage(header meta.PageHeader, body []byte) (err error) {
	if e.part, err = e.codec.Encode(e.part[:0], body); err != nil {
		return err
	}
	if max(len(body), len(e.part)) > math.MaxInt32 {
		return errors.New("some values are too large for a page of Parquet")
	}
	header.UncompressedPageSize, header.CompressedPageSize, header.CRC = int32(len(body)), int32(len(e.part)), int32(crc32.ChecksumIEEE(e.part))
	head, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	e.data = append(append(e.data, head...), e.part...)
	e.chunk.TotalUncompressedSize += int64(len(head) + len(body))
	e.chunk.TotalCompressedSize += int64(len(head) + len(e.part))
	return err
}
