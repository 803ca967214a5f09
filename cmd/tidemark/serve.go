package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"tidemark/internal/demo"
	"tidemark/internal/engine"
	"tidemark/internal/memory"
	"tidemark/internal/server"
	"tidemark/internal/vector/kernel"
)

const (
	defaultMySQLAddr = "127.0.0.1:9030"
	defaultHTTPAddr  = "127.0.0.1:8030"
)

func serveCommand() *cobra.Command {
	var config server.Config
	var dir, fileRoot, passwordFile, certificateFile, keyFile string
	var resetsPassword bool
	var cluster clusterFlags
	memoryLimit := defaultMemoryLimit()
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the database until SIGTERM or SIGINT",
		Long: "Run the database until SIGTERM or SIGINT.\n\n" +
			"The user root starts with no password, and so may log in from loopback only.\n" +
			"To give it a first one, use --root-password-file or set " + rootPasswordVariable + ".",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if dir == "" {
				return errors.New("--data is empty: name a folder")
			}
			if config.Engine, err = setUpProcess(memoryLimit, slog.LevelInfo); err != nil {
				return err
			}
			if config.MaxConnections < 1 {
				return errors.New("--max-connections must be at least 1")
			}
			if config.Engine.RootPassword, err = rootPassword(passwordFile); err != nil {
				return err
			}
			if resetsPassword && config.Engine.RootPassword == "" {
				return errors.New("--reset-root-password needs the new one, in --root-password-file or " + rootPasswordVariable)
			}
			if config.TLS, err = serverTLS(certificateFile, keyFile); err != nil {
				return err
			}
			if config.Cluster, err = cluster.settings(command); err != nil {
				return err
			}
			config.Engine.Dir, config.Engine.FileRoot, config.Engine.ResetRootPassword = dir, fileRoot, resetsPassword
			config.Engine.SecretFiles = []string{passwordFile, keyFile, cluster.secretFile}
			return serve(command.Context(), config)
		},
	}
	flags := command.Flags()
	flags.StringVar(&dir, "data", "./tidemark-data", "the data `folder`, created if it is missing")
	flags.StringVar(&fileRoot, "file-root", ".", "the `folder` whose files administrators may read and write by SQL")
	flags.StringVar(&config.MySQLAddr, "mysql-addr", defaultMySQLAddr, "the `host:port` for MySQL clients")
	flags.StringVar(&config.HTTPAddr, "http-addr", defaultHTTPAddr, "the `host:port` for Stream Load")
	flags.StringVar(&config.DebugAddr, "debug-addr", "", "a `host:port` to serve Go profiles on, without a login")
	flags.StringVar(&passwordFile, "root-password-file", "", "a `file` with the password that root gets if it has none")
	flags.BoolVar(&resetsPassword, "reset-root-password", false, "give root that password even if it has one")
	flags.StringVar(&certificateFile, "tls-cert", "", "a PEM `file` with the certificate for both ports, and its chain")
	flags.StringVar(&keyFile, "tls-key", "", "a PEM `file` with the certificate's private key")
	flags.IntVar(&config.MaxConnections, "max-connections", server.DefaultConnections, "the most MySQL clients, and the most HTTP requests, at once")
	flags.Var(&memoryLimit, "memory-limit",
		"the most memory to use, such as 512MiB; unless given, three quarters of the machine's or container's")
	cluster.addTo(command)
	return command
}

func serve(ctx context.Context, config server.Config) error {
	if config.DebugAddr == "" {
		runtime.MemProfileRate = 0 // nothing could read the samples, and each walks a stack
	}
	config.Engine.Starting = ctx
	node, err := server.Start(config)
	if err != nil {
		return err
	}
	slog.Info("ready", "addr", node, "data", config.Engine.Dir, "memory_limit", byteSize(config.Engine.MemoryLimit),
		"workers", config.Engine.Workers, "simd", kernel.CurrentLevel())
	<-ctx.Done()
	slog.Info("stopping")
	if err := node.Stop(); err != nil {
		return err
	}
	slog.Info("stopped")
	return nil
}

func demoCommand() *cobra.Command {
	var nodes int
	var serve bool
	command := &cobra.Command{
		Use:   "demo",
		Short: "Show late changes giving the right row, on a temporary server",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if nodes >= demo.MinNodes && nodes <= demo.MaxNodes {
				return demo.RunCluster(command.Context(), command.OutOrStdout(), nodes, int64(defaultMemoryLimit()))
			} else if nodes != 1 {
				return usageError(command, fmt.Errorf("--nodes is %d: use 1, or from %d to %d, so that a majority outlives the master", nodes, demo.MinNodes, demo.MaxNodes))
			}
			config, err := setUpProcess(defaultMemoryLimit(), slog.LevelWarn)
			if err != nil {
				return err
			}
			return demo.Run(command.Context(), command.OutOrStdout(), config, serve)
		},
	}
	command.Flags().IntVar(&nodes, "nodes", 1, "run a cluster of so many processes, and kill its master")
	command.Flags().BoolVar(&serve, "serve", false, "then keep the server and its web console running, on live data")
	command.MarkFlagsMutuallyExclusive("nodes", "serve")
	return command
}

// setUpProcess fits the Go runtime and the log to one engine, and returns that engine's share.
func setUpProcess(memoryLimit byteSize, level slog.Level) (engine.Config, error) {
	name := os.Getenv(kernel.LevelVariable)
	if _, ok := kernel.ParseLevel(name); !ok {
		return engine.Config{}, fmt.Errorf("%s is %q: use %s, %s or %s",
			kernel.LevelVariable, name, kernel.Portable, kernel.AVX2, kernel.AVX512)
	}
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	slog.SetDefault(logger)

	// With every slot busy, Go polls the network only each 10 ms. A spare one keeps lookups prompt.
	workers := runtime.GOMAXPROCS(0)
	runtime.GOMAXPROCS(workers + 1)

	memory.TuneCollector(int64(memoryLimit))

	return engine.Config{MemoryLimit: int64(memoryLimit), Workers: workers, Logger: logger}, nil
}
