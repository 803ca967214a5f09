package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// connectionFlags mean the same to every client.
var connectionFlags = []string{"mysql-addr", "http-addr", "user", "password-file", "tls", "tls-ca", "tls-server-name"}

// variableOf names the environment variable that stands for a flag. A client's other flags have the command in
// theirs, since one such as --format means another thing to each.
func variableOf(command *cobra.Command, flag string) string {
	if command.Name() != "serve" && !slices.Contains(connectionFlags, flag) {
		flag = command.Name() + "-" + flag
	}
	return "TIDEMARK_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// readEnvironment gives each flag that the command line lacks the value of its variable. An empty one
// counts as unset: templates leave such, and an empty address would mean every interface.
func readEnvironment(command *cobra.Command, _ []string) error {
	var faults []error
	flags := command.Flags()
	flags.VisitAll(func(flag *pflag.Flag) {
		name := variableOf(command, flag.Name)
		value := os.Getenv(name)
		if value == "" || flag.Changed || flag.Name == "help" {
			return
		}
		if err := flags.Set(flag.Name, value); err != nil {
			faults = append(faults, fmt.Errorf("$%s: %w", name, err))
		}
	})
	if len(faults) > 0 {
		return usageError(command, errors.Join(faults...))
	}
	return nil
}
