package filestore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// ErrForbidden marks a path that leaves the file root or leads to what the server keeps to itself.
var ErrForbidden = errors.New("access is refused")

// partialPrefix starts the name of a file until its commit. Listings pass such files by.
const partialPrefix = ".tidemark-partial-"

// Local is the files under one folder, the file root. A name is relative to it, or an absolute path inside it.
type Local struct {
	root       string // absolute, as configured
	dataFolder string
	secrets    []string
}

// NewLocal returns the files under root, apart from those in dataFolder, which may be empty, and the files named as secrets.
func NewLocal(root, dataFolder string, secrets ...string) (*Local, error) {
	root, err := filepath.Abs(root)
	return &Local{root: root, dataFolder: dataFolder, secrets: secrets}, err
}

// URL implements Source.
func (l *Local) URL(name string) string { return "file://" + filepath.ToSlash(l.absolute(name)) }

func (l *Local) absolute(name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(l.root, name)
}

// followLinks resolves the links in as much of a path as exists.
func followLinks(name string) string {
	if resolved, err := filepath.EvalSymlinks(name); err == nil || filepath.Dir(name) == name {
		return resolved
	}
	return filepath.Join(followLinks(filepath.Dir(name)), filepath.Base(name))
}

func checkNoParent(name string) error {
	if slices.Contains(strings.Split(filepath.ToSlash(name), "/"), "..") {
		return fmt.Errorf("%w to %q: a path may not contain '..'", ErrForbidden, name)
	}
	return nil
}

// resolve checks a name, and returns it relative to the root and free of links.
func (l *Local) resolve(name string) (string, error) {
	if err := checkNoParent(name); err != nil {
		return "", err
	}
	target := followLinks(l.absolute(name))
	relative, err := filepath.Rel(followLinks(l.root), target)
	if err != nil || !filepath.IsLocal(relative) {
		return "", fmt.Errorf("%w to %q: it lies outside the file root, %s", ErrForbidden, name, l.root)
	}
	if liesIn(target, l.dataFolder) {
		return "", fmt.Errorf("%w to %q: it lies in the data folder", ErrForbidden, name)
	}
	if slices.ContainsFunc(l.secrets, func(secret string) bool { return liesIn(target, secret) }) {
		return "", fmt.Errorf("%w to %q: it holds a key, a password or a secret of the server", ErrForbidden, name)
	}
	return relative, nil
}

// liesIn reports whether an absolute path is a place or is under it. It compares by identity, since names may differ in case.
func liesIn(target, place string) bool {
	wanted, err := os.Stat(place)
	if err != nil {
		return false
	}
	for at := target; at != filepath.Dir(at); at = filepath.Dir(at) {
		if info, err := os.Stat(at); err == nil && os.SameFile(info, wanted) {
			return true
		}
	}
	return false
}

// open returns the root and the checked name in it. Going through os.Root keeps a link that changes meanwhile from leading out.
func (l *Local) open(name string) (*os.Root, string, error) {
	relative, err := l.resolve(name)
	if err != nil {
		return nil, "", err
	}
	root, err := os.OpenRoot(l.root)
	return root, relative, err
}

func (l *Local) stat(name string) (fs.FileInfo, error) {
	root, relative, err := l.open(name)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.Stat(relative)
}

// Stat implements Source. Only regular files exist for it.
func (l *Local) Stat(_ context.Context, name string) (File, error) {
	info, err := l.stat(name)
	if err != nil {
		return File{}, err
	}
	if !info.Mode().IsRegular() {
		return File{}, fmt.Errorf("%s is no regular file: %w", name, fs.ErrNotExist)
	}
	return File{Name: name, Size: info.Size(), Modified: info.ModTime()}, nil
}

// HasFolder reports whether a folder exists.
func (l *Local) HasFolder(name string) (bool, error) {
	info, err := l.stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && info.IsDir(), err
}

// Open returns a regular file for reading.
func (l *Local) Open(name string) (*os.File, error) {
	root, relative, err := l.open(name)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	file, err := root.OpenFile(relative, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe must not block the open
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%s is no regular file", name), err, file.Close())
	}
	return file, nil
}

