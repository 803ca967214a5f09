package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// flagsAfter runs a command line with the command's work left out.
func flagsAfter(args ...string) (*cobra.Command, error) {
	root := rootCommand()
	for _, command := range root.Commands() {
		command.RunE = func(*cobra.Command, []string) error { return nil }
	}
	root.SetArgs(args)
	return root.ExecuteC()
}

func TestFlagsComeFromTheEnvironment(t *testing.T) {
	t.Setenv("TIDEMARK_MEMORY_LIMIT", "512MiB")
	t.Setenv("TIDEMARK_MYSQL_ADDR", "127.0.0.1:1")
	t.Setenv("TIDEMARK_SQL_FORMAT", "jsonl")
	t.Setenv("TIDEMARK_HTTP_ADDR", "")
	for _, c := range []struct{ line, flag, want string }{
		{"serve", "memory-limit", "512MiB"},
		{"serve --memory-limit 1GiB", "memory-limit", "1GiB"},
		{"serve", "mysql-addr", "127.0.0.1:1"},
		{"serve", "http-addr", "127.0.0.1:8030"},
		{"sql", "mysql-addr", "127.0.0.1:1"},
		{"sql", "format", "jsonl"},
		{"load", "format", ""},
	} {
		command, err := flagsAfter(strings.Fields(c.line)...)
		if got := command.Flag(c.flag).Value.String(); err != nil || got != c.want {
			t.Errorf("%s: --%s is %q, %v; want %q", c.line, c.flag, got, err, c.want)
		}
	}
	t.Setenv("TIDEMARK_MEMORY_LIMIT", "lots")
	if _, err := flagsAfter("serve"); err == nil || !strings.Contains(err.Error(), "$TIDEMARK_MEMORY_LIMIT") || exitStatus(err) != 2 {
		t.Errorf("a bad variable gave %v", err)
	}
}

func TestVersionAndCompletion(t *testing.T) {
	for line, want := range map[string]string{
		"version":                        "Tidemark ",
		"--version":                      "Tidemark ",
		"completion bash":                "__start_tidemark",
		"__complete serve --mem":         "--memory-limit",
		"__complete sql --format j":      "jsonl\n",
		"__complete serve --data folder": ":16\n",
	} {
		var out strings.Builder
		root := rootCommand()
		root.SetOut(&out)
		root.SetErr(&out)
		root.SetArgs(strings.Fields(line))
		if err := root.Execute(); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("%s printed %q, %v; want %q in it", line, out.String(), err, want)
		}
	}
}
