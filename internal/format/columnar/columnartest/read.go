// Package columnartest reads whole inputs, for the tests of the columnar formats.
package columnartest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"tidemark/internal/format"
	"tidemark/internal/memory"
	"tidemark/internal/types"
)

// memoryLimit is that of the process which Load stands for.
const memoryLimit = 64 << 20

// maxRows is where Read stops, since a few valid bytes can hold billions of rows.
const maxRows = 1 << 18

// Load is one reading of an input.
type Load struct {
	Format  format.Format
	Zone    *time.Location
	Lenient bool
	// Discard keeps no Columns.
	Discard bool

	// Columns has the text of every column that can be read, for the rows that are not rejected.
	Columns map[string][]string
	// Rejects count their lines from the input's start.
	Rejects []format.Reject
	// Peak is the most memory that was charged after any chunk.
	Peak   int64
	budget *memory.Budget
}

// Open returns a reader, and a request for all that it can read.
func (l *Load) Open(data []byte) (format.Reader, *format.Request, error) {
	l.budget, l.Columns, l.Rejects, l.Peak = memory.NewBudget(memoryLimit), map[string][]string{}, nil, 0
	stream := bytes.NewReader(data)
	input := &format.Input{Stream: stream, File: io.NewSectionReader(stream, 0, stream.Size()), Account: l.budget.NewAccount()}
	reader, err := l.Format.Open(context.Background(), input)
	if err != nil {
		return nil, nil, err
	}
	request := &format.Request{Options: types.ParseOptions{Zone: l.Zone}, Lenient: l.Lenient}
	for i, field := range reader.Shape().Fields {
		if request.Fields = append(request.Fields, field.Name); field.Unreadable == nil {
			request.Columns = append(request.Columns, format.Column{Field: i, Type: field.Type})
		}
	}
	return reader, request, nil
}

// Read fills in Columns and Rejects.
func (l *Load) Read(data []byte) error {
	reader, request, err := l.Open(data)
	if err != nil {
		return err
	}
	decoder, err := reader.NewDecoder(request)
	if err != nil {
		return err
	}
	defer decoder.Close()
	for rows := 0; rows < maxRows; rows += decoder.Lines() {
		chunk, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		decoder.Reset(chunk)
		batch, err := decoder.Next()
		if err != nil {
			return err
		}
		l.Add(request, batch, rows)
		l.Peak = max(l.Peak, l.budget.Used())
		chunk.Release()
	}
	return nil
}

// Add keeps a batch that follows so many rows.
func (l *Load) Add(request *format.Request, batch *format.Batch, rows int) {
	for _, reject := range batch.Rejects {
		reject.Line += rows
		l.Rejects = append(l.Rejects, reject)
	}
	for i, column := range request.Columns {
		name := request.Fields[column.Field]
		for _, row := range batch.LiveRows(nil) {
			value := batch.Columns[i].Value(int(row))
			switch {
			case l.Discard:
			case value.Null:
				l.Columns[name] = append(l.Columns[name], "NULL")
			default:
				l.Columns[name] = append(l.Columns[name], string(types.AppendText(nil, column.Type, value)))
			}
		}
	}
}
