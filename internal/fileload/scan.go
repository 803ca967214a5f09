package fileload

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"runtime"

	"golang.org/x/sync/errgroup"

	"tidemark/internal/format"
	"tidemark/internal/format/text"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// anyText is the type in which fields are looked at. The server applies the limits on length.
var anyText = types.Type{Kind: types.String, Length: math.MaxInt32}

// start runs a job, and returns where its outcome will be.
func start(job func() error) <-chan error {
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() { done <- err }()
		defer sqlerr.Recover(&err)
		err = job()
	}()
	return done
}

// asText asks for some of the named fields as they are written.
func asText(names []string, fields []int) *format.Request {
	request := &format.Request{Fields: names}
	for _, field := range fields {
		request.Columns = append(request.Columns, format.Column{Field: field, Type: anyText})
	}
	return request
}

func allOf(names []string) []int {
	fields := make([]int, len(names))
	for i := range fields {
		fields[i] = i
	}
	return fields
}

// rows is a batch, with the place of its chunk.
type rows struct {
	*format.Batch
	decoder format.Decoder
	// before counts the lines that precede the chunk.
	before int
}

// each visits the rows in the order of their lines. A malformed one has no place in the batch, but a reason.
func (r rows) each(visit func(row, line int, source []byte, malformed error) error) error {
	rejects := r.Rejects
	for row := 0; row <= r.Len; row++ {
		line, source := math.MaxInt, []byte(nil)
		if row < r.Len {
			line, source = r.decoder.Locate(row)
		}
		for ; len(rejects) > 0 && rejects[0].Line < line; rejects = rejects[1:] {
			if err := visit(-1, r.before+rejects[0].Line, rejects[0].Source, rejects[0].Reason); err != nil {
				return err
			}
		}
		if row < r.Len {
			if err := visit(row, r.before+line, source, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// decode visits the batches of a chunk, and releases it.
func decode(decoder format.Decoder, chunk format.Chunk, before int, visit func(rows) error) error {
	defer chunk.Release()
	for decoder.Reset(chunk); ; {
		batch, err := decoder.Next()
		if batch == nil || err != nil {
			return err
		}
		if err := visit(rows{batch, decoder, before}); err != nil {
			return err
		}
	}
}

// scanWorkers is how many goroutines keep up with the one that cuts a file into chunks.
func scanWorkers() int { return min(runtime.GOMAXPROCS(0), 16) }

// scan decodes CSV on a goroutine for each visitor. A lone visitor sees the batches in order.
func scan(ctx context.Context, reader format.Reader, lineEnd string, request *format.Request, visitors ...func(rows) error) error {
	type job struct {
		chunk  format.Chunk
		before int
	}
	jobs := make(chan job, 1)
	group, ctx := errgroup.WithContext(ctx)
	for _, visit := range visitors {
		group.Go(func() (err error) {
			defer sqlerr.Recover(&err)
			decoder, err := reader.NewDecoder(request)
			if err != nil {
				return err
			}
			defer decoder.Close()
			for j := range jobs {
				if err := decode(decoder, j.chunk, j.before, visit); err != nil {
					return err
				}
			}
			return nil
		})
	}
	group.Go(func() (err error) {
		defer sqlerr.Recover(&err)
		defer close(jobs)
		for before := reader.Shape().Lines; ctx.Err() == nil; {
			chunk, err := reader.Next()
			if err != nil {
				return endOfInput(err, before)
			}
			lines := bytes.Count(chunk.(*text.Chunk).Text, []byte(lineEnd))
			select {
			case jobs <- job{chunk, before}:
				before += lines
			case <-ctx.Done():
			}
		}
		return ctx.Err()
	})
	return group.Wait()
}

// endOfInput returns what a reader's error means after some lines, which is nothing if the input is over.
func endOfInput(err error, lines int) error {
	if place, ok := errors.AsType[*format.LineError](err); ok {
		return &format.LineError{Line: lines + place.Line, Err: place.Err}
	} else if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
