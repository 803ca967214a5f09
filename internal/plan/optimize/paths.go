package optimize

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/storage/shred"
	"tidemark/internal/types"
)

// maxPaths bounds the uses of paths that one plan has its scans read. Any others take whole values.
const maxPaths = 4096

// pushPaths has scans read the paths, such as m['k'], that the plan takes from their columns. To the later
// passes each is a column like any other.
func (p *planner) pushPaths(root plan.Node) plan.Node {
	nested := false
	plan.Walk(root, func(node plan.Node) {
		if scan, ok := node.(*plan.Scan); ok {
			nested = nested || slices.ContainsFunc(scan.Read, func(c plan.Column) bool { return shred.Splits(c.Type) })
		}
	})
	if !nested {
		return root
	}
	pusher := pathPusher{planner: p, shared: map[plan.SharedID]*plan.With{}, spare: maxPaths}
	return pusher.visit(root)
}

type pathPusher struct {
	*planner
	shared map[plan.SharedID]*plan.With
	spare  int
}

// visit rewrites the expressions of node and of all below it, from the top. So a path that is taken in two
// steps, as from a derived table, reaches its scan as one.
func (p *pathPusher) visit(node plan.Node) plan.Node {
	columns := slices.Clone(node.Columns())
	with, _ := node.(*plan.With)
	if with != nil {
		p.shared[with.ID] = with
	}
	for _, place := range expressionsOf(node) {
		*place = expr.Rewrite(*place, func(e expr.Expr) expr.Expr {
			for _, input := range node.Children() {
				if read := p.lowerWhole(input, e); read != nil {
					return read
				}
			}
			return nil
		})
	}
	for _, input := range slices.Backward(node.Children()) { // the readers of a shared result before its definition
		*input = p.visit(*input)
	}
	return plan.Exactly(node, columns)
}

// expressionsOf returns the places of the expressions that a node, as it was bound, computes from its inputs.
func expressionsOf(node plan.Node) (places []*expr.Expr) {
	add := func(list *[]expr.Expr) {
		*list = slices.Clone(*list) // nodes may share one
		for i := range *list {
			places = append(places, &(*list)[i])
		}
	}
	switch node := node.(type) {
	case *plan.Filter:
		add(&node.Conditions)
	case *plan.Project:
		add(&node.Exprs)
	case *plan.Aggregate:
		add(&node.Keys)
		for i := range node.Calls {
			add(&node.Calls[i].Args)
		}
	case *plan.Join:
		add(&node.Residual)
		for i := range node.Keys {
			places = append(places, &node.Keys[i].Left, &node.Keys[i].Right)
		}
	case *plan.Window:
		for i := range node.Calls {
			add(&node.Calls[i].Args)
		}
	case *plan.Expand:
		for i := range node.Sets {
			add(&node.Sets[i])
		}
	case *plan.Generate:
		add(&node.Args)
	}
	return places
}

// lowerWhole is lower, and completes a path that says only where a MAP has a key.
func (p *pathPusher) lowerWhole(place *plan.Node, e expr.Expr) expr.Expr {
	read := p.lower(place, e)
	if read == nil || !shred.AsksForKey(e) {
		return read
	}
	// The comparison is false, or NULL for a NULL map. Nothing here can be refused.
	size, _ := p.Build.Call("size", e.(*expr.Call).Args[0])
	if stored := p.lower(place, size); stored != nil {
		size = stored
	}
	otherwise, _ := p.Build.Binary(sql.OpLess, size, expr.NewConstant(size.Type(), types.IntValue(0)))
	found, _ := p.Build.Is(read, sql.IsTrue, false)
	either, _ := p.Build.Logical(sql.OpOr, []expr.Expr{found, otherwise})
	return either
}

// lower returns a column that the node at place has been made to produce, and that equals e. It returns nil,
// and changes nothing, unless e is a path from a column that the node has from some scan.
func (p *pathPusher) lower(place *plan.Node, e expr.Expr) expr.Expr {
	path, root := shred.PathOf(e)
	if path == nil || p.spare == 0 || plan.IndexOf((*place).Columns(), root.ID) < 0 {
		return nil
	}
	p.spare--
	column, ok := p.thread(*place, path, root)
	if !ok {
		return nil
	}
	return column.Ref()
}

