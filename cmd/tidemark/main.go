// Command tidemark is the Tidemark database: the server, a SQL shell, a loader of files, and a demonstration.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"tidemark/internal/client"
	"tidemark/internal/display"
	"tidemark/internal/fileload"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "tidemark:", display.Printable(err.Error()))
		os.Exit(exitStatus(err))
	}
}

// misuse is an error in the command line.
type misuse struct{ error }

func usageError(command *cobra.Command, err error) error {
	return misuse{fmt.Errorf("%w (see %s --help)", err, command.CommandPath())}
}

// flagError does not quote what is joined to -p, since MySQL's clients take a password there.
func flagError(command *cobra.Command, err error) error {
	joined := func(arg string) bool { return strings.HasPrefix(arg, "-p") && arg != "-p" }
	if command.Flags().ShorthandLookup("p") != nil && slices.ContainsFunc(os.Args, joined) {
		err = fmt.Errorf("-p asks for the password, and takes no value; use --password-file or $%s", passwordVariable)
	}
	return usageError(command, err)
}

// exitStatus tells a script whether to mend its input (1), mend itself (2), or try again (3).
func exitStatus(err error) int {
	switch _, misused := errors.AsType[misuse](err); {
	case misused:
		return 2
	case errors.Is(err, client.ErrNoAnswer), errors.Is(err, fileload.ErrUnderWay), errors.Is(err, context.Canceled):
		return 3
	}
	return 1
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "tidemark",
		Short:         "Tidemark is a real-time analytical database",
		SilenceErrors: true,
		SilenceUsage:  true,
		Long: "Tidemark is a real-time analytical database.\n\n" +
			"Each flag may come from the environment: TIDEMARK_MEMORY_LIMIT for --memory-limit of serve, TIDEMARK_USER for\n" +
			"a client's --user and likewise for the rest of its connection, and TIDEMARK_SQL_FORMAT for --format of sql.",
		Version:           versionLine,
		PersistentPreRunE: readEnvironment,
	}
	root.SetVersionTemplate("{{.Version}}")
	root.SetFlagErrorFunc(flagError)
	root.AddCommand(serveCommand(), sqlCommand(), loadCommand(), checkCommand(), demoCommand(), versionCommand())
	for _, command := range root.Commands() {
		completeValues(command)
	}
	return root
}
