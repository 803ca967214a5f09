package server

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
)

func TestTheCertificateFollowsItsFiles(t *testing.T) {
	newPair := func() (certificate, key *pem.Block) {
		public, private, keyErr := ed25519.GenerateKey(nil)
		signed, signErr := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
		encoded, encodeErr := x509.MarshalPKCS8PrivateKey(private)
		if err := errors.Join(keyErr, signErr, encodeErr); err != nil {
			t.Fatal(err)
		}
		return &pem.Block{Type: "CERTIFICATE", Bytes: signed}, &pem.Block{Type: "PRIVATE KEY", Bytes: encoded}
	}
	write := func(file string, block *pem.Block) {
		if err := os.WriteFile(file, pem.EncodeToMemory(block), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	certificateFile, keyFile := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, nil))
	if _, err := TLSFromFiles(certificateFile, keyFile, logger); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("without files: got %v", err)
	}
	old, oldKey := newPair()
	write(certificateFile, old)
	write(keyFile, oldKey)
	config, err := TLSFromFiles(certificateFile, keyFile, logger)
	if err != nil {
		t.Fatal(err)
	}
	serves := func(want *pem.Block) bool {
		got, err := config.GetCertificate(nil)
		return err == nil && bytes.Equal(got.Certificate[0], want.Bytes)
	}
	renewed, renewedKey := newPair()
	write(certificateFile, renewed)
	for range 2 {
		if !serves(old) || bytes.Count(log.Bytes(), []byte("WARN")) != 1 {
			t.Errorf("half a renewal must keep the old certificate, and be logged once:\n%s", &log)
		}
	}
	if write(keyFile, renewedKey); !serves(renewed) {
		t.Error("the new certificate is not served")
	}
}
