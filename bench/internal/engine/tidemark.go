package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// StreamLoad sends one whole file to a Tidemark table.
type StreamLoad struct {
	Table   string
	File    string
	Headers map[string]string
}

func installTidemark(ctx context.Context, options Options) (launcher, error) {
	binary, err := tidemarkBinary(ctx, options)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, p *process) (session, error) {
		addresses, err := freeAddresses(ctx, 2)
		if err != nil {
			return nil, err
		}
		mysqlAddress, httpAddress := addresses[0], addresses[1]
		args := []string{"serve", "--data", p.dataDir(), "--mysql-addr", mysqlAddress, "--http-addr", httpAddress}
		if err := p.start(exec.CommandContext(ctx, binary, append(args, options.TidemarkArgs...)...)); err != nil {
			return nil, err
		}
		if err := awaitListener(ctx, p, httpAddress); err != nil {
			return nil, err
		}
		mysql, err := connectMySQL(ctx, p, mysqlAddress, p.dataDir())
		if err != nil {
			return nil, err
		}
		return &tidemarkSession{mysqlSession: mysql, httpAddress: httpAddress}, nil
	}, nil
}

func tidemarkBinary(ctx context.Context, options Options) (string, error) {
	if options.TidemarkBinary != "" {
		return exec.LookPath(options.TidemarkBinary)
	}
	// Checkouts may share a cache, so each gets a binary of its own.
	root, err := filepath.Abs("..")
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("tidemark-%08x", crc32.ChecksumIEEE([]byte(root)))
	return buildCommand(ctx, root, "tidemark", filepath.Join(string(options.Cache), "bin", name))
}

type tidemarkSession struct {
	*mysqlSession
	httpAddress string
}

func (s *tidemarkSession) run(statement Statement) (Result, error) {
	if statement.Load == nil {
		return s.mysqlSession.run(statement)
	}
	start := time.Now()
	err := s.streamLoad(statement.Load)
	return Result{Elapsed: time.Since(start)}, err
}

func (s *tidemarkSession) streamLoad(load *StreamLoad) error {
	file, err := os.Open(load.File)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	url := fmt.Sprintf("http://%s/api/%s/%s/_stream_load", s.httpAddress, database, load.Table)
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPut, url, file)
	if err != nil {
		return err
	}
	// With its length known, the file goes out by sendfile and the client stays idle.
	request.ContentLength = info.Size()
	request.SetBasicAuth("root", "")
	request.Header.Set("Expect", "100-continue")
	for name, value := range load.Headers {
		request.Header.Set(name, value)
	}

	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	var reply struct{ Status string }
	if err := json.Unmarshal(body, &reply); err != nil || reply.Status != "Success" {
		return fmt.Errorf("HTTP %s: %s", response.Status, body)
	}
	return nil
}
