package parse

import "tidemark/internal/sql"

// systemStatement returns nil unless the statement is about the cluster's nodes.
func (p *parser) systemStatement() sql.Statement {
	alter := &sql.AlterSystem{Kind: sql.BackendNode}
	switch {
	case p.accept("SYNC"):
		return &sql.Sync{}
	case p.acceptPair("CANCEL", "DECOMMISSION"):
		alter.Action = sql.CancelDecommission
	case !p.acceptPair("ALTER", "SYSTEM"):
		return nil
	case p.accept("ADD"):
		alter.Action = sql.AddNodes
	case p.accept("DROP"), p.accept("DROPP"):
		alter.Action = sql.DropNodes
	case p.accept("DECOMMISSION"):
		alter.Action = sql.DecommissionNodes
	case p.accept("MODIFY"):
		alter.Action = sql.ModifyNodes
	default:
		p.unsupportedForm("ALTER SYSTEM", "ADD, DROP, DECOMMISSION or MODIFY")
	}
	switch {
	case alter.Action != sql.AddNodes && alter.Action != sql.DropNodes:
		p.expect("BACKEND")
	case p.accept("FOLLOWER"):
		alter.Kind = sql.FollowerNode
	case p.accept("OBSERVER"):
		alter.Kind = sql.ObserverNode
	case !p.accept("BACKEND"):
		p.expected("BACKEND, FOLLOWER or OBSERVER")
	}
	for more := true; more; more = p.accept(",") {
		alter.Nodes = append(alter.Nodes, p.stringText(`a node in quotes, such as "host:9050"`))
	}
	if alter.Action == sql.ModifyNodes {
		p.expect("SET")
		alter.Properties = p.properties()
	} else if alter.Action == sql.AddNodes && alter.Kind == sql.BackendNode && p.accept("PROPERTIES") {
		alter.Properties = p.properties()
	}
	return alter
}
