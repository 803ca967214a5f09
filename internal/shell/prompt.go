package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"unicode"

	"github.com/peterh/liner"

	"tidemark/internal/client"
	"tidemark/internal/sql/parse"
)

const help = `End a statement with ; or with \G for a line per value.
  Tab       completes a keyword or a name; twice lists the choices
  Up, Down  go through the history, and Ctrl-R searches it
  Ctrl-C    cancels the running statement, or drops what is typed, as \c does
  Ctrl-D    leaves, as exit and \q do`

var helpWord = regexp.MustCompile(`(?i)^\s*(help|\?|\\[?h])\s*;?\s*$`)

// prompt is the shell of a person at a terminal.
type prompt struct {
	shell
	editor     *liner.State
	history    *history
	interrupts chan os.Signal

	splitter parse.Splitter
	// typed has the lines since the last that ended a statement.
	typed string
	// orphaned is set from the loss of a transaction's connection until the user ends that transaction.
	// Its remaining statements would otherwise each commit alone.
	orphaned bool
}

// Interact reads statements from the terminal until the user leaves. It handles signals itself.
func Interact(ctx context.Context, config Config) (err error) {
	config.Timing = true
	p := &prompt{shell: shell{Config: config}, interrupts: make(chan os.Signal, 1)}
	if p.session, err = p.connect(ctx); err != nil {
		return err
	}
	defer func() { p.session.Close() }()
	signal.Notify(p.interrupts, os.Interrupt)
	defer signal.Stop(p.interrupts)
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	p.editor = liner.NewLiner()
	defer p.editor.Close()
	p.editor.SetCtrlCAborts(true)
	p.editor.SetMultiLineMode(true)
	p.editor.SetTabCompletionStyle(liner.TabPrints)
	p.editor.SetWordCompleter(func(line string, cursor int) (head string, choices []string, tail string) {
		runes := []rune(line)
		head, choices = p.complete(ctx, string(p.splitter.Pending()), string(runes[:cursor]), string(runes[cursor:]))
		return head, choices, string(runes[cursor:])
	})
	p.note("Connected to %s as %s. Type help for help.", p.Address, p.Login.User)
	p.history = openHistory(p.History, p.editor.AppendHistory, p.note)

	for err == nil {
		err = p.readLine(ctx)
	}
	if !errors.Is(err, errQuit) {
		return err
	}
	if p.session.InTransaction() && !p.session.Lost() {
		p.note("The open transaction is rolled back.")
	}
	return nil
}

// label returns the prompt: the database, a star inside a transaction, and on later lines what is open.
func (p *prompt) label() string {
	name := []rune("tidemark")
	if p.Database != "" && !strings.ContainsFunc(p.Database, func(r rune) bool { return !unicode.IsPrint(r) }) {
		name = []rune(p.Database)
	}
	if p.orphaned || p.session.InTransaction() && !p.session.Lost() {
		name = append(name, '*')
	}
	if len(p.splitter.Pending()) == 0 {
		return string(name) + "> "
	}
	open := p.splitter.Inside()
	if open == 0 {
		open = '-'
	}
	return fmt.Sprintf("%*c> ", len(name), open)
}

func (p *prompt) readLine(ctx context.Context) error {
	line, err := Await(ctx, func() (string, error) { return p.editor.Prompt(p.label()) })
	switch fresh := len(p.splitter.Pending()) == 0; {
	case errors.Is(err, liner.ErrPromptAborted):
		p.splitter, p.typed = parse.Splitter{}, ""
		return nil
	case errors.Is(err, io.EOF):
		p.note("")
		return errQuit
	case err != nil:
		return err
	case fresh && quitWord.MatchString(line):
		return errQuit
	case fresh && helpWord.MatchString(line):
		p.note("%s", help)
		return nil
	}
	p.typed += line + "\n"
	p.splitter.Add([]byte(line + "\n"))
	if p.endsAllStatements() { // it is saved before it runs, in case that never ends
		p.history.add(p.typed, p.mode())
		p.typed = ""
	}
	for piece, ok := p.splitter.Next(p.mode()); ok; piece, ok = p.splitter.Next(p.mode()) {
		if quits(piece) {
			return errQuit
		}
		if !p.runInterruptibly(ctx, piece) {
			p.dropRestOfLine()
		}
	}
	return ctx.Err()
}

