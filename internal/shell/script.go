package shell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"tidemark/internal/client"
	"tidemark/internal/display"
	"tidemark/internal/sql/parse"
	"tidemark/internal/sqlerr"
)

const (
	readSize = 64 << 10
	// maxStatement is the most that a server takes.
	maxStatement  = 64 << 20
	byteOrderMark = "\uFEFF"
)

var errQuit = errors.New("quit")

// RunScripts runs scripts in one session, each statement as soon as it has been read.
func RunScripts(ctx context.Context, config Config, scripts []io.Reader) (err error) {
	s := &scriptShell{shell: shell{Config: config}}
	if s.session, err = s.connect(ctx); err != nil {
		return err
	}
	defer s.session.Close()
	for _, script := range scripts {
		if err = s.runScript(ctx, bufio.NewReader(script)); err != nil {
			break
		}
	}
	switch {
	case err != nil && !errors.Is(err, errQuit):
		return err
	case s.session.InTransaction():
		return errors.New("the script ended inside a transaction, which is rolled back")
	case s.failures > 0:
		return fmt.Errorf("%s failed", display.Count(s.failures, "statement"))
	}
	return nil
}

type scriptShell struct {
	shell
	failures int64
}

func (s *scriptShell) runScript(ctx context.Context, script *bufio.Reader) error {
	var splitter parse.Splitter
	buffer := make([]byte, readSize)
	for first, ended := true, false; !ended; first = false {
		n, err := Await(ctx, func() (int, error) {
			if first {
				if err := skipByteOrderMark(script); err != nil {
					return 0, err
				}
			}
			return script.Read(buffer)
		})
		if ended = errors.Is(err, io.EOF); ended {
			splitter.End()
		} else if err != nil {
			return fmt.Errorf("reading the script: %w", err)
		}
		splitter.Add(buffer[:n])
		for piece, ok := splitter.Next(s.mode()); ok; piece, ok = splitter.Next(s.mode()) {
			if err := s.runPiece(ctx, piece); err != nil {
				return err
			}
		}
		if len(splitter.Pending()) > maxStatement {
			splitter.End()
			piece, _ := splitter.Next(s.mode())
			return fmt.Errorf("line %d: the statement is longer than %d MiB; is a quote left open?", piece.Line, maxStatement>>20)
		}
	}
	return nil
}

func skipByteOrderMark(script *bufio.Reader) error {
	r, _, err := script.ReadRune()
	if err != nil || string(r) == byteOrderMark {
		return err
	}
	return script.UnreadRune()
}

// runPiece returns an error only if the script is to stop.
func (s *scriptShell) runPiece(ctx context.Context, piece parse.Piece) error {
	if quits(piece) {
		return errQuit
	}
	place := "line " + strconv.Itoa(piece.Line) + ": "
	err := s.run(ctx, piece, place)
	if err == nil {
		return nil
	}
	refusal, refused := errors.AsType[*client.ServerError](err)
	if refused && (refusal.Code == sqlerr.Syntax || refusal.Code == sqlerr.Unsupported) {
		refusal.Message = placeInScript(refusal.Message, piece)
	}
	if err = fmt.Errorf("%s%w", place, err); !s.Force || ctx.Err() != nil || s.session.Lost() {
		return err
	}
	s.failures++
	s.note("%v", err)
	return s.session.Ping(ctx) // the failure may have ended a transaction
}

var position = regexp.MustCompile(`^([a-z ]+ at line )(\d+), column (\d+)`)

// placeInScript makes the position in a parser's message count from the start of the script.
func placeInScript(message string, piece parse.Piece) string {
	match := position.FindStringSubmatch(message)
	if match == nil {
		return message
	}
	line, _ := strconv.Atoi(match[2])
	column, _ := strconv.Atoi(match[3])
	if line == 1 {
		column += piece.Column - 1
	}
	return fmt.Sprintf("%s%d, column %d%s", match[1], piece.Line+line-1, column, message[len(match[0]):])
}

var quitWord = regexp.MustCompile(`(?i)^\s*(exit|quit)\s*$`)

func quits(piece parse.Piece) bool { return piece.End == `\q` || quitWord.MatchString(piece.Text) }
