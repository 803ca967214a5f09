package orc

import (
	"fmt"

	"tidemark/internal/format/columnar"
)

const blockHeaderBytes = 3

// stream reads an extent of the file, decompressing it a block at a time.
type stream struct {
	file *file
	// unread is what has not reached window yet.
	unread extent
	// window is the next bytes. It has the capacity for columnar.Padding more.
	window         []byte
	buffer, stored columnar.Buffer
}

func (s *stream) start(f *file, place extent) { s.file, s.unread, s.window = f, place, nil }

// peek returns the window, with at least n bytes unless the stream has fewer.
func (s *stream) peek(n int) ([]byte, error) {
	for len(s.window) < n && s.unread.length > 0 {
		at := s.unread.offset
		if err := s.addBlock(); err != nil {
			return nil, fmt.Errorf("the block at byte %d: %w", at, err)
		}
	}
	return s.window, nil
}

func (s *stream) skip(n int) { s.window = s.window[n:] }

// take returns the next n bytes, which are valid until the next call.
func (s *stream) take(n int) ([]byte, error) {
	data, err := s.peek(n)
	if err != nil {
		return nil, err
	}
	if len(data) < n {
		return nil, s.at(columnar.ErrCutOff)
	}
	s.skip(n)
	return data[:n], nil
}

func (s *stream) read(dst []byte) error {
	for len(dst) > 0 {
		data, err := s.take(min(len(dst), max(len(s.window), 1)))
		if err != nil {
			return err
		}
		dst = dst[copy(dst, data):]
	}
	return nil
}

// at adds the place to a fault in what the stream holds.
func (s *stream) at(err error) error { return fmt.Errorf("before byte %d: %w", s.unread.offset, err) }

func (s *stream) addBlock() error {
	codec := s.file.codec
	size, compressed := int(min(s.unread.length, defaultBlockBytes)), false
	if codec != nil {
		var header [blockHeaderBytes]byte
		if err := s.load(header[:]); err != nil {
			return err
		}
		size, compressed = int(header[0])>>1|int(header[1])<<7|int(header[2])<<15, header[0]&1 == 0
		if int64(size) > s.unread.length {
			return columnar.ErrCutOff
		}
	}
	if !compressed {
		room, err := s.lengthen(size)
		if err != nil {
			return err
		}
		return s.load(room)
	}
	stored, err := s.stored.Resize(s.file.account, size)
	if err != nil {
		return err
	}
	if err := s.load(stored); err != nil {
		return err
	}
	room, err := s.lengthen(min(s.file.blockBytes, codec.Most(size)))
	if err != nil {
		return err
	}
	n, err := codec.Expand(room, stored)
	s.window = s.window[:len(s.window)-len(room)+n]
	return err
}

// lengthen adds n bytes to the window, and returns them for the caller to fill.
func (s *stream) lengthen(n int) ([]byte, error) {
	kept := len(s.window)
	if kept+n+columnar.Padding > cap(s.window) {
		moved, err := s.buffer.Resize(s.file.account, kept+n)
		if err != nil {
			return nil, err
		}
		copy(moved, s.window)
		s.window = moved
	}
	s.window = s.window[:kept+n]
	return s.window[kept:], nil
}

func (s *stream) load(dst []byte) error {
	if int64(len(dst)) > s.unread.length {
		return columnar.ErrCutOff
	}
	at := s.unread.offset
	s.unread = extent{at + int64(len(dst)), s.unread.length - int64(len(dst))}
	return columnar.ReadAt(s.file.data, dst, at)
}
