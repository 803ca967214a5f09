// Command gen writes one family of kernels into package simd: the assembly, its declarations, and
// stand-ins for other processors. It is a module of its own, so that Tidemark does not depend on avo.
//
// A family is one file here that calls register, and one file in package kernel with the Go twins
// and a go:generate line.
package main

import (
	"flag"
	"fmt"
	"go/format"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/mmcloughlin/avo/build"
)

var families = map[string]func(){}

// register names a family by the function that emits its kernels.
func register(name string, emit func()) { families[name] = emit }

func main() {
	flag.Parse()
	if err := generate(flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func generate(family string) error {
	emit, ok := families[family]
	if !ok {
		return fmt.Errorf("no family of kernels is named %q", family)
	}
	prefix := filepath.Join("..", "simd", family)
	outputs := map[string]string{"out": prefix + "_amd64.s", "stubs": prefix + "_amd64.go", "pkg": "simd"}
	for name, value := range outputs {
		if err := flag.Set(name, value); err != nil {
			return err
		}
	}
	emit()
	build.Generate()
	return writeStandIns(outputs["stubs"], prefix+"_other.go")
}

// writeStandIns gives each declaration a body, so that callers compile on every processor.
func writeStandIns(declarations, path string) error {
	source, err := os.ReadFile(declarations)
	if err != nil {
		return err
	}
	var out strings.Builder
	for line := range strings.Lines(string(source)) {
		switch {
		case strings.HasPrefix(line, "// Code generated"):
			out.WriteString(line + "\n//go:build !amd64\n\npackage simd\n")
		case strings.HasPrefix(line, "func "):
			fmt.Fprintf(&out, "\n%s {\npanic(\"simd: not an amd64 processor\")\n}\n", strings.TrimSpace(line))
		}
	}
	formatted, err := format.Source([]byte(out.String()))
	if err != nil {
		return err
	}
	return os.WriteFile(path, formatted, 0o644)
}
