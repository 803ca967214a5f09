package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"

	"tidemark/internal/access"
)

const rootPasswordVariable = "TIDEMARK_ROOT_PASSWORD"

// firstRootPassword reads it from a file or from the environment. An empty one is a mistake, such as a secret that
// did not arrive, and must not leave root without.
func firstRootPassword(file string) (access.Hash, error) {
	password, given := os.LookupEnv(rootPasswordVariable)
	source := rootPasswordVariable
	switch {
	case file == "" && !given:
		return "", nil
	case file != "" && given:
		return "", fmt.Errorf("give --root-password-file or %s, not both", rootPasswordVariable)
	case file != "":
		content, err := os.ReadFile(file)
		if err != nil {
			return "", fmt.Errorf("--root-password-file: %w", err)
		}
		password, source = strings.TrimRight(string(content), "\r\n"), file
	}
	if password == "" || strings.ContainsAny(password, "\r\n") {
		return "", fmt.Errorf("%s must hold root's password, on one line", source)
	}
	return access.HashOf(password), nil
}

// serverTLS returns nil if neither file is named.
func serverTLS(certificateFile, keyFile string) (*tls.Config, error) {
	if certificateFile == "" && keyFile == "" {
		return nil, nil
	} else if certificateFile == "" || keyFile == "" {
		return nil, errors.New("--tls-cert and --tls-key go together")
	}
	certificate, err := tls.LoadX509KeyPair(certificateFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert %s and --tls-key %s: %w", certificateFile, keyFile, err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}
