package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// WithCluster starts so many more Tidemarks as one empty cluster, calls use with them, and then removes them.
func (e *Engine) WithCluster(size int, use func(nodes []*Engine) error) (err error) {
	dir, err := os.MkdirTemp(e.process.dir, "cluster")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	secret := filepath.Join(dir, "secret")
	if err := os.WriteFile(secret, []byte(rand.Text()), 0o600); err != nil {
		return err
	}
	var nodes []*Engine
	var join []string
	for i := range size {
		addresses, err := freeAddresses(context.Background(), 2)
		if err != nil {
			return err
		}
		p := &process{dir: filepath.Join(dir, fmt.Sprint(i+1)), threads: Threads}
		p.args = append([]string{"--cluster-addr", addresses[0], "--meta-addr", addresses[1], "--cluster-secret-file", secret}, join...)
		if err := os.Mkdir(p.dir, 0o750); err != nil {
			return err
		}
		defer p.kill()
		s, err := e.launch(p)
		if err != nil {
			return fmt.Errorf("node %d: %w%s", i+1, err, p.logTail())
		}
		defer s.close()
		nodes, join = append(nodes, &Engine{Kind: e.Kind, process: p, session: s}), []string{"--join", addresses[0]}
	}
	if err := use(nodes); err != nil {
		return errors.Join(err, errors.New("node 1:"+nodes[0].process.logTail()))
	}
	return nil
}
