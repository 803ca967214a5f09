package mysql

import (
	"net"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"
	wire "github.com/go-mysql-org/go-mysql/server"
)

// authenticator leaves every login to the engine.
type authenticator struct{ server *Server }

func (authenticator) Validate(plugin string) bool { return plugin == proto.AUTH_NATIVE_PASSWORD }

func (a authenticator) Authenticate(conn *wire.Conn, _ string, scramble []byte) error {
	if a.server.connectionCount() > a.server.limits.connections {
		return proto.NewDefaultError(proto.ER_CON_COUNT_ERROR)
	}
	// Some clients send a lone NUL for no password.
	passwordGiven := len(scramble) > 0 && string(scramble) != "\x00"
	if err := a.server.engine.Authenticate(conn.GetUser(), passwordGiven, conn.RemoteAddr().String()); err != nil {
		return clientError(err)
	}
	return nil
}

// handshake has the protocol library's callbacks for one login. Of its Handler's it calls only UseDB.
type handshake struct {
	wire.Handler
	*connection
	database string
}

// UseDB notes the database that the client names.
func (h *handshake) UseDB(name string) error {
	h.database = name
	return nil
}

func (c *connection) login() error {
	if err := c.socket.SetReadDeadline(time.Now().Add(c.server.limits.login)); err != nil {
		return err
	}
	if c.server.stopping.Load() {
		return net.ErrClosed
	}
	h := &handshake{connection: c}
	if _, err := c.server.protocol.NewCustomizedConn(&c.socket, h, h); err != nil {
		return err
	}
	return c.socket.SetReadDeadline(time.Time{})
}

// GetCredential gives every name a placeholder that is never compared. The library insists on one
// before it asks the authenticator, and switches the client to its plugin.
func (*handshake) GetCredential(string) (credential wire.Credential, found bool, err error) {
	return wire.Credential{Passwords: []string{"unused"}, AuthPluginName: proto.AUTH_NATIVE_PASSWORD}, true, nil
}

// OnAuthSuccess opens the session, in the database that the client named.
func (h *handshake) OnAuthSuccess(conn *wire.Conn) error {
	h.id, h.capabilities, h.user = conn.ConnectionID(), conn.Capability(), conn.GetUser()
	h.reply.omitsEOF = conn.HasCapability(proto.CLIENT_DEPRECATE_EOF)
	h.results.jsonValues = wantsJSONValues(conn.Attributes())
	if h.openSession(); h.database == "" {
		return nil
	}
	if err := h.session.Use(h.database); err != nil {
		return clientError(err)
	}
	return nil
}

// OnAuthFailure logs a refused login. A probe that connects and leaves has named no user.
func (h *handshake) OnAuthFailure(conn *wire.Conn, err error) {
	if conn.GetUser() != "" {
		h.server.logger.Warn("MySQL login refused", "user", conn.GetUser(), "client", conn.RemoteAddr(), "error", err)
	}
}

func (c *connection) openSession() {
	host, _, _ := net.SplitHostPort(c.socket.RemoteAddr().String())
	c.session = c.server.engine.NewSession(c.user, host)
	c.session.CountFoundRows(c.capabilities&proto.CLIENT_FOUND_ROWS != 0)
	c.session.Attach(c.id, c.abort)
	c.socket.interrupted = c.session.Interrupted
}

// closeSession frees all that the client holds, if it has logged in.
func (c *connection) closeSession() {
	if c.session != nil {
		c.statements.closeAll()
		c.session.Detach()
	}
}
