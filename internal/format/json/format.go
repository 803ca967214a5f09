// Package json turns JSON documents into column vectors.
//
// A reader cuts a stream into chunks of whole documents. A decoder finds the wanted values in each,
// and then converts a column at a time, just as for CSV.
package json

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"tidemark/internal/format"
	"tidemark/internal/format/text"
)

// Format is JSON, with an object for each row.
type Format struct {
	// ByLine has LineEnd follow each document. Otherwise the input is one document.
	ByLine  bool
	LineEnd string
	// OuterArray makes each document an array of rows.
	OuterArray bool
	// Root, if not empty, is the path to the rows in each document. Paths, if not empty, lists the
	// paths to the fields in each row, which are otherwise its members.
	Root, Paths string
	// Envelopes is nil unless the rows are change events.
	Envelopes *Envelopes
	// DiscoversOneRow has Discover look no further than the first row.
	DiscoversOneRow bool
}

// Validate reports what is wrong with the options.
func (f Format) Validate() error {
	_, err := f.parse()
	return err
}

// options are those of a Format, parsed.
type options struct {
	Format
	root  path
	paths []path
}

func (f Format) parse() (o options, err error) {
	o.Format = f
	if f.ByLine && f.LineEnd == "" {
		return o, errors.New("line_delimiter must not be empty")
	}
	if f.Envelopes != nil && f.Paths != "" {
		return o, errors.New("jsonpaths cannot be used with the format debezium_json")
	}
	if f.Root != "" {
		if o.root, err = parsePath(f.Root); err != nil {
			return o, fmt.Errorf("json_root: %w", err)
		}
	}
	if f.Paths != "" {
		if o.paths, err = parsePaths(f.Paths); err != nil {
			return o, fmt.Errorf("jsonpaths: %w", err)
		}
	}
	return o, nil
}

// Open implements format.Format.
func (f Format) Open(_ context.Context, input *format.Input) (format.Reader, error) {
	return f.open(input, text.ChunkBytes)
}

func (f Format) open(input *format.Input, chunkBytes int) (*reader, error) {
	o, err := f.parse()
	if err != nil {
		return nil, err
	}
	r := &reader{options: o}
	if f.ByLine {
		const advice = `check line_delimiter; for an array of rows, send the header "strip_outer_array: true" alone`
		r.source = lineSource{text.NewCutter(input.Stream, chunkBytes, advice), []byte(f.LineEnd)}
	} else {
		r.source = newElementSource(input.Stream, &r.options, chunkBytes)
	}
	return r, nil
}

// source is a stream of chunks.
type source interface {
	Next() (format.Chunk, error)
	Drained() bool
}

type reader struct {
	options
	source source
	// peeked is a chunk that Discover has looked at.
	peeked format.Chunk
}

func (r *reader) Shape() format.Shape {
	shape := format.Shape{Access: format.ByName}
	if r.paths != nil {
		shape.Access = format.ByPosition
	}
	if r.Envelopes != nil {
		shape.Hidden = []string{r.Envelopes.DeleteSign, PositionField}
	}
	if !r.ByLine {
		shape.Unit = "row"
	}
	return shape
}

func (r *reader) Next() (format.Chunk, error) {
	if chunk := r.peeked; chunk != nil {
		r.peeked = nil
		return chunk, nil
	}
	return r.source.Next()
}

func (r *reader) Drained() bool { return r.peeked == nil && r.source.Drained() }

// lineSource gives chunks of whole lines.
type lineSource struct {
	*text.Cutter
	lineEnd []byte
}

func (s lineSource) Next() (format.Chunk, error) { return s.Cut(s.lastLineEnd) }

func (s lineSource) lastLineEnd(lines []byte) int {
	if len(s.lineEnd) == 1 {
		return bytes.LastIndexByte(lines, s.lineEnd[0]) + 1
	}
	end := 0
	for at := bytes.Index(lines, s.lineEnd); at >= 0; at = bytes.Index(lines[end:], s.lineEnd) {
		end += at + len(s.lineEnd)
	}
	return end
}
