package spill

import (
	"fmt"
	"hash/crc32"
	"io"

	"tidemark/internal/storage/wire"
)

// plainBlock is how many bytes of a PlainFile share a checksum.
const plainBlock = 16 << 10

// PlainFile holds any bytes. One goroutine writes it, and then any number read.
type PlainFile struct {
	file *File
	size int64
	sums []uint32
}

// NewPlainFile returns an empty file, which lasts until the space is closed.
func (s *Space) NewPlainFile() (*PlainFile, error) {
	file := s.NewFile()
	if err := s.create(file); err != nil {
		return nil, err
	}
	return &PlainFile{file: file}, nil
}

// Write appends, and may overwrite data. After an error the file is of no use.
func (f *PlainFile) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		used := int(f.size % plainBlock)
		if used == 0 {
			f.sums = append(f.sums, 0)
		}
		n, sum := min(len(rest), plainBlock-used), &f.sums[len(f.sums)-1]
		*sum = crc32.Update(*sum, castagnoli, rest[:n])
		rest, f.size = rest[n:], f.size+int64(n)
	}
	return f.file.handle.Write(data)
}

// ReadAt implements io.ReaderAt.
func (f *PlainFile) ReadAt(dst []byte, offset int64) (n int, err error) {
	for n < len(dst) {
		at := offset + int64(n)
		if at >= f.size {
			return n, io.EOF
		}
		rest, skipped := dst[n:], at%plainBlock
		if whole := int(min(int64(len(rest)), f.size-at)) / plainBlock * plainBlock; skipped == 0 && whole > 0 {
			if err := f.readBlocks(rest[:whole], at); err != nil {
				return n, err
			}
			n += whole
			continue
		}
		block := make([]byte, min(plainBlock, f.size-at+skipped))
		if err := f.readBlocks(block, at-skipped); err != nil {
			return n, err
		}
		n += copy(rest, block[skipped:])
	}
	return n, nil
}

func (f *PlainFile) readBlocks(dst []byte, offset int64) error {
	if n, err := f.file.handle.ReadAt(dst, offset); n < len(dst) {
		return fmt.Errorf("reading the spill file %s: %w", f.file.path, err)
	}
	for ; len(dst) > 0; offset += plainBlock {
		n := min(len(dst), plainBlock)
		if crc32.Checksum(dst[:n], castagnoli) != f.sums[offset/plainBlock] {
			return wire.Corrupt("the block at byte %d of the spill file %s fails its checksum", offset, f.file.path)
		}
		dst = dst[n:]
	}
	return nil
}
