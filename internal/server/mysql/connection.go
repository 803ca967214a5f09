package mysql

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/packet"
	wire "github.com/go-mysql-org/go-mysql/server"

	"tidemark/internal/engine"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// connection is one client. Its exported methods are the protocol library's callbacks. Only abort
// and cancelIfAbandoned may be called from another goroutine.
type connection struct {
	server *Server
	socket socket
	ctx    context.Context // of every statement; it ends with the connection
	cancel context.CancelFunc
	busy   atomic.Bool // a query is running

	loginDatabase string
	wire          *wire.Conn
	session       *engine.Session
	results       resultWriter
	reply         proto.Result
}

var _ wire.MultiResultHandler = (*connection)(nil)

func newConnection(server *Server, conn net.Conn) *connection {
	c := &connection{server: server, socket: socket{Conn: conn, writeTimeout: server.limits.write}}
	c.results.socket = &c.socket
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

func (c *connection) run() (err error) {
	defer sqlerr.Recover(&err)
	defer func() {
		if c.session != nil {
			c.session.Detach()
		}
	}()
	err = c.login()
	for err == nil && !c.wire.Closed() && !c.server.stopping.Load() {
		err = c.wire.HandleCommand()
	}
	if errors.Is(err, packet.ErrPacketTooLarge) {
		c.socket.drain()
	}
	return err
}

// abort cancels the running statement and hangs up.
func (c *connection) abort() {
	c.cancel()
	_ = c.socket.Conn.Close() // it may be closed already
}

func (c *connection) cancelIfAbandoned() {
	if c.busy.Load() && c.socket.abandoned() {
		c.abort()
	}
}

// UseDB answers COM_INIT_DB, and notes the database that is named at login.
func (c *connection) UseDB(name string) error {
	if c.session == nil {
		c.loginDatabase = name
		return nil
	}
	return clientError(c.session.Use(name))
}

// HandleMultiQuery answers COM_QUERY. The first statement that fails ends the reply.
func (c *connection) HandleMultiQuery(text string, more func(*proto.Result) error) (*proto.Result, error) {
	c.busy.Store(true)
	defer c.busy.Store(false)
	reply, err := c.query(text, more)
	return reply, clientError(err)
}

// HandleQuery answers a COM_QUERY of one statement.
func (c *connection) HandleQuery(text string) (*proto.Result, error) {
	return c.HandleMultiQuery(text, nil)
}

func (c *connection) query(text string, more func(*proto.Result) error) (_ *proto.Result, err error) {
	defer sqlerr.Recover(&err)
	statements, err := c.session.Parse(text)
	if err != nil {
		return nil, err
	}
	if len(statements) > 1 && (more == nil || !c.wire.HasCapability(proto.CLIENT_MULTI_STATEMENTS)) {
		return nil, sqlerr.New(sqlerr.Syntax,
			"the query holds %d statements, but the client has not enabled multiple statements", len(statements))
	}
	c.reply = proto.Result{} // the answer to a query that is only a comment
	for i, statement := range statements {
		if i > 0 {
			if err := more(&c.reply); err != nil {
				return nil, err
			}
		}
		if err := c.execute(statement); err != nil {
			return nil, err
		}
	}
	return &c.reply, nil
}

// execute runs a statement, sends its rows, and leaves in c.reply the packet that ends them.
func (c *connection) execute(statement sql.Statement) error {
	if err := c.ctx.Err(); err != nil {
		return err
	}
	c.results.begin(c.wire)
	result, err := c.session.Execute(c.ctx, statement, &c.results)
	warnings := c.reportSession()
	if err != nil {
		return err
	}
	c.reply = proto.Result{AffectedRows: uint64(result.AffectedRows), InsertId: uint64(result.InsertID), Warnings: warnings}
	c.reply.Resultset, err = c.results.finish()
	return err
}

// reportSession sets what the next packets say of the session, and returns its count of warnings.
func (c *connection) reportSession() uint16 {
	// Drivers that put arguments into the query's text escape them by this flag.
	if c.session.NoBackslashEscapes() {
		c.wire.SetStatus(proto.SERVER_STATUS_NO_BACKSLASH_ESCAPED)
	} else {
		c.wire.UnsetStatus(proto.SERVER_STATUS_NO_BACKSLASH_ESCAPED)
	}
	warnings := uint16(min(c.session.Warnings(), math.MaxUint16))
	c.wire.SetWarnings(warnings)
	return warnings
}

// HandleFieldList answers COM_FIELD_LIST, by which command-line clients complete column names.
func (c *connection) HandleFieldList(table, pattern string) ([]*proto.Field, error) {
	if strings.Trim(pattern, "%") != "" {
		return nil, unsupported("a pattern in COM_FIELD_LIST is not supported")
	}
	statements, err := c.session.Parse("SELECT * FROM " + sql.QuoteName(table) + " LIMIT 0")
	if err != nil {
		return nil, clientError(err)
	}
	var list fieldList
	if _, err := c.session.Execute(c.ctx, statements[0], &list); err != nil {
		return nil, clientError(err)
	}
	return list.fields(c.session.Database(), table), nil
}

const noPreparedStatements = "server-side prepared statements are not supported; " +
	"have the driver put the arguments into the query (in Go, interpolateParams=true)"

// HandleStmtPrepare refuses COM_STMT_PREPARE.
func (c *connection) HandleStmtPrepare(string) (params, columns int, statement any, err error) {
	return 0, 0, nil, unsupported(noPreparedStatements)
}

// HandleStmtExecute refuses COM_STMT_EXECUTE.
func (c *connection) HandleStmtExecute(any, string, []any) (*proto.Result, error) {
	return nil, unsupported(noPreparedStatements)
}

// HandleStmtClose has nothing to release.
func (c *connection) HandleStmtClose(any) error { return nil }

// HandleOtherCommand answers the commands that the library leaves to us.
func (c *connection) HandleOtherCommand(command byte, argument []byte) error {
	switch {
	case command == proto.COM_RESET_CONNECTION:
		return c.reset()
	case command == proto.COM_STATISTICS:
		return c.sendStatistics()
	case command == proto.COM_SET_OPTION && string(argument) == "\x00\x00":
		c.wire.SetCapability(proto.CLIENT_MULTI_STATEMENTS)
		return nil
	case command == proto.COM_SET_OPTION && string(argument) == "\x01\x00":
		c.wire.UnsetCapability(proto.CLIENT_MULTI_STATEMENTS)
		return nil
	default:
		return proto.NewError(proto.ER_UNKNOWN_COM_ERROR, fmt.Sprintf("Unknown command %#02x", command))
	}
}

// reset returns the session to its state at login, but keeps its database, as MySQL does.
func (c *connection) reset() error {
	database := c.session.Database()
	c.openSession()
	if database == "" {
		return nil
	}
	if err := c.session.Use(database); err != nil && sqlerr.CodeOf(err) != sqlerr.UnknownDatabase {
		return clientError(err)
	}
	return nil
}

// sendStatistics sends the one reply that is bare text, with no OK packet after it.
func (c *connection) sendStatistics() error {
	line := fmt.Appendf(make([]byte, packetHeader), "Uptime: %d  Threads: %d",
		time.Since(c.server.started)/time.Second, c.server.connectionCount())
	if err := errors.Join(c.wire.WritePacket(line), c.wire.Flush()); err != nil {
		return err
	}
	c.socket.muted = true
	return nil
}

// clientError gives err the number and SQLSTATE that its packet carries.
func clientError(err error) error {
	if err == nil {
		return nil
	}
	return proto.NewError(uint16(sqlerr.CodeOf(err)), err.Error())
}

func unsupported(message string) error { return proto.NewError(uint16(sqlerr.Unsupported), message) }
