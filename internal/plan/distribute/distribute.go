// Package distribute spreads an optimized plan over a cluster. It works out where the rows of each operator
// lie, chooses how the inputs of joins meet, and puts an Exchange wherever rows must move.
package distribute

import (
	"reflect"
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/plan/optimize"
)

// Cluster is the nodes that run one query, which are numbered from 0.
type Cluster struct {
	Nodes int
	// Layouts has the scans whose every bucket is read on one node.
	Layouts map[*plan.Scan]*Layout
	// Everywhere has the scans whose tablets every node can read.
	Everywhere map[*plan.Scan]bool
	// WholeSums rules out partial sums that could overflow where the whole does not.
	WholeSums bool
}

// Plan is a plan with exchanges. It shares its leaves with the original, and leaves that as it was.
type Plan struct {
	Root plan.Node
	// Exchanges has each at its ID.
	Exchanges []*plan.Exchange
	// Strategies has each join, both as it is here and as it is in the original.
	Strategies map[*plan.Join]plan.Strategy
	// Whole has the scans that read all their tablets on every node.
	Whole map[*plan.Scan]bool
	// MayOverflow says that WholeSums would have made a difference.
	MayOverflow bool
}

type spreader struct {
	*Plan
	cluster   Cluster
	context   *plan.Context
	estimator *optimize.Estimator
	// hashed is the layout of rows that are shuffled to no table's buckets.
	hashed *Layout
	// kept has the definition of each With outside a recursion.
	kept       map[plan.SharedID]placed
	lastShared plan.SharedID
	joins      map[*plan.Join]*plan.Join
}

// Over spreads the plan under root over a cluster.
func Over(env *plan.Env, root plan.Node, cluster Cluster) *Plan {
	s := &spreader{
		Plan:    &Plan{Strategies: map[*plan.Join]plan.Strategy{}, Whole: map[*plan.Scan]bool{}},
		cluster: cluster, context: plan.NewContext(env), estimator: optimize.NewEstimator(env, root),
		hashed: inTurn(cluster.Nodes, cluster.Nodes), kept: map[plan.SharedID]placed{}, joins: map[*plan.Join]*plan.Join{},
	}
	plan.Walk(root, s.noteNames)
	s.Root = s.gather(s.place(root)).node
	s.routeFilters()
	s.markReceivers()
	return s.Plan
}

// noteNames keeps new columns and shared results from taking the IDs that node uses.
func (s *spreader) noteNames(node plan.Node) {
	columns := node.Columns()
	switch node := node.(type) {
	case *plan.Scan:
		columns = node.Read
	case *plan.FileScan:
		columns = node.Read
	case *plan.With:
		s.lastShared = max(s.lastShared, node.ID)
	case *plan.Recursive:
		s.lastShared = max(s.lastShared, node.ID)
	}
	for _, column := range columns {
		for int(column.ID) >= len(s.context.Nullable) {
			s.context.NewColumn(column.Type, true)
		}
	}
}

func (s *spreader) place(node plan.Node) placed {
	switch node := node.(type) {
	case *plan.Scan:
		return placed{node, s.scanned(node)}
	case *plan.Filter, *plan.Generate:
		return above(node, s.place(*node.Children()[0]))
	case *plan.Project:
		result := above(node, s.place(node.Input))
		result.placement = result.renamed(node.Exprs, node.Output)
		return result
	case *plan.Expand:
		result := above(node, s.place(node.Input))
		result.placement = placement{spread: result.spread}
		return result
	case *plan.Aggregate:
		return s.aggregate(node)
	case *plan.Join:
		return s.join(node)
	case *plan.Window:
		return above(node, s.together(s.place(node.Input), refsTo(node.PartitionBy, node.Input)))
	case *plan.Sort:
		return s.sort(node)
	case *plan.Limit:
		return s.limit(node)
	case *plan.UnionAll:
		return s.union(node)
	case *plan.With:
		return s.with(node)
	case *plan.SharedScan:
		return s.sharedScan(node)
	case *plan.Recursive:
		return s.recursive(node)
	default:
		return placed{node: node}
	}
}

// withInputs returns a copy of node over other inputs.
func withInputs(node plan.Node, inputs ...plan.Node) plan.Node {
	if union, ok := node.(*plan.UnionAll); ok {
		return &plan.UnionAll{Inputs: inputs, Output: union.Output}
	}
	original := reflect.ValueOf(node).Elem()
	copied := reflect.New(original.Type())
	copied.Elem().Set(original)
	node = copied.Interface().(plan.Node)
	for i, place := range node.Children() {
		*place = inputs[i]
	}
	return node
}

// above returns a copy of node that runs where its input's rows are.
func above(node plan.Node, input placed) placed {
	return placed{withInputs(node, input.node), input.placement}
}

// sort has each node of a top-N keep its own first rows.
func (s *spreader) sort(node *plan.Sort) placed {
	input := s.place(node.Input)
	if input.spread && node.Limit != plan.NoLimit {
		input = above(node, input)
	}
	return above(node, s.gather(input))
}

func (s *spreader) limit(node *plan.Limit) placed {
	input := s.place(node.Input)
	if end := node.Offset + node.Count; input.spread && node.Count != plan.NoLimit && end >= 0 {
		input = above(&plan.Limit{Count: end}, input)
	}
	return above(node, s.gather(input))
}

// union stays spread if any input is. One node then takes the rows that were made on the front end.
func (s *spreader) union(node *plan.UnionAll) placed {
	inputs := make([]placed, len(node.Inputs))
	for i, input := range node.Inputs {
		inputs[i] = s.place(input)
	}
	spread, nodes := slices.ContainsFunc(inputs, func(p placed) bool { return p.spread }), make([]plan.Node, len(inputs))
	for i, input := range inputs {
		if nodes[i] = input.node; spread && !input.spread {
			nodes[i] = s.shuffle(input, s.hashed, nil).node
		}
	}
	return placed{withInputs(node, nodes...), placement{spread: spread}}
}

// routeFilters tells each exchange of the runtime filters that cross it.
func (s *spreader) routeFilters() {
	for _, exchange := range s.Exchanges {
		if exchange.Route == plan.Keep {
			continue
		}
		used, made := []int{}, map[int]bool{}
		plan.Walk(exchange, func(node plan.Node) {
			switch node := node.(type) {
			case *plan.Scan:
				for _, use := range node.RuntimeFilters {
					used = append(used, use.ID)
				}
			case *plan.Join:
				for _, filter := range node.RuntimeFilters {
					made[filter.ID] = true
				}
			}
		})
		slices.Sort(used)
		exchange.Filters = slices.DeleteFunc(slices.Compact(used), func(id int) bool { return made[id] })
	}
}

// markReceivers tells each exchange where its rows are wanted.
func (s *spreader) markReceivers() {
	onFront := func(node plan.Node) {
		if exchange, ok := node.(*plan.Exchange); ok {
			exchange.ToFront = true
		}
	}
	plan.WalkFragment(s.Root, onFront)
	for _, exchange := range s.Exchanges {
		if exchange.FromFront {
			plan.WalkFragment(exchange.Input, onFront)
		}
	}
}
