package client

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// Reply is the outcome of a Stream Load.
type Reply struct {
	Status, ExistingJobStatus, Message string

	TxnID      int64 `json:"TxnId"` // -1 if the load did not get its label
	Loaded     int64 `json:"NumberLoadedRows"`
	Rejected   int64 `json:"NumberFilteredRows"`
	Unselected int64 `json:"NumberUnselectedRows"`
	ErrorURL   string
}

// Load sends a body of a known size by Stream Load. A load that the server refuses is no error.
func (c *Client) Load(ctx context.Context, table Table, headers map[string]string, body io.Reader, size int64) (*Reply, error) {
	if size == 0 {
		body = nil
	}
	request, err := c.newRequest(ctx, http.MethodPut, table.path("_stream_load"), body)
	if err != nil {
		return nil, err
	}
	request.ContentLength = size
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	text, err := c.send(request)
	if err != nil {
		return nil, err
	}
	reply := new(Reply)
	if err := json.Unmarshal(text, reply); err != nil {
		return nil, c.noAnswer(err)
	}
	return reply, nil
}

// Rejection is a row that a load left out.
type Rejection struct {
	// Reason starts with the row's place. Source is the row as it was sent.
	Reason, Source string
}

// Rejections reads the error log of a load, from this client's server whatever host the reply names.
func (c *Client) Rejections(ctx context.Context, reply *Reply) ([]Rejection, error) {
	address, err := url.Parse(reply.ErrorURL)
	if err != nil {
		return nil, err
	}
	request, err := c.newRequest(ctx, http.MethodGet, "/api/_load_error_log?"+address.Query().Encode(), nil)
	if err != nil {
		return nil, err
	}
	log, err := c.send(request)
	var rejections []Rejection
	for line := range strings.Lines(string(log)) {
		if entry, isRow := strings.CutPrefix(line, "Reason: "); isRow {
			reason, source, _ := strings.Cut(strings.TrimSuffix(entry, "]; \n"), ". src line [")
			rejections = append(rejections, Rejection{Reason: reason, Source: source})
		}
	}
	return rejections, err
}