// Read implements Source.
func (l *Local) Read(_ context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	file, err := l.Open(name)
	if err != nil {
		return nil, err
	}
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return Range(file, length), nil
}

// An entry is a file or a folder.
type entry struct {
	File
	folder bool
	// refused marks a link that leads out, to a file or a folder.
	refused bool
}

// entries lists one folder, whose name is empty or ends in a slash. A missing folder is empty.
// It leaves out the data folder, and what is neither a regular file nor a folder, nor a link to one.
// A link that leads out is listed as a file that is not empty, so that reading it is refused and no rows go missing unseen.
func (l *Local) entries(folder string) ([]entry, error) {
	root, relative, err := l.open(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	found, err := fs.ReadDir(root.FS(), filepath.ToSlash(relative))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var entries []entry
	for _, listed := range found {
		name := folder + listed.Name()
		info, err := listed.Info()
		if !listed.Type().IsRegular() {
			info, err = l.stat(name)
		}
		switch {
		case strings.HasPrefix(listed.Name(), partialPrefix), errors.Is(err, fs.ErrNotExist):
		case errors.Is(err, ErrForbidden):
			if !listed.IsDir() {
				entries = append(entries, entry{File: File{Name: name, Size: 1}, refused: true})
			}
		case err != nil:
			return nil, err
		case info.IsDir() || info.Mode().IsRegular():
			entries = append(entries, entry{File: File{name, info.Size(), info.ModTime()}, folder: info.IsDir()})
		}
	}
	return entries, nil
}

// List implements Source. It follows links to folders, unless they lead back up.
func (l *Local) List(ctx context.Context, prefix string) iter.Seq2[File, error] {
	return l.list(ctx, prefix, nil)
}

// list enters only the folders that pass a test, unless that is nil. Under a test, a link that leads out counts as a folder too.
func (l *Local) list(ctx context.Context, prefix string, enters func(folder string) bool) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		var walk func(folder string, above []string) bool
		walk = func(folder string, above []string) bool {
			entries, err := l.entries(folder)
			if err = cmp.Or(err, context.Cause(ctx)); err != nil {
				yield(File{}, err)
				return false
			}
			resolved := followLinks(l.absolute(folder))
			if slices.Contains(above, resolved) {
				return true
			}
			for _, e := range entries {
				entered := e.folder && enters == nil || (e.folder || e.refused) && enters != nil && enters(e.Name+"/")
				switch {
				case !strings.HasPrefix(e.Name, prefix):
				case entered && !walk(e.Name+"/", append(above, resolved)), !e.folder && !yield(e.File, nil):
					return false
				}
			}
			return true
		}
		folder, _ := path.Split(prefix)
		walk(folder, nil)
	}
}

// Delete implements Store.
func (l *Local) Delete(_ context.Context, name string) error {
	root, relative, err := l.open(name)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.Remove(relative); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Create implements Store. It makes the folders that are missing.
func (l *Local) Create(_ context.Context, name string) (Writer, error) {
	root, relative, err := l.open(name)
	if err != nil {
		return nil, err
	}
	folder := filepath.Dir(relative)
	w := &localWriter{root: root, name: relative, partial: filepath.Join(folder, partialPrefix+rand.Text())}
	if err = root.MkdirAll(folder, 0o750); err == nil {
		w.file, err = root.OpenFile(w.partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
	}
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return w, nil
}

type localWriter struct {
	root          *os.Root
	file          *os.File
	name, partial string
}

func (w *localWriter) Write(p []byte) (int, error) { return w.file.Write(p) }

func (w *localWriter) Commit() error {
	defer w.Abort()
	if err := errors.Join(w.file.Sync(), w.file.Close()); err != nil {
		return err
	}
	if err := w.root.Rename(w.partial, w.name); err != nil {
		return err
	}
	for name := w.name; name != "."; {
		name = filepath.Dir(name) // any of them may be new
		folder, err := w.root.Open(name)
		if err != nil {
			return err
		}
		if err := errors.Join(folder.Sync(), folder.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (w *localWriter) Abort() {
	_ = w.file.Close()
	_ = w.root.Remove(w.partial)
	_ = w.root.Close()
}
