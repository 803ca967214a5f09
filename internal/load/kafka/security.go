package kafka

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"tidemark/internal/load"
	"tidemark/internal/sql"
)

const maxPEMBytes = 1 << 20

var (
	saslSettings = []string{"sasl.mechanism", "sasl.mechanisms", "sasl.username", "sasl.password"}
	tlsSettings  = strings.Fields(`ssl.ca.location ssl.ca.pem ssl.certificate.location ssl.certificate.pem ssl.key.location ssl.key.pem
		ssl.key.password enable.ssl.certificate.verification ssl.endpoint.identification.algorithm`)
)

// NamesFile reports whether a property's value is the path of a file on the server.
func NamesFile(name string) bool { return strings.HasSuffix(name, ".location") }

// security refuses settings that the protocol would not use, since their author expects a protection.
func (c clientProperties) security() (options []kgo.Opt, _ error) {
	protocols := []string{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}
	which, err := c.choice("security.protocol", protocols...)
	if err != nil {
		return nil, err
	}
	for _, layer := range []struct {
		name     string
		settings []string
		option   func() (kgo.Opt, error)
	}{{"SASL", saslSettings, c.login}, {"SSL", tlsSettings, c.encryption}} {
		if strings.Contains(protocols[which], layer.name) {
			option, err := layer.option()
			if err != nil {
				return nil, err
			}
			options = append(options, option)
		} else if i := slices.IndexFunc(layer.settings, func(name string) bool { return c[name] != "" }); i >= 0 {
			return nil, fmt.Errorf("property.%s needs a property.security.protocol with %s, not %s", layer.settings[i], layer.name, protocols[which])
		}
	}
	return options, nil
}

func (c clientProperties) login() (kgo.Opt, error) {
	user, password := c["sasl.username"], c["sasl.password"]
	switch {
	case user == "" || password == "":
		return nil, errors.New("SASL needs property.sasl.username and property.sasl.password")
	case password == sql.Masked:
		return nil, errors.New("property.sasl.password is the mask that SHOW puts in a password's place; give the real one")
	}
	which, err := load.OneOf(cmp.Or(c["sasl.mechanism"], c["sasl.mechanisms"]), "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
	if err != nil {
		return nil, fmt.Errorf("property.sasl.mechanism: %w", err)
	}
	salted := scram.Auth{User: user, Pass: password}
	mechanisms := []sasl.Mechanism{plain.Auth{User: user, Pass: password}.AsMechanism(), salted.AsSha256Mechanism(), salted.AsSha512Mechanism()}
	return kgo.SASL(mechanisms[which]), nil
}

func (c clientProperties) encryption() (kgo.Opt, error) {
	authorities, badAuthorities := c.pem("ssl.ca")
	certificate, badCertificate := c.pem("ssl.certificate")
	key, badKey := c.pem("ssl.key")
	trustsAll, badTrust := c.choice("enable.ssl.certificate.verification", "true", "false")
	anyName, badName := c.choice("ssl.endpoint.identification.algorithm", "https", "none")
	if err := errors.Join(badAuthorities, badCertificate, badKey, badTrust, badName); err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: trustsAll == 1 || anyName == 1}
	if authorities != nil {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("property.ssl.ca holds no certificate in PEM form")
		}
	}
	if certificate != nil || key != nil {
		if strings.Contains(string(key), "ENCRYPTED") {
			return nil, errors.New("property.ssl.key is encrypted, which is not supported; decrypt it with `openssl pkey`")
		}
		pair, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return nil, fmt.Errorf("property.ssl.certificate and property.ssl.key are no pair in PEM form: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if trustsAll == 0 && anyName == 1 {
		config.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, config.RootCAs) }
	}
	return kgo.DialTLSConfig(config), nil
}

// verifyChain checks all of a server's certificate but its name.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(options)
	return err
}

// pem returns what the setting name.pem holds, or the file at name.location, or nil.
func (c clientProperties) pem(name string) ([]byte, error) {
	text, path := c[name+".pem"], c[name+".location"]
	switch {
	case text != "" && path != "":
		return nil, fmt.Errorf("give only one of property.%s.pem and property.%[1]s.location", name)
	case text != "":
		return []byte(text), nil
	case path == "":
		return nil, nil
	case strings.HasPrefix(path, "FILE:"):
		return nil, fmt.Errorf("property.%s.location: FILE: is not supported; give a path on the server, or the text in property.%[1]s.pem", name)
	}
	// The path is not quoted, since it may be a key that was given under the wrong name.
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() <= maxPEMBytes {
		if content, err := os.ReadFile(path); err == nil {
			return content, nil
		}
	}
	return nil, fmt.Errorf("property.%s.location is not the path of a file of up to 1 MiB that the server can read", name)
}
