package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	wire "github.com/go-mysql-org/go-mysql/client"
	proto "github.com/go-mysql-org/go-mysql/mysql"

	"tidemark/internal/sqlerr"
)

const (
	loginTimeout = 15 * time.Second
	// killInterval is how soon KILL is sent again, since one that overtakes its statement has no effect.
	killInterval = 200 * time.Millisecond
)

// Session is one connection to a server's MySQL port. It never connects again by itself, so no
// statement is sent twice. Only Abandon may be called from another goroutine.
//
// The protocol library logs it in and frames its packets. The library's results are not used, because
// they turn numbers into floats and lose the count of warnings.
type Session struct {
	address string
	login   Login
	socket  net.Conn
	conn    *wire.Conn
	status  uint16
	lost    bool
	packet  []byte
}

// ServerError is a server's refusal of a statement or a login.
type ServerError struct {
	Code    sqlerr.Code
	Message string
}

func (e *ServerError) Error() string { return fmt.Sprintf("error %d: %s", e.Code, e.Message) }

// Connect logs in at host:port. The database may be empty.
func Connect(ctx context.Context, address string, login Login, database string) (*Session, error) {
	limited, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(limited, "tcp", address)
	if err != nil {
		return nil, noAnswer(address, err)
	}
	s := &Session{address: address, login: login, socket: socket}
	keep := context.AfterFunc(limited, s.Abandon)
	if err = s.logIn(limited, database); keep() && err == nil {
		return s, nil
	}
	s.Abandon()
	switch refusal, refused := errors.AsType[*proto.MyError](err); {
	case refused:
		return nil, serverError(refusal)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case limited.Err() != nil:
		err = fmt.Errorf("the login took over %s; is this the MySQL port?", loginTimeout)
	case errors.Is(err, proto.ErrBadConn):
		err = errors.New("the connection broke during the login; is this the MySQL port?")
	case strings.Contains(err.Error(), "does not support TLS"): // the library has no type for it
		return nil, fmt.Errorf("the server at %s does not offer TLS", address)
	}
	return nil, noAnswer(address, err)
}

func (s *Session) logIn(ctx context.Context, database string) (err error) {
	defer sqlerr.Recover(&err)
	dial := func(context.Context, string, string) (net.Conn, error) { return s.socket, nil }
	s.conn, err = wire.ConnectWithDialer(ctx, "tcp", s.address, s.login.User, s.login.Password, database, dial, s.configure)
	if err == nil {
		_, err = s.converse(ctx, proto.COM_PING, Request{}) // which tells how the session reads strings
	}
	return err
}

func (s *Session) configure(conn *wire.Conn) error {
	if s.login.TLS != nil {
		config := s.login.TLS.Clone()
		if config.ServerName == "" {
			config.ServerName, _, _ = net.SplitHostPort(s.address)
		}
		conn.SetTLSConfig(config)
	}
	conn.SetAttributes(map[string]string{"program_name": "tidemark", "tidemark_values": "json"})
	conn.UnsetCapability(proto.CLIENT_QUERY_ATTRIBUTES)
	conn.UnsetCapability(proto.CLIENT_DEPRECATE_EOF)
	return conn.SetCapability(proto.CLIENT_LOCAL_FILES)
}

func serverError(e *proto.MyError) error {
	return &ServerError{Code: sqlerr.Code(e.Code), Message: strings.Clone(e.Message)}
}

// Close ends the session, which rolls back any transaction.
func (s *Session) Close() {
	if !s.lost {
		_ = s.conn.Quit() // the server needs no farewell
	}
	s.Abandon()
}

// Abandon hangs up at once.
func (s *Session) Abandon() { _ = s.socket.Close() }

// Lost reports whether the connection is known to be of no more use.
func (s *Session) Lost() bool { return s.lost }

// InTransaction reports whether the last statement that succeeded left a transaction open.
func (s *Session) InTransaction() bool { return s.status&proto.SERVER_STATUS_IN_TRANS != 0 }

