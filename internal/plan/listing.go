package plan

import (
	"context"

	"tidemark/internal/expr"
	"tidemark/internal/sql"
	"tidemark/internal/vector"
)

// Listing produces rows that describe the server, and are stored nowhere.
type Listing struct {
	Name   string
	Source Lister
	// Positions holds, for each column of Output, its position among the source's.
	Positions []int
	Output    []Column
	// Hints are conditions that cannot fail, and that a node above tests. The source may use them to list less.
	Hints []expr.Expr
}

// Columns implements Node.
func (n *Listing) Columns() []Column { return n.Output }

// Children implements Node.
func (*Listing) Children() []*Node { return nil }

// Lister computes the rows of a Listing as its query runs.
type Lister interface {
	Outputs() []Output
	// List lends batches with the node's columns to emit, in order.
	List(ctx context.Context, node *Listing, emit func(*vector.Batch) error) error
}

// Listers finds the listings that a query can name.
type Listers interface {
	// SystemTable finds a table of information_schema or mysql.
	SystemTable(database, name string) (Lister, error)
	TableFunction(call *sql.TableFunction) (Lister, error)
}
