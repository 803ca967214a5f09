package rpc

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"math/big"
	"time"
)

const (
	certificateName = "node.tidemark.invalid"
	// Whoever can connect sees the public key, and may try secrets against it. The rounds make each try dear.
	keyRounds = 600_000
)

// Key proves that a node has the cluster's secret. Every node derives the same certificate from that, and
// trusts no other.
type Key struct{ tls *tls.Config }

// NewKey takes about a tenth of a second.
func NewKey(secret string) (*Key, error) {
	if secret == "" {
		return nil, errors.New("the cluster's secret is empty")
	}
	seed, err := pbkdf2.Key(sha256.New, secret, []byte(certificateName), keyRounds, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	private := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: certificateName}, DNSNames: []string{certificateName},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(encoded)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return &Key{&tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: certificateName, SessionTicketsDisabled: true,
		Certificates: []tls.Certificate{{Certificate: [][]byte{encoded}, PrivateKey: private}},
		RootCAs:      trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	}}, nil
}
