// Package worker runs an embedded engine in a process of its own. The parent
// sends SQL on standard input and reads replies from standard output.
package worker

import (
	"encoding/gob"
	"errors"
	"io"
	"os"
	"time"

	"tidemark/bench/internal/answer"
)

// Reply is the outcome of one statement. It is timed inside the worker, so the
// pipe costs an embedded engine nothing.
type Reply struct {
	Rows    answer.Rows
	Elapsed time.Duration
	Error   string
}

// Serve answers statements until the parent closes standard input.
func Serve(query func(answer.Request) (answer.Rows, error)) error {
	requests, replies := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	for {
		var request answer.Request
		if err := requests.Decode(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		start := time.Now()
		rows, err := query(request)
		reply := Reply{Rows: rows, Elapsed: time.Since(start)}
		if err != nil {
			reply.Error = err.Error()
		}
		if err := replies.Encode(reply); err != nil {
			return err
		}
	}
}

// Client is the parent's end of the pipes.
type Client struct {
	requests *gob.Encoder
	replies  *gob.Decoder
}

// NewClient talks to a worker through its standard input and output.
func NewClient(stdin io.Writer, stdout io.Reader) *Client {
	return &Client{requests: gob.NewEncoder(stdin), replies: gob.NewDecoder(stdout)}
}

// Query runs one statement in the worker.
func (c *Client) Query(request answer.Request) (Reply, error) {
	var reply Reply
	if err := c.requests.Encode(request); err != nil {
		return reply, err
	}
	if err := c.replies.Decode(&reply); err != nil {
		return reply, err
	}
	if reply.Error != "" {
		return reply, errors.New(reply.Error)
	}
	return reply, nil
}