// thread is lower for a path from a column that node produces.
func (p *pathPusher) thread(node plan.Node, path *shred.Path, root *expr.Column) (column plan.Column, ok bool) {
	switch node := node.(type) {
	case *plan.Scan:
		return p.addToScan(node, path, root)
	case *plan.Filter, *plan.Sort, *plan.Limit, *plan.Barrier, *plan.Window, *plan.Join, *plan.Generate:
		// A path of NULL is NULL, so it may be taken before an outer join pads its column.
		for _, input := range node.Children() {
			if plan.IndexOf((*input).Columns(), root.ID) >= 0 {
				column, ok = p.thread(*input, path, root)
			}
		}
		if ok && plan.IndexOf(node.Columns(), column.ID) < 0 {
			passOn(node, column)
		}
	case *plan.With:
		p.shared[node.ID] = node
		return p.thread(node.Body, path, root)
	case *plan.Project:
		return p.threadProject(node, path, root)
	case *plan.UnionAll:
		return p.threadUnion(node, path, root), true
	case *plan.SharedScan:
		return p.threadShared(node, path, root)
	}
	return column, ok
}

func passOn(node plan.Node, column plan.Column) {
	switch node := node.(type) {
	case *plan.Join:
		node.Output = append(slices.Clip(node.Output), column)
	case *plan.Generate:
		node.Passed = append(slices.Clip(node.Passed), column)
	}
}

func (p *pathPusher) addToScan(scan *plan.Scan, path *shred.Path, root *expr.Column) (plan.Column, bool) {
	own := *path
	own.Column, own.Zone = scan.Positions[plan.IndexOf(scan.Read, root.ID)], p.Build.Now.Location().String()
	if !path.Descends() || scan.PathAt(own.Column) != nil {
		return plan.Column{}, false
	}
	first := len(scan.Table.Schema.Columns)
	if at := slices.IndexFunc(scan.Paths, own.Same); at >= 0 {
		return scan.Read[slices.Index(scan.Positions, first+at)], true
	}
	column := p.NewColumn(path.Type(), true)
	scan.Positions, scan.Read = append(scan.Positions, first+len(scan.Paths)), append(slices.Clip(scan.Read), column)
	scan.Paths, scan.Produced = append(scan.Paths, &own), len(scan.Read)
	return column, true
}

func (p *pathPusher) threadProject(project *plan.Project, path *shred.Path, root *expr.Column) (column plan.Column, ok bool) {
	if path, root = shred.PathOf(path.Of(project.Exprs[plan.IndexOf(project.Output, root.ID)])); path == nil {
		return column, false
	}
	if column, ok = p.thread(project.Input, path, root); ok && plan.IndexOf(project.Output, column.ID) < 0 {
		project.Exprs, project.Output = append(slices.Clip(project.Exprs), column.Ref()), append(slices.Clip(project.Output), column)
	}
	return column, ok
}

// extended returns a node with the columns of the given one, and then the path from that at an index.
func (p *pathPusher) extended(node plan.Node, path *shred.Path, index int) plan.Node {
	exprs := plan.Refs(node.Columns())
	value := path.Of(exprs[index])
	if read := p.lower(&node, value); read != nil {
		if plan.IndexOf(node.Columns(), read.(*expr.Column).ID) == len(exprs) {
			return node
		}
		value = read
	}
	return p.Project(node, append(exprs, value))
}

func (p *pathPusher) threadUnion(union *plan.UnionAll, path *shred.Path, root *expr.Column) plan.Column {
	for i, input := range union.Inputs {
		union.Inputs[i] = p.extended(input, path, plan.IndexOf(union.Output, root.ID))
	}
	column := p.NewColumn(path.Type(), true)
	union.Output = append(slices.Clip(union.Output), column)
	return column
}

func (p *pathPusher) threadShared(reader *plan.SharedScan, path *shred.Path, root *expr.Column) (column plan.Column, ok bool) {
	with := p.shared[reader.ID]
	if with == nil { // it reads a recursion
		return column, false
	}
	with.Definition = p.extended(with.Definition, path, reader.Positions[plan.IndexOf(reader.Output, root.ID)])
	column = p.NewColumn(path.Type(), true)
	reader.Positions = append(slices.Clip(reader.Positions), len(with.Definition.Columns())-1)
	reader.Output = append(slices.Clip(reader.Output), column)
	return column, true
}
