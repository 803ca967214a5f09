package hive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	api "github.com/beltran/gohive/hive_metastore"
	"golang.org/x/sync/errgroup"

	"tidemark/internal/files"
	"tidemark/internal/filestore"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

const (
	// partitionsPerCall is what Hive's own client asks for at once.
	partitionsPerCall = 300
	listingsInFlight  = 16
	// unknownRows is the guess for a table without statistics, which is more likely the large side of a join.
	unknownRows = 10_000_000
)

// table is one statement's view of a table.
type table struct {
	*files.Table
	catalog *Catalog
	stored  *api.Table
}

// Table describes a table, and lists its files when it is scanned.
func (c *Catalog) Table(ctx context.Context, database, name string) (*files.Table, error) {
	stored, err := c.describe(ctx, database, name)
	if err != nil {
		return nil, err
	}
	t := &table{catalog: c, stored: stored, Table: &files.Table{Env: c.env, Title: c.name + "." + database + "." + name}}
	if kind := unsupportedKind(stored); kind != "" {
		return nil, sqlerr.New(sqlerr.Unsupported, "'%s' is %s, which is not supported", t.Title, kind)
	}
	t.Columns, t.Keys = fieldsOf(stored.Sd.Cols), fieldsOf(stored.PartitionKeys)
	t.EstimatedRows, t.Find = unknownRows, t.find
	if rows, _ := strconv.ParseInt(stored.Parameters["numRows"], 10, 64); rows > 0 {
		t.EstimatedRows = rows
	} else if bytes, _ := strconv.ParseInt(stored.Parameters["totalSize"], 10, 64); bytes > 0 {
		t.EstimatedRows = files.GuessRows(bytes, len(t.Columns))
	}
	if layout, err := layoutOf(stored.Sd, stored.Parameters); err == nil {
		markUnreadable(t.Columns, layout)
	}
	return t.Table, nil
}

// unsupportedKind names the tables whose rows are not just those of the files in their folders.
func unsupportedKind(t *api.Table) string {
	provider := strings.ToLower(t.Parameters["spark.sql.sources.provider"])
	switch {
	case t.TableType == "VIRTUAL_VIEW" || t.Sd == nil:
		return "a view"
	case strings.EqualFold(t.Parameters["transactional"], "true"):
		return "a transactional table"
	case strings.EqualFold(t.Parameters["table_type"], "iceberg"), provider == "iceberg":
		return "an Iceberg table"
	case provider == "delta", provider == "hudi", strings.Contains(t.Sd.InputFormat, "hudi"):
		return "a Delta Lake or Hudi table"
	case t.Parameters["storage_handler"] != "":
		return "kept by a storage handler"
	case strings.HasSuffix(t.Sd.Location, "__PLACEHOLDER__"):
		return "a table that only Spark can read"
	}
	return ""
}

// partition is a folder of files.
type partition struct {
	storage *api.StorageDescriptor
	keys    []types.Value
}

func (t *table) find(ctx context.Context, prune files.Pruner) ([]files.File, error) {
	partitions := []partition{{storage: t.stored.Sd}}
	if len(t.Keys) > 0 {
		var err error
		if partitions, err = t.partitions(ctx, prune); err != nil {
			return nil, err
		}
	}
	places := sources{Catalog: t.catalog, ctx: ctx, known: map[string]filestore.Source{}}
	found := make([][]files.File, len(partitions))
	var count atomic.Int64
	listings, ctx := errgroup.WithContext(ctx)
	listings.SetLimit(listingsInFlight)
	for i, p := range partitions {
		layout, err := layoutOf(p.storage, t.stored.Parameters)
		var source filestore.Source
		var folder string
		if err == nil {
			source, folder, err = places.locate(p.storage.Location)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("table '%s': %w", t.Title, err), listings.Wait())
		}
		listings.Go(func() (err error) {
			found[i], err = list(ctx, files.File{Source: source, Layout: layout, Keys: p.keys}, folder, &count)
			return err
		})
	}
	err := listings.Wait()
	return slices.Concat(found...), err
}

// list returns a copy of like for each file under a folder, but for those that Hive hides.
func list(ctx context.Context, like files.File, folder string, count *atomic.Int64) (found []files.File, err error) {
	if folder != "" {
		folder += "/"
	}
	for file, err := range like.Source.List(ctx, folder) {
		if err != nil {
			return nil, err
		}
		if within := "/" + file.Name[len(folder):]; strings.Contains(within, "/_") || strings.Contains(within, "/.") {
			continue
		}
		if count.Add(1) > filestore.MaxFiles {
			return nil, filestore.ErrTooManyFiles
		}
		like.File = file
		found = append(found, like)
	}
	return found, nil
}

// partitions prunes by name, and asks the metastore to describe only those that remain.
func (t *table) partitions(ctx context.Context, prune files.Pruner) (found []partition, err error) {
	database, name := t.stored.DbName, t.stored.TableName
	var names []string
	err = t.catalog.ask(ctx, func(m *client) (err error) {
		const all = -1
		names, err = m.GetPartitionNames(ctx, database, name, all)
		return err
	})
	if err == nil {
		names, err = t.wanted(names, prune)
	}
	if err != nil || len(names) == 0 {
		return nil, err
	}
	var described []*api.Partition
	err = t.catalog.ask(ctx, func(m *client) error {
		described = nil
		for some := range slices.Chunk(names, partitionsPerCall) {
			more, err := m.GetPartitionsByNames(ctx, database, name, some)
			if err != nil {
				return err
			}
			described = append(described, more...)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, stored := range described {
		if stored.Sd == nil || len(stored.Values) != len(t.Keys) {
			return nil, fmt.Errorf("the metastore describes the partition %q of '%s' only in part", stored.Values, t.Title)
		}
		p := partition{storage: stored.Sd}
		for i, text := range stored.Values {
			p.keys = append(p.keys, t.keyValue(i, types.Value{Bytes: text, Null: text == files.NullKey}))
		}
		found = append(found, p)
	}
	return found, nil
}

// wanted filters names of the form a=1/b=2.
func (t *table) wanted(names []string, prune files.Pruner) (kept []string, _ error) {
	keys := make([][]types.Value, len(names))
	for i, name := range names {
		pairs := strings.Split(name, "/")
		if len(pairs) != len(t.Keys) {
			return nil, fmt.Errorf("the partition %q does not fit the keys of '%s'", name, t.Title)
		}
		for key, pair := range pairs {
			_, spelt, _ := strings.Cut(pair, "=")
			keys[i] = append(keys[i], t.keyValue(key, files.KeyText(spelt)))
		}
	}
	wanted, err := prune(keys)
	for i := range wanted {
		if wanted[i] {
			kept = append(kept, names[i])
		}
	}
	return kept, err
}

// keyValue converts text to a key's type. As in Hive, what does not convert is NULL.
func (t *table) keyValue(key int, text types.Value) types.Value {
	value, err := types.Parse(t.Keys[key].Type, []byte(text.Bytes), types.ParseOptions{})
	if text.Null || err != nil {
		return types.NullValue()
	}
	return value
}
