// Package lineage knows what the rows of an asynchronous view come from: which partitions the view has for
// those of a table, and whether what a partition was computed from has changed since.
package lineage

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
)

// Lineage is what the query of a view reads in one snapshot.
type Lineage struct {
	// Followed is the scan whose partitions the view's mirror, or nil.
	Followed *plan.Scan
	// units lists the periods to whose starts the partition column's values are moved, one after another.
	units []string
	// column is the place of that column among the table's partition columns.
	column int

	env   *plan.Env
	bases []base
	// unchanged remembers, for a base that is read whole, the verdict on the reflections of one snapshot.
	unchanged map[verdict]bool
}

// base is a table or a view that the query names.
type base struct {
	name sql.TableName
	// definition stands for all that settles the meaning of its rows.
	definition [sha256.Size]byte
	// table is nil for a view.
	table *catalog.Table
	// partitions holds those that every row of the view may depend on. For the table that is only followed it is nil.
	partitions []*catalog.Partition
	followed   bool
}

type verdict struct {
	was     catalog.Base
	version uint64
}

// Of returns the lineage of a bound query, which has met the named tables and views. With a position, that of
// the view's partition column among the query's, it fails unless the view can follow a table's partitions.
func Of(env *plan.Env, root plan.Node, names []sql.TableName, position int, unit string) (*Lineage, error) {
	l := &Lineage{env: env, unchanged: map[verdict]bool{}}
	if position >= 0 {
		if err := l.follow(root, root.Columns()[position], unit); err != nil {
			return nil, err
		}
	}
	scans := map[*catalog.Table][]*plan.Scan{}
	plan.Walk(root, func(node plan.Node) {
		if scan, ok := node.(*plan.Scan); ok {
			scans[scan.Table] = append(scans[scan.Table], scan)
		}
	})
	for _, name := range names {
		database := env.Catalog.Databases[name.Database]
		if view := database.Views[name.Name]; view != nil {
			l.bases = append(l.bases, base{name: name, definition: sha256.Sum256(fmt.Append(nil, *view))})
		} else if table := database.Tables[name.Name]; scans[table] != nil {
			l.bases = append(l.bases, l.newBase(name, table, scans[table]))
		}
	}
	return l, nil
}

func (l *Lineage) newBase(name sql.TableName, table *catalog.Table, scans []*plan.Scan) base {
	b := base{name: name, table: table, followed: len(scans) == 1 && scans[0] == l.Followed}
	schema := table.Schema
	text := fmt.Append(nil, table.ID, schema.Key, schema.Sequence)
	for i := range schema.Columns {
		column := &schema.Columns[i]
		text = append(binary.AppendUvarint(text, uint64(column.ID)), column.Name...)
		text = append(append(append(text, 0), column.Type.String()...), byte(column.Merge), byte(column.Role))
		if splitter, indexed := schema.SplitterOf(column.ID); indexed {
			text = fmt.Append(text, splitter)
		}
	}
	if !b.followed {
		b.partitions = table.Partitions
	}
	for _, scan := range scans {
		for _, named := range scan.Partitions {
			if text = binary.AppendUvarint(text, uint64(named.ID)); named.Temporary {
				b.partitions = append(slices.Clip(b.partitions), named)
			}
		}
	}
	b.definition = sha256.Sum256(text)
	return b
}

// Tables returns the names of those that the query reads.
func (l *Lineage) Tables() (names []sql.TableName) {
	for _, b := range l.bases {
		if b.table != nil {
			names = append(names, b.name)
		}
	}
	return names
}

// partitionsFor returns those of the base on which the rows that come of some followed ones depend.
func (b *base) partitionsFor(followed []*catalog.Partition) []*catalog.Partition {
	if b.followed {
		return b.table.Among(followed)
	}
	return b.partitions
}

// describe covers the partitions that existed when lastID was the last.
func (b *base) describe(partitions []*catalog.Partition, lastID catalog.ID) catalog.Base {
	text := slices.Clone(b.definition[:])
	for _, partition := range partitions {
		if partition.ID <= lastID {
			text = binary.AppendUvarint(text, uint64(partition.ID))
		}
	}
	digest := sha256.Sum256(text)
	return catalog.Base{Name: b.name, IsView: b.table == nil, Digest: [16]byte(digest[:])}
}

// Reflect describes the source of the rows that come of some followed partitions (nil: all), in a snapshot of a version.
func (l *Lineage) Reflect(followed []*catalog.Partition, version uint64, at time.Time) *catalog.Reflection {
	r := &catalog.Reflection{Version: version, LastID: l.env.Catalog.LastID, At: at}
	for i := range l.bases {
		b := &l.bases[i]
		r.Bases = append(r.Bases, b.describe(b.partitionsFor(followed), r.LastID))
	}
	return r
}

// Changed returns the tables and views that are not as a reflection, which may be nil, has them. It may count a write
// that came after the snapshot, and misses none that is in it.
func (l *Lineage) Changed(r *catalog.Reflection, followed []*catalog.Partition) (names []sql.TableName) {
	for i := range l.bases {
		if b := &l.bases[i]; r == nil || !l.isAsIn(r, b, followed) {
			names = append(names, b.name)
		}
	}
	return names
}

func (l *Lineage) isAsIn(r *catalog.Reflection, b *base, followed []*catalog.Partition) bool {
	at := slices.IndexFunc(r.Bases, func(was catalog.Base) bool { return was.Name == b.name })
	if at < 0 {
		return false
	}
	key := verdict{r.Bases[at], r.Version}
	if same, known := l.unchanged[key]; known {
		return same
	}
	partitions := b.partitionsFor(followed)
	same := b.describe(partitions, r.LastID) == key.was && !slices.ContainsFunc(partitions, func(partition *catalog.Partition) bool {
		version, writes := l.env.Refreshes.LastWrite(partition)
		isNewAndEmpty := partition.ID > r.LastID && writes == 0
		return version == 0 || version > r.Version && !isNewAndEmpty
	})
	if !b.followed {
		l.unchanged[key] = same
	}
	return same
}

// Unsynced is Changed without the tables whose changes call for no refresh.
func (l *Lineage) Unsynced(view *catalog.Materialized, r *catalog.Reflection, followed []*catalog.Partition) []sql.TableName {
	return slices.DeleteFunc(l.Changed(r, followed), func(name sql.TableName) bool {
		excluded := view.Options.Excluded
		return r != nil && (slices.Contains(excluded, name) || slices.Contains(excluded, sql.TableName{Name: name.Name}))
	})
}
