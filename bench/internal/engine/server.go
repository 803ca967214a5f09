package engine

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Clients returns a pool for more connections to an engine that is a server.
func (e *Engine) Clients() (*sql.DB, error) {
	server, ok := e.session.(interface{ dataSource() string })
	if !ok {
		return nil, fmt.Errorf("%s is embedded, and takes no connections", e.Kind)
	}
	return sql.Open("mysql", server.dataSource())
}

func (s *mysqlSession) dataSource() string { return "root@tcp(" + s.address + ")/" + database }

// Crash kills the engine with SIGKILL, and starts it again on the same data. It returns the time
// from the start until the engine has answered a statement.
func (e *Engine) Crash() (time.Duration, error) {
	e.process.kill()
	start := time.Now()
	restarted, err := e.launch(e.process)
	if err != nil {
		return 0, err
	}
	elapsed := time.Since(start)
	_ = e.session.close() // Its server is gone.
	e.session = restarted
	return elapsed, nil
}

// Restart is Crash with another number of threads from then on.
func (e *Engine) Restart(threads int) error {
	e.process.threads = threads
	_, err := e.Crash()
	return err
}

// CPUTime is the processor time that the engine has used so far, the kernel's included.
func (e *Engine) CPUTime() (time.Duration, error) {
	// See proc_pid_stat(5). The fields are counted from the one after the command's name.
	const userField, tick = 11, 10 * time.Millisecond
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", e.process.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var user, system int64
	_, err = fmt.Sscan(strings.Join(fields[userField:], " "), &user, &system)
	return time.Duration(user+system) * tick, err
}

// Files counts the files in the engine's data folder.
func (e *Engine) Files() (int, error) {
	var files int
	err := filepath.WalkDir(e.process.dataDir(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files++
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return files, err
}

// OpenFiles counts the engine's descriptors.
func (e *Engine) OpenFiles() (int, error) {
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", e.process.cmd.Process.Pid))
	return len(entries), err
}
