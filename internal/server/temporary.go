package server

import (
	"errors"
	"os"

	"tidemark/internal/engine"
)

// Temporary is a server whose data goes when it stops.
type Temporary struct {
	*Server
	dir string
}

// StartTemporary serves a new folder, whose name has a prefix, on free ports of loopback.
func StartTemporary(config engine.Config, prefix string) (_ *Temporary, err error) {
	const anyPort = "127.0.0.1:0"
	if config.Dir, err = os.MkdirTemp("", prefix); err != nil {
		return nil, err
	}
	node, err := Start(Config{Engine: config, MySQLAddr: anyPort, HTTPAddr: anyPort})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(config.Dir))
	}
	return &Temporary{Server: node, dir: config.Dir}, nil
}

// Stop ends the server and removes its folder.
func (t *Temporary) Stop() error { return errors.Join(t.Server.Stop(), os.RemoveAll(t.dir)) }
