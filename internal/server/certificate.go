package server

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"os"
	"sync"
)

// TLSFromFiles returns a configuration whose certificate and key follow two PEM files as these are replaced.
func TLSFromFiles(certificateFile, keyFile string, logger *slog.Logger) (*tls.Config, error) {
	c := &certificateFiles{names: [2]string{certificateFile, keyFile}, logger: logger}
	if err := c.refresh(); err != nil {
		return nil, err
	}
	return &tls.Config{GetCertificate: c.get, MinVersion: tls.VersionTLS12}, nil
}

type certificateFiles struct {
	names  [2]string
	logger *slog.Logger

	mu sync.Mutex
	// read is what the files held when they were last looked at, and current the latest pair that was valid.
	read    [2]string
	current *tls.Certificate
}

// get keeps the old certificate while the files make none, as they do when only one has been replaced.
func (c *certificateFiles) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.refresh(); err != nil {
		c.logger.Warn("the new TLS certificate cannot be used, so the old one is", "file", c.names[0], "error", err)
	}
	return c.current, nil
}

// refresh reports each fault once. Reading two small files costs far less than the handshake that asks.
func (c *certificateFiles) refresh() error {
	certificate, certificateErr := os.ReadFile(c.names[0])
	key, keyErr := os.ReadFile(c.names[1])
	read := [2]string{string(certificate), string(key)}
	if c.current != nil && read == c.read {
		return nil
	}
	c.read = read
	pair, err := tls.X509KeyPair(certificate, key)
	if err == nil {
		c.current = &pair
	}
	return cmp.Or(certificateErr, keyErr, err)
}
