package plan

// passes lists the optimizer's passes in the order in which they run. Each may change the tree that
// it is given. Constants need no pass: they fold whenever an expression is built or rewritten.
//
// Until pruneColumns, a node may produce more columns than are used, and a join in any order.
var passes = [...]struct {
	run func(*planner, Node) Node
	// forJoins marks a pass that a query with no join skips.
	forJoins bool
}{
	{run: (*planner).simplifyOuterJoins, forJoins: true},
	{run: (*planner).pushConditions},
	{run: (*planner).orderJoins, forJoins: true},
	{run: (*planner).findJoinKeys, forJoins: true},
	{run: (*planner).limitSorts},
	{run: (*planner).pruneColumns},
	{run: (*planner).constrainScans},
}

func (p *planner) optimize(root Node) Node {
	for _, pass := range passes {
		if p.hasJoins || !pass.forJoins {
			root = pass.run(p, root)
		}
	}
	return root
}

// walk visits node and then everything under it.
func walk(node Node, visit func(Node)) {
	visit(node)
	for _, input := range node.inputs() {
		walk(*input, visit)
	}
}
