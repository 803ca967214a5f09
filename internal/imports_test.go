// Package internal holds only the test of how the packages below it may depend on each other.
package internal

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// layers lists the packages from top to bottom. A folder's subfolders share its layer, unless listed.
var layers = []string{
	"randsql", "demo", "shell", "fileload", "client", "display",
	"server", "engine", "system", "backup", "cold", "hive", "files", "refresh", "load", "cluster/query", "exec", "plan/explain", "plan/ship", "plan/distribute", "plan/bind", "history", "advice", "plan/lineage", "plan/rewrite", "plan/optimize", "listing", "plan", "ddl", "cluster/repair", "txn", "cluster/clustertest", "cluster/consensus", "storage", "cluster/rpc", "cluster/balance", "catalog",
	"expr", "function", "format", "filestore", "sql/parse", "sql", "access", "vector", "vector/kernel", "memory", "types", "sqlerr",
}

// layerOf returns the position in layers of a folder under internal, or -1.
func layerOf(folder string) int {
	for ; folder != "."; folder = path.Dir(folder) {
		if layer := slices.Index(layers, folder); layer >= 0 {
			return layer
		}
	}
	return -1
}

func TestImportsPointDown(t *testing.T) {
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		layer := layerOf(path.Dir(name))
		if layer < 0 {
			t.Errorf("%s is in no layer", name)
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imported, err := strconv.Unquote(spec.Path.Value)
			if err != nil {
				return err
			}
			if folder, ours := strings.CutPrefix(imported, "tidemark/internal/"); ours && layerOf(folder) < layer {
				t.Errorf("%s imports %s, which is above it", name, imported)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
