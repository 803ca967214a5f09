package mysql

import (
	"encoding/binary"
	"fmt"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"tidemark/internal/engine"
	"tidemark/internal/memory"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// A prepared statement is charged an estimate of its tree and its columns.
const (
	statementBytes = 1 << 10
	bytesPerText   = 32
	bytesPerColumn = 96
)

var parameterColumn = engine.Column{Name: "?", Type: types.Of(types.Varchar), Nullable: true}

// statement is a prepared statement and what the protocol keeps of it between commands.
type statement struct {
	*engine.Prepared
	charged int64
	// parameterTypes has two bytes for each, as the last run that gave them did.
	parameterTypes string
	// longData holds the values that were sent ahead of the next run, and longDataErr why that will fail.
	longData    map[int][]byte
	longDataErr error
	cursor      *cursor
}

// statementSet is the prepared statements of one session.
type statementSet struct {
	limits  *limits
	account *memory.Account
	byID    map[uint32]*statement
	lastID  uint32
	// These are the totals of all statements.
	longBytes, cursors int
	values             []sql.Literal
}

// prepare answers COM_STMT_PREPARE.
func (c *connection) prepare(text string) error {
	id, s, err := c.statements.add(c.session, text)
	if err != nil {
		return err
	}
	r := &c.reply
	start := r.begin()
	r.data = binary.LittleEndian.AppendUint32(append(r.data, proto.OK_HEADER), id)
	r.data = binary.LittleEndian.AppendUint16(r.data, uint16(len(s.Columns)))
	r.data = binary.LittleEndian.AppendUint16(r.data, uint16(s.Parameters()))
	r.data = append(r.data, 0, 0, 0) // a filler, and no warnings
	r.end(start)
	for range s.Parameters() {
		r.data = appendDefinitions(r.data, []engine.Column{parameterColumn})
	}
	if s.Parameters() > 0 {
		r.endDefinitions()
	}
	if r.data = appendDefinitions(r.data, s.Columns); len(s.Columns) > 0 {
		r.endDefinitions()
	}
	return nil
}

func (set *statementSet) add(session *engine.Session, text string) (uint32, *statement, error) {
	if len(set.byID) >= set.limits.statements {
		return 0, nil, proto.NewError(proto.ER_MAX_PREPARED_STMT_COUNT_REACHED,
			fmt.Sprintf("a connection cannot hold more than %d prepared statements; close some", set.limits.statements))
	}
	prepared, err := session.Prepare(text)
	if err != nil {
		return 0, nil, err
	}
	s := &statement{Prepared: prepared, charged: int64(statementBytes + bytesPerText*len(text) + bytesPerColumn*len(prepared.Columns))}
	if err := set.account.Grow(s.charged); err != nil {
		return 0, nil, err
	}
	// The greatest ID means "the latest" to MariaDB's clients.
	for set.lastID++; set.lastID == 0 || set.lastID+1 == 0 || set.byID[set.lastID] != nil; {
		set.lastID++
	}
	set.byID[set.lastID] = s
	return set.lastID, s, nil
}

// named consumes the ID with which every command on a statement begins.
func (set *statementSet) named(in *input) (*statement, error) {
	id := uint32(in.uint(4))
	if in.short {
		return nil, errMalformed
	}
	if s := set.byID[id]; s != nil {
		return s, nil
	}
	return nil, proto.NewError(proto.ER_UNKNOWN_STMT_HANDLER, fmt.Sprintf("Unknown prepared statement handler (%d)", id))
}

// executePrepared answers COM_STMT_EXECUTE.
func (c *connection) executePrepared(argument string) error {
	set, in := &c.statements, input{rest: argument}
	s, err := set.named(&in)
	if err != nil {
		return err
	}
	c.busy.Store(true)
	defer c.busy.Store(false)
	defer set.forgetValues(s)
	set.closeCursor(s)
	flags := byte(in.uint(1))
	in.uint(4) // the count of iterations, which is always 1
	if set.values, err = s.readValues(&in, set.values[:0]); err != nil {
		return err
	}
	switch flags &^ proto.PARAMETER_COUNT_AVAILABLE {
	case proto.CURSOR_TYPE_NO_CURSOR:
	case proto.CURSOR_TYPE_READ_ONLY:
		return c.openCursor(s)
	default:
		return sqlerr.New(sqlerr.Unsupported, "a cursor that scrolls or updates (flags %#02x) is not supported", flags)
	}
	c.results.begin(true)
	result, err := c.session.ExecutePrepared(c.ctx, s.Prepared, set.values, &c.results)
	if err != nil {
		return err
	}
	c.reportSession()
	c.results.finish(result)
	return nil
}

// addLongData takes COM_STMT_SEND_LONG_DATA. That has no reply, so an error waits for the next run.
func (set *statementSet) addLongData(argument string) {
	in := input{rest: argument}
	s, err := set.named(&in)
	if err != nil || s.longDataErr != nil {
		return
	}
	index := int(in.uint(2))
	switch {
	case in.short || index >= s.Parameters():
		s.longDataErr = sqlerr.New(sqlerr.WrongArguments, "long data names none of the statement's %d parameters", s.Parameters())
	case set.longBytes+len(in.rest) > set.limits.packet:
		s.longDataErr = proto.NewError(proto.ER_NET_PACKET_TOO_LARGE,
			fmt.Sprintf("a connection cannot hold more than %d bytes of long data", set.limits.packet))
	default:
		s.longDataErr = set.account.Grow(int64(len(in.rest)))
	}
	if s.longDataErr != nil {
		return
	}
	if s.longData == nil {
		s.longData = map[int][]byte{}
	}
	s.longData[index], set.longBytes = append(s.longData[index], in.rest...), set.longBytes+len(in.rest)
}

// forgetValues drops the values of a run, and all that was sent ahead of it.
func (set *statementSet) forgetValues(s *statement) {
	clear(set.values)
	for _, data := range s.longData {
		set.longBytes -= len(data)
		set.account.Shrink(int64(len(data)))
	}
	s.longData, s.longDataErr = nil, nil
}

// reset takes COM_STMT_RESET.
func (set *statementSet) reset(argument string) error {
	s, err := set.named(&input{rest: argument})
	if err == nil {
		set.forgetValues(s)
		set.closeCursor(s)
	}
	return err
}

// close takes COM_STMT_CLOSE, which has no reply.
func (set *statementSet) close(argument string) {
	if set.reset(argument) == nil {
		id := uint32((&input{rest: argument}).uint(4))
		set.account.Shrink(set.byID[id].charged)
		delete(set.byID, id)
	}
}

// closeAll keeps lastID, so that an ID from before a reset names no later statement.
func (set *statementSet) closeAll() {
	for _, s := range set.byID {
		set.closeCursor(s)
	}
	set.account.Close()
	set.longBytes = 0
	clear(set.byID)
}
