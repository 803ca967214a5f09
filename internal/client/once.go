package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"tidemark/internal/cluster/consensus"
)

const (
	firstPause = 20 * time.Millisecond
	lastPause  = 2 * time.Second
)

// ErrUnknownOutcome is in the error of a load that the server may have committed.
var ErrUnknownOutcome = errors.New("the outcome is unknown")

// LoadOnce sends a body under a new label, again and again until the server says that it is loaded or refused, or
// patience runs out. After an error nothing is loaded, unless that is ErrUnknownOutcome. It keeps no hold on the body.
func (c *Client) LoadOnce(ctx context.Context, table Table, headers map[string]string, body []byte, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// The transport may read a body after it has returned a reply.
	load := &repeatedLoad{client: c, table: table, headers: maps.Clone(headers), body: bytes.Clone(body), tryTime: patience / 2}
	label := "append-" + uuid.NewString()
	// The timeout frees the label from a try whose connection died unnoticed.
	load.headers["label"], load.headers["timeout"] = label, strconv.Itoa(int(load.tryTime/time.Second)+1)
	err := load.repeat(ctx)
	if err != nil && load.mayBeLoaded && len(body) > 0 {
		return fmt.Errorf("%w, of the load with the label '%s': %w", ErrUnknownOutcome, label, err)
	}
	return err
}

type repeatedLoad struct {
	client  *Client
	table   Table
	headers map[string]string
	body    []byte
	tryTime time.Duration
	// mayBeLoaded is set while some try may have been committed.
	mayBeLoaded bool
}

func (l *repeatedLoad) repeat(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		again, err := l.try(ctx)
		if !again {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w; the last try: %w", ctx.Err(), err)
		case <-time.After(pause):
		}
	}
}

func (l *repeatedLoad) try(ctx context.Context) (again bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, l.tryTime)
	defer cancel()
	reply, err := l.client.Load(ctx, l.table, l.headers, bytes.NewReader(l.body), int64(len(l.body)))
	if err != nil {
		fault, ofNetwork := errors.AsType[*net.OpError](err)
		again = errors.Is(err, ErrNoAnswer)
		if unsent := !again || ofNetwork && fault.Op == "dial"; !unsent {
			l.mayBeLoaded = true
		}
		return again, err
	}
	refusal := &RefusalError{Reason: reply.Message}
	switch {
	case reply.Status == "Success" || reply.Status == "Publish Timeout" || reply.ExistingJobStatus == "FINISHED":
		return false, nil
	case reply.Status != "Fail": // an earlier try is still running, or the cluster lost its master
		l.mayBeLoaded = true
		return true, refusal
	case reply.TxnID > 0: // this try got the label, so no earlier one holds it
		l.mayBeLoaded = false
	}
	return strings.Contains(reply.Message, consensus.ErrNoMaster.Error()), refusal
}
