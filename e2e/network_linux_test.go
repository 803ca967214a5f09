package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// network stands between the nodes of a cluster. While one is cut off, no byte to or from it moves, and nobody is told.
type network struct {
	t *testing.T

	mu sync.Mutex
	// hosts has the position of each process.
	hosts   map[int]int
	cutOff  int // noHost if none is
	changed *sync.Cond
}

const noHost = -1

func newNetwork(t *testing.T) *network {
	n := &network{t: t, hosts: map[int]int{}, cutOff: noHost}
	n.changed = sync.NewCond(&n.mu)
	t.Cleanup(func() { n.cut(noHost) })
	return n
}

func (n *network) cut(host int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cutOff = host
	n.changed.Broadcast()
}

func (n *network) place(process, host int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for earlier, at := range n.hosts {
		if at == host {
			delete(n.hosts, earlier)
		}
	}
	n.hosts[process] = host
}

// proxy returns an address that leads to one of a host's.
func (n *network) proxy(host int, target string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(n.t, err)
	n.t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go n.relay(conn, host, target)
		}
	}()
	return listener.Addr().String()
}

func (n *network) relay(caller net.Conn, host int, target string) {
	defer caller.Close()
	from := n.hostOf(caller)
	if from == noHost {
		return
	}
	n.awaitRoute(from, host)
	callee, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	pump := func(to, source net.Conn) {
		_, _ = io.Copy(gatedWriter{to, func() { n.awaitRoute(from, host) }}, source) // nodes die on purpose
		n.awaitRoute(from, host)
		to.Close()
	}
	go pump(callee, caller)
	pump(caller, callee)
}

type gatedWriter struct {
	to   io.Writer
	gate func()
}

func (w gatedWriter) Write(data []byte) (int, error) {
	w.gate()
	return w.to.Write(data)
}

func (n *network) awaitRoute(from, to int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for from != to && (n.cutOff == from || n.cutOff == to) {
		n.changed.Wait()
	}
}

// hostOf finds the node that has the other end of a connection among its open files.
func (n *network) hostOf(conn net.Conn) int {
	port := func(addr net.Addr) string { return fmt.Sprintf(":%04X", addr.(*net.TCPAddr).Port) }
	table, _ := os.ReadFile("/proc/net/tcp") // without it nobody is found, and no node joins
	socket := ""
	for line := range strings.Lines(string(table)) {
		if f := strings.Fields(line); len(f) > 9 && strings.HasSuffix(f[1], port(conn.RemoteAddr())) && strings.HasSuffix(f[2], port(conn.LocalAddr())) {
			socket = "socket:[" + f[9] + "]"
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for process, host := range n.hosts {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", process)) // the pattern is valid
		for _, file := range files {
			if target, err := os.Readlink(file); err == nil && target == socket {
				return host
			}
		}
	}
	return noHost
}
