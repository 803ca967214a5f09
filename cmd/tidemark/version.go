package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"tidemark/internal/system"
)

var versionLine = fmt.Sprintf("%s %s/%s %s\n", system.Release, runtime.GOOS, runtime.GOARCH, runtime.Version())

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print the version, the system that it is built for, and Go's version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := fmt.Fprint(command.OutOrStdout(), versionLine)
			return err
		},
	}
}
