// Package arrow reads Arrow's IPC streams, any number of them back to back, and its files.
//
// A record batch is held whole from when it arrives until its last row has been decoded.
package arrow

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"tidemark/internal/format"
	"tidemark/internal/format/columnar"
	"tidemark/internal/memory"
)

// Format is Arrow IPC.
type Format struct{}

const (
	// fileMagic precedes the one stream of a file. What follows that stream is not needed.
	fileMagic    = "ARROW1\x00\x00"
	continuation = 0xffffffff
	maxBodyBytes = 2 << 30
)

// The kinds of messages.
const (
	schemaMessage     = 1
	dictionaryMessage = 2
	batchMessage      = 3
)

type source struct {
	ctx     context.Context
	account *memory.Account
	// messages is charged apart from account, since they are given back as the load goes on.
	messages *memory.Account
	input    *bufio.Reader
	offset   int64
	isFile   bool
	// fields are those of the first schema. inStream says that a schema is in force.
	fields          []field
	inStream, ended bool
	dictionaries    map[int64]*dictionaryColumn
	batches         int
}

// Open implements format.Format.
func (Format) Open(ctx context.Context, input *format.Input) (format.Reader, error) {
	s := &source{
		ctx: ctx, account: input.Account.Part(), messages: input.Account,
		input: bufio.NewReader(input.Stream), dictionaries: map[int64]*dictionaryColumn{},
	}
	if head, _ := s.input.Peek(len(fileMagic)); string(head) == fileMagic {
		skipped, _ := s.input.Discard(len(fileMagic))
		s.isFile, s.offset = true, int64(skipped)
	}
	if _, err := s.readMessage(); err != nil {
		return nil, err
	}
	if s.fields == nil {
		return nil, errors.New("the input cannot be read as Arrow: it does not start with a schema of any column")
	}
	return columnar.NewReader(s, columnsOf(s.fields), s.account)
}

func (s *source) Drained() bool { return s.ended }

func (s *source) NextGroup() (*columnar.Group[[]array], error) {
	for !s.ended {
		if err := context.Cause(s.ctx); err != nil {
			return nil, err
		}
		if group, err := s.readMessage(); group != nil || err != nil {
			return group, err
		}
	}
	return nil, io.EOF
}

func (s *source) NewCursor(column int) columnar.Cursor[[]array] {
	c := newCursor(&s.fields[column], s.account)
	c.position = column
	return c
}

// readMessage returns a group if the message is a record batch.
func (s *source) readMessage() (group *columnar.Group[[]array], err error) {
	start := s.offset
	size, err := s.readSize()
	if err == nil && size == 0 {
		s.inStream, s.ended = false, s.ended || s.isFile
	} else if err == nil {
		group, err = s.readMessageOf(size)
	}
	if err != nil {
		return nil, fmt.Errorf("the input cannot be read as Arrow: the message at byte %d: %w", start, err)
	}
	return group, nil
}

// readSize returns the size of a message's metadata, or 0 at the end of a stream.
func (s *source) readSize() (int64, error) {
	if _, err := s.input.Peek(1); errors.Is(err, io.EOF) && !s.isFile {
		s.ended = true
		return 0, nil
	} else if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	var word [4]byte
	err := s.readFull(word[:])
	if err == nil && binary.LittleEndian.Uint32(word[:]) == continuation { // which streams older than 0.15 lack
		err = s.readFull(word[:])
	}
	return int64(binary.LittleEndian.Uint32(word[:])), err
}

func (s *source) readMessageOf(size int64) (*columnar.Group[[]array], error) {
	metadata, err := s.readPart("its metadata", size, columnar.MaxMetadataBytes)
	if err != nil {
		return nil, err
	}
	defer s.release(metadata)
	m, err := decodeMessage(*metadata)
	if err != nil {
		return nil, err
	}
	if m.kind != schemaMessage && !s.inStream {
		return nil, errors.New("no schema precedes it")
	}
	body, err := s.readPart("its body", m.bodyBytes, maxBodyBytes)
	if err != nil {
		return nil, err
	}
	if m.kind == batchMessage {
		return s.newGroup(&m.batch, body)
	}
	defer s.release(body)
	if m.kind == schemaMessage {
		return nil, s.startStream(m.fields)
	}
	return nil, s.readDictionary(m, *body)
}

