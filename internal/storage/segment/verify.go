package segment

import (
	"errors"
	"hash/crc32"
	"io"

	"tidemark/internal/storage/wire"
)

// VerifyLocal reads all the files that the segment has in the data folder, and tells what is wrong with each, or nil.
func (s *Segment) VerifyLocal(report func(path string, size int64, damage error)) {
	if s.Cold() {
		report(s.dir.path(s.ID), s.cold.StubSize, s.verifyStub())
	} else {
		report(s.dir.path(s.ID), s.Size, errors.Unwrap(s.Verify())) // without the name
	}
	_ = s.closeFile() // it was only read
	for _, one := range s.annexes.all() {
		size, err := s.verifyAnnex(one.key)
		report(s.annexPath(one.key), size, err)
	}
}

func (s *Segment) verifyStub() error {
	file, err := s.dir.fs.Open(s.dir.path(s.ID))
	if err != nil {
		return err
	}
	sum := crc32.New(castagnoli)
	if _, err = io.Copy(sum, file); err == nil && sum.Sum32() != s.cold.StubChecksum {
		err = wire.Corrupt("the stub fails its checksum")
	}
	return errors.Join(err, file.Close())
}

func (s *Segment) verifyAnnex(key uint64) (size int64, err error) {
	r, err := s.OpenAnnex(key)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	for page := 0; page < len(r.pages) && err == nil; page++ {
		_, err = r.readPage(page)
	}
	return r.fileSize, err
}
