package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"tidemark/internal/access"
	"tidemark/internal/server"
)

const rootPasswordVariable = "TIDEMARK_ROOT_PASSWORD"

// rootPassword reads it from a file or from the environment. An empty one is a mistake, such as a secret that
// did not arrive, and must not leave root without.
func rootPassword(file string) (access.Hash, error) {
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
	config, err := server.TLSFromFiles(certificateFile, keyFile, slog.Default())
	if err != nil {
		return nil, fmt.Errorf("--tls-cert %s and --tls-key %s: %w", certificateFile, keyFile, err)
	}
	return config, nil
}
