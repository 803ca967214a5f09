// Command bench times Tidemark beside DuckDB, ClickHouse and MariaDB, checks
// every answer, and prints a Markdown table. Run it from its own folder:
//
//	go run -C bench . cdc
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"tidemark/bench/internal/alter"
	"tidemark/bench/internal/cache"
	"tidemark/bench/internal/cdc"
	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/events"
	"tidemark/bench/internal/functions"
	"tidemark/bench/internal/growth"
	"tidemark/bench/internal/idle"
	"tidemark/bench/internal/indexes"
	"tidemark/bench/internal/load"
	"tidemark/bench/internal/metadata"
	"tidemark/bench/internal/mixed"
	"tidemark/bench/internal/partitions"
	"tidemark/bench/internal/paths"
	"tidemark/bench/internal/random"
	"tidemark/bench/internal/report"
	"tidemark/bench/internal/result"
	"tidemark/bench/internal/small"
	"tidemark/bench/internal/suite"
	"tidemark/bench/internal/tpc"
)

// workload is one benchmark. Its methods are called in this order.
type workload interface {
	// Engines lists the engines that the workload can run on.
	Engines() []engine.Kind
	Flags(*flag.FlagSet)
	// Prepare makes the data, before any engine is measured.
	Prepare(context.Context, engine.Options) error
	// Run measures a freshly started engine, and fails on a wrong answer.
	Run(*engine.Engine) (report.Column, error)
	Title() string
}

// summarizer is a workload with more to say after the table.
type summarizer interface{ Summary() string }

// fileReader is a workload that may have Tidemark read files in the cache.
type fileReader interface{ ReadsFiles() bool }

var workloads = map[string]workload{
	"alter":      new(alter.Workload),
	"cdc":        new(cdc.Workload),
	"tpch":       suite.New(tpc.H()),
	"events":     suite.New(events.Suite()),
	"functions":  new(functions.Workload),
	"growth":     new(growth.Workload),
	"idle":       new(idle.Workload),
	"indexes":    new(indexes.Workload),
	"load":       new(load.Workload),
	"metadata":   new(metadata.Workload),
	"mixed":      new(mixed.Workload),
	"paths":      new(paths.Workload),
	"nestedload": new(load.Nested),
	"parquet":    suite.New(events.OnParquet()),
	"partitions": new(partitions.Workload),
	"random":     new(random.Workload),
	"result":     new(result.Workload),
	"small":      new(small.Workload),
	"tpcds":      suite.New(tpc.DS()),
}

func main() {
	log.SetFlags(log.Ltime)
	if len(os.Args) < 2 || workloads[os.Args[1]] == nil {
		names := strings.Join(slices.Sorted(maps.Keys(workloads)), ", ")
		fmt.Fprintf(os.Stderr, "usage: bench WORKLOAD [flags]\nworkloads: %s\nbench WORKLOAD --help lists the flags\n", names)
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func run(name string, args []string) error {
	w := workloads[name]
	kinds, options, err := parseFlags(name, w, args)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := w.Prepare(ctx, options); err != nil {
		return err
	}
	if r, ok := w.(fileReader); ok && r.ReadsFiles() {
		options.TidemarkArgs = append(options.TidemarkArgs, "--file-root", string(options.Cache))
	}
	engines := make([]engine.Installed, len(kinds))
	for i, kind := range kinds {
		if engines[i], err = engine.Install(ctx, kind, options); err != nil {
			return err
		}
	}
	columns := make([]report.Column, len(engines))
	for i, installed := range engines {
		err := installed.With(ctx, func(e *engine.Engine) (err error) {
			columns[i], err = measure(w, e)
			return err
		})
		if ctx.Err() != nil {
			return errors.New("interrupted")
		} else if err != nil {
			return err
		}
	}
	text := w.Title() + "\n\n" + report.Markdown(columns)
	if s, ok := w.(summarizer); ok {
		text += s.Summary()
	}
	_, err = fmt.Print(text)
	return err
}

func measure(w workload, e *engine.Engine) (report.Column, error) {
	// Tidemark's version() gives the MySQL version it is compatible with.
	if !e.Kind.IsPeer() {
		return w.Run(e)
	}
	version, err := e.Version()
	if err != nil {
		return report.Column{}, err
	}
	release, _, _ := strings.Cut(strings.TrimPrefix(version, "v"), "-")
	column, err := w.Run(e)
	column.Detail = release + " " + column.Detail
	return column, err
}

func parseFlags(name string, w workload, args []string) ([]engine.Kind, engine.Options, error) {
	var options engine.Options
	flags := flag.NewFlagSet("bench "+name, flag.ExitOnError)
	names := flags.String("engines", "", "the `engines` to run, in order (default: all of "+fmt.Sprint(w.Engines())+")")
	cachePath := flags.String("cache", "", "`folder` for peers, data and databases (default: tidemark-bench in the user's cache folder)")
	flags.StringVar(&options.TidemarkBinary, "tidemark", "", "`path` of Tidemark's binary (default: build ../cmd/tidemark)")
	flags.StringVar(&options.Keep, "keep", "", "a `folder` in which the databases outlive the run, for the next run to use")
	flags.Func("memory-limit", "Tidemark's memory limit, a `size` such as 2GiB", func(size string) error {
		options.TidemarkArgs = append(options.TidemarkArgs, "--memory-limit", size)
		return nil
	})
	flags.Func("server-arg", "one more `argument` for tidemark serve; may be repeated", func(arg string) error {
		options.TidemarkArgs = append(options.TidemarkArgs, arg)
		return nil
	})
	w.Flags(flags)
	if err := flags.Parse(args); err != nil {
		return nil, options, err
	}
	if flags.NArg() > 0 {
		return nil, options, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}

	kinds, err := chooseEngines(*names, w.Engines())
	if err != nil {
		return nil, options, err
	}
	options.Cache, err = cache.Open(*cachePath)
	return kinds, options, err
}

// chooseEngines reads a list of names in any letter case. An empty one means all.
func chooseEngines(names string, all []engine.Kind) ([]engine.Kind, error) {
	if names == "" {
		return all, nil
	}
	var kinds []engine.Kind
	for name := range strings.SplitSeq(names, ",") {
		i := slices.IndexFunc(all, func(kind engine.Kind) bool { return strings.EqualFold(name, string(kind)) })
		if i < 0 {
			return nil, fmt.Errorf("this workload has no engine %q: want one of %v", name, all)
		}
		kinds = append(kinds, all[i])
	}
	return kinds, nil
}
