package main

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"tidemark/internal/client"
	"tidemark/internal/fileload"
)

func loadCommand() *cobra.Command {
	var who loginFlags
	var address string
	options := fileload.NewOptions()
	command := &cobra.Command{
		Use:   "load DATABASE.TABLE FILE...",
		Short: "Load CSV, JSON, Parquet, ORC or Arrow files into a table",
		Long: "Load files into a table, each wholly or not at all. A FILE may be a pattern, or - for standard input.\n" +
			"What is already loaded is not loaded again, so after any failure the same command may be run again.\n\n" +
			"The exit status is 0 if every file is loaded, 1 if one is refused, 2 for a wrong command line,\n" +
			"and 3 if the server did not answer or is still loading the same file.",
		Example: "  tidemark load shop.orders orders.csv --create --key id\n" +
			"  tidemark load shop.events 'events/*.json.gz'",
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 1 && !term.IsTerminal(int(os.Stdin.Fd())) {
				args = append(args, "-")
			}
			if len(args) < 2 {
				return usageError(command, errors.New("name a table and at least one file"))
			}
			options.Table.Database, options.Table.Name, _ = strings.Cut(args[0], ".")
			if err := options.Validate(); err != nil {
				return usageError(command, err)
			}
			login, err := who.login(command)
			if err != nil {
				return err
			}
			server, err := client.New(address, login)
			if err != nil {
				return usageError(command, err)
			}
			defer server.Close()
			return fileload.Run(command.Context(), server, &options, args[1:], &fileload.Terminal{
				In: command.InOrStdin(), Out: command.OutOrStdout(), Err: command.ErrOrStderr(), Progress: term.IsTerminal(int(os.Stderr.Fd())),
			})
		},
	}
	addLoadFlags(command, &options)
	command.Flags().StringVar(&address, "http-addr", defaultHTTPAddr, "the server's `host:port` for Stream Load")
	who.add(command)
	return command
}

func addLoadFlags(command *cobra.Command, o *fileload.Options) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.BoolVar(&o.Create, "create", false, "create the table from the files if it is missing, and print its definition")
	flags.StringSliceVar(&o.Key, "key", nil, "with --create, the `columns` of a unique key")
	flags.StringVar(&o.Sequence, "sequence", "", "with --key, the `column` whose greatest value wins")
	flags.StringVar(&o.Format, "format", "", "csv, json, debezium_json, parquet, orc or arrow, if the `name` does not tell")
	flags.StringVar(&o.Compression, "compression", "", "the `codec`: gz, bz2, lz4, deflate, zstd or none")
	flags.StringVar(&o.Encoding, "encoding", "", "the `name` of the text's encoding, such as windows-1252, if it is not UTF-8")
	flags.StringVar(&o.Separator, "separator", "", `the `+"`text`"+` between fields, such as ';' or '\t'`)
	flags.IntVar(&o.Header, "header", o.Header, "the `line` that holds the names, or 0 for none")
	flags.IntVar(&o.Footer, "footer", o.Footer, "the number of `rows` to leave out at the end")
	flags.Lookup("header").DefValue, flags.Lookup("footer").DefValue = "0", "0" // so that the help shows none
	flags.StringSliceVar(&o.Columns, "columns", nil, "the `names` of the fields, in place of the file's")
	flags.BoolVar(&o.SkipUnknown, "skip-unknown", false, "leave out the fields that are no columns of the table")
	flags.StringVar(&o.DateOrder, "date-order", "", "the `order` in dates like 01/02/2031: dmy, mdy or ymd")
	flags.StringVar(&o.Decimal, "decimal", "", "the decimal `mark`: point or comma")
	flags.StringArrayVar(&o.Null, "null", nil, "a `text` that stands for NULL, such as n/a; may be repeated")
	flags.BoolVar(&o.Trim, "trim", false, "drop the spaces around text")
	flags.Float64Var(&o.MaxFilterRatio, "max-filter-ratio", 0, "the `share` of a file's rows, from 0 to 1, that may be rejected")
	flags.StringArrayVar(&o.Set, "set", nil, "a header of Stream Load as `name=value`, such as timezone=Asia/Tokyo; may be repeated")
	flags.BoolVar(&o.Again, "again", false, "load even what is already loaded")
}
