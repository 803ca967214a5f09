package engine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/sqlerr"
	"tidemark/internal/system"
)

// fullQueryText is how many characters of a query the process list can show.
const fullQueryText = 1 << 16

var errKilled = sqlerr.New(sqlerr.Interrupted, "Query execution was interrupted by KILL")

// process is what other sessions can see of a session, and do to it.
type process struct {
	principal access.Principal
	host      string
	hangUp    func()

	mu       sync.Mutex
	database string
	since    time.Time // when the last statement began or ended
	// These are those of the running statement, and unset between statements.
	text string
	ctx  context.Context
	// cancel ends killable, a child of parent, which serves one statement after another until then.
	parent, killable context.Context
	cancel           context.CancelCauseFunc
}

// Attach lists the session as that of a connection, in place of any earlier one, until Detach.
// KILL calls hangUp, from another goroutine, to close the connection.
func (s *Session) Attach(connectionID uint32, hangUp func()) {
	s.connectionID, s.process.hangUp = connectionID, hangUp
	list := &s.engine.processes
	list.mu.Lock()
	defer list.mu.Unlock()
	if list.byID == nil {
		list.byID = map[int64]*process{}
	}
	list.byID[int64(connectionID)] = &s.process
}

// Detach takes the session's connection off the process list, and rolls its transaction back.
func (s *Session) Detach() {
	s.rollBack()
	s.variables.Shrink(s.variables.Used())
	s.process.mu.Lock()
	s.process.endKillableLocked()
	s.process.mu.Unlock()
	list := &s.engine.processes
	list.mu.Lock()
	defer list.mu.Unlock()
	delete(list.byID, int64(s.connectionID))
}

// Interrupted reports whether a statement is running that has been told to stop. A sink that can
// block must look at it. Any goroutine may call it.
func (s *Session) Interrupted() bool {
	s.process.mu.Lock()
	defer s.process.mu.Unlock()
	return s.process.ctx != nil && s.process.ctx.Err() != nil
}

// Interruption returns a channel that is closed when the running statement is told to stop. Only its sink may call it.
func (s *Session) Interruption() <-chan struct{} { return s.running.Done() }

// Interrupt stops the running statement, if there is one, as KILL QUERY does. Any goroutine may call it.
func (s *Session) Interrupt() { s.process.interrupt() }

func (p *process) interrupt() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx != nil {
		p.cancel(errKilled)
	}
}

// interruptible runs a statement under a context that KILL and query_timeout can end.
func (s *Session) interruptible(ctx context.Context, run func(context.Context) error) error {
	p := &s.process
	p.mu.Lock()
	ctx = p.killableLocked(ctx)
	if timeout := s.settings.queryTimeout; timeout > 0 {
		late := sqlerr.New(sqlerr.Timeout, "the query ran past its query_timeout of %s", timeout)
		limited, cancel := context.WithTimeoutCause(ctx, timeout, late)
		defer cancel()
		ctx = limited
	}
	p.since, p.text, p.ctx = s.now, s.text, ctx
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.since, p.text, p.ctx = time.Now(), "", nil
		s.engine.pool.NoteStatement(s.now, p.since)
	}()
	err := run(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (p *process) killableLocked(parent context.Context) context.Context {
	if p.parent != parent || p.killable.Err() != nil {
		p.endKillableLocked()
		p.parent = parent
		p.killable, p.cancel = context.WithCancelCause(parent)
	}
	return p.killable
}

func (p *process) endKillableLocked() {
	if p.cancel != nil {
		p.cancel(nil)
	}
}

func (p *process) describe(id int64) system.Process {
	p.mu.Lock()
	defer p.mu.Unlock()
	client := system.Client{Principal: p.principal, Host: p.host, Database: p.database}
	return system.Process{Client: client, ID: id, Running: p.ctx != nil, Since: p.since, Text: p.text}
}

// leading returns the first characters of text, in a form that does not keep the rest in memory.
func leading(text string, characters int) string {
	if len(text) <= characters {
		return text
	}
	return fmt.Sprintf("%.*s", characters, text)
}
