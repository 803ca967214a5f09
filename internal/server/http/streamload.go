package http

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"tidemark/internal/cluster/consensus"
	"tidemark/internal/engine"
	"tidemark/internal/load"
	"tidemark/internal/sqlerr"
	"tidemark/internal/txn"
)

// loadReply has the names and JSON types on which connectors depend.
type loadReply struct {
	TxnID                  int64 `json:"TxnId"`
	Label                  string
	Comment                string
	TwoPhaseCommit         string
	GroupCommit            bool `json:",omitempty"`
	Status                 string
	ExistingJobStatus      string `json:",omitempty"`
	Message                string
	NumberTotalRows        int64
	NumberLoadedRows       int64
	NumberFilteredRows     int64
	NumberUnselectedRows   int64
	NumberLostRows         *int64 `json:",omitempty"`
	LoadBytes              int64
	LoadTimeMs             int64
	BeginTxnTimeMs         int64
	StreamLoadPutTimeMs    int64
	ReadDataTimeMs         int64
	WriteDataTimeMs        int64
	ReceiveDataTimeMs      int64
	CommitAndPublishTimeMs int64
	ErrorURL               string `json:",omitempty"`
}

// loadCall is one Stream Load.
type loadCall struct {
	engine.LoadRequest
	// asksForGroup is set by group_commit, and grouped if nothing else in the request stands against it.
	asksForGroup, grouped bool
	body                  meteredBody
}

func (h *handler) streamLoad(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	call := &loadCall{body: meteredBody{source: r.Body, control: http.NewResponseController(w), start: start, ended: r.ContentLength == 0}}
	call.Database, call.Table = r.PathValue("db"), r.PathValue("table")
	if call.Label = r.Header.Get("label"); call.Label == "" {
		call.Label = uuid.NewString()
	}
	result, err := h.load(w, r, call)

	body, label := &call.body, call.Label
	reply := loadReply{
		TxnID:                  cmp.Or(result.TxnID, -1),
		Label:                  label,
		Comment:                r.Header.Get("comment"),
		TwoPhaseCommit:         strconv.FormatBool(isTwoPhase(r.Header)),
		GroupCommit:            call.grouped,
		ErrorURL:               errorURL(r, result.ErrorLog),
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
	reply.NumberLostRows = result.Lost
	if err != nil {
		h.logger.Info("load failed", "database", r.PathValue("db"), "table", r.PathValue("table"), "label", label, "txn", reply.TxnID)
	}
	if body.ended && !body.interrupted.Load() {
		h.send(w, reply)
		return
	}
	w.Header().Set("Connection", "close")
	duplex := body.control.EnableFullDuplex()
	switch h.send(w, reply); {
	case duplex != nil || body.ended:
	case result.TxnID != 0 && body.bytes > 0:
		body.drain(untilCheckpoint, h.draining)
	default:
		body.drain(briefly, h.draining)
	}
}

func (h *handler) load(w http.ResponseWriter, r *http.Request, call *loadCall) (_ engine.LoadResult, err error) {
	defer sqlerr.Recover(&err)
	session, err := h.login(w, r)
	if err != nil {
		return engine.LoadResult{}, err
	}
	defer session.Detach()
	call.TwoPhase = isTwoPhase(r.Header)
	call.Fault = call.setHeaders(r.Header)
	result, err := session.Load(r.Context(), &call.LoadRequest, load.Source{Stream: &call.body, Interrupt: call.body.interrupt})
	if errors.Is(err, context.Canceled) && call.body.failure != nil {
		err = call.body.failure // a lost connection cancels the request too
	}
	return result, err
}

// setHeaders ignores those that it does not know, unless they are nearly one that it does.
func (c *loadCall) setHeaders(headers http.Header) error {
	c.Options = load.NewOptions()
	for _, key := range slices.Sorted(maps.Keys(headers)) {
		name, values := strings.ToLower(key), headers[key]
		known, err := c.setHeader(headers, name, values[0])
		if err != nil {
			return fmt.Errorf("header %s: %w", name, err)
		}
		if known && len(slices.Compact(slices.Clone(values))) > 1 {
			return fmt.Errorf("header %s is given twice, with different values", name)
		}
	}
	// Commits that wait together share a sync in any case, so a grouped load differs only in its reply.
	c.grouped = c.asksForGroup && headers.Get("label") == "" && !c.TwoPhase && c.Options.Rules.Update == load.WholeRows
	if c.grouped {
		c.Label = "group_commit_" + c.Label
	}
	return nil
}

func (c *loadCall) setHeader(headers http.Header, name, value string) (known bool, err error) {
	switch {
	case value == "" || name == "label":
	case name == "group_commit":
		var mode int
		mode, err = load.OneOf(value, engine.GroupCommitModes...)
		c.asksForGroup = mode > 0
	case name == "two_phase_commit":
		_, err = load.OneOf(value, "true", "false")
	case name == "sql":
		err = errors.New("it is not supported")
	case name == "content-encoding" && headers.Get("compress_type") == "":
		return c.Options.Set("compress_type", value)
	default:
		if known, err = c.Options.Set(name, value); !known {
			err = refuseMisspelled(name)
		}
		return known, err
	}
	return value != "", err
}

var loadHeaders = append(load.OptionNames(), "label", "two_phase_commit")

// refuseMisspelled keeps a slip from changing what a load does, as when a partial update would write whole rows.
func refuseMisspelled(name string) error {
	name = strings.ReplaceAll(name, "-", "_")
	for _, known := range loadHeaders {
		if name == known || sqlerr.IsSlip(name, known) {
			return errors.New("it is unknown" + sqlerr.Suggestion(name, []string{known}))
		}
	}
	return nil
}

func isTwoPhase(headers http.Header) bool {
	return strings.EqualFold(headers.Get("two_phase_commit"), "true")
}

var jobStatuses = map[txn.Status]string{txn.Prepare: "RUNNING", txn.Precommitted: "PRECOMMITTED", txn.Visible: "FINISHED"}

func (reply *loadReply) setOutcome(counts load.Counts, err error) {
	clash, isClash := errors.AsType[*txn.LabelError](err)
	switch {
	case err == nil:
		reply.Status, reply.Message = "Success", "OK"
		reply.NumberLoadedRows, reply.NumberUnselectedRows = counts.Loaded, counts.Unselected
	case errors.Is(err, txn.ErrNotVisible):
		reply.Status, reply.Message = "Publish Timeout", err.Error()
		reply.NumberLoadedRows, reply.NumberUnselectedRows = counts.Loaded, counts.Unselected
	case errors.Is(err, consensus.ErrUnknownOutcome):
		reply.Status, reply.Message = "Unknown", err.Error()+"; send the load again under the same label"
	case isClash:
		reply.Status, reply.Message = "Label Already Exists", detailPrefix+clash.Error()
		reply.ExistingJobStatus = jobStatuses[clash.Status]
	default:
		reply.Status, reply.Message = "Fail", err.Error()
	}
	reply.NumberFilteredRows = counts.Rejected
	reply.NumberTotalRows = reply.NumberLoadedRows + reply.NumberFilteredRows + reply.NumberUnselectedRows
}
