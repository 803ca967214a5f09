package demo

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

var readyLine = regexp.MustCompile(`msg=ready addr.mysql=(\S+) addr.http=(\S+) addr.cluster=(\S+) `)

// process is a node of the cluster: this program, run as `tidemark serve` on free ports.
type process struct {
	number    int
	arguments []string

	// The rest are those of its latest start.
	command                          *exec.Cmd
	mysqlAddr, httpAddr, clusterAddr string
}

// start returns once the node takes clients.
func (p *process) start(ctx context.Context) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, program, p.arguments...)
	command.Env = []string{} // so that root gets no password that was meant for another server
	log, err := command.StderrPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	p.command = command
	var said []string
	for lines := bufio.NewScanner(log); lines.Scan(); said = append(said, lines.Text()) {
		if addresses := readyLine.FindStringSubmatch(lines.Text()); addresses != nil {
			p.mysqlAddr, p.httpAddr, p.clusterAddr = addresses[1], addresses[2], addresses[3]
			go func() { _, _ = io.Copy(io.Discard, log) }() // until the node ends
			return nil
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("node %d did not start: %s", p.number, strings.Join(said, "; "))
}

// kill gives the node no chance to finish anything.
func (p *process) kill() {
	if p.command != nil {
		_, _ = p.command.Process.Kill(), p.command.Wait() // either reports that it has ended
		p.command = nil
	}
}
