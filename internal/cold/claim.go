package cold

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/filestore"
	"tidemark/internal/storage/remote"
)

// claimName is the object by which the copies of a data folder tell who may write and delete in a resource's folder.
const claimName = "claim"

// claim comes before objects are written or deleted. It renews the claim, so that no earlier copy of the catalog knows it.
func (k *Keeper) claim(ctx context.Context, resource *catalog.Resource) error {
	standing, err := k.standingClaim(ctx, resource)
	if err != nil {
		return err
	}
	bucket, err := remote.Connect(resource)
	if err != nil {
		return err
	}
	// The catalog comes first, since the write may fail. The write before may yet arrive, too.
	known, fresh := k.Node.Catalog().Remote.Claims[resource.Name], rand.Text()
	claims := slices.Concat([]string{standing}, known[max(len(known)-1, 0):], []string{fresh})
	if err := k.Node.Alter(ctx, catalog.Change{Action: catalog.RenewClaims, Name: resource.Name, Claims: claims}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, checkPatience)
	defer cancel()
	return filestore.Put(ctx, bucket, resource.Folder+claimName, strings.NewReader(fresh))
}

// standingClaim returns the one in the bucket, or "" if there is none. It fails if another copy of the catalog has made it.
func (k *Keeper) standingClaim(ctx context.Context, resource *catalog.Resource) (string, error) {
	bucket, err := remote.Connect(resource)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, checkPatience)
	defer cancel()
	name := resource.Folder + claimName
	standing, err := filestore.ReadFile(ctx, bucket, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", err
	case !slices.Contains(k.Node.Catalog().Remote.Claims[resource.Name], string(standing)):
		return "", fmt.Errorf("another copy of this data folder has used resource '%s' since, so this one writes and deletes nothing there; "+
			"if that copy is gone for good, delete s3://%s/%s", resource.Name, resource.Bucket, name)
	}
	return string(standing), nil
}
