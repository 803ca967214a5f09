package txn

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/catalog"
	"tidemark/internal/memory"
	"tidemark/internal/storage"
	"tidemark/internal/storage/scan"
	"tidemark/internal/vector"
)

const testDir = "/data"

func testConfig(fs vfs.FS, tuning storage.Tuning) Config {
	return Config{
		Dir: testDir, FS: fs, Budget: memory.NewBudget(256 << 20), Workers: 2,
		Logger: slog.New(slog.DiscardHandler), Tuning: tuning,
	}
}

// testNode is a node with one table, d.t.
type testNode struct {
	*Node
	config Config
}

func openNode(t *testing.T, config Config) testNode {
	t.Helper()
	node, err := Open(config)
	must(t, err)
	t.Cleanup(func() { must(t, node.Close()) })
	return testNode{Node: node, config: config}
}

func createNode(t *testing.T, config Config, schema *catalog.Schema, buckets int) testNode {
	t.Helper()
	n := openNode(t, config)
	table := &catalog.Table{
		Name: "t", Schema: schema, HashBy: schema.Key[:1], Buckets: buckets,
		Partitions: []*catalog.Partition{{Name: "t"}},
	}
	must(t, n.Alter(t.Context(), catalog.Change{Action: catalog.CreateDatabase, Database: "d"}))
	must(t, n.Alter(t.Context(), catalog.Change{Action: catalog.CreateTable, Database: "d", Table: table}))
	return n
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (n testNode) reopen(t *testing.T) testNode {
	t.Helper()
	must(t, n.Close())
	return openNode(t, testConfig(n.config.FS, n.config.Tuning))
}

func (n testNode) database() *catalog.Database { return n.Catalog().Databases["d"] }

func (n testNode) table() *catalog.Table { return n.database().Tables["t"] }

// statement is rows, and perhaps their rule.
type statement struct {
	rows []row
	rule Rule
}

// add writes the rows of a statement in several batches.
func (n testNode) add(tx *Txn, s statement) error {
	table := n.table()
	w := tx.Writer(context.Background(), table, nil)
	if s.rule != nil {
		w.ResolveBy(s.rule)
	}
	for chunk := range slices.Chunk(s.rows, 1+len(s.rows)/4) {
		if err := w.Write(batchOf(table.Schema, chunk)); err != nil {
			return err
		}
	}
	return nil
}

// stage begins a transaction and adds the rows to it.
func (n testNode) stage(label string, rows []row) (*Txn, error) {
	tx, err := n.Begin(n.database(), label)
	if err != nil {
		return nil, err
	}
	if err := n.add(tx, statement{rows: rows}); err != nil {
		tx.Abort()
		return nil, err
	}
	return tx, nil
}

// transact commits the statements. Before each it writes the same rows and undoes that.
func (n testNode) transact(label string, statements ...statement) error {
	tx, err := n.Begin(n.database(), label)
	if err != nil {
		return err
	}
	defer tx.Abort()
	for i, s := range statements {
		if i > 0 {
			if _, err := tx.Keep(context.Background()); err != nil {
				return err
			}
		}
		undone := n.add(tx, s)
		tx.Undo()
		if err := errors.Join(undone, n.add(tx, s)); err != nil {
			return err
		}
	}
	_, err = tx.Commit(context.Background())
	return err
}

func (n testNode) write(label string, rows ...row) error {
	tx, err := n.stage(label, rows)
	if err != nil {
		return err
	}
	_, err = tx.Commit(context.Background())
	return err
}

// read returns the sorted text of the rows that meet the constraints.
func (n testNode) read(constraints ...catalog.Constraint) ([]string, error) {
	snap := n.Snapshot()
	defer snap.Release()
	return readSnapshot(snap, constraints...)
}

func readSnapshot(snap *Snapshot, constraints ...catalog.Constraint) ([]string, error) {
	table := snap.Catalog.Databases["d"].Tables["t"]
	columns := declared(table.Schema)
	stored, err := snap.Scan(context.Background(), table, scan.Request{Columns: columns, Constraints: constraints})
	if err != nil {
		return nil, err
	}
	var lines []string
	for reader := stored.NewReader(); ; {
		block, err := reader.Next()
		if block == nil {
			slices.Sort(lines)
			return lines, err
		}
		for i := range (vector.Mask{}).CopyOfLive(block.Live, block.Len).All() {
			r := make(row, len(columns))
			for c := range columns {
				v, err := block.Column(c)
				if err != nil {
					return nil, err
				}
				r[c] = v.Value(i)
			}
			if meets(table.Schema, r, constraints) {
				lines = append(lines, render(table.Schema, r, columns))
			}
		}
	}
}

func meets(schema *catalog.Schema, r row, constraints []catalog.Constraint) bool {
	return !slices.ContainsFunc(constraints, func(c catalog.Constraint) bool {
		return !c.Admits(schema.Columns[c.Column].Type.Class(), r[c.Column])
	})
}

func (n testNode) expect(t *testing.T, want ...string) {
	t.Helper()
	got, err := n.read()
	must(t, err)
	if !slices.Equal(got, want) {
		t.Fatalf("the table holds %v, want %v", got, want)
	}
}
