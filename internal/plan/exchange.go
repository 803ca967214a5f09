package plan

import (
	"cmp"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
)

// Exchange produces the rows of Input, which runs elsewhere. Exchanges cut a plan into fragments. The top one
// runs on the front end, and each other either there too or once on every node of the query.
type Exchange struct {
	// ID numbers the exchanges of a plan from 0.
	ID int
	// Input is nil on the other nodes if it runs on the front end.
	Input  Node
	Output []Column
	Route  Route
	// FromFront says that Input runs on the front end alone.
	FromFront bool
	// ToFront says that the exchange itself is in a fragment that runs on the front end alone.
	ToFront bool
	// Keys and Homes serve a Shuffle: a row goes to the node Homes[b], where b is the bucket that a table with
	// so many would choose by these values.
	Keys  []expr.Expr
	Homes []int
	// Shared names what a Keep keeps.
	Shared SharedID
	// Filters lists the runtime filters that are made above and used below.
	Filters []int
}

// Route says where an Exchange takes its rows.
type Route uint8

// The routes. Gather leads to the front end, and Broadcast to every node. Keep is the Definition of a With: it
// leaves the rows where they are made, for SharedScans in any fragment there.
const (
	Gather Route = iota
	Broadcast
	Shuffle
	Keep
)

// Columns implements Node.
func (n *Exchange) Columns() []Column { return n.Output }

// Children implements Node.
func (n *Exchange) Children() []*Node {
	if n.Input == nil {
		return nil
	}
	return []*Node{&n.Input}
}

// WalkFragment is Walk, but does not go below an Exchange.
func WalkFragment(node Node, visit func(Node)) {
	visit(node)
	if _, ends := node.(*Exchange); ends {
		return
	}
	for _, input := range node.Children() {
		WalkFragment(*input, visit)
	}
}

// Strategy is how the inputs of a join meet in a cluster.
type Strategy string

// The strategies. In turn they move nothing, the right input to the left's buckets, the right input to every
// node, and both inputs by their keys.
const (
	Colocate      Strategy = "COLOCATE"
	BucketShuffle Strategy = "BUCKET_SHUFFLE"
	Broadcasting  Strategy = "BROADCAST"
	Partitioned   Strategy = "PARTITIONED"
)

// Stored returns the table of the catalog that the scan reads, itself or through a rollup.
func (n *Scan) Stored() *catalog.Table { return cmp.Or(n.ViewOf, n.Table) }

// PartitionsRead returns the partitions that the scan's constraints do not rule out.
func (n *Scan) PartitionsRead() []*catalog.Partition {
	return n.Table.PartitionsFor(n.Partitions, n.pruning(), n.Alternatives...)
}

// TabletsRead returns the tablets that the scan's constraints do not rule out.
func (n *Scan) TabletsRead() []catalog.ID {
	return n.Table.TabletsFor(n.Partitions, n.pruning(), n.Alternatives...)
}

func (n *Scan) pruning() []catalog.Constraint {
	if n.AcrossPartitions {
		return n.Table.OnMergeKey(n.Constraints)
	}
	return n.Constraints
}
