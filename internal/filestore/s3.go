package filestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	attempts     = 6                     // of a request that is throttled, times out or breaks off
	firstBackOff = 50 * time.Millisecond // before a broken download goes on; it doubles
)

// transport is shared, so that statements reuse each other's connections.
var transport = &http.Transport{
	DialContext:         dial,
	MaxIdleConnsPerHost: 64,
	IdleConnTimeout:     stallLimit / 2,
	DisableCompression:  true, // an object stored with Content-Encoding must arrive as it is
}

// S3 is the objects of one bucket.
type S3 struct {
	client *minio.Core
	bucket string
	config S3Config
}

// NewS3 returns a bucket's objects. It makes no request.
func NewS3(config S3Config, bucket string) (*S3, error) {
	endpoint, err := config.endpoint()
	if err != nil {
		return nil, err
	}
	if err := s3utils.CheckValidBucketName(bucket); err != nil {
		return nil, fmt.Errorf("bucket %q: %w", bucket, err)
	}
	lookup := minio.BucketLookupDNS
	if host := endpoint.Hostname(); config.PathStyle || host == "localhost" || net.ParseIP(host) != nil {
		lookup = minio.BucketLookupPath
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds:        credentials.NewStaticV4(config.AccessKey, config.SecretKey, config.SessionToken),
		Secure:       endpoint.Scheme == "https",
		Region:       cmp.Or(config.Region, s3utils.GetRegionFromURL(*endpoint), "us-east-1"),
		BucketLookup: lookup,
		Transport:    transport,
		MaxRetries:   attempts,
	})
	return &S3{client: client, bucket: bucket, config: config}, err
}

// URL implements Source.
func (s *S3) URL(name string) string { return "s3://" + s.bucket + "/" + name }

// explain names the object in an error, and takes out any credential that the service has echoed.
func (s *S3) explain(ctx context.Context, name string, err error) error {
	if err == nil {
		return nil
	}
	switch code := minio.ToErrorResponse(err).Code; {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case code == minio.NoSuchKey:
		return fmt.Errorf("%s: %w", s.URL(name), fs.ErrNotExist)
	case code == minio.InvalidRange:
		return fmt.Errorf("%s: %w", s.URL(name), io.ErrUnexpectedEOF)
	case code == minio.PreconditionFailed:
		return fmt.Errorf("%s changed while it was read", s.URL(name))
	}
	text := err.Error()
	for _, secret := range []string{s.config.SecretKey, s.config.SessionToken} {
		if len(secret) >= 6 { // a shorter one would garble ordinary words, and so give itself away
			text = strings.ReplaceAll(text, secret, "******")
		}
	}
	return fmt.Errorf("%s at %s: %s", s.URL(name), s.config.Endpoint, text)
}

// List implements Source.
func (s *S3) List(ctx context.Context, prefix string) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		for object := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
			if object.Err != nil {
				yield(File{}, s.explain(ctx, prefix, object.Err))
				return
			}
			isFolder := strings.HasSuffix(object.Key, "/")
			if !isFolder && !yield(File{object.Key, object.Size, object.LastModified}, nil) {
				return
			}
		}
		if ctx.Err() != nil { // the library ends a cancelled listing as if it were complete
			yield(File{}, context.Cause(ctx))
		}
	}
}

// Stat implements Source.
func (s *S3) Stat(ctx context.Context, name string) (File, error) {
	object, err := s.client.StatObject(ctx, s.bucket, name, minio.StatObjectOptions{})
	return File{name, object.Size, object.LastModified}, s.explain(ctx, name, err)
}

// Delete implements Store.
func (s *S3) Delete(ctx context.Context, name string) error {
	err := s.explain(ctx, name, s.client.RemoveObject(ctx, s.bucket, name, minio.RemoveObjectOptions{}))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Read implements Source. A download that breaks off goes on from where it was, if the object is still the same.
func (s *S3) Read(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	if length == 0 {
		return http.NoBody, nil
	}
	d := &download{ctx: ctx, store: s, name: name, offset: offset}
	if length != ToEnd {
		d.end = offset + length
	}
	if err := d.request(); err != nil {
		return nil, err
	}
	return Range(d, length), nil
}

type download struct {
	ctx         context.Context
	store       *S3
	name, etag  string
	offset, end int64 // end is 0 for that of the object
	body        io.ReadCloser
	failures    int // since the last byte
}

func (d *download) request() error {
	var options minio.GetObjectOptions
	if d.end > 0 {
		options.Set("Range", fmt.Sprintf("bytes=%d-%d", d.offset, d.end-1))
	} else if d.offset > 0 {
		options.Set("Range", fmt.Sprintf("bytes=%d-", d.offset))
	}
	body, object, header, err := d.store.client.GetObject(d.ctx, d.store.bucket, d.name, options)
	if err != nil {
		return d.store.explain(d.ctx, d.name, err)
	}
	switch {
	case d.etag != "" && object.ETag != d.etag:
		err = errors.New("the object changed while it was read")
	case d.offset > 0 && header.Get("Content-Range") == "":
		err = errors.New("the service does not serve ranges")
	default:
		d.body, d.etag = body, object.ETag
		return nil
	}
	_ = body.Close()
	return d.store.explain(d.ctx, d.name, err)
}

func (d *download) Read(p []byte) (int, error) {
	for {
		n, err := d.body.Read(p)
		d.offset += int64(n)
		switch {
		case err == nil || err == io.EOF:
			d.failures = 0
			return n, err
		case n > 0: // the next call meets the fault again
			d.failures = 0
			return n, nil
		}
		if d.failures++; d.failures == attempts {
			return 0, d.store.explain(d.ctx, d.name, err)
		}
		_ = d.body.Close()
		select {
		case <-d.ctx.Done():
			return 0, context.Cause(d.ctx)
		case <-time.After(firstBackOff << (d.failures - 1)):
		}
		if err := d.request(); err != nil {
			return 0, err
		}
	}
}

func (d *download) Close() error { return d.body.Close() }
