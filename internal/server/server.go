// Package server runs one Tidemark node: an engine behind its MySQL and HTTP listeners.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tidemark/internal/engine"
	"tidemark/internal/server/http"
	"tidemark/internal/server/lobby"
	"tidemark/internal/server/mysql"
	"tidemark/internal/system"
)

// stopGrace is how long running statements and loads may take to finish before they are cancelled.
const stopGrace = 3 * time.Second

// DefaultConnections is the default of Config.MaxConnections.
const DefaultConnections = mysql.DefaultConnections

// Config says what to serve, and where. A port of 0 takes any free one.
type Config struct {
	Engine    engine.Config // its Logger must be set
	MySQLAddr string
	HTTPAddr  string
	// DebugAddr serves Go's profiles, without a login, unless it is empty.
	DebugAddr string
	// TLS, unless nil, is offered to MySQL clients, and is all that the HTTP port speaks.
	TLS *tls.Config
	// MaxConnections bounds the MySQL clients that are logged in, and the HTTP requests under way; 0: DefaultConnections.
	MaxConnections int
	// Cluster is nil on a lone node.
	Cluster *Cluster
}

// Server is a running node.
type Server struct {
	engine *engine.Engine
	mysql  *mysql.Server
	web    []*webServer
	// draining has the connections of failed loads that are still sending.
	draining *lobby.Lobby

	mysqlListener, httpListener, debugListener net.Listener
	// These are unset on a lone node.
	clusterListener, metaListener net.Listener
	clusterAddr                   string
}

// Start opens the data folder and serves it in the background, until Stop. The ports are taken
// first, so that a mistake in them changes nothing on disk.
func Start(config Config) (*Server, error) {
	s := &Server{draining: lobby.New(maxWaiting)}
	if err := s.start(config); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Server) start(config Config) (err error) {
	if s.mysqlListener, err = listen("MySQL", config.MySQLAddr); err != nil {
		return err
	}
	if s.httpListener, err = listen("HTTP", config.HTTPAddr); err != nil {
		return err
	}
	if config.DebugAddr != "" {
		if s.debugListener, err = listen("debug", config.DebugAddr); err != nil {
			return err
		}
	}
	if config.Cluster != nil {
		if config.Engine.Cluster, err = s.joinSettings(config.Cluster); err != nil {
			return err
		}
	}
	scheme := "http://"
	if config.TLS != nil {
		scheme = "https://"
	}
	address := system.Address{Host: hostOf(s.httpListener), QueryPort: portOf(s.mysqlListener), HTTPPort: portOf(s.httpListener)}
	if config.Cluster != nil && s.httpListener.Addr().(*net.TCPAddr).IP.IsUnspecified() {
		address.Host, _, _ = net.SplitHostPort(s.clusterAddr)
	}
	config.Engine.Address, config.Engine.HTTPOrigin = address, scheme+net.JoinHostPort(address.Host, strconv.Itoa(address.HTTPPort))
	if s.engine, err = s.openEngine(config); err != nil {
		return err
	}
	if config.TLS != nil {
		s.httpListener = tls.NewListener(s.httpListener, config.TLS)
	}
	logger, connections := config.Engine.Logger, cmp.Or(config.MaxConnections, DefaultConnections)
	handler := http.NewHandler(s.engine, logger, address.QueryPort, s.draining)
	s.web = append(s.web, startWeb(s.httpListener, handler, logger, connections, lobby.New(maxWaiting)))
	if s.debugListener != nil {
		s.web = append(s.web, startWeb(s.debugListener, profiles(), logger, connections, lobby.New(maxWaiting)))
	}
	s.mysql = mysql.Start(s.engine, s.mysqlListener, logger, config.TLS, connections)
	return errors.Join(
		s.gauge("mysql_connections", "MySQL clients that are logged in.", s.mysql.Connections),
		s.gauge("http_requests", "HTTP requests that are under way.", s.web[0].requests.Load))
}

func (s *Server) openEngine(config Config) (*engine.Engine, error) {
	if config.Cluster != nil {
		defer s.turnAwayWhileJoining(config.TLS)()
	}
	return engine.Open(config.Engine)
}

func (s *Server) gauge(name, help string, read func() int64) error {
	options := prometheus.GaugeOpts{Namespace: engine.MetricPrefix, Name: name, Help: help}
	return s.engine.Metrics().Register(prometheus.NewGaugeFunc(options, func() float64 { return float64(read()) }))
}

func listen(purpose, address string) (net.Listener, error) {
	if address == "" { // which would mean every interface
		return nil, fmt.Errorf("the %s address is empty: give HOST:PORT", purpose)
	}
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("the %s address %s is in use: stop the program that holds it, or choose another", purpose, address)
	}
	if err != nil {
		return nil, fmt.Errorf("the %s address %s: %w", purpose, address, err)
	}
	return listener, nil
}

// hostOf returns a listener's address, or the machine's name if it listens on all of them.
func hostOf(listener net.Listener) string {
	address := listener.Addr().(*net.TCPAddr).IP
	if name, err := os.Hostname(); err == nil && address.IsUnspecified() {
		return name
	}
	return address.String()
}

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

// MySQLAddr returns the address that MySQL clients connect to.
func (s *Server) MySQLAddr() string { return s.mysqlListener.Addr().String() }

// HTTPAddr returns the address of the HTTP API.
func (s *Server) HTTPAddr() string { return s.httpListener.Addr().String() }

// LogValue lists the addresses served.
func (s *Server) LogValue() slog.Value {
	addresses := []slog.Attr{slog.String("mysql", s.MySQLAddr()), slog.String("http", s.HTTPAddr())}
	if s.debugListener != nil {
		addresses = append(addresses, slog.String("debug", s.debugListener.Addr().String()))
	}
	if s.clusterAddr != "" {
		addresses = append(addresses, slog.String("cluster", s.clusterAddr), slog.Any("meta", s.metaListener.Addr()))
	}
	return slog.GroupValue(addresses...)
}

// Stop ends every connection, then closes the engine.
func (s *Server) Stop() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), stopGrace)
	defer cancel()
	var stopping sync.WaitGroup
	for _, web := range s.web {
		stopping.Go(func() { web.shutdown(ctx) })
	}
	if s.mysql != nil {
		s.mysql.Shutdown(ctx)
	}
	stopping.Wait()
	s.draining.Clear()
	if s.engine != nil {
		s.engine.StepDown()
		err = s.engine.Close()
	}
	for _, listener := range []net.Listener{s.mysqlListener, s.httpListener, s.debugListener, s.clusterListener, s.metaListener} {
		if listener != nil {
			_ = listener.Close() // those that were served are closed already
		}
	}
	return err
}
