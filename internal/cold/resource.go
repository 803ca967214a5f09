package cold

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/filestore"
	"tidemark/internal/storage/remote"
)

const (
	probeName = "probe"
	// checkPatience bounds a few small requests.
	checkPatience = 15 * time.Second
)

// Check does all with a resource that cold data needs.
func Check(ctx context.Context, resource *catalog.Resource) error {
	bucket, err := remote.Connect(resource)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, checkPatience, errors.New("the bucket does not answer"))
	defer cancel()
	name := resource.Folder + probeName + rand.Text()
	if err = filestore.Put(ctx, bucket, name, strings.NewReader(probeName)); err == nil {
		err = filestore.ReadAt(ctx, bucket, name, make([]byte, 1), 1)
		for _, failure := range bucket.List(ctx, name) {
			err = errors.Join(err, failure)
		}
		err = errors.Join(err, bucket.Delete(ctx, name))
	}
	if err != nil {
		return fmt.Errorf("resource '%s' fails the test of its connection: %w", resource.Name, err)
	}
	return nil
}

// Drop makes the change that drops a resource, and removes its objects unless they are another copy's.
func (k *Keeper) Drop(ctx context.Context, resource *catalog.Resource, change catalog.Change) error {
	_, failure := k.standingClaim(ctx, resource) // while the catalog has the claims
	if err := k.Node.Alter(ctx, change); err != nil {
		return err
	}
	if failure == nil {
		failure = empty(ctx, resource)
	}
	if failure != nil {
		return fmt.Errorf("the resource is dropped, but objects may be left in s3://%s/%s: %w", resource.Bucket, resource.Folder, failure)
	}
	return nil
}

func empty(ctx context.Context, resource *catalog.Resource) error {
	bucket, err := remote.Connect(resource)
	if err != nil {
		return err
	}
	for file, err := range bucket.List(ctx, resource.Folder) {
		if err == nil {
			err = bucket.Delete(ctx, file.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