// NoBackslashEscapes reports whether sql_mode makes a backslash an ordinary character.
func (s *Session) NoBackslashEscapes() bool {
	return s.status&proto.SERVER_STATUS_NO_BACKSLASH_ESCAPED != 0
}

// Ping finds out whether the connection is lost, and brings InTransaction up to date.
func (s *Session) Ping(ctx context.Context) error {
	defer context.AfterFunc(ctx, s.Abandon)()
	_, err := s.exchange(ctx, proto.COM_PING, Request{})
	return err
}

// Request is one statement.
type Request struct {
	Text string
	// Sink takes the rows, if there are any.
	Sink Sink
	// File is sent if the server asks for one, whatever name it asks for.
	File io.Reader
}

// Run runs a statement. If ctx ends or the sink fails, it has the server cancel the statement and waits
// for the outcome: a write that came too far to be cancelled succeeds.
func (s *Session) Run(ctx context.Context, request Request) (Outcome, error) {
	if err := ctx.Err(); err != nil {
		return Outcome{}, err
	}
	wanted, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	running, finish := context.WithCancel(context.Background())
	killed := make(chan struct{})
	spare := context.AfterFunc(wanted, func() {
		defer close(killed)
		if s.kill(running) != nil && running.Err() == nil {
			s.Abandon() // the server cancels what a client leaves
		}
	})
	sink := &guardedSink{Sink: request.Sink, wanted: wanted, giveUp: giveUp}
	request.Sink = sink
	outcome, err := s.exchange(ctx, proto.COM_QUERY, request)
	if finish(); !spare() {
		<-killed // so that no KILL is left to hit the next statement
	}
	refusal, refused := errors.AsType[*ServerError](err)
	if wanted.Err() != nil && (refused && refusal.Code == sqlerr.Interrupted || sink.cutShort && !s.lost) {
		err = context.Cause(wanted)
	}
	return outcome, err
}

// kill cancels the statement from a second connection, until it has stopped running.
func (s *Session) kill(running context.Context) (err error) {
	defer sqlerr.Recover(&err)
	other, err := Connect(running, s.address, s.login, "")
	if err != nil {
		return err
	}
	defer other.Close()
	request := Request{Text: fmt.Sprintf("KILL QUERY %d", s.conn.GetConnectionID())}
	for err == nil && running.Err() == nil {
		if err = other.socket.SetDeadline(time.Now().Add(loginTimeout)); err == nil {
			_, err = other.exchange(context.Background(), proto.COM_QUERY, request)
		}
		select {
		case <-running.Done():
		case <-time.After(killInterval):
		}
	}
	return err
}

// guardedSink drops the rows that arrive once they are no longer wanted.
type guardedSink struct {
	Sink
	wanted   context.Context
	giveUp   context.CancelCauseFunc
	cutShort bool
}

func (g *guardedSink) Columns(columns []Field) error {
	return g.pass(func() error { return g.Sink.Columns(columns) })
}

func (g *guardedSink) Row(values [][]byte) error {
	return g.pass(func() error { return g.Sink.Row(values) })
}

func (g *guardedSink) pass(deliver func() error) error {
	if g.wanted.Err() != nil {
		g.cutShort = true
	} else if err := deliver(); err != nil {
		g.cutShort = true
		g.giveUp(err)
	}
	return nil
}

// Strings returns the rows of a query with a small result. NULL is the empty string. If ctx ends, the
// session is abandoned.
func (s *Session) Strings(ctx context.Context, query string) ([][]string, error) {
	defer context.AfterFunc(ctx, s.Abandon)()
	var rows stringRows
	_, err := s.exchange(ctx, proto.COM_QUERY, Request{Text: query, Sink: &rows})
	return rows, err
}

type stringRows [][]string

func (*stringRows) Columns([]Field) error { return nil }

func (r *stringRows) Row(values [][]byte) error {
	row := make([]string, len(values))
	for i, value := range values {
		row[i] = string(value)
	}
	*r = append(*r, row)
	return nil
}
