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

	"tidemark/internal/engine"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// connection is one client. Only abort and cancelIfAbandoned
// may be called from another goroutine.
type connection struct {
	server *Server
	socket socket
	ctx    context.Context // of every statement; it ends with the connection
	cancel context.CancelFunc
	busy   atomic.Bool // a statement is running

	id, capabilities uint32
	counted          bool // among the server's loggedIn
	session          *engine.Session
	reply            reply
	results          resultWriter
	statements       statementSet
}

func newConnection(server *Server, conn net.Conn) (*connection, error) {
	c := &connection{server: server, id: server.engine.NewConnectionID()}
	c.statements = statementSet{limits: &server.limits, account: server.engine.NewAccount(), byID: map[uint32]*statement{}}
	if err := c.socket.open(conn, &server.clock); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	c.socket.writeTimeout = server.limits.login
	c.socket.eager.latest = &server.latestReader
	c.reply.socket, c.results.reply = &c.socket, &c.reply
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

func (c *connection) run() (err error) {
	defer sqlerr.Recover(&err)
	defer c.closeSession()
	if err := c.login(); err != nil {
		return err
	}
	for !c.server.stopping.Load() {
		payload, sequence, err := c.nextCommand()
		if c.reply.sequence = sequence; errors.Is(err, errPacketTooLarge) {
			c.reply.fail(err)
			err = errors.Join(err, c.reply.finish())
			c.socket.drain()
		}
		if err != nil || payload != "" && payload[0] == proto.COM_QUIT {
			return err
		}
		if err := c.answer(payload); err != nil {
			c.reply.fail(err)
		}
		if err := c.reply.finish(); err != nil {
			return err
		}
	}
	return nil
}

// nextCommand waits for one, and puts the session's timeouts in force until the next.
func (c *connection) nextCommand() (payload string, sequence uint8, err error) {
	timeouts := c.session.Timeouts()
	c.socket.readTimeout = timeouts.Idle
	if _, err := c.socket.input.Peek(1); err != nil {
		return "", 0, err
	}
	c.socket.readTimeout, c.socket.writeTimeout = timeouts.Read, timeouts.Write
	return readPackets(c.socket.input, 0, c.server.limits.packet)
}

// abort cancels the running statement and hangs up.
func (c *connection) abort() {
	c.cancel()
	_ = c.socket.Close() // it may be closed already
}

func (c *connection) cancelIfAbandoned() {
	if c.socket.overdue() || c.busy.Load() && c.socket.abandoned() {
		c.abort()
	}
}

// answer adds the reply to a command, or as much of it as precedes the error.
func (c *connection) answer(payload string) error {
	if payload == "" {
		return proto.NewDefaultError(proto.ER_UNKNOWN_COM_ERROR)
	}
	c.reportSession()
	switch command, argument := payload[0], payload[1:]; command {
	case proto.COM_QUERY:
		return c.query(argument)
	case proto.COM_STMT_PREPARE:
		return c.prepare(argument)
	case proto.COM_STMT_EXECUTE:
		return c.executePrepared(argument)
	case proto.COM_STMT_FETCH:
		return c.fetch(argument)
	case proto.COM_STMT_SEND_LONG_DATA:
		c.statements.addLongData(argument)
	case proto.COM_STMT_CLOSE:
		c.statements.close(argument)
	case proto.COM_STMT_RESET:
		return c.acknowledge(c.statements.reset(argument))
	case proto.COM_PING:
		return c.acknowledge(nil)
	case proto.COM_INIT_DB:
		return c.acknowledge(c.session.Use(argument))
	case proto.COM_RESET_CONNECTION:
		return c.acknowledge(c.reset())
	case proto.COM_FIELD_LIST:
		return c.listFields(argument)
	case proto.COM_SET_OPTION:
		return c.setOption(argument)
	case proto.COM_STATISTICS:
		c.sendStatistics()
	default:
		return proto.NewError(proto.ER_UNKNOWN_COM_ERROR, fmt.Sprintf("Unknown command %#02x", command))
	}
	return nil
}

// acknowledge answers OK, unless there is an error.
func (c *connection) acknowledge(err error) error {
	if err == nil {
		c.reportSession()
		c.reply.ok(engine.Result{})
	}
	return err
}

// query answers COM_QUERY. The first statement that fails ends the reply.
func (c *connection) query(text string) error {
	c.busy.Store(true)
	defer c.busy.Store(false)
	statements, err := c.session.Parse(text)
	switch {
	case err != nil || len(statements) == 0:
		return c.acknowledge(err)
	case len(statements) > 1 && c.capabilities&proto.CLIENT_MULTI_STATEMENTS == 0:
		return sqlerr.New(sqlerr.Syntax,
			"the query holds %d statements, but the client has not enabled multiple statements", len(statements))
	}
	for i, statement := range statements {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		c.results.begin(false)
		result, err := c.execute(statement)
		if err != nil {
			return err
		}
		if c.reportSession(); i < len(statements)-1 {
			c.reply.status |= proto.SERVER_MORE_RESULTS_EXISTS
		}
		c.results.finish(result)
		if err := c.reply.flushIfFull(); err != nil {
			return err
		}
	}
	return nil
}

// reportSession sets what the next packets say of the session.
func (c *connection) reportSession() {
	c.reply.status = proto.SERVER_STATUS_AUTOCOMMIT
	c.reply.warnings = uint16(min(c.session.Warnings(), math.MaxUint16))
	if c.session.InTransaction() {
		c.reply.status |= proto.SERVER_STATUS_IN_TRANS
	}
	// Drivers that put arguments into the query's text escape them by this flag.
	if c.session.NoBackslashEscapes() {
		c.reply.status |= proto.SERVER_STATUS_NO_BACKSLASH_ESCAPED
	}
}

// listFields answers COM_FIELD_LIST, by which command-line clients complete column names.
func (c *connection) listFields(argument string) error {
	table, pattern, _ := strings.Cut(argument, "\x00")
	if strings.Trim(pattern, "%") != "" {
		return sqlerr.New(sqlerr.Unsupported, "a pattern in COM_FIELD_LIST is not supported")
	}
	query, err := c.session.Prepare("SELECT * FROM " + sql.QuoteName(table))
	if err != nil {
		return err
	}
	for _, column := range query.Columns {
		start := c.reply.begin()
		c.reply.data = append(appendDefinition(c.reply.data, c.session.Database(), table, column), nullValue) // its default
		c.reply.end(start)
	}
	c.reply.eof()
	return nil
}

func (c *connection) setOption(option string) error {
	switch option {
	case "\x00\x00":
		c.capabilities |= proto.CLIENT_MULTI_STATEMENTS
	case "\x01\x00":
		c.capabilities &^= proto.CLIENT_MULTI_STATEMENTS
	default:
		return proto.NewDefaultError(proto.ER_UNKNOWN_COM_ERROR)
	}
	c.reply.eof()
	return nil
}

// reset returns the session to its state at login, but keeps its database, as MySQL does.
func (c *connection) reset() error {
	database := c.session.Database()
	c.closeSession()
	c.openSession(c.session.Renewed())
	if database == "" {
		return nil
	}
	if err := c.session.Use(database); sqlerr.CodeOf(err) != sqlerr.UnknownDatabase && sqlerr.CodeOf(err) != sqlerr.PrivilegeDenied {
		return err
	}
	return nil
}

// sendStatistics adds the one reply that is bare text.
func (c *connection) sendStatistics() {
	start := c.reply.begin()
	c.reply.data = fmt.Appendf(c.reply.data, "Uptime: %d  Threads: %d",
		time.Since(c.server.started)/time.Second, c.server.connectionCount())
	c.reply.end(start)
}
