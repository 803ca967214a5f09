package plan

import (
	"context"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/storage/segment"
	"tidemark/internal/vector"
)

// FileScan reads files that Tidemark does not store, on the node that took the statement. Its Scan has Files, and a
// Table that only names columns. It is a node of its own so that what concerns stored tables passes it by.
type FileScan struct {
	Scan
}

// ScanOf returns the Scan of a node that reads a stored table or files, or else nil.
func ScanOf(node Node) *Scan {
	switch node := node.(type) {
	case *Scan:
		return node
	case *FileScan:
		return &node.Scan
	}
	return nil
}

// FileTables finds the files that a query can name. Its caller checks privileges.
type FileTables interface {
	// FileFunction serves local() and s3().
	FileFunction(call *sql.TableFunction) (FileTable, error)
	// ExternalTable finds a table of a catalog other than the internal one.
	ExternalTable(name sql.TableName) (FileTable, error)
}

// FileTable is files that are read as one table.
type FileTable interface {
	// String names them for EXPLAIN, without any credential.
	String() string
	Outputs() []Output
	// Rows and Stats are estimates.
	Rows() int64
	Stats(position int) catalog.ColumnStats
	// Open finds the files that may have rows which meet the scan's filters and the constraints.
	Open(ctx context.Context, scan *Scan, constraints []catalog.Constraint) (FileReading, error)
}

// FileReading is one pass over a FileTable, whose blocks its readers share out.
type FileReading interface {
	// Morsels estimates the blocks.
	Morsels() int
	// Prefer, before any reader is made, asks first for the rows with the least or the greatest values of an integral column.
	Prefer(column int, greatest bool)
	// NewReader serves one goroutine, which does all that waits for a network within aside.
	NewReader(aside func(work func() error) error) FileReader
	// Close follows the last use of all readers.
	Close()
}

// FileReader is at one block of rows, which has the columns that the scan reads.
type FileReader interface {
	// Next moves to another block and returns its rows, or 0 at the end.
	Next() (int, error)
	// Want says that only some rows matter in the columns that have yet to be asked for.
	Want(rows vector.Mask)
	Column(i int) (*vector.Vector, error)
	Zone(i int) (zone segment.Zone, known bool)
	// ZonesAreTight reports whether rows that the scan produces attain each end of a zone of integers.
	ZonesAreTight() bool
}
