package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"time"
)

// StreamLoad sends one whole file to a Tidemark table.
type StreamLoad struct {
	Database string // empty: the one that connections start in
	Table    string
	File     string
	Headers  map[string]string
}

func installTidemark(ctx context.Context, options Options) (launcher, error) {
	binary, err := tidemarkBinary(ctx, options)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, p *process) (session, error) {
		addresses, err := freeAddresses(ctx, 3)
		if err != nil {
			return nil, err
		}
		mysqlAddress, httpAddress, debugAddress := addresses[0], addresses[1], addresses[2]
		args := []string{"serve", "--data", p.dataDir(), "--mysql-addr", mysqlAddress, "--http-addr", httpAddress, "--debug-addr", debugAddress}
		if err := p.start(exec.CommandContext(ctx, binary, slices.Concat(args, p.args, options.TidemarkArgs)...)); err != nil {
			return nil, err
		}
		if err := awaitListener(ctx, p, httpAddress); err != nil {
			return nil, err
		}
		mysql, err := connectMySQL(ctx, p, mysqlAddress, p.dataDir())
		if err != nil {
			return nil, err
		}
		return &tidemarkSession{mysqlSession: mysql, httpAddress: httpAddress, debugAddress: debugAddress}, nil
	}, nil
}

func tidemarkBinary(ctx context.Context, options Options) (string, error) {
	if options.TidemarkBinary != "" {
		return exec.LookPath(options.TidemarkBinary)
	}
	return buildCommand(ctx, "..", "tidemark", options, withoutCgo)
}

type tidemarkSession struct {
	*mysqlSession
	httpAddress, debugAddress string
}

// WithClient calls use with one more connection to Tidemark.
func (e *Engine) WithClient(use func(*Engine) error) error {
	s := *e.session.(*tidemarkSession)
	var err error
	if s.mysqlSession, err = connectMySQL(context.Background(), e.process, s.address, s.dataDir); err != nil {
		return err
	}
	err = use(&Engine{Kind: e.Kind, process: e.process, session: &s})
	return errors.Join(err, s.close())
}

// SaveProfile writes Tidemark's CPU profile of the coming seconds to a file.
func (e *Engine) SaveProfile(file string, seconds uint) error {
	body, err := e.profile(fmt.Sprint("profile?seconds=", seconds))
	if err != nil {
		return err
	}
	return os.WriteFile(file, body, 0o600)
}

// Goroutines counts Tidemark's.
func (e *Engine) Goroutines() (count int, err error) {
	body, err := e.profile("goroutine?debug=1")
	if err == nil {
		_, err = fmt.Sscanf(string(body), "goroutine profile: total %d", &count)
	}
	return count, err
}

func (e *Engine) profile(path string) ([]byte, error) {
	url := fmt.Sprintf("http://%s/debug/pprof/%s", e.session.(*tidemarkSession).debugAddress, path)
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	status, body, err := send(request)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("profiling: HTTP %d: %s", status, body)
	}
	return body, err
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
	url := fmt.Sprintf("http://%s/api/%s/%s/_stream_load", s.httpAddress, cmp.Or(load.Database, database), load.Table)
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

	status, body, err := send(request)
	if err != nil {
		return err
	}
	var reply struct{ Status string }
	if err := json.Unmarshal(body, &reply); err != nil || reply.Status != "Success" {
		return fmt.Errorf("HTTP %d: %s", status, body)
	}
	return nil
}

func send(request *http.Request) (status int, body []byte, err error) {
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}
