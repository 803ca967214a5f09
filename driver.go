package tidemark

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"

	"tidemark/internal/engine"
	"tidemark/internal/memory"
	syntax "tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

func init() { sql.Register("tidemark", folderDriver{}) }

// folderDriver takes a folder as the name of a data source.
type folderDriver struct{}

func (folderDriver) OpenConnector(dir string) (driver.Connector, error) {
	f, err := openFolder(dir, Options{})
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (folderDriver) Open(string) (driver.Conn, error) {
	return nil, errors.New("tidemark: a folder's connections share one engine, so use sql.Open or OpenConnector")
}

// folder is an open engine, as a driver.Connector. Closing its sql.DB closes it, while connections may be in use.
type folder struct {
	engine   *engine.Engine
	database string

	mu    sync.Mutex
	conns map[*conn]struct{} // nil once closed
}

func openFolder(dir string, o Options) (*folder, error) {
	config, err := o.engineConfig(dir)
	if err != nil {
		return nil, err
	}
	f := &folder{database: o.database(), conns: map[*conn]struct{}{}}
	if f.engine, err = engine.Open(config); err != nil {
		return nil, err
	}
	if err := f.createDatabase(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	if o.OwnsProcess {
		memory.TuneCollector(config.MemoryLimit)
	}
	return f, nil
}

func (o Options) engineConfig(dir string) (config engine.Config, err error) {
	config = engine.Config{
		FileRoot: o.FileRoot, MemoryLimit: cmp.Or(o.MemoryLimit, engine.DefaultMemoryLimit), Workers: o.Workers,
		Logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
	}
	switch {
	case dir == "":
		return config, errors.New("tidemark: the data folder's name is empty")
	case config.MemoryLimit < engine.LeastMemoryLimit:
		return config, fmt.Errorf("tidemark: MemoryLimit is %d bytes, and the least is %d MiB", o.MemoryLimit, engine.LeastMemoryLimit>>20)
	case o.Workers < 0:
		return config, fmt.Errorf("tidemark: Workers is %d, which is negative", o.Workers)
	}
	config.Dir, err = filepath.Abs(dir) // the program may change its directory
	return config, err
}

// newSession asks for no password: a program that can open the files has all rights.
func (f *folder) newSession() *engine.Session { return f.engine.NewSession("root", "127.0.0.1") }

func (f *folder) createDatabase() error {
	session := f.newSession()
	defer session.Detach()
	if err := session.Use(f.database); sqlerr.CodeOf(err) != sqlerr.UnknownDatabase {
		return err
	}
	statements, err := session.Parse("CREATE DATABASE " + syntax.QuoteName(f.database))
	if err == nil {
		_, err = session.Execute(context.Background(), statements[0], discard{})
	}
	return err
}

func (*folder) Driver() driver.Driver { return folderDriver{} }

func (f *folder) Connect(context.Context) (driver.Conn, error) {
	c, err := f.connect()
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (f *folder) connect() (*conn, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.conns == nil {
		return nil, ErrClosed
	}
	c := &conn{folder: f, session: f.newSession()}
	// Once the database is dropped, a connection is still needed to create it again.
	if err := c.session.Use(f.database); err != nil && sqlerr.CodeOf(err) != sqlerr.UnknownDatabase {
		return nil, err
	}
	c.life, c.end = context.WithCancelCause(context.Background())
	c.session.Attach(f.engine.NewConnectionID(), c.hangUp)
	f.conns[c] = struct{}{}
	return c, nil
}

func (f *folder) forget(c *conn) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.conns, c)
}

func (f *folder) Close() error {
	f.mu.Lock()
	conns := f.conns
	f.conns = nil
	f.mu.Unlock()
	if conns == nil {
		return nil
	}
	for c := range conns { // all first, since one may wait for another
		c.hangUp()
	}
	for c := range conns {
		c.close()
	}
	return f.engine.Close()
}
