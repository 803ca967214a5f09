package mysql

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"tidemark/internal/access"
	"tidemark/internal/engine"
	"tidemark/internal/sqlerr"
)

// The protocol library's server keeps its challenge to itself, and so can check a password only if it has the
// password. Hence this handshake.

const (
	offeredCapabilities = proto.CLIENT_LONG_PASSWORD | proto.CLIENT_LONG_FLAG | proto.CLIENT_CONNECT_WITH_DB | proto.CLIENT_PROTOCOL_41 |
		proto.CLIENT_TRANSACTIONS | proto.CLIENT_SECURE_CONNECTION | proto.CLIENT_PLUGIN_AUTH | proto.CLIENT_CONNECT_ATTRS |
		proto.CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA | proto.CLIENT_SESSION_TRACK | proto.CLIENT_MULTI_RESULTS | proto.CLIENT_PS_MULTI_RESULTS |
		proto.CLIENT_DEPRECATE_EOF | proto.CLIENT_MULTI_STATEMENTS | proto.CLIENT_FOUND_ROWS | proto.CLIENT_LOCAL_FILES
	neededCapabilities = proto.CLIENT_PROTOCOL_41 | proto.CLIENT_SECURE_CONNECTION

	challengeBytes = 20
	// responseHead is the fixed part of a client's response. Alone, it asks for TLS.
	responseHead = 32
)

var errBadHandshake = proto.NewDefaultError(proto.ER_HANDSHAKE_ERROR)

// response is what a client says of itself.
type response struct {
	capabilities                   uint32
	user, answer, database, plugin string
	attributes                     map[string]string
}

// login opens the session, or tells the client why not.
func (c *connection) login() error {
	c.server.lobby.Enter(c.socket.Conn)
	defer c.server.lobby.Leave(c.socket.Conn)
	if err := c.socket.SetReadDeadline(time.Now().Add(c.server.limits.login)); err != nil {
		return err
	}
	if c.server.stopping.Load() {
		return net.ErrClosed
	}
	if err := c.acknowledge(c.handshake()); err != nil {
		c.reply.fail(err)
		return errors.Join(err, c.reply.finish())
	}
	c.server.lobby.Leave(c.socket.Conn)
	if err := c.reply.finish(); err != nil {
		return err
	}
	return c.socket.SetReadDeadline(time.Time{})
}

func (c *connection) handshake() error {
	challenge := rand.Text()[:challengeBytes]
	c.greet(challenge)
	client, err := c.readResponse()
	if err != nil {
		return err
	}
	if client.plugin != "" && client.plugin != proto.AUTH_NATIVE_PASSWORD {
		start := c.reply.begin()
		c.reply.data = append(append(c.reply.data, proto.EOF_HEADER), proto.AUTH_NATIVE_PASSWORD+"\x00"+challenge+"\x00"...)
		c.reply.end(start)
		if client.answer, err = c.exchange(); err != nil {
			return err
		}
	}
	remote, _ := netip.ParseAddrPort(c.socket.RemoteAddr().String())
	host := remote.Addr().Unmap().WithZone("").String()
	if c.server.tls != nil && c.socket.secure == nil && !access.IsLoopback(host) {
		return sqlerr.New(sqlerr.InsecureTransport, "this server takes connections from other machines only over TLS")
	}
	session, err := c.server.engine.Login(c.ctx, client.user, host, access.ScrambleProof(challenge, client.answer))
	if err != nil {
		return err
	}
	if c.counted = true; c.server.loggedIn.Add(1) > int64(c.server.limits.connections) {
		return proto.NewDefaultError(proto.ER_CON_COUNT_ERROR)
	}
	c.capabilities, c.reply.omitsEOF = client.capabilities, client.capabilities&proto.CLIENT_DEPRECATE_EOF != 0
	c.results.jsonValues = wantsJSONValues(client.attributes)
	if c.openSession(session); client.database == "" {
		return nil
	}
	return session.Use(client.database)
}

func (c *connection) greet(challenge string) {
	const firstPart, reserved = 8, 10
	capabilities, little := offeredCapabilities, binary.LittleEndian
	if c.server.tls != nil {
		capabilities |= proto.CLIENT_SSL
	}
	start := c.reply.begin()
	data := append(append(c.reply.data, proto.ClassicProtocolVersion), engine.Version+"\x00"...)
	data = append(little.AppendUint32(data, c.id), challenge[:firstPart]+"\x00"...)
	data = append(little.AppendUint16(data, uint16(capabilities)), greetingCharset)
	data = little.AppendUint16(little.AppendUint16(data, proto.SERVER_STATUS_AUTOCOMMIT), uint16(capabilities>>16))
	data = append(append(data, challengeBytes+1), make([]byte, reserved)...)
	data = append(data, challenge[firstPart:]+"\x00"+proto.AUTH_NATIVE_PASSWORD+"\x00"...)
	c.reply.data = data
	c.reply.end(start)
}

// exchange sends what has been gathered, and returns the client's next packet.
func (c *connection) exchange() (payload string, err error) {
	if err := c.reply.flush(); err != nil {
		return "", err
	}
	payload, c.reply.sequence, err = readPackets(c.socket.input, c.reply.sequence, maxLoginPacket)
	return payload, err
}

func (c *connection) readResponse() (*response, error) {
	payload, err := c.exchange()
	if err == nil && len(payload) == responseHead {
		if c.server.tls == nil {
			return nil, errors.New("this server has no TLS certificate")
		}
		if err = c.socket.startTLS(c.server.tls); err == nil {
			payload, err = c.exchange()
		}
	}
	if err != nil {
		return nil, err
	}
	return parseResponse(payload)
}

func parseResponse(payload string) (*response, error) {
	in := input{rest: payload}
	r := &response{capabilities: uint32(in.uint(4))}
	in.take(responseHead - 4)
	if r.user = in.terminated(); r.capabilities&proto.CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA != 0 {
		r.answer = in.counted()
	} else {
		r.answer = in.take(in.uint(1))
	}
	if r.capabilities&proto.CLIENT_CONNECT_WITH_DB != 0 && in.rest != "" {
		r.database = in.terminated()
	}
	if r.capabilities&proto.CLIENT_PLUGIN_AUTH != 0 && in.rest != "" {
		r.plugin = in.terminated()
	}
	if r.capabilities&proto.CLIENT_CONNECT_ATTRS != 0 && in.rest != "" {
		r.attributes = parseAttributes(in.counted())
	}
	if in.short || r.capabilities&neededCapabilities != neededCapabilities {
		return nil, errBadHandshake
	}
	return r, nil
}

// parseAttributes takes as many as are well formed.
func parseAttributes(pairs string) map[string]string {
	attributes := map[string]string{}
	for in := (input{rest: pairs}); in.rest != ""; {
		if name, value := in.counted(), in.counted(); !in.short {
			attributes[name] = value
		}
	}
	return attributes
}

func (c *connection) openSession(session *engine.Session) {
	c.session = session
	c.session.CountFoundRows(c.capabilities&proto.CLIENT_FOUND_ROWS != 0)
	if c.capabilities&proto.CLIENT_INTERACTIVE != 0 {
		c.session.MarkInteractive()
	}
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

// TurnAway sends a new client a reason in place of the greeting, at which point an error has no SQLSTATE.
func TurnAway(conn io.Writer, reason string) {
	payload := append(binary.LittleEndian.AppendUint16([]byte{proto.ERR_HEADER}, proto.ER_UNKNOWN_ERROR), reason...)
	_, _ = conn.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(payload))), payload...)) // the client may have gone
}
