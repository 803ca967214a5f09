package engine

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"tidemark/bench/internal/worker"
)

// libchdbVersion is the ClickHouse library that the npm package chdb@3.4.0 uses.
const libchdbVersion = "26.7.3-stable.1"

// workerSession is a connection to an engine embedded in a worker process.
type workerSession struct {
	client *worker.Client
}

func buildWorker(ctx context.Context, options Options, name string) (string, error) {
	return buildCommand(ctx, ".", name, options)
}

func startWorker(p *process, cmd *exec.Cmd) (workerSession, error) {
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return workerSession{}, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return workerSession{}, err
	}
	return workerSession{client: worker.NewClient(stdin, stdout)}, p.start(cmd)
}

func (s workerSession) run(statement Statement) (Result, error) {
	reply, err := s.client.Query(statement.request())
	return Result{Rows: reply.Rows, Elapsed: reply.Elapsed}, err
}

// close has nothing to do: the pipes close when the process ends.
func (workerSession) close() error { return nil }

// folderSession is one whose engine has a folder to itself.
type folderSession struct {
	workerSession
	dataDir string
}

func installDuckDB(ctx context.Context, options Options) (launcher, error) {
	binary, err := buildWorker(ctx, options, "duckdb")
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, p *process) (session, error) {
		if err := os.MkdirAll(p.dataDir(), 0o750); err != nil {
			return nil, err
		}
		cmd := exec.CommandContext(ctx, binary, fmt.Sprintf("bench.duckdb?threads=%d&storage_compatibility_version=latest", p.threads))
		cmd.Dir = p.dataDir()
		s, err := startWorker(p, cmd)
		return folderSession{workerSession: s, dataDir: p.dataDir()}, err
	}, nil
}

func installEmbedded(ctx context.Context, options Options) (launcher, error) {
	binary, err := buildCommand(ctx, ".", "embedded", options, withoutCgo)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, p *process) (session, error) {
		s, err := startWorker(p, exec.CommandContext(ctx, binary, p.dataDir()))
		return folderSession{workerSession: s, dataDir: p.dataDir()}, err
	}, nil
}

func (s folderSession) diskBytes() (int64, error) {
	return folderBytes(s.dataDir)
}

type clickHouseSession struct {
	workerSession
}

func installClickHouse(ctx context.Context, options Options) (launcher, error) {
	library, err := options.Cache.Ensure("libchdb-"+libchdbVersion, func(dir string) error {
		return fetchLibchdb(ctx, dir)
	})
	if err != nil {
		return nil, err
	}
	binary, err := buildWorker(ctx, options, "clickhouse")
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, p *process) (session, error) {
		started, err := startWorker(p, exec.CommandContext(ctx, binary, filepath.Join(library, "libchdb.so"), p.dataDir()))
		if err != nil {
			return nil, err
		}
		s := clickHouseSession{started}
		_, err = runAll(s, SQL(
			fmt.Sprintf("SET max_threads = %d, max_insert_threads = %[1]d", p.threads),
			"SET join_use_nulls = 1, input_format_csv_trim_whitespaces = 0",
			"SET use_query_condition_cache = 0", // it would remember a repeated query's filter
			"CREATE DATABASE IF NOT EXISTS "+database,
			"USE "+database,
		))
		return s, err
	}, nil
}

func fetchLibchdb(ctx context.Context, dir string) error {
	name := "lib-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1) + "-gnu"
	if err := runTool(ctx, dir, "npm", "pack", "@chdb/"+name+"@"+libchdbVersion); err != nil {
		return err
	}
	archive := filepath.Join(dir, "chdb-"+name+"-"+libchdbVersion+".tgz")
	if err := runTool(ctx, dir, "tar", "-xzf", archive, "--strip-components=1", "package/libchdb.so"); err != nil {
		return err
	}
	return os.Remove(archive)
}

// diskBytes counts active parts only: merged-away ones linger in the folder.
func (s clickHouseSession) diskBytes() (int64, error) {
	total, err := queryCell(s, "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = currentDatabase()")
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(total, 10, 64)
}
