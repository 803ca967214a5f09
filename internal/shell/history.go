package shell

import (
	"errors"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/peterh/liner"

	"tidemark/internal/display"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
)

// maxEntry keeps pasted data out of the file.
const maxEntry = 64 << 10

// secretWords err on the side of forgetting, since a statement with a slip in it still holds its secret.
var secretWords = regexp.MustCompile(`(?i)identif\w*\s+(by|with)|passw|secret|credential|(access|private|api)[_.]?key|(en|de)crypt|\b(create|alter)\s+user\b`)

// history keeps what was typed, an entry to a line, in a file that only its owner can read. Each entry
// is appended at once, so several shells can share the file.
type history struct {
	path     string
	remember func(entry string)
	note     func(format string, args ...any)
}

// openHistory passes the saved entries to remember, and later the new ones too.
func openHistory(path string, remember func(string), note func(string, ...any)) *history {
	h := &history{path: path, remember: remember, note: note}
	h.withFile(h.load)
	return h
}

// withFile gives up on a file that fails.
func (h *history) withFile(use func(*os.File) error) {
	if h.path == "" {
		return
	}
	file, err := os.OpenFile(h.path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		err = errors.Join(use(file), file.Close())
	}
	if err != nil {
		h.note("The history is not saved: %v", err)
		h.path = ""
	}
}

func (h *history) load(file *os.File) error {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() { // such as /dev/null
		return err
	}
	if err := file.Chmod(0o600); err != nil {
		return err
	}
	text, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	entries := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	recent := entries[max(len(entries)-liner.HistoryLimit, 0):]
	for _, entry := range recent {
		if display.Printable(entry) == entry {
			h.remember(entry)
		}
	}
	if len(entries) <= 2*len(recent) {
		return nil
	}
	if err := file.Truncate(0); err != nil {
		return err
	}
	_, err = file.WriteString(strings.Join(recent, "\n") + "\n")
	return err
}

// add takes lines that end a statement. One with a secret is remembered only until the shell exits.
func (h *history) add(typed string, mode sql.Mode) {
	entry := strings.TrimSpace(typed)
	if strings.ContainsAny(entry, "\n\t") {
		entry, _ = parse.OneLine(mode, typed)
	}
	if entry == "" || display.Printable(entry) != entry {
		return
	}
	h.remember(entry)
	if len(entry) > maxEntry || secretWords.MatchString(entry) || sql.WithoutSecrets(entry) != entry {
		return
	}
	h.withFile(func(file *os.File) error {
		_, err := file.WriteString(entry + "\n")
		return err
	})
}
