package load

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"tidemark/internal/format"
	"tidemark/internal/txn"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

const (
	// MaxRejections is how many of a load's rejected rows are described, and maxDescribedBytes how much of each.
	MaxRejections     = 1000
	maxDescribedBytes = 1 << 10
	// siftParts is the number of parts into which rows with a fault among them are split.
	siftParts = 8
)

// Rejection describes a row that was not loaded.
type Rejection struct {
	// Line counts from 1, in the Unit of the input.
	Unit string
	Line int
	// Reason names the column and quotes the value. Source is the start of the row as it is written.
	Reason, Source string
}

func (r Rejection) String() string { return fmt.Sprintf("%s %d: %s", r.Unit, r.Line, r.Reason) }

// RejectedError fails a load that has more bad rows than it tolerates.
type RejectedError struct {
	First Rejection
	// Rejected is among Rows, which are those read by then, less the unselected.
	Rejected, Rows int64
	limit          string
}

func (e *RejectedError) Error() string {
	return fmt.Sprintf("%s (too many filtered rows: %d of %d, where %s)", e.First, e.Rejected, e.Rows, e.limit)
}

// checkRejected fails a load that is over its limit. Before the end, later rows may yet lower a share.
func (p *pipeline) checkRejected(ended bool) error {
	rejected, rows, ratio := p.counts.Rejected, p.counts.Rejected+p.counts.Loaded, p.Options.MaxFilterRatio
	var limit string
	switch {
	case rejected == 0:
		return nil
	case p.MaxRejected != nil && rejected > *p.MaxRejected:
		limit = fmt.Sprintf("at most %d may be", *p.MaxRejected)
	case (ended || ratio == 0) && float64(rejected)/float64(rows) > ratio:
		limit = fmt.Sprintf("max_filter_ratio is %g", ratio)
	default:
		return nil
	}
	return &RejectedError{First: p.rejections[0], Rejected: rejected, Rows: rows, limit: limit}
}

// sifter finds the rows of a batch that cannot be mapped. It tries copies of ever fewer rows, so that
// its time grows with the number of bad ones, and not with that times the batch.
type sifter struct {
	part    vector.Batch
	columns []*vector.Vector
}

// sift moves the rows at fault, among the listed ones of the worker's inputs, to the rejects of batch.
func (w *worker) sift(batch *format.Batch, rows []uint32) error {
	s := &w.sifter
	if s.columns == nil {
		s.columns = vector.NewVectors(len(w.inputs.Columns))
	}
	for part := range slices.Chunk(rows, max(1, (len(rows)+siftParts-1)/siftParts)) {
		for i, column := range w.inputs.Columns {
			s.columns[i].Gather(column, part)
		}
		s.part = vector.Batch{Columns: s.columns, Len: len(part)}
		err := w.route(&s.part, func(*txn.Routed, int) error { return nil })
		switch {
		case !isRowError(err):
		case len(part) == 1:
			batch.Reject(w.decoder, int(part[0]), format.NoColumn, err)
			err = nil
		default:
			err = w.sift(batch, part)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pardon drops the rejects for a bad value in rows that the preceding filter leaves out anyway, and
// returns how many they were.
func (w *worker) pardon(batch *format.Batch) int {
	if w.mapper.preceding == nil || len(batch.Rejects) == 0 {
		return 0
	}
	doubtful := vector.Batch{Columns: w.inputs.Columns, Len: batch.Len, Live: vector.NewMask(batch.Len)}
	for _, reject := range batch.Rejects {
		if row, inBatch := reject.Row(); inBatch {
			doubtful.Live.Set(row)
		}
	}
	if w.mapper.admit(&doubtful) != nil {
		return 0 // they stay rejected
	}
	before := len(batch.Rejects)
	batch.Rejects = slices.DeleteFunc(batch.Rejects, func(reject format.Reject) bool {
		row, inBatch := reject.Row()
		return inBatch && !w.mapper.slots.IsLive(row)
	})
	return before - len(batch.Rejects)
}

// report counts a batch's rejects in its job, and describes the first.
func (w *worker) report(j *job, batch *format.Batch) {
	j.rejected += len(batch.Rejects)
	room := MaxRejections - len(j.rejections) - int(w.pipeline.described.Load())
	if room <= 0 {
		return
	}
	slices.SortStableFunc(batch.Rejects, func(a, b format.Reject) int { return cmp.Compare(a.Line, b.Line) })
	for _, reject := range batch.Rejects[:min(room, len(batch.Rejects))] {
		reason, source := reject.Reason, reject.Source
		if reject.Column != format.NoColumn {
			reason = inColumn(w.pipeline.binding.inputs[reject.Column].name, reason)
			if j.first && reject.Line == 1 && w.holdsNames(source) {
				reason = fmt.Errorf(`%w; if this line holds the names of the fields, use "format: csv_with_names", or in LOAD DATA IGNORE 1 LINES`, reason)
			}
		}
		if row, inBatch := reject.Row(); inBatch && source == nil {
			source = w.describe(batch, row)
		}
		j.rejections = append(j.rejections, Rejection{Line: reject.Line, Reason: Shorten([]byte(reason.Error())), Source: Shorten(source)})
	}
}

// describe writes out a row of an input that is not text.
func (w *worker) describe(batch *format.Batch, row int) (text []byte) {
	for i, column := range w.pipeline.binding.request.Columns {
		if i > 0 {
			text = append(text, ", "...)
		}
		text = append(append(text, w.pipeline.binding.inputs[i].name...), " = "...)
		if text = types.AppendText(text, column.Type, batch.Columns[i].Value(row)); len(text) > maxDescribedBytes {
			break
		}
	}
	return text
}

// Shorten returns as much of a text as a Rejection keeps.
func Shorten(text []byte) string {
	if len(text) <= maxDescribedBytes {
		return string(text)
	}
	return strings.ToValidUTF8(string(text[:maxDescribedBytes]), "\ufffd") + "..."
}

// holdsNames reports whether the first line of plain CSV has the name of a column in it.
func (w *worker) holdsNames(line []byte) bool {
	if w.pipeline.Options.Format != "csv" || w.pipeline.source.Stream == nil {
		return false
	}
	for word := range bytes.FieldsFuncSeq(line, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if w.pipeline.Table.Schema.Find(string(word)) >= 0 {
			return true
		}
	}
	return false
}
