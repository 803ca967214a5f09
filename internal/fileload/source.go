package fileload

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tidemark/internal/format"
	"tidemark/internal/format/text"
)

const (
	standardInput = "-"
	// headBytes is how much of a file its layout is judged by.
	headBytes = 256 << 10
)

var formatsBySuffix = map[string]string{
	".csv": "csv", ".tsv": "csv", ".tab": "csv", ".json": "json", ".jsonl": "json", ".ndjson": "json",
	".parquet": "parquet", ".orc": "orc", ".arrow": "arrow", ".arrows": "arrow", ".feather": "arrow",
}

// These tell the codec or the format of a file whose name does not.
var (
	codecsByMagic  = map[string]format.Codec{"\x1f\x8b": format.Gzip, "\x28\xb5\x2f\xfd": format.Zstd, "\x04\x22\x4d\x18": format.LZ4}
	formatsByMagic = map[string]string{"PAR1\x15": "parquet", "ARROW1\x00": "arrow", "\xff\xff\xff\xff": "arrow", "{": "json", "[": "json"}
)

func byMagic[T any](table map[string]T, head []byte) (none T) {
	for magic, found := range table {
		if bytes.HasPrefix(head, []byte(magic)) {
			return found
		}
	}
	return none
}

// expand replaces each pattern that is not itself a file's name by its matches, in order.
func expand(patterns []string) (names []string, err error) {
	for _, pattern := range patterns {
		matches := []string{pattern}
		if _, err := os.Stat(pattern); err != nil && pattern != standardInput {
			if matches, _ = filepath.Glob(pattern); matches == nil {
				return nil, fmt.Errorf("%s: %w", pattern, errors.Unwrap(err))
			}
		}
		for _, name := range matches {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names, nil
}

// source is bytes that can be read many times. If they are text, they are UTF-8 once decompressed.
type source struct {
	// name is for messages.
	name   string
	file   *os.File
	bytes  *io.SectionReader
	codec  format.Codec
	format string
	// head is the start of the decompressed bytes, without a byte order mark. whole is set if it is all of them.
	head  []byte
	whole bool
	// fleeting is set if the bytes came from a pipe, which cannot give them again.
	fleeting bool
}

func (l *loader) openSource(ctx context.Context, name string) (_ *source, err error) {
	s := &source{name: name}
	if name == standardInput {
		s.name, s.fleeting = "standard input", true
		err = s.spool(ctx, copier(l.terminal.In))
	} else {
		err = s.open(ctx)
	}
	if err == nil {
		err = s.identify(ctx, l.options)
	}
	if err != nil {
		s.close()
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	return s, nil
}

func (s *source) open(ctx context.Context) (err error) {
	if s.file, err = os.Open(s.name); err != nil {
		return errors.Unwrap(err)
	}
	switch info, err := s.file.Stat(); {
	case err != nil:
		return err
	case info.IsDir():
		return fmt.Errorf("it is a folder; name its files, as in %s", filepath.Join(s.name, "*.csv"))
	case info.Mode().IsRegular():
		s.bytes = io.NewSectionReader(s.file, 0, info.Size())
		return nil
	}
	s.fleeting = true
	return s.spool(ctx, copier(s.file))
}

func copier(from io.Reader) func(io.Writer) error {
	return func(to io.Writer) error {
		_, err := io.Copy(to, from)
		return err
	}
}

// newScratch returns a file that is gone once it is closed, however the process ends.
func newScratch() (*os.File, error) {
	file, err := os.CreateTemp("", "tidemark-load-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

// spool replaces the source's bytes by those that write gives. It does not wait for a write that is interrupted,
// which may be waiting for a terminal or a pipe.
func (s *source) spool(ctx context.Context, write func(io.Writer) error) error {
	file, err := newScratch()
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, headBytes)
	done := start(func() error { return cmp.Or(write(buffered), buffered.Flush()) })
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	size, failure := file.Seek(0, io.SeekCurrent)
	s.close()
	s.file, s.bytes, s.codec = file, io.NewSectionReader(file, 0, size), format.Plain
	return cmp.Or(err, failure)
}

func (s *source) close() {
	if s.file != nil {
		s.file.Close()
	}
}

// raw returns the bytes from their start.
func (s *source) raw() *io.SectionReader { return io.NewSectionReader(s.bytes, 0, s.bytes.Size()) }

func (s *source) readHead() (err error) {
	s.head, err = io.ReadAll(io.LimitReader(format.Decompress(s.codec, s.raw()), headBytes))
	s.whole, s.head = len(s.head) < headBytes, bytes.TrimPrefix(s.head, []byte(text.ByteOrderMark))
	return err
}

func (s *source) isText() bool { return s.format == "csv" || strings.HasSuffix(s.format, "json") }

// identify settles the codec, the format and the encoding.
func (s *source) identify(ctx context.Context, o *Options) (err error) {
	if err := s.readHead(); err != nil {
		return err
	}
	stem := s.name
	if s.codec = format.CodecOfFile(s.name); s.codec != format.Plain {
		stem = strings.TrimSuffix(stem, filepath.Ext(stem))
	}
	if s.codec = cmp.Or(s.codec, byMagic(codecsByMagic, s.head)); o.Compression != "" {
		s.codec, err = format.CodecNamed(o.Compression)
	}
	if err = cmp.Or(err, s.readHead()); err != nil {
		return err
	}
	if s.format = cmp.Or(o.Format, formatsBySuffix[strings.ToLower(filepath.Ext(stem))]); s.format == "" || s.isText() {
		err = s.transcode(ctx, o.Encoding)
	}
	s.format = cmp.Or(s.format, byMagic(formatsByMagic, bytes.TrimSpace(s.head)), "csv")
	switch {
	case err != nil:
		return err
	case s.format != "csv" && o.csvFlag() != "":
		return fmt.Errorf("%s is for CSV, and the format is %s", o.csvFlag(), s.format)
	case !s.isText():
		return nil
	case bytes.HasPrefix(s.head, []byte("PK\x03\x04")), bytes.HasPrefix(s.head, []byte("\xd0\xcf\x11\xe0")):
		return errors.New("it is a workbook or a ZIP archive; save the sheet as CSV, or unpack the archive")
	case bytes.Contains(s.head[:min(len(s.head), 16)], []byte{0}):
		return errors.New("it is not UTF-8 text; name its --encoding, such as utf-16le, or its --format")
	}
	return nil
}

// transcode turns text of a named encoding, or with the byte order mark of UTF-16, into UTF-8.
func (s *source) transcode(ctx context.Context, name string) error {
	if bytes.HasPrefix(s.head, []byte("\xff\xfe")) || bytes.HasPrefix(s.head, []byte("\xfe\xff")) {
		name = "utf-16"
	}
	encoding, err := htmlindex.Get(cmp.Or(name, "utf-8"))
	if err != nil || encoding == unicode.UTF8 {
		return err
	}
	decoded := transform.NewReader(format.Decompress(s.codec, s.raw()), unicode.BOMOverride(encoding.NewDecoder()))
	if err := s.spool(ctx, copier(decoded)); err != nil {
		return err
	}
	return s.readHead()
}