func (s *source) startStream(fields []field) error {
	if s.fields == nil {
		s.fields = fields
	}
	if !slices.EqualFunc(s.fields, fields, sameField) {
		return errors.New("its schema differs from that of the first stream")
	}
	s.inStream = true
	return s.startDictionaries(s.fields)
}

func (s *source) startDictionaries(fields []field) error {
	for i := range fields {
		f := &fields[i]
		if err := s.startDictionaries(f.children); err != nil {
			return err
		}
		if !f.coded || f.Unreadable != nil {
			continue
		}
		d := s.dictionaries[f.dictionaryID]
		if d == nil {
			d = newDictionaryColumn(f, s.account)
			s.dictionaries[f.dictionaryID] = d
		}
		if d.field.storage != f.storage || d.field.Type != f.Type {
			return fmt.Errorf("column '%s' shares its dictionary with one of another type", f.Name)
		}
		d.restart()
	}
	return nil
}

// giveDictionaries gives an array and its children their dictionaries as they are now.
func (s *source) giveDictionaries(f *field, a *array) {
	if f.coded && f.Unreadable == nil {
		a.dictionary = s.dictionaries[f.dictionaryID].current
	}
	for i := range f.children {
		s.giveDictionaries(&f.children[i], &a.children[i])
	}
}

func (s *source) readDictionary(m *message, body []byte) error {
	d := s.dictionaries[m.dictionaryID]
	if d == nil { // it belongs to a column that cannot be loaded
		return nil
	}
	if !m.delta {
		d.restart()
	}
	if err := d.add(&m.batch, body); err != nil {
		return fmt.Errorf("the dictionary of column '%s': %w", d.field.Name, err)
	}
	return nil
}

func (s *source) newGroup(batch *recordBatch, body *[]byte) (*columnar.Group[[]array], error) {
	s.batches++
	group := &columnar.Group[[]array]{Place: fmt.Sprintf("record batch %d", s.batches), Rows: batch.rows, Release: func() { s.release(body) }}
	for i := range s.fields {
		f := &s.fields[i]
		a, err := batch.nextColumn(f, *body)
		if err != nil {
			return nil, fmt.Errorf("column '%s': %w", f.Name, err)
		}
		s.giveDictionaries(f, &a)
		group.Layout, group.Bytes = append(group.Layout, a), group.Bytes+a.size()
	}
	return group, nil
}

var spareParts = sync.Pool{New: func() any { return new([]byte) }}

// readPart takes memory only as the bytes arrive. They stay charged until they are released.
func (s *source) readPart(what string, size, limit int64) (*[]byte, error) {
	if err := columnar.CheckSize(what, size, limit); err != nil {
		return nil, err
	}
	if err := s.messages.CanHold(size); err != nil {
		return nil, fmt.Errorf("%s: %w; write smaller record batches", what, err)
	}
	if err := s.messages.Await(s.ctx, size); err != nil {
		return nil, err
	}
	const firstBytes, growth = 1 << 20, 8
	part := spareParts.Get().(*[]byte)
	for data := (*part)[:0]; ; {
		if *part = data; len(data) == int(size) {
			return part, nil
		}
		n := min(int(size), max(firstBytes, cap(data), growth*len(data))) - len(data)
		if err := s.readFull(columnar.Extend(&data, n)); err != nil {
			return nil, err
		}
	}
}

func (s *source) release(part *[]byte) {
	const maxSpareBytes = 32 << 20
	s.messages.Shrink(int64(len(*part)))
	if cap(*part) <= maxSpareBytes {
		spareParts.Put(part)
	}
}

func (s *source) readFull(dst []byte) error {
	n, err := io.ReadFull(s.input, dst)
	if s.offset += int64(n); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return columnar.ErrCutOff
	}
	return err
}
