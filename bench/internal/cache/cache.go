// Package cache keeps installed peers and generated data between runs.
package cache

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"
)

// Dir is the absolute path of a cache folder. Deleting any entry is safe.
type Dir string

// Open creates the cache folder. An empty path means the user's cache folder.
func Open(path string) (Dir, error) {
	if path == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		path = filepath.Join(user, "tidemark-bench")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return Dir(path), os.MkdirAll(path, 0o750)
}

// Ensure returns the folder of the named entry, calling fill first if it is
// missing. An entry appears whole or not at all.
func (d Dir) Ensure(name string, fill func(dir string) error) (string, error) {
	entry := filepath.Join(string(d), name)
	if _, err := os.Stat(entry); err == nil {
		return entry, nil
	}
	partial, err := d.Scratch(name)
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)

	log.Printf("preparing %s", entry)
	start := time.Now()
	if err := fill(partial); err != nil {
		return "", fmt.Errorf("preparing %s: %w", name, err)
	}
	log.Printf("prepared in %.1f s", time.Since(start).Seconds())
	return entry, os.Rename(partial, entry)
}

// Scratch makes a new empty folder, which the caller removes.
func (d Dir) Scratch(name string) (string, error) {
	return os.MkdirTemp(string(d), "scratch-"+name+"-")
}
