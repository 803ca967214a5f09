package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// flagChoices has, by command and flag, the values that a shell offers.
var flagChoices = map[string]string{
	"serve role":       "all frontend observer backend",
	"sql format":       "table vertical csv json jsonl",
	"load format":      "csv json debezium_json parquet orc arrow",
	"load compression": "gz bz2 lz4 deflate zstd none",
	"load date-order":  "dmy mdy ymd",
	"load decimal":     "point comma",
}

// completeValues has a shell offer files and folders only to the flags whose usage says that they take one.
func completeValues(command *cobra.Command) {
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		directive := cobra.ShellCompDirectiveNoFileComp
		switch takes, _ := pflag.UnquoteUsage(flag); takes {
		case "", "file":
			return
		case "folder":
			directive = cobra.ShellCompDirectiveFilterDirs
		}
		choices := strings.Fields(flagChoices[command.Name()+" "+flag.Name])
		_ = command.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(choices, directive)) // the flag exists, and is visited once
	})
}
