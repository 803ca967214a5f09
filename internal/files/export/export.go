// Package export writes the rows of a query as files, for SELECT ... INTO OUTFILE.
package export

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/google/uuid"

	"tidemark/internal/files"
	"tidemark/internal/filestore"
	"tidemark/internal/memory"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/vector"
)

// Export is the files of one statement, which are numbered from 0. If it fails, it removes them.
type Export struct {
	ctx context.Context
	options
	store   filestore.Store
	encoder encoder
	account *memory.Account
	// folder ends in a slash or is empty. All names start with stem, which no other export has.
	folder, stem string

	// file is nil between two files. It has size bytes.
	file filestore.Writer
	size int64
	// names has the files that were started.
	names    []string
	finished bool
	Summary
}

// Summary is what an export has written.
type Summary struct {
	Files, Rows, Bytes int64
	// URL is what the names of its files start with.
	URL string
}

// encoder is a format. All but newWorker are called in turn.
type encoder interface {
	// newWorker returns what prepares a worker's rows beside the others, and then has them written by calling add.
	newWorker(add func(rows int, write func() error) error) func(*vector.Batch) error
	// flush adds the rows that workers still hold, once they have all ended.
	flush() error
	begin() error
	end() error
}

// Start checks a statement's target and properties. The caller must call Close.
func Start(ctx context.Context, env files.Env, statement *sql.Outfile, columns []plan.Output, workers int) (*Export, error) {
	e := &Export{ctx: ctx}
	config, properties, err := env.TakeS3(statement.Properties)
	if err != nil {
		return nil, err
	}
	if e.options, err = parseOptions(statement.Format, properties); err != nil {
		return nil, err
	}
	prefix, err := e.locate(env, config, statement.Prefix)
	if err != nil {
		return nil, err
	}
	e.stem = prefix + uuid.NewString() + "_"
	e.URL = e.store.URL(e.stem)
	var held int64
	if e.encoder, held, err = e.newEncoder(columns, env.Budget.Limit()/int64(workers)); err != nil {
		return nil, err
	}
	e.account = env.Budget.NewAccount()
	if err := e.account.Grow(held); err != nil {
		return nil, err
	}
	return e, nil
}

// locate sets the store and the folder, and returns the start of the names in that store.
func (e *Export) locate(env files.Env, config filestore.S3Config, url string) (prefix string, err error) {
	prefix, isLocal := strings.CutPrefix(url, "file://")
	if !isLocal {
		if _, _, isS3 := filestore.SplitS3URL(url); !isS3 {
			return "", errors.New("the target of INTO OUTFILE must start with file:// or s3://")
		}
		e.store, prefix, err = files.OpenS3(config, url)
		e.folder, _ = path.Split(prefix)
		return prefix, err
	}
	e.store = env.Root
	e.folder, _ = path.Split(prefix)
	exists, err := env.Root.HasFolder(e.folder)
	if err == nil && !exists {
		err = fmt.Errorf("the folder %s does not exist", env.Root.URL(e.folder))
	}
	return prefix, err
}

// Worker is an exec.Output.
func (e *Export) Worker(inTurn func(func() error) error) func(*vector.Batch) error {
	return e.encoder.newWorker(func(rows int, write func() error) error {
		return inTurn(func() error { return e.add(rows, write) })
	})
}

func (e *Export) add(rows int, write func() error) error {
	if e.file == nil {
		if err := e.beginFile(); err != nil {
			return err
		}
	}
	if err := write(); err != nil {
		return err
	}
	if e.Rows += int64(rows); e.size < e.maxFileSize {
		return nil
	}
	return e.endFile()
}

// Write adds bytes to the current file.
func (e *Export) Write(p []byte) (int, error) {
	e.size += int64(len(p))
	return e.file.Write(p)
}

func (e *Export) beginFile() (err error) {
	name := fmt.Sprintf("%s%d.%s", e.stem, len(e.names), e.suffix)
	if e.file, err = e.store.Create(e.ctx, name); err != nil {
		return err
	}
	e.names, e.size = append(e.names, name), 0
	return e.encoder.begin()
}

func (e *Export) endFile() error {
	if err := e.encoder.end(); err != nil {
		return err
	}
	if err := e.file.Commit(); err != nil {
		return err
	}
	e.file, e.Files, e.Bytes = nil, e.Files+1, e.Bytes+e.size
	return nil
}

// Finish follows the last row. A result without rows still gets a file.
func (e *Export) Finish() (err error) {
	if err = e.encoder.flush(); err == nil && len(e.names) == 0 {
		err = e.beginFile()
	}
	if err == nil && e.file != nil {
		err = e.endFile()
	}
	if err == nil && e.successFile != "" {
		err = e.markSuccess()
	}
	e.finished = err == nil
	return err
}

// markSuccess leaves a file of the marker's name as it is.
func (e *Export) markSuccess() error {
	name := e.folder + e.successFile
	if _, err := e.store.Stat(e.ctx, name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return filestore.Put(e.ctx, e.store, name, new(bytes.Buffer))
}

// Close removes the files unless Finish succeeded, as far as it can.
func (e *Export) Close() {
	if e.account.Close(); e.finished {
		return
	}
	if e.file != nil {
		e.file.Abort()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(e.ctx), cleanUpLimit)
	defer cancel()
	for _, name := range e.names {
		_ = e.store.Delete(ctx, name) // the statement reports the first fault
	}
}

const cleanUpLimit = 10 * time.Second
