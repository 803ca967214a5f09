package filestore_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/filestore"
	"tidemark/internal/filestore/s3test"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func names(t *testing.T, source filestore.Source, prefix string) []string {
	t.Helper()
	var found []string
	for file, err := range source.List(t.Context(), prefix) {
		check(t, err)
		found = append(found, file.Name)
	}
	slices.Sort(found)
	return found
}

func TestStores(t *testing.T) {
	local, err := filestore.NewLocal(t.TempDir(), "")
	check(t, err)
	for kind, store := range map[string]filestore.Store{"local": local, "s3": s3test.Start(t).Store} {
		t.Run(kind, func(t *testing.T) {
			ctx := t.Context()
			content := make([]byte, 17<<20) // two parts
			_, _ = rand.NewChaCha8([32]byte{}).Read(content)
			w, err := store.Create(ctx, "a/big")
			check(t, err)
			_, err = w.Write(content)
			check(t, err)
			if found := names(t, store, ""); found != nil {
				t.Errorf("before the commit there is %q", found)
			}
			w.Abort()
			check(t, filestore.Put(ctx, store, "a/big", bytes.NewReader(content)))
			check(t, filestore.Put(ctx, store, "a/b c/d=%2F+é", strings.NewReader("")))
			check(t, filestore.Put(ctx, store, "a/other", strings.NewReader("x")))
			if found := names(t, store, "a/b"); !slices.Equal(found, []string{"a/b c/d=%2F+é", "a/big"}) {
				t.Errorf("listed %q", found)
			}
			whole, err := filestore.ReadFile(ctx, store, "a/big")
			check(t, err)
			part := make([]byte, 1000)
			check(t, filestore.ReadAt(ctx, store, "a/big", part, 5))
			if !bytes.Equal(whole, content) || !bytes.Equal(part, content[5:1005]) {
				t.Error("read other bytes than were written")
			}
			if err := filestore.ReadAt(ctx, store, "a/other", part, 0); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("past the end: %v", err)
			}
			check(t, store.Delete(ctx, "a/big"))
			check(t, store.Delete(ctx, "a/big"))
			_, statErr := store.Stat(ctx, "a/big")
			if _, err := filestore.ReadFile(ctx, store, "a/big"); !errors.Is(err, fs.ErrNotExist) || !errors.Is(statErr, fs.ErrNotExist) {
				t.Errorf("after the delete: %v, %v", err, statErr)
			}
		})
	}
}

func TestLocalStaysInsideItsRoot(t *testing.T) {
	top := t.TempDir()
	root := filepath.Join(top, "root")
	for _, name := range []string{"outside/f", "root/data/f", "root/in/f"} {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(top, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(top, name), []byte(name), 0o600))
	}
	for link, target := range map[string]string{"out": "../outside", "todata": "data", "toin": filepath.Join(root, "in"), "in/up": ".."} {
		check(t, os.Symlink(target, filepath.Join(root, link)))
	}
	store, err := filestore.NewLocal(root, filepath.Join(root, "data"))
	check(t, err)
	for _, name := range []string{"../outside/f", "in/../in/f", top + "/outside/f", "out/f", "out/new/f", "data/f", "todata/f", "in/up/data/new"} {
		_, readErr := filestore.ReadFile(t.Context(), store, name)
		_, createErr := store.Create(t.Context(), name)
		for _, err := range []error{readErr, createErr, store.Delete(t.Context(), name)} {
			if !errors.Is(err, filestore.ErrForbidden) {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
	for _, name := range []string{"in/f", "toin/f", root + "/in/f"} {
		if content, err := filestore.ReadFile(t.Context(), store, name); string(content) != "root/in/f" {
			t.Errorf("%s: %q, %v", name, content, err)
		}
	}
	if found := names(t, store, ""); !slices.Equal(found, []string{"in/f", "out", "todata", "toin/f"}) {
		t.Errorf("listed %q", found)
	}
}

func TestLocalRefusesTheServersSecrets(t *testing.T) {
	root := t.TempDir()
	secret := filepath.Join(root, "key.pem")
	check(t, os.WriteFile(secret, []byte("gold"), 0o600))
	check(t, os.WriteFile(filepath.Join(root, "cert.pem"), []byte("tin"), 0o600))
	check(t, os.Symlink(secret, filepath.Join(root, "soft")))
	check(t, os.Link(secret, filepath.Join(root, "hard")))
	store, err := filestore.NewLocal(root, "", "", secret)
	check(t, err)
	for _, name := range []string{"key.pem", secret, "soft", "hard"} {
		_, readErr := filestore.ReadFile(t.Context(), store, name)
		_, createErr := store.Create(t.Context(), name)
		if !errors.Is(readErr, filestore.ErrForbidden) || !errors.Is(createErr, filestore.ErrForbidden) {
			t.Errorf("%s: %v, %v", name, readErr, createErr)
		}
	}
	if content, err := filestore.ReadFile(t.Context(), store, "cert.pem"); string(content) != "tin" {
		t.Errorf("a file beside the secret: %q, %v", content, err)
	}
}

func TestS3Faults(t *testing.T) {
	server := s3test.Start(t)
	content := strings.Repeat("0123456789", 10000)
	for _, fault := range []s3test.Fault{s3test.Throttle, s3test.Drop, s3test.Cut} {
		server.FailNext(2, fault)
		check(t, filestore.Put(t.Context(), server.Store, "f", strings.NewReader(content)))
		server.FailNext(2, fault)
		if got, err := filestore.ReadFile(t.Context(), server.Store, "f"); string(got) != content {
			t.Errorf("fault %d: %d bytes, %v", fault, len(got), err)
		}
	}
	server.FailNext(1, s3test.Deny)
	if _, err := filestore.ReadFile(t.Context(), server.Store, "f"); err == nil || !strings.Contains(err.Error(), "AccessDenied") {
		t.Errorf("denied: %v", err)
	}
}

func TestS3ListsPastOnePage(t *testing.T) {
	server := s3test.Start(t)
	const files = 1003
	for i := range files {
		check(t, filestore.Put(t.Context(), server.Store, fmt.Sprint("many/", i), strings.NewReader("")))
	}
	if found := slices.Compact(names(t, server.Store, "many/")); len(found) != files {
		t.Errorf("listed %d files", len(found))
	}
}
