package main

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"tidemark/internal/shell"
	"tidemark/internal/shell/output"
)

func sqlCommand() *cobra.Command {
	var who loginFlags
	var config shell.Config
	var texts []string
	command := &cobra.Command{
		Use:   "sql [DATABASE]",
		Short: "Run SQL: at a prompt, from -e, or from standard input",
		Long: "Run SQL: at a prompt, from -e, or from standard input. A script stops at its first error.\n\n" +
			"The exit status is 0 if all went well, 1 if a statement or the login is refused, 2 for a wrong command line,\n" +
			"and 3 if the server did not answer, the connection was lost or the script was interrupted.",
		Example: "  tidemark sql shop\n" +
			"  tidemark sql shop -e 'SELECT * FROM orders' --format csv > orders.csv\n" +
			"  tidemark sql -u ana -p --mysql-addr db.example.com:9030 --tls < schema.sql",
		RunE: func(command *cobra.Command, args []string) (err error) {
			if err := checkSQLArguments(command, args, &config); err != nil {
				return usageError(command, err)
			}
			if len(args) > 0 {
				config.Database = args[0]
			}
			if config.Login, err = who.login(command); err != nil {
				return err
			}
			config.Out, config.Err = command.OutOrStdout(), command.ErrOrStderr()
			config.Output.Terminal = isTerminal(config.Out)
			var scripts []io.Reader
			for _, text := range texts {
				scripts = append(scripts, strings.NewReader(text))
			}
			switch in := command.InOrStdin(); {
			case len(scripts) > 0:
			case isTerminal(in) && config.Output.Terminal:
				return shell.Interact(command.Context(), config)
			default:
				scripts = append(scripts, in)
			}
			return shell.RunScripts(command.Context(), config, scripts)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringArrayVarP(&texts, "execute", "e", nil, "run these `statements` and exit; may be repeated")
	flags.StringVar((*string)(&config.Output.Format), "format", string(output.Table), "the `name` of the output's form: "+output.FormatNames)
	flags.BoolVar(&config.Output.NoHeader, "no-header", false, "in CSV, leave out the names of the columns")
	flags.StringVar(&config.Output.Null, "null", `\N`, "in CSV, the `text` that stands for NULL")
	flags.BoolVar(&config.Force, "force", false, "go on with a script after a statement fails")
	flags.BoolVar(&config.Timing, "timing", false, "in a script, report each statement's rows and time on standard error")
	flags.StringVar(&config.History, "history", defaultHistory(), "the `file` that keeps what is typed at the prompt, or '' for none")
	flags.StringVar(&config.Address, "mysql-addr", defaultMySQLAddr, "the server's `host:port` for MySQL clients")
	who.add(command)
	return command
}

func checkSQLArguments(command *cobra.Command, args []string, config *shell.Config) error {
	flags := command.Flags()
	if host, port, err := net.SplitHostPort(config.Address); err != nil || host == "" || port == "" {
		return errors.New("--mysql-addr must be host:port")
	}
	switch {
	case len(args) > 1:
		return errors.New("name at most one database; statements follow -e")
	case config.Output.Format != output.CSV && (flags.Changed("null") || flags.Changed("no-header")):
		return errors.New("--null and --no-header need --format csv")
	}
	return config.Output.Validate()
}

func defaultHistory() string {
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".tidemark_history")
}

func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
