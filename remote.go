package tidemark

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"time"

	"tidemark/internal/client"
)

// ErrUnknownOutcome is in the error of a batch that a server may have committed, though it never said so.
// The error names the batch's label, by which SHOW TRANSACTION tells.
var ErrUnknownOutcome = client.ErrUnknownOutcome

// Remote is a server to append to. To query one, use any MySQL driver.
type Remote struct {
	// Address is the host:port of its HTTP API.
	Address string
	// User is root by default.
	User, Password string
	// TLS, unless nil, is required of the server.
	TLS *tls.Config
	// Patience is how long a batch is tried again and again, by default two minutes. Each try may take half of it.
	Patience time.Duration
}

// Appender is [DB.Appender] for a table of the server, which is named as "database.table". Each batch has a
// label, so that it loads exactly once however often it is sent.
func (r Remote) Appender(ctx context.Context, table string, columns ...string) (*Appender, error) {
	if r.Patience < 0 {
		return nil, fmt.Errorf("tidemark: Patience is %s, which is negative", r.Patience)
	}
	server, err := client.New(r.Address, client.Login{User: cmp.Or(r.User, "root"), Password: r.Password, TLS: r.TLS})
	if err != nil {
		return nil, fmt.Errorf("tidemark: %w", err)
	}
	return newAppender(ctx, remoteServer{server, cmp.Or(r.Patience, 2*time.Minute)}, table, columns)
}

type remoteServer struct {
	client   *client.Client
	patience time.Duration
}

func (s remoteServer) load(ctx context.Context, table client.Table, options map[string]string, text []byte) error {
	return s.client.LoadOnce(ctx, table, options, text, s.patience)
}

func (s remoteServer) close() { s.client.Close() }
