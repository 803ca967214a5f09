package jsonfunc

import (
	"tidemark/internal/format/json"
	"tidemark/internal/function"
	"tidemark/internal/types/document"
	"tidemark/internal/vector"
)

const (
	// minScannedRows is the size of batch from which learning the layouts of its rows pays.
	minScannedRows = 64
	// maxScannedBytes bounds the copy that a scan works on.
	maxScannedBytes = 8 << 20
)

// columnScan reads a column of text with the scanner that loads use, which is quick where rows are laid out alike.
type columnScan struct {
	written string
	finder  *json.Finder // for that path, or nil
	serial  uint64       // of the latest batch
	column  *vector.Vector
	frame   *function.Frame
}

// scanned returns the value at a constant path, unless the row must be read on its own.
func (c *call) scanned(f *function.Frame, arg int, path *parsedPath) (v document.Value, sure bool) {
	s := &c.scan
	if s.frame != f || s.serial != f.Serial() {
		s.frame, s.serial, s.column = f, f.Serial(), nil
		if texts := f.Args()[0]; c.params[0].Kind.IsString() && f.Args()[arg].IsConst() && texts.Layout == vector.Strings {
			s.start(texts, f.Wanted(), path)
		}
	}
	if s.column == nil {
		return nil, false
	}
	offsets, row := s.column.Offsets, f.Row()
	return s.finder.Find(int(offsets[row]-offsets[0]), int(offsets[row+1]-offsets[0]))
}

func (s *columnScan) start(texts *vector.Vector, wanted int, path *parsedPath) {
	data := texts.Data[texts.Offsets[0]:texts.Offsets[texts.Len]]
	if wanted < minScannedRows || 2*wanted < texts.Len || len(data) > maxScannedBytes {
		return
	}
	if s.written != path.written {
		s.written, s.finder = path.written, json.NewFinder(path.steps)
	}
	if s.finder != nil {
		s.column = texts
		s.finder.Reset(data)
	}
}
