package engine

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"tidemark/internal/access"
	"tidemark/internal/load"
)

// ErrorLogPath is where the HTTP server shows the log whose id follows it.
const ErrorLogPath = "/api/_load_error_log?file="

const (
	errorLogRetention = 48 * time.Hour
	// Beyond maxErrorLogs, or allErrorLogBytes in them, the oldest go early.
	maxErrorLogs     = 10_000
	allErrorLogBytes = 16 << 20
	maxErrorLogBytes = 256 << 10
)

// errorLog describes the rejected rows of one load.
type errorLog struct {
	id, text string
	owner    access.Principal
	made     time.Time
}

// errorLogs keeps the recent ones in memory.
type errorLogs struct {
	mu    sync.Mutex
	logs  []errorLog // oldest first
	bytes int
}

// add returns the id of a new log, of the first among so many rejected rows.
func (l *errorLogs) add(owner access.Principal, first []load.Rejection, rejected int64, now time.Time) string {
	var text []byte
	for _, rejection := range first {
		if len(text) >= maxErrorLogBytes {
			break
		}
		text = appendPrintable(append(text, "Reason: "...), rejection.String())
		text = appendPrintable(append(text, ". src line ["...), rejection.Source)
		text, rejected = append(text, "]; \n"...), rejected-1
	}
	if rejected > 0 {
		text = fmt.Appendf(text, "%d more rows were rejected.\n", rejected)
	}
	log := errorLog{id: rand.Text(), owner: owner, text: string(text), made: now}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.logs, l.bytes = append(l.logs, log), l.bytes+len(text)
	l.trim(now)
	return log.id
}

func (l *errorLogs) trim(now time.Time) {
	for len(l.logs) > 0 && (len(l.logs) > maxErrorLogs || l.bytes > allErrorLogBytes || now.Sub(l.logs[0].made) > errorLogRetention) {
		l.bytes -= len(l.logs[0].text)
		l.logs[0], l.logs = errorLog{}, l.logs[1:]
	}
}

func (l *errorLogs) find(rights *access.Rights, id string, now time.Time) (text string, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trim(now)
	i := slices.IndexFunc(l.logs, func(log errorLog) bool { return log.id == id && rights.SeesWorkOf(log.owner) })
	if i < 0 {
		return "", false
	}
	return l.logs[i].text, true
}

// appendPrintable escapes what would end a line of the log, or command the terminal that shows it.
func appendPrintable(dst []byte, text string) []byte {
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 || r != '\t' && unicode.IsControl(r) {
			quoted := strconv.Quote(text[:size])
			dst = append(dst, quoted[1:len(quoted)-1]...)
		} else {
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst
}

// ErrorLog returns a line for each of a load's first rejected rows, if the user ran that load or has ADMIN_PRIV.
func (s *Session) ErrorLog(id string) (text string, found bool) {
	return s.engine.errorLogs.find(s.rights, id, time.Now())
}
