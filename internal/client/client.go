// Package client calls a server: Client its HTTP endpoints, and Session its MySQL port.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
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

// Login says who connects, and how.
type Login struct {
	User, Password string
	// TLS is required of the server, unless this is nil.
	TLS *tls.Config
}

// Client is one user of one server. It uses no proxy and follows no redirect, so the password goes nowhere else.
type Client struct {
	base      string
	login     Login
	transport http.Transport
}

// New returns a client of the server at host:port, which may follow http:// or https://.
func New(address string, login Login) (*Client, error) {
	switch {
	case strings.Contains(address, "://"):
	case login.TLS != nil:
		address = "https://" + address
	default:
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
		return nil, errors.New("the address must be host:port, or https://host:port")
	}
	if login.TLS != nil && u.Scheme == "http" {
		return nil, errors.New("TLS is asked for, but the address starts with http://")
	}
	return &Client{base: u.Scheme + "://" + u.Host, login: login, transport: http.Transport{TLSClientConfig: login.TLS}}, nil
}

// Close drops the connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

func (c *Client) newRequest(ctx context.Context, method, path string, body io.Reader) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, body)
	if err == nil {
		request.SetBasicAuth(c.login.User, c.login.Password)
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

func (c *Client) noAnswer(cause error) error { return noAnswer(c.base, cause) }

// noAnswer sets apart a certificate that is not trusted, since trying again will not help.
func noAnswer(address string, cause error) error {
	if distrust, ok := errors.AsType[*tls.CertificateVerificationError](cause); ok {
		return fmt.Errorf("the server at %s is not trusted: %w", address, distrust.Err)
	}
	return fmt.Errorf("%w at %s: %w", ErrNoAnswer, address, cause)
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
