package load

import (
	"bytes"
	"fmt"

	"tidemark/internal/format/csv"
	"tidemark/internal/txn"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// worker parses, maps and routes chunks on one goroutine.
type worker struct {
	pipeline *pipeline
	parser   *csv.Parser
	mapper   *Mapper
	inputs   vector.Batch
}

func (p *pipeline) newWorker() *worker {
	options := types.ParseOptions{Fractions: types.ZeroFractions, Zone: p.Env.Zone}
	return &worker{
		pipeline: p,
		parser:   csv.NewParser(p.Format.Dialect, len(p.fields), options),
		mapper:   p.mapping.NewMapper(p.Writer),
		inputs:   vector.Batch{Columns: make([]*vector.Vector, len(p.mapping.inputs))},
	}
}

func (w *worker) close() { w.parser.Close() }

func (w *worker) process(j *job) {
	if j.chunk == nil {
		return
	}
	defer j.chunk.Release()
	w.parser.Reset(j.chunk)
	for {
		rows, err := w.parser.Next()
		if err != nil {
			j.err = &LineError{Line: w.parser.Lines() + 1, Err: err}
			return
		}
		if rows == 0 {
			j.lines = w.parser.Lines()
			return
		}
		routed, selected, err := w.route(rows)
		if err != nil {
			j.err = w.locate(err, rows, j.first && len(j.routed) == 0)
			return
		}
		j.routed = append(j.routed, routed)
		j.loaded += selected
		j.unselected += rows - selected
	}
}

// route converts the first rows of the parser's batch.
func (w *worker) route(rows int) (_ *txn.Routed, selected int, err error) {
	mapping := w.pipeline.mapping
	w.inputs.Len = rows
	for i, input := range mapping.inputs {
		if w.inputs.Columns[i], err = w.parser.Column(i, input.field, mapping.slots[input.slot].Type, rows); err != nil {
			return nil, 0, rowError{inColumn(input.name, err)}
		}
	}
	return w.mapper.route(&w.inputs)
}

// locate turns a batch's error into that of its first bad line, if a row caused it.
func (w *worker) locate(err error, rows int, firstBatch bool) error {
	if !isRowError(err) {
		return err
	}
	row, err := firstBadRow(rows, err, func(rows int) error {
		_, _, err := w.route(rows)
		return err
	})
	if row == noRow {
		return err
	}
	if firstBatch && row == 0 && w.startsWithNames() {
		err = fmt.Errorf(`%w; if this line holds the names of the fields, send the header "format: csv_with_names"`, err)
	}
	return &LineError{Line: w.parser.LinesBefore(row) + 1, Err: err}
}

// startsWithNames reports whether the batch's first row holds the name of a column.
func (w *worker) startsWithNames() bool {
	for field := range w.pipeline.fields {
		text, err := w.parser.Column(0, field, types.Of(types.String), 1)
		if err == nil && w.pipeline.Table.Schema.Find(string(bytes.Trim(text.Bytes(0), ` "`))) >= 0 {
			return true
		}
	}
	return false
}
