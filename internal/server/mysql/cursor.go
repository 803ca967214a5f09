package mysql

import (
	"fmt"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"tidemark/internal/engine"
	"tidemark/internal/vector"
)

// cursor is a result whose rows the client fetches.
type cursor struct {
	*engine.Cursor
	format rowFormat
	// The rows of batch from next on are yet to be sent. Batch is nil at the end.
	batch *vector.Batch
	next  int
}

// openCursor runs a statement to its end, and answers with the columns alone.
func (c *connection) openCursor(s *statement) error {
	set := &c.statements
	if set.cursors >= set.limits.cursors {
		return fmt.Errorf("a connection cannot hold more than %d open cursors; close some", set.limits.cursors)
	}
	rows := &cursor{Cursor: c.server.engine.NewCursor()}
	s.cursor = rows
	set.cursors++
	result, err := c.session.ExecutePrepared(c.ctx, s.Prepared, set.values, rows.Cursor)
	if err == nil {
		rows.batch, err = rows.Next()
	}
	c.reportSession()
	columns := rows.Described()
	if err != nil || columns == nil {
		if set.closeCursor(s); err == nil {
			c.reply.ok(result)
		}
		return err
	}
	rows.format.reset(columns, true)
	c.reply.data = appendHeader(c.reply.data, columns)
	c.reply.status |= proto.SERVER_STATUS_CURSOR_EXISTS
	c.reply.eof()
	return nil
}

// fetch answers COM_STMT_FETCH.
func (c *connection) fetch(argument string) error {
	in := input{rest: argument}
	s, err := c.statements.named(&in)
	count := in.uint(4)
	switch {
	case err != nil:
		return err
	case in.short:
		return errMalformed
	case s.cursor == nil:
		return proto.NewError(proto.ER_STMT_HAS_NO_OPEN_CURSOR, "the statement has no open cursor")
	}
	if err = s.cursor.send(&c.reply, count); err != nil || s.cursor.batch == nil {
		c.statements.closeCursor(s)
		c.reply.status |= proto.SERVER_STATUS_LAST_ROW_SEND
	} else {
		c.reply.status |= proto.SERVER_STATUS_CURSOR_EXISTS
	}
	if err == nil {
		c.reply.eof()
	}
	return err
}

func (c *cursor) send(r *reply, count uint64) (err error) {
	for ; count > 0 && c.batch != nil && err == nil; count-- {
		r.data = c.format.appendRow(r.data, c.batch.Columns, c.next)
		if c.next++; c.next == c.batch.Len {
			c.next = 0
			c.batch, err = c.Next()
		}
		if err == nil {
			err = r.flushIfFull()
		}
	}
	return err
}

func (set *statementSet) closeCursor(s *statement) {
	if s.cursor != nil {
		s.cursor.Close()
		s.cursor = nil
		set.cursors--
	}
}
