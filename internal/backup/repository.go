// Package backup copies tables to repositories and back.
//
// A repository has segment files, named by their content, and a manifest for each snapshot, which is written last. So
// snapshots share the files that they have in common, and one that was cut short does not exist.
package backup

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/filestore"
	"tidemark/internal/sql"
	"tidemark/internal/storage"
	"tidemark/internal/storage/segment"
	"tidemark/internal/storage/wire"
)

const (
	segmentsFolder, snapshotsFolder = "segments/", "snapshots/"
	manifestSuffix                  = ".manifest"
	timestampLayout                 = "2006-01-02-15-04-05"

	manifestMagic   = "TMBK"
	manifestVersion = 1
	// manifestHeader is the magic, the version and the SHA-256 of the rest.
	manifestHeader = len(manifestMagic) + 4 + sha256.Size
)

// manifest is all of a snapshot but its segment files.
type manifest struct {
	Database string
	// Version is that of the log, which the snapshot is as of.
	Version uint64
	Tables  []*savedTable
	Views   []*catalog.View
}

type savedTable struct {
	// Table has all its formal partitions, and Tablets the rowsets of those that were saved.
	Table   *catalog.Table
	Tablets map[catalog.ID][]storage.RowsetImage
	// Counted says that its AUTO_INCREMENT column has given out values, up to LastCount.
	Counted   bool
	LastCount int64
}

// files returns those of all tablets, by name.
func (m *manifest) files() map[string]*storage.FileImage {
	all := map[string]*storage.FileImage{}
	for _, table := range m.Tables {
		for _, rowsets := range table.Tablets {
			for _, rs := range rowsets {
				for i := range rs.Files {
					all[rs.Files[i].Name()] = &rs.Files[i]
				}
			}
		}
	}
	return all
}

// Snapshot is a backup in a repository.
type Snapshot struct{ Name, Timestamp string }

var snapshotName = regexp.MustCompile(`^\w[\w-]{0,127}$`)

func checkSnapshotName(name string) error {
	if !snapshotName.MatchString(name) {
		return fmt.Errorf("the snapshot name '%s' must be 1 to 128 ASCII letters, digits, '_' and '-', and not start with '-'", name)
	}
	return nil
}

type repository struct {
	*catalog.Repository
	store filestore.Store
	// root is empty or ends in a slash.
	root string
}

func (r *Runner) connect(defined *catalog.Repository) (*repository, error) {
	repo := &repository{Repository: defined, store: r.Files, root: strings.TrimPrefix(defined.Location, "file://")}
	if !defined.Local {
		config, err := filestore.ParseS3(defined.Access)
		if err != nil {
			return nil, err
		}
		bucket, root, _ := filestore.SplitS3URL(defined.Location)
		if repo.store, err = filestore.NewS3(config, bucket); err != nil {
			return nil, err
		}
		repo.root = strings.TrimLeft(root, "/")
	}
	if repo.root != "" {
		repo.root = strings.TrimRight(repo.root, "/") + "/"
	}
	return repo, nil
}

func (r *Runner) open(name string) (*repository, error) {
	defined, err := catalog.FindRemote(sql.Repository, r.Node.Catalog().Remote.Repositories, name)
	if err != nil {
		return nil, err
	}
	return r.connect(defined)
}

// Check does all with a repository that jobs need.
func (r *Runner) Check(ctx context.Context, defined *catalog.Repository) error {
	repo, err := r.connect(defined)
	if err != nil {
		return err
	}
	if _, err = repo.snapshots(ctx, ""); err == nil && !defined.ReadOnly {
		name := repo.root + "probe" + rand.Text()
		if err = filestore.Put(ctx, repo.store, name, strings.NewReader(name)); err == nil {
			err = repo.store.Delete(ctx, name)
		}
	}
	if err != nil {
		return fmt.Errorf("repository '%s' cannot be used: %w", defined.Name, err)
	}
	return nil
}

// Snapshots lists those of a repository, by name.
func (r *Runner) Snapshots(ctx context.Context, repository string) ([]Snapshot, error) {
	repo, err := r.open(repository)
	if err != nil {
		return nil, err
	}
	return repo.snapshots(ctx, "")
}

// snapshots lists those of a name, or all.
func (r *repository) snapshots(ctx context.Context, only string) (found []Snapshot, _ error) {
	for file, err := range r.store.List(ctx, r.root+snapshotsFolder+only) {
		if err != nil {
			return nil, err
		}
		stem, isManifest := strings.CutSuffix(path.Base(file.Name), manifestSuffix)
		if name, timestamp, ok := strings.Cut(stem, "."); isManifest && ok && (only == "" || name == only) {
			found = append(found, Snapshot{Name: name, Timestamp: timestamp})
		}
	}
	slices.SortFunc(found, func(a, b Snapshot) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Timestamp, b.Timestamp))
	})
	return found, nil
}

