package http

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"tidemark/internal/engine"
	"tidemark/internal/format"
	"tidemark/internal/load"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
)

// After an early failure the rest of the body is discarded for this long: many clients read no
// reply until they have sent everything, and closing would reset the connection under them.
const (
	drainIdleTime  = 5 * time.Second
	drainTotalTime = time.Minute
)

// loadReply has the names and JSON types on which connectors depend.
type loadReply struct {
	TxnID                  int64 `json:"TxnId"`
	Label                  string
	Comment                string
	TwoPhaseCommit         string
	Status                 string
	ExistingJobStatus      string `json:",omitempty"`
	Message                string
	NumberTotalRows        int64
	NumberLoadedRows       int64
	NumberFilteredRows     int64
	NumberUnselectedRows   int64
	LoadBytes              int64
	LoadTimeMs             int64
	BeginTxnTimeMs         int64
	StreamLoadPutTimeMs    int64
	ReadDataTimeMs         int64
	WriteDataTimeMs        int64
	ReceiveDataTimeMs      int64
	CommitAndPublishTimeMs int64
}

func (h *handler) streamLoad(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	label := r.Header.Get("label")
	if label == "" {
		label = uuid.NewString()
	}
	control := http.NewResponseController(w)
	body := &meteredBody{source: r.Body, start: start, ended: r.ContentLength == 0}
	result, err := h.load(r, control, label, body)

	reply := loadReply{
		TxnID:                  cmp.Or(result.TxnID, -1),
		Label:                  label,
		Comment:                r.Header.Get("comment"),
		TwoPhaseCommit:         strconv.FormatBool(strings.EqualFold(r.Header.Get("two_phase_commit"), "true")),
		LoadBytes:              body.bytes,
		LoadTimeMs:             time.Since(start).Milliseconds(),
		BeginTxnTimeMs:         result.BeginTime.Milliseconds(),
		StreamLoadPutTimeMs:    result.PlanTime.Milliseconds(),
		ReadDataTimeMs:         body.waited.Milliseconds(),
		WriteDataTimeMs:        result.WriteTime.Milliseconds(),
		ReceiveDataTimeMs:      body.lastRead.Milliseconds(),
		CommitAndPublishTimeMs: result.CommitTime.Milliseconds(),
	}
	reply.setOutcome(result.Counts, err)
	if err != nil {
		h.logger.Info("load failed", "database", r.PathValue("db"), "table", r.PathValue("table"), "label", label, "txn", reply.TxnID)
	}
	if body.ended {
		h.send(w, reply)
		return
	}
	w.Header().Set("Connection", "close")
	duplex := control.EnableFullDuplex()
	h.send(w, reply)
	if duplex == nil && control.Flush() == nil && body.failure == nil {
		drain(control, r)
	}
}

func (h *handler) load(r *http.Request, control *http.ResponseController, label string, body *meteredBody) (_ engine.LoadResult, err error) {
	defer sqlerr.Recover(&err)
	user, err := h.authenticate(r)
	if err != nil {
		return engine.LoadResult{}, err
	}
	options, err := parseOptions(r.Header)
	if err != nil {
		return engine.LoadResult{}, err
	}
	request := options.LoadRequest
	request.User, request.Database, request.Table, request.Label = user, r.PathValue("db"), r.PathValue("table"), label
	request.Host, _, _ = net.SplitHostPort(r.RemoteAddr)

	expired := fmt.Errorf("the load took longer than its timeout of %s", options.timeout)
	ctx, cancel := context.WithTimeoutCause(r.Context(), options.timeout, expired)
	defer cancel()
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(interrupted)
		_ = control.SetReadDeadline(time.Now()) // without deadlines, the read ends with the connection
	})
	result, err := h.engine.StreamLoad(ctx, &request, body)
	if !stop() {
		<-interrupted
		body.ended = false // the deadline has spoiled the connection for another request
	}
	switch {
	case err != nil && errors.Is(context.Cause(ctx), expired):
		err = expired
	case errors.Is(err, context.Canceled) && body.failure != nil:
		err = body.failure // a lost connection cancels the request too
	}
	return result, err
}

func (reply *loadReply) setOutcome(counts load.Counts, err error) {
	clash, isClash := errors.AsType[*txn.LabelError](err)
	switch {
	case err == nil:
		reply.Status, reply.Message = "Success", "OK"
		reply.NumberLoadedRows, reply.NumberUnselectedRows = counts.Loaded, counts.Unselected
	case errors.Is(err, txn.ErrNotVisible):
		reply.Status, reply.Message = "Publish Timeout", err.Error()
		reply.NumberLoadedRows, reply.NumberUnselectedRows = counts.Loaded, counts.Unselected
	case isClash:
		reply.Status, reply.ExistingJobStatus = "Label Already Exists", "RUNNING"
		reply.Message = "errCode = 2, detailMessage = " + clash.Error()
		if clash.Committed {
			reply.ExistingJobStatus = "FINISHED"
		}
	default:
		reply.Status, reply.Message = "Fail", err.Error()
		if _, rejected := errors.AsType[*format.LineError](err); rejected {
			reply.NumberFilteredRows = 1
		}
	}
	reply.NumberTotalRows = reply.NumberLoadedRows + reply.NumberFilteredRows + reply.NumberUnselectedRows
}

// meteredBody counts what is read of a request's body.
type meteredBody struct {
	source   io.Reader
	start    time.Time
	bytes    int64
	waited   time.Duration
	lastRead time.Duration // since start
	ended    bool
	failure  error
}

func (b *meteredBody) Read(buffer []byte) (int, error) {
	before := time.Since(b.start)
	n, err := b.source.Read(buffer)
	b.lastRead = time.Since(b.start)
	b.bytes, b.waited = b.bytes+int64(n), b.waited+b.lastRead-before
	if b.ended = errors.Is(err, io.EOF); err != nil && !b.ended {
		b.failure = fmt.Errorf("the body was cut off after %d bytes: %w", b.bytes, err)
		return n, b.failure
	}
	return n, err
}

func drain(control *http.ResponseController, r *http.Request) {
	buffer := make([]byte, 64<<10)
	for start := time.Now(); time.Since(start) < drainTotalTime && r.Context().Err() == nil; {
		if control.SetReadDeadline(time.Now().Add(drainIdleTime)) != nil {
			return
		}
		if _, err := r.Body.Read(buffer); err != nil {
			return
		}
	}
}
