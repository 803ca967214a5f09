package filestore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"
	"strings"

	"github.com/colinmarc/hdfs/v2"
)

// HDFS is the files of a Hadoop cluster that asks for no Kerberos ticket. Names are absolute paths.
type HDFS struct {
	client    *hdfs.Client
	authority string
}

// DialHDFS connects to one of a cluster's name nodes. The connection ends with ctx.
func DialHDFS(ctx context.Context, authority string, nameNodes []string, user string) (*HDFS, error) {
	client, err := hdfs.NewClient(hdfs.ClientOptions{
		Addresses: nameNodes, User: user, NamenodeReadTimeout: stallLimit, NamenodeWriteTimeout: stallLimit,
		NamenodeDialFunc: DialWithin(ctx), DatanodeDialFunc: DialWithin(ctx),
	})
	if err != nil {
		return nil, fmt.Errorf("hdfs://%s: %w", authority, err)
	}
	context.AfterFunc(ctx, func() { _ = client.Close() })
	return &HDFS{client: client, authority: authority}, nil
}

// URL implements Source.
func (h *HDFS) URL(name string) string { return "hdfs://" + h.authority + name }

// Stat implements Source.
func (h *HDFS) Stat(_ context.Context, name string) (File, error) {
	info, err := h.client.Stat(name)
	if err != nil {
		return File{}, err
	}
	return File{name, info.Size(), info.ModTime()}, nil
}

// List implements Source.
func (h *HDFS) List(_ context.Context, prefix string) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		top, _ := path.Split(prefix)
		for folders := []string{top}; len(folders) > 0; folders = folders[1:] {
			entries, err := h.client.ReadDir(folders[0])
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				yield(File{}, err)
				return
			}
			for _, info := range entries {
				switch name := folders[0] + info.Name(); {
				case !strings.HasPrefix(name, prefix):
				case info.IsDir():
					folders = append(folders, name+"/")
				case !yield(File{name, info.Size(), info.ModTime()}, nil):
					return
				}
			}
		}
	}
}

// Read implements Source.
func (h *HDFS) Read(_ context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	file, err := h.client.Open(name)
	if err != nil {
		return nil, err
	}
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return Range(file, length), nil
}