func (p *prompt) endsAllStatements() bool {
	trial := p.splitter // which only reads the text that they share
	for more := true; more; {
		_, more = trial.Next(p.mode())
	}
	return len(trial.Pending()) == 0
}

// dropRestOfLine keeps statements from running that may count on one that failed.
func (p *prompt) dropRestOfLine() {
	p.splitter.End()
	if _, more := p.splitter.Next(p.mode()); more {
		p.note("The rest of the line was not run.")
	}
	p.splitter, p.typed = parse.Splitter{}, ""
}

// runInterruptibly reports whether the statement succeeded, and was not interrupted. A first Ctrl-C
// cancels it, and a second hangs up on a server that does not respond.
func (p *prompt) runInterruptibly(ctx context.Context, piece parse.Piece) bool {
	select {
	case <-p.interrupts: // it was meant for an earlier statement
	default:
	}
	wanted, cancel := context.WithCancel(ctx)
	defer cancel()
	awaited, hangUp := context.WithCancel(ctx)
	defer hangUp()
	go func() {
		for _, act := range []context.CancelFunc{cancel, hangUp} {
			select {
			case <-p.interrupts:
				act()
			case <-awaited.Done():
			}
		}
	}()
	err := p.ensureSession(wanted, piece)
	if err == nil {
		keep := context.AfterFunc(awaited, p.session.Abandon)
		err = p.run(wanted, piece, "")
		p.catchUp(awaited, piece, err != nil)
		keep()
	}
	switch {
	case err == context.Canceled: //nolint:errorlint // a wrapped one has more to say
		p.note("Cancelled.")
	case err != nil:
		p.note("%v", err)
	case wanted.Err() != nil:
		p.note("The statement had finished before it could be cancelled.")
	}
	return err == nil && wanted.Err() == nil
}

// ensureSession replaces a connection that is lost. It asks first, so that one which broke while idle
// leaves no doubt about the statement.
func (p *prompt) ensureSession(ctx context.Context, piece parse.Piece) error {
	if piece.Text == "" || piece.End == `\c` {
		return nil
	}
	if !p.session.Lost() && p.session.Ping(ctx) != nil && p.session.Lost() {
		p.orphaned = p.session.InTransaction()
		if !p.orphaned {
			return errors.New("the connection was lost, and with it the session's settings; the statement was not sent. The next connects again")
		}
	}
	if p.orphaned {
		word := firstWord(piece.Text)
		if p.orphaned = word != "ROLLBACK" && word != "COMMIT"; word != "ROLLBACK" {
			return errors.New("the connection was lost and its transaction rolled back; nothing runs until a COMMIT or ROLLBACK has ended it here too")
		}
	}
	if !p.session.Lost() {
		return nil
	}
	session, err := p.connect(ctx)
	if _, refused := errors.AsType[*client.ServerError](err); refused && p.Database != "" {
		if session, err = client.Connect(ctx, p.Address, p.Login, ""); err == nil {
			session.Close()
			err, p.Database = fmt.Errorf("the database %s can no longer be used; the statement was not sent", p.Database), ""
		}
	}
	if err == nil {
		p.session = session
		p.note("Connected again, with a new session.")
	}
	return err
}

// catchUp learns what a statement has done to the session.
func (p *prompt) catchUp(ctx context.Context, piece parse.Piece, failed bool) {
	word := firstWord(piece.Text)
	switch {
	case piece.Text == "" || p.session.Lost() && !failed:
	case p.session.Lost():
		p.orphaned = p.session.InTransaction() && word != "COMMIT" && word != "ROLLBACK"
	case failed:
		p.orphaned = p.session.Ping(ctx) != nil && p.session.InTransaction()
	case word == "USE" || word == "DROP":
		if rows, err := p.session.Strings(ctx, "SELECT DATABASE()"); err == nil && len(rows) == 1 {
			p.Database = rows[0][0]
		}
	}
}
