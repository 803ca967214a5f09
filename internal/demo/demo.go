// Package demo shows Tidemark at work. It starts a real server on a temporary folder and uses it as
// any client would, over the MySQL protocol and Stream Load.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"

	"tidemark/internal/engine"
	"tidemark/internal/server"
)

// Run writes the demonstration to out, and leaves nothing behind. It fails if an answer is wrong.
// With serve it then keeps the server running, on live data, until ctx ends.
func Run(ctx context.Context, out io.Writer, config engine.Config, serve bool) (err error) {
	node, err := server.StartTemporary(config, "tidemark-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Stop()) }()

	c, err := connect(ctx, node.MySQLAddr(), node.HTTPAddr())
	if err != nil {
		return err
	}
	defer c.close()

	if err := showLateOrder(ctx, out, c); err != nil {
		return err
	}
	stream := newChangeStream()
	if err := showChangeStream(ctx, out, c, stream); err != nil {
		return err
	}
	if serve {
		return serveLive(ctx, out, c, stream, node.HTTPAddr())
	}
	_, err = fmt.Fprint(out, "\nFor a server of your own:  tidemark serve\n",
		"and then:                  mysql -h 127.0.0.1 -P 9030 -u root\n",
		"To explore in a browser:   tidemark demo --serve\n")
	return err
}
