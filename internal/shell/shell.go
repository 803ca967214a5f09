// Package shell is `tidemark sql`: it runs statements from a prompt or a script, and shows their results.
package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"

	"tidemark/internal/client"
	"tidemark/internal/display"
	"tidemark/internal/shell/output"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
	"tidemark/internal/sqlerr"
)

// Config says where to connect and how to show results.
type Config struct {
	Address, Database string
	Login             client.Login
	Output            output.Options
	// Out takes results, and Err all else.
	Out, Err io.Writer
	// Timing reports each statement's rows and time. Force goes on after one fails.
	Timing, Force bool
	// History is the file of the prompt's history, unless it is empty.
	History string
}

// shell is what the prompt and scripts share.
type shell struct {
	Config
	session *client.Session
}

func (s *shell) connect(ctx context.Context) (*client.Session, error) {
	return client.Connect(ctx, s.Address, s.Login, s.Database)
}

func (s *shell) mode() sql.Mode { return sql.Mode{NoBackslashEscapes: s.session.NoBackslashEscapes()} }

func (s *shell) note(format string, args ...any) {
	fmt.Fprintln(s.Err, display.Printable(fmt.Sprintf(format, args...)))
}

// run runs a statement and shows its result. The place, such as "line 3: ", starts each warning.
func (s *shell) run(ctx context.Context, piece parse.Piece, place string) error {
	options := s.Output
	switch piece.End {
	case "", ";", `\g`:
	case `\G`:
		if options.Format == output.Table {
			options.Format = output.Vertical
		}
	case `\c`:
		return nil
	default:
		return fmt.Errorf(`%s is no command; a statement ends with ; or \G`, strings.TrimSpace(piece.End))
	}
	if piece.Text == "" {
		return nil
	}
	writer := output.NewWriter(s.Out, options)
	request := client.Request{Text: piece.Text, Sink: writer}
	if name, loads := s.fileOf(piece.Text); loads {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		defer context.AfterFunc(ctx, func() { file.Close() })() // a pipe could keep a read waiting
		request.File = file
	}
	start := time.Now()
	outcome, err := s.session.Run(ctx, request)
	if unwritten := writer.Finish(err == nil); err == nil {
		err = unwritten
	}
	if errors.Is(err, client.ErrNoAnswer) && !outcome.IsQuery {
		return fmt.Errorf("%w; the statement may or may not have taken effect, and was not sent again", err)
	} else if err != nil {
		return err
	}
	if s.Timing {
		s.note("%s%s (%s)", place, summary(outcome), elapsed(time.Since(start)))
	}
	return s.showWarnings(ctx, outcome.Warnings, place)
}

// fileOf returns the file that a LOAD DATA names. No other is ever opened, whatever the server asks for.
func (s *shell) fileOf(text string) (name string, loads bool) {
	if firstWord(text) != "LOAD" {
		return "", false
	}
	statements, err := parse.Statements(s.mode(), text)
	if err != nil {
		return "", false // the server says what is wrong
	}
	if load, ok := statements[0].(*sql.LoadData); ok {
		return load.File, true
	}
	return "", false
}

// firstWord returns the letters that start a statement, in upper case.
func firstWord(text string) string {
	rest := strings.TrimLeftFunc(text, unicode.IsLetter)
	return strings.ToUpper(text[:len(text)-len(rest)])
}

func summary(outcome client.Outcome) string {
	switch {
	case outcome.IsQuery:
		return display.Count(outcome.Rows, "row")
	case outcome.Rows > 0:
		return "OK, " + display.Count(outcome.Rows, "row") + " affected"
	}
	return "OK"
}

func elapsed(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

func (s *shell) showWarnings(ctx context.Context, count int, place string) error {
	if count == 0 || ctx.Err() != nil {
		return nil
	}
	warnings, err := s.session.Strings(ctx, "SHOW WARNINGS")
	if err != nil {
		return fmt.Errorf("the statement succeeded, but its warnings could not be read: %w", err)
	}
	for _, warning := range warnings {
		s.note("%s%s", place, strings.Replace(strings.Join(warning, ": "), "Warning:", "warning", 1))
	}
	if more := count - len(warnings); more > 0 {
		s.note("%sand %s", place, display.Count(int64(more), "more warning"))
	}
	return nil
}

// Await returns what a blocking read does, unless ctx ends first. The read is then left behind, so the
// process should soon exit.
func Await[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() { done <- err }()
		defer sqlerr.Recover(&err)
		value, err = read()
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
