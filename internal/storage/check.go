package storage

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
)

// Report is what a check of a data folder has found.
type Report struct {
	Files int
	Bytes int64
	// Damage is in the order of its paths.
	Damage []Damage
	// Partial says that the key-value store cannot be read, and so the tables' files are not known.
	Partial bool

	mu sync.Mutex
}

// Damage is what is wrong with one file. Table is empty for a file that all tables need.
type Damage struct {
	Path, Table string
	Cause       error
}

// Count notes a file that was read.
func (r *Report) Count(bytes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Files, r.Bytes = r.Files+1, r.Bytes+bytes
}

// Add notes a damaged file.
func (r *Report) Add(path, table string, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	at, _ := slices.BinarySearchFunc(r.Damage, path, func(d Damage, path string) int { return strings.Compare(d.Path, path) })
	r.Damage = slices.Insert(r.Damage, at, Damage{Path: path, Table: table, Cause: cause})
}

// Check reads the records as Open does, and then every file that they name. It starts no work, and changes nothing. An
// error is about the records.
func Check(ctx context.Context, config Config, history History, report *Report) (err error) {
	s, err := newStore(config, history)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	s.readOnly = true
	s.cancel()
	s.adoptHistory(history)
	if _, err := s.load(history); err != nil {
		return err
	}
	if _, err := s.segments.FindStrays(); err != nil {
		return err
	}
	names := tableNames(history.Catalog)
	var group errgroup.Group
	group.SetLimit(s.Workers)
	files, err := s.filesByTablet()
	for file, tablet := range files {
		group.Go(func() error {
			if ctx.Err() == nil {
				file.VerifyLocal(func(path string, size int64, damage error) {
					if report.Count(size); damage != nil {
						report.Add(path, names[tablet], damage)
					}
				})
			}
			return nil
		})
	}
	return cmp.Or(group.Wait(), err)
}

// filesByTablet lists those of checkpoints, of the commits after them, and of pre-committed loads.
func (s *Store) filesByTablet() (map[*segment.Segment]catalog.ID, error) {
	files := make(map[*segment.Segment]catalog.ID)
	add := func(tablet catalog.ID, rowsets ...*rowset.Rowset) {
		for _, rs := range rowsets {
			for i := 0; rs != nil && i < len(rs.Parts); i++ {
				if p := rs.Parts[i]; !p.Resident() {
					files[p.Segment] = tablet
				}
			}
		}
	}
	for t := range s.tablets.all() {
		add(t.id, t.saved.Rowsets...)
		for _, d := range t.derived {
			add(t.id, d.saved.Rowsets...)
		}
	}
	var pieces []piece
	for _, d := range s.staged {
		pieces = append(pieces, d.pieces...)
	}
	for txn := range s.AllParked() {
		w, err := s.Parked(txn)
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, w...)
	}
	for _, p := range pieces {
		add(p.tablet, p.rowset)
	}
	return files, nil
}

// tableNames has that of each tablet's table.
func tableNames(c *catalog.Catalog) map[catalog.ID]string {
	names := make(map[catalog.ID]string)
	add := func(database *catalog.Database, table *catalog.Table, note string, more ...*catalog.Partition) {
		for _, id := range catalog.TabletsOf(slices.Concat(table.Partitions, table.Temporary, table.Reserved, more)) {
			names[id] = database.Name + "." + table.Name + note
		}
		if table.History != nil {
			for _, id := range table.History.Tablets {
				names[id] = cmp.Or(names[id], database.Name+"."+table.Name+note)
			}
		}
	}
	addAll := func(database *catalog.Database, note string) {
		for _, table := range database.Tables {
			add(database, table, note)
		}
		for _, table := range database.Unpublished {
			add(database, table, " (unfinished)")
		}
	}
	const binned = " (in the recycle bin)"
	for _, entry := range c.Binned() {
		switch {
		case entry.Partition != nil:
			add(entry.Database, entry.Table, binned, entry.Partition)
		case entry.Table != nil:
			add(entry.Database, entry.Table, binned)
		default:
			addAll(entry.Database, binned)
		}
	}
	for _, database := range c.Databases {
		addAll(database, "")
	}
	return names
}
