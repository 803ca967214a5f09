package mysql

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"tidemark/internal/engine"
	"tidemark/internal/load"
	"tidemark/internal/sql"
)

// execute runs a statement of COM_QUERY.
func (c *connection) execute(statement sql.Statement) (engine.Result, error) {
	if _, loads := statement.(*sql.LoadData); !loads || c.capabilities&proto.CLIENT_LOCAL_FILES == 0 {
		return c.session.Execute(c.ctx, statement, &c.results)
	}
	file := &localFile{Sink: &c.results, connection: c}
	result, err := c.session.Execute(c.ctx, statement, file)
	if file.asked && file.skipRest() != nil {
		c.abort() // the next bytes are no command
	}
	return result, err
}

// localFile is the file of one LOAD DATA LOCAL. The client is asked for it at the first read, so a
// statement that is refused before then costs no transfer.
type localFile struct {
	engine.Sink
	connection   *connection
	name         string
	asked, ended bool
	// left is what remains of the current packet. If that is of the greatest length, an empty one may
	// follow without ending the file.
	left      int
	continues bool
}

// File implements engine.FileSink.
func (f *localFile) File(name string) load.Source {
	f.name = name
	return load.Source{Stream: f, Interrupt: f.connection.socket.interruptRead}
}

// Read can be called again after it has been interrupted.
func (f *localFile) Read(data []byte) (n int, err error) {
	if !f.asked {
		err = f.ask()
	}
	for err == nil && f.left == 0 {
		if f.ended {
			return 0, io.EOF
		}
		err = f.nextPacket()
	}
	if err == nil {
		n, err = f.connection.socket.input.Read(data[:min(len(data), f.left)])
		f.left -= n
	}
	if err != nil { // which is not wrapped, lest it pass for the end of the file
		return n, errors.New("the file was cut off: " + err.Error())
	}
	return n, nil
}

func (f *localFile) ask() error {
	c := f.connection
	f.asked = true
	c.busy.Store(false) // reading shows whether the client has left, and a file's bytes may look like COM_QUIT
	start := c.reply.begin()
	c.reply.data = append(append(c.reply.data, proto.LocalInFile_HEADER), f.name...)
	c.reply.end(start)
	return c.reply.flush()
}

func (f *localFile) nextPacket() error {
	c := f.connection
	header, err := c.socket.input.Peek(packetHeader)
	if err != nil {
		return err
	}
	if header[3] != c.reply.sequence {
		return fmt.Errorf("packet %d came in place of %d", header[3], c.reply.sequence)
	}
	c.reply.sequence++
	f.left = int(binary.LittleEndian.Uint32(header)) & proto.MaxPayloadLen
	if f.ended, f.continues = f.left == 0 && !f.continues, f.left == proto.MaxPayloadLen; f.ended {
		c.busy.Store(true)
	}
	_, err = c.socket.input.Discard(packetHeader)
	return err
}

// skipRest reads to the end of the file, since the client takes no answer until it has sent all.
func (f *localFile) skipRest() error {
	c := f.connection
	if err := c.socket.SetReadDeadline(time.Time{}); err != nil { // which undoes an interruption
		return err
	}
	if !f.ended && c.server.stopping.Load() {
		return net.ErrClosed
	}
	_, err := io.Copy(io.Discard, f)
	return err
}
