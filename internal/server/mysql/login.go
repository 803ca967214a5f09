package mysql

import (
	"net"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"
	wire "github.com/go-mysql-org/go-mysql/server"
)

// writeBufferSize is how much of a result is sent at a time.
const writeBufferSize = 64 << 10

// authenticator leaves every login to the engine.
type authenticator struct{ server *Server }

func (authenticator) Validate(plugin string) bool { return plugin == proto.AUTH_NATIVE_PASSWORD }

func (a authenticator) Authenticate(conn *wire.Conn, _ string, scramble []byte) error {
	if a.server.connectionCount() > a.server.limits.connections {
		return proto.NewDefaultError(proto.ER_CON_COUNT_ERROR)
	}
	// Some clients send a lone NUL for no password.
	passwordGiven := len(scramble) > 0 && string(scramble) != "\x00"
	return clientError(a.server.engine.Authenticate(conn.GetUser(), passwordGiven, conn.RemoteAddr().String()))
}

func (c *connection) login() error {
	if err := c.socket.SetReadDeadline(time.Now().Add(c.server.limits.login)); err != nil {
		return err
	}
	if c.server.stopping.Load() {
		return net.ErrClosed
	}
	if _, err := c.server.protocol.NewCustomizedConn(&c.socket, c, c); err != nil {
		return err
	}
	if err := c.wire.Flush(); err != nil {
		return err
	}
	return c.socket.SetReadDeadline(time.Time{})
}

// GetCredential gives every name a placeholder that is never compared. The library insists on one
// before it asks the authenticator, and switches the client to its plugin.
func (c *connection) GetCredential(string) (credential wire.Credential, found bool, err error) {
	return wire.Credential{Passwords: []string{"unused"}, AuthPluginName: proto.AUTH_NATIVE_PASSWORD}, true, nil
}

// OnAuthSuccess opens the session, in the database that the client named.
func (c *connection) OnAuthSuccess(conn *wire.Conn) error {
	c.wire = conn
	c.openSession()
	if c.loginDatabase != "" {
		if err := c.UseDB(c.loginDatabase); err != nil {
			return err
		}
	}
	conn.MaxAllowedPacket = c.server.limits.packet
	conn.EnableWriteBuffering(writeBufferSize)
	return nil
}

// OnAuthFailure logs a refused login. A probe that connects and leaves has named no user.
func (c *connection) OnAuthFailure(conn *wire.Conn, err error) {
	if conn.GetUser() != "" {
		c.server.logger.Warn("MySQL login refused", "user", conn.GetUser(), "client", conn.RemoteAddr(), "error", err)
	}
}

// openSession gives the connection a new session, in place of any that it had.
func (c *connection) openSession() {
	host, _, _ := net.SplitHostPort(c.socket.RemoteAddr().String())
	c.session = c.server.engine.NewSession(c.wire.GetUser(), host)
	c.session.Attach(c.wire.ConnectionID(), c.abort)
	c.socket.interrupted = c.session.Interrupted
	c.reportSession()
}
