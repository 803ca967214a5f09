package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"tidemark/internal/client"
	"tidemark/internal/shell"
)

const passwordVariable = "TIDEMARK_PASSWORD"

// loginFlags say who connects, and how. Every command that is a client takes them.
type loginFlags struct {
	user, passwordFile    string
	prompts, usesTLS      bool
	authority, serverName string
}

func (l *loginFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVarP(&l.user, "user", "u", "root", "the user's `name`")
	flags.BoolVarP(&l.prompts, "ask-password", "p", false, "ask for the password on the terminal")
	flags.StringVar(&l.passwordFile, "password-file", "", "a `file` that holds the password; otherwise it is $"+passwordVariable)
	flags.BoolVar(&l.usesTLS, "tls", false, "require TLS, and a certificate that this system trusts")
	flags.StringVar(&l.authority, "tls-ca", "", "require TLS, and trust only the certificates in this PEM `file`")
	flags.StringVar(&l.serverName, "tls-server-name", "", "require TLS, and a certificate for this `name` in place of the address")
}

func (l *loginFlags) login(command *cobra.Command) (login client.Login, err error) {
	login.User = l.user
	if flags := command.Flags(); l.usesTLS || flags.Changed("tls-ca") || flags.Changed("tls-server-name") {
		login.TLS = &tls.Config{ServerName: l.serverName, MinVersion: tls.VersionTLS12}
		if flags.Changed("tls-ca") {
			login.TLS.RootCAs, err = readAuthorities(l.authority)
		}
	}
	if err == nil {
		login.Password, err = l.password(command.Context())
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		err = usageError(command, err)
	}
	return login, err
}

func readAuthorities(file string) (*x509.CertPool, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("--tls-ca: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("--tls-ca: %s holds no certificate in PEM form", file)
	}
	return pool, nil
}

func (l *loginFlags) password(ctx context.Context) (string, error) {
	switch {
	case l.prompts && l.passwordFile != "":
		return "", errors.New("--ask-password and --password-file cannot both be given")
	case l.prompts:
		return askPassword(ctx, l.user)
	case l.passwordFile != "":
		text, err := os.ReadFile(l.passwordFile)
		return strings.TrimRight(string(text), "\r\n"), err
	}
	return os.Getenv(passwordVariable), nil
}

// askPassword leaves standard input alone, since that may be the rows or the script.
func askPassword(ctx context.Context, user string) (string, error) {
	terminal, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return "", fmt.Errorf("there is no terminal to ask on; use --password-file or $%s", passwordVariable)
	}
	defer terminal.Close()
	descriptor := int(terminal.Fd())
	echoing, err := term.GetState(descriptor)
	if err != nil {
		return "", err
	}
	fmt.Fprintf(terminal, "Password for %s: ", user)
	defer fmt.Fprintln(terminal)
	text, err := shell.Await(ctx, func() ([]byte, error) { return term.ReadPassword(descriptor) })
	return string(text), errors.Join(err, term.Restore(descriptor, echoing))
}
