package filestore

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"

	"github.com/minio/minio-go/v7"
)

// partBytes is what an upload holds in memory. S3 allows 10,000 parts, so an object may have 156 GiB.
const partBytes = 16 << 20

// Create implements Store.
func (s *S3) Create(ctx context.Context, name string) (Writer, error) {
	return &upload{ctx: ctx, store: s, name: name}, nil
}

// An upload sends a small object in one request, and a large one in parts. The service checks each against its MD5.
// That takes the place of a signed payload, whose framing some services mistake for content.
type upload struct {
	ctx     context.Context
	store   *S3
	name    string
	pending []byte
	id      string // of the upload in parts, while there is one to abort
	parts   []minio.CompletePart
	err     error
}

func (u *upload) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) && u.err == nil {
		if len(u.pending) == partBytes {
			u.err = u.sendPart()
			continue
		}
		n := min(len(p)-written, partBytes-len(u.pending))
		u.pending = append(u.pending, p[written:written+n]...)
		written += n
	}
	return written, u.err
}

func (u *upload) digest() string {
	sum := md5.Sum(u.pending)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (u *upload) sendPart() (err error) {
	s := u.store
	if u.id == "" {
		if u.id, err = s.client.NewMultipartUpload(u.ctx, s.bucket, u.name, minio.PutObjectOptions{}); err != nil {
			return s.explain(u.ctx, u.name, err)
		}
	}
	number := len(u.parts) + 1
	options := minio.PutObjectPartOptions{Md5Base64: u.digest(), DisableContentSha256: true}
	part, err := s.client.PutObjectPart(u.ctx, s.bucket, u.name, u.id, number, bytes.NewReader(u.pending), int64(len(u.pending)), options)
	u.parts = append(u.parts, minio.CompletePart{PartNumber: number, ETag: part.ETag})
	u.pending = u.pending[:0]
	return s.explain(u.ctx, u.name, err)
}

func (u *upload) Commit() error {
	s := u.store
	if u.err != nil {
		return u.err
	}
	if u.id == "" {
		options := minio.PutObjectOptions{DisableContentSha256: true}
		_, err := s.client.PutObject(u.ctx, s.bucket, u.name, bytes.NewReader(u.pending), int64(len(u.pending)), u.digest(), "", options)
		return s.explain(u.ctx, u.name, err)
	}
	if u.err = u.sendPart(); u.err != nil {
		return u.err
	}
	_, err := s.client.CompleteMultipartUpload(u.ctx, s.bucket, u.name, u.id, u.parts, minio.PutObjectOptions{})
	if err == nil {
		u.id = ""
	}
	return s.explain(u.ctx, u.name, err)
}

func (u *upload) Abort() {
	if u.id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), stallLimit/4)
	defer cancel()
	_ = u.store.client.AbortMultipartUpload(ctx, u.store.bucket, u.name, u.id) // parts that stay behind are never visible
	u.id = ""
}
