package main

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"tidemark/internal/display"
	"tidemark/internal/engine"
)

func checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check DIR",
		Short: "Verify a data folder, without changing it",
		Long: "Read all of a data folder that no server is using, and test its checksums.\n\n" +
			"Each damaged or missing file is listed with its table, and the exit status is then 1.",
		Args: func(command *cobra.Command, args []string) error {
			if err := cobra.ExactArgs(1)(command, args); err != nil {
				return usageError(command, err)
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			report, err := engine.Check(command.Context(), engine.Config{Dir: args[0], Workers: runtime.GOMAXPROCS(0)})
			if err != nil {
				return err
			}
			out := command.OutOrStdout()
			for _, damage := range report.Damage {
				line := fmt.Sprintf("%s: %s: %v", damage.Path, cmp.Or(damage.Table, "all tables"), damage.Cause)
				if _, err := fmt.Fprintln(out, display.Printable(line)); err != nil {
					return err
				}
			}
			switch {
			case report.Partial:
				return fmt.Errorf("the store of %s is damaged, so the tables' files could not be checked", args[0])
			case len(report.Damage) > 0:
				return fmt.Errorf("%s is damaged, in %d of its files", args[0], len(report.Damage))
			}
			_, err = fmt.Fprintf(out, "%s is intact (files read beside the log: %d, with %d bytes)\n", display.Printable(args[0]), report.Files, report.Bytes)
			return err
		},
	}
}
