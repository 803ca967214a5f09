package engine

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// process is an engine's process and the scratch folder for its data and log.
type process struct {
	dir     string
	threads int
	args    []string      // more for tidemark serve
	cmd     *exec.Cmd     // nil until started
	exited  chan struct{} // closed once cmd has ended
}

func (p *process) dataDir() string { return filepath.Join(p.dir, "data") }
func (p *process) logPath() string { return filepath.Join(p.dir, "log") }

// start runs cmd, which dies with the benchmark however that ends.
func (p *process) start(cmd *exec.Cmd) error {
	logFile, err := os.Create(p.logPath())
	if err != nil {
		return err
	}
	defer logFile.Close()
	cmd.Stderr = logFile
	if cmd.Stdout == nil {
		cmd.Stdout = logFile
	}
	cmd.Env = append(cmd.Environ(), fmt.Sprint("GOMAXPROCS=", p.threads))
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	start := (*exec.Cmd).Start
	if p.threads == 1 {
		start = startOnOneCore
	}
	if err := start(cmd); err != nil {
		return err
	}
	p.cmd, p.exited = cmd, make(chan struct{})
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // An early exit surfaces as a failed statement.
	}()
	return nil
}

// kill needs no grace: every commit is durable.
func (p *process) kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill() // It fails only if the process has ended.
		<-p.exited
	}
}

// logTail is the end of the log, ready to follow an error message.
func (p *process) logTail() string {
	const limit = 4 << 10
	text, err := os.ReadFile(p.logPath())
	if err != nil || len(text) == 0 {
		return ""
	}
	return "\nthe end of its log:\n" + string(text[max(0, len(text)-limit):])
}

func (p *process) peakMemoryBytes() (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, value, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	if _, err := fmt.Sscan(value, &kibibytes); err != nil {
		return 0, fmt.Errorf("reading VmHWM: %w", err)
	}
	return kibibytes << 10, nil
}

func (p *process) resetPeakMemory() error {
	const resetHighWaterMark = "5" // See proc_pid_clear_refs(5).
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.cmd.Process.Pid), []byte(resetHighWaterMark), 0)
}

// folderBytes adds up the files under dir, which may be changing.
func folderBytes(dir string) (int64, error) {
	var total int64
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if errors.Is(err, fs.ErrNotExist) && path != dir {
			return nil
		}
		if err == nil && info.Mode().IsRegular() {
			total += info.Size()
		}
		return err
	})
	return total, err
}

// runTool runs a command in dir to its end, and quotes its output if it fails.
func runTool(ctx context.Context, dir string, command ...string) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, output)
	}
	return nil
}

// withoutCgo is the variable under which Tidemark is built, as it is in a release.
const withoutCgo = "CGO_ENABLED=0"

// buildCommand builds a main package of the module in moduleDir, and returns the binary's path.
// Without the version-control stamp, an unchanged program is not linked again.
func buildCommand(ctx context.Context, moduleDir, name string, options Options, variables ...string) (string, error) {
	// Checkouts may share a cache, so each gets binaries of its own.
	root, err := filepath.Abs(moduleDir)
	if err != nil {
		return "", err
	}
	binary := filepath.Join(string(options.Cache), "bin", fmt.Sprintf("%s-%08x", name, crc32.ChecksumIEEE([]byte(root))))
	build := []string{"go", "build", "-buildvcs=false", "-o", binary, "./cmd/" + name}
	return binary, runTool(ctx, root, slices.Concat([]string{"env"}, variables, build)...)
}
