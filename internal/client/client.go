// Package client calls a server's HTTP endpoints.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

const maxReplyBytes = 1 << 20

// ErrNoAnswer is in the error of a request that got no reply of a Tidemark server. It may have taken effect.
var ErrNoAnswer = errors.New("no answer from the server")

// RefusalError is a server's reason for not doing what it was asked.
type RefusalError struct {
	Reason string
	// OfLogin is set if the user or the password is wrong.
	OfLogin bool
}

func (r *RefusalError) Error() string { return r.Reason }

// Client is one user of one server. It uses no proxy and follows no redirect, so the password goes nowhere else.
type Client struct {
	base           string
	user, password string
	transport      http.Transport
}

// New returns a client of the server at host:port, which may follow http:// or https://.
func New(address, user, password string) (*Client, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
		return nil, errors.New("the address must be host:port, or https://host:port")
	}
	return &Client{base: u.Scheme + "://" + u.Host, user: user, password: password}, nil
}

// Close drops the connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

func (c *Client) newRequest(ctx context.Context, method, path string, body io.Reader) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, body)
	if err == nil {
		request.SetBasicAuth(c.user, c.password)
	}
	return request, err
}

func (c *Client) send(request *http.Request) ([]byte, error) {
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, c.noAnswer(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, c.noAnswer(fmt.Errorf("the HTTP status is %s", response.Status))
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return nil, c.noAnswer(err)
	}
	return body, nil
}

func (c *Client) noAnswer(cause error) error {
	return fmt.Errorf("%w at %s: %w", ErrNoAnswer, c.base, cause)
}

// call returns the data of a reply that comes in an envelope.
func (c *Client) call(ctx context.Context, method, path string, body []byte) (json.RawMessage, error) {
	request, err := c.newRequest(ctx, method, path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body, err = c.send(request); err != nil {
		return nil, err
	}
	var envelope struct {
		Code int             `json:"code"`
		Data json.RawMessage `json:"data"`
	}
	if err := json.Unmarshal(body, &envelope); err != nil {
		return nil, c.noAnswer(err)
	}
	if envelope.Code == 0 {
		return envelope.Data, nil
	}
	refusal := &RefusalError{OfLogin: envelope.Code == http.StatusUnauthorized}
	if err := json.Unmarshal(envelope.Data, &refusal.Reason); err != nil {
		return nil, c.noAnswer(err)
	}
	return nil, refusal
}

// Execute runs a statement that returns no rows, and names its own database.
func (c *Client) Execute(ctx context.Context, statement string) error {
	body, err := json.Marshal(map[string]string{"stmt": statement})
	if err == nil {
		_, err = c.call(ctx, http.MethodPost, "/api/query/internal/information_schema", body)
	}
	return err
}

// Table names one.
type Table struct{ Database, Name string }

func (t Table) String() string { return t.Database + "." + t.Name }

func (t Table) path(endpoint string) string {
	return "/api/" + url.PathEscape(t.Database) + "/" + url.PathEscape(t.Name) + "/" + endpoint
}

// Schema describes a table.
type Schema struct {
	Model   string   `json:"keysType"`
	Columns []Column `json:"properties"`
	// Generation changes when the table is created again, or is truncated as a whole.
	Generation string `json:"generation"`
}

// Column has its type's name as connectors know it, such as DATEV2 or DECIMAL64.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Schema returns the declared columns of a table.
func (c *Client) Schema(ctx context.Context, table Table) (*Schema, error) {
	data, err := c.call(ctx, http.MethodGet, table.path("_schema"), nil)
	if err != nil {
		return nil, err
	}
	schema := new(Schema)
	if err := json.Unmarshal(data, schema); err != nil {
		return nil, c.noAnswer(err)
	}
	return schema, nil
}
