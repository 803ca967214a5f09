package fileload

import (
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/schollz/progressbar/v3"

	"tidemark/internal/display"
)

// Terminal is where the command reads and writes. Out takes results, and Err remarks and rejected rows.
type Terminal struct {
	In       io.Reader
	Out, Err io.Writer
	// Progress draws a bar on Err.
	Progress bool
}

func (l *loader) print(format string, args ...any) {
	fmt.Fprintln(l.terminal.Out, display.Printable(fmt.Sprintf(format, args...)))
}

func (l *loader) note(format string, args ...any) {
	fmt.Fprintln(l.terminal.Err, display.Printable(fmt.Sprintf(format, args...)))
}

// headerAdvice ends a reader's message that names a header of Stream Load, which the command's user cannot send.
var headerAdvice = regexp.MustCompile(`; (the row seems to need the header|the lines seem to need the header|the header "columns")[^;]*$`)

var settingAdvice = regexp.MustCompile(`send the header "(read_json_by_line|strip_outer_array): (true|false)"`)

// inOwnWords fits a reader's message to the command.
func inOwnWords(message string) string {
	message = strings.Replace(message, "convert the file to that encoding", "name the file's --encoding", 1)
	return settingAdvice.ReplaceAllString(headerAdvice.ReplaceAllString(message, ""), "add --set $1=$2")
}

// reasonFor names the cause of a malformed row.
func reasonFor(source []byte, malformed error) error {
	if !utf8.Valid(source) {
		return errNotUTF8
	}
	return malformed
}

// tracked reads a source's bytes, and shows how far it is.
type tracked struct {
	io.Reader
	bar *progressbar.ProgressBar
}

func (t *Terminal) track(activity string, s *source) *tracked {
	if !t.Progress || s.bytes.Size() <= smallBytes {
		return &tracked{Reader: s.raw()}
	}
	bar := progressbar.NewOptions64(s.bytes.Size(),
		progressbar.OptionSetWriter(t.Err), progressbar.OptionSetDescription(activity+" "+display.Printable(filepath.Base(s.name))),
		progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetWidth(20),
		progressbar.OptionClearOnFinish())
	return &tracked{Reader: io.TeeReader(s.raw(), bar), bar: bar}
}

// finish removes the bar.
func (t *tracked) finish() {
	if t.bar != nil {
		_ = t.bar.Finish() // a bar that cannot be drawn is no reason to fail a load
	}
}