// find takes an empty timestamp for that of the only snapshot of a name.
func (r *repository) find(ctx context.Context, wanted Snapshot) (Snapshot, error) {
	named, err := r.snapshots(ctx, wanted.Name)
	switch {
	case err != nil || slices.Contains(named, wanted):
		return wanted, err
	case len(named) == 0:
		return wanted, fmt.Errorf("repository '%s' has no snapshot '%s'", r.Name, wanted.Name)
	case len(named) == 1 && wanted.Timestamp == "":
		return named[0], nil
	}
	return wanted, fmt.Errorf("snapshot '%s' has the backup_timestamp '%s', not '%s'", wanted.Name, named[len(named)-1].Timestamp, wanted.Timestamp)
}

func (r *repository) manifestPath(s Snapshot) string {
	return r.root + snapshotsFolder + s.Name + "." + s.Timestamp + manifestSuffix
}

func (r *repository) segmentPath(file *storage.FileImage) string {
	return r.root + segmentsFolder + file.Name()
}

func (r *repository) writeManifest(ctx context.Context, s Snapshot, m *manifest) error {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(m); err != nil {
		return err
	}
	sum := sha256.Sum256(body.Bytes())
	header := append(binary.LittleEndian.AppendUint32([]byte(manifestMagic), manifestVersion), sum[:]...)
	return filestore.Put(ctx, r.store, r.manifestPath(s), io.MultiReader(bytes.NewReader(header), &body))
}

func (r *repository) readManifest(ctx context.Context, s Snapshot) (*manifest, error) {
	content, err := filestore.ReadFile(ctx, r.store, r.manifestPath(s))
	if err != nil {
		return nil, err
	}
	if len(content) < manifestHeader || !bytes.HasPrefix(content, []byte(manifestMagic)) {
		return nil, damaged(s, errors.New("its manifest has no header"))
	}
	if err := wire.CheckVersion(uint64(binary.LittleEndian.Uint32(content[len(manifestMagic):])), manifestVersion); err != nil {
		return nil, fmt.Errorf("snapshot '%s': %w", s.Name, err)
	}
	body := content[manifestHeader:]
	if sum := sha256.Sum256(body); !bytes.HasSuffix(content[:manifestHeader], sum[:]) {
		return nil, damaged(s, errors.New("its manifest fails its checksum"))
	}
	m := new(manifest)
	return m, gob.NewDecoder(bytes.NewReader(body)).Decode(m)
}

func damaged(s Snapshot, cause error) error {
	return fmt.Errorf("snapshot '%s' is damaged: %w", s.Name, cause)
}

// isDamage tells a file that is missing or wrong from a repository that fails.
func isDamage(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, wire.ErrCorrupt) || errors.Is(err, io.ErrUnexpectedEOF)
}

func (r *repository) openSegment(ctx context.Context, file *storage.FileImage) (io.ReadCloser, error) {
	return r.store.Read(ctx, r.segmentPath(file), 0, file.Size)
}

// has goes by a file's name and size, unless it verifies.
func (r *repository) has(ctx context.Context, file *storage.FileImage, verifies bool) (bool, error) {
	found, err := r.store.Stat(ctx, r.segmentPath(file))
	if err == nil && found.Size == file.Size && verifies {
		var body io.ReadCloser
		if body, err = r.openSegment(ctx, file); err == nil {
			defer body.Close()
			err = segment.CheckCopy(body, file.Size, file.Digest)
		}
	}
	if isDamage(err) {
		return false, nil
	}
	return found.Size == file.Size, err
}

// sizes returns those of the segment files, by name.
func (r *repository) sizes(ctx context.Context) (map[string]int64, error) {
	sizes := map[string]int64{}
	for file, err := range r.store.List(ctx, r.root+segmentsFolder) {
		if err != nil {
			return nil, err
		}
		sizes[path.Base(file.Name)] = file.Size
	}
	return sizes, nil
}

// prune removes a snapshot, and then the files that no other has. A manifest that cannot be read stops it.
func (r *repository) prune(ctx context.Context, gone Snapshot) error {
	all, err := r.snapshots(ctx, "")
	if err != nil {
		return err
	}
	if err := r.store.Delete(ctx, r.manifestPath(gone)); err != nil {
		return err
	}
	unused, err := r.sizes(ctx)
	if err != nil {
		return err
	}
	for _, other := range slices.DeleteFunc(all, func(s Snapshot) bool { return s == gone }) {
		m, err := r.readManifest(ctx, other)
		if err != nil {
			return fmt.Errorf("the snapshot is gone, but its files stay: %w", err)
		}
		for name := range m.files() {
			delete(unused, name)
		}
	}
	for name := range unused {
		if !segmentName.MatchString(name) {
			continue
		}
		if err := r.store.Delete(ctx, r.root+segmentsFolder+name); err != nil {
			return err
		}
	}
	return nil
}

var segmentName = regexp.MustCompile(`^[0-9a-f]{16}-\d+\.seg$`)
