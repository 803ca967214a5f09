package sql

// SystemAction is what ALTER SYSTEM does with its nodes.
type SystemAction uint8

// The actions.
const (
	AddNodes SystemAction = iota
	DropNodes
	DecommissionNodes
	CancelDecommission
	ModifyNodes
)

// NodeKind is a node's part in a cluster, as ALTER SYSTEM spells it.
type NodeKind string

// The kinds.
const (
	FollowerNode NodeKind = "FOLLOWER"
	ObserverNode NodeKind = "OBSERVER"
	BackendNode  NodeKind = "BACKEND"
)

// AlterSystem is ALTER SYSTEM, or CANCEL DECOMMISSION.
type AlterSystem struct {
	Action SystemAction
	Kind   NodeKind
	// Nodes has an address or an ID for each.
	Nodes      []string
	Properties []Property
}

// Sync is SYNC.
type Sync struct{}

func (*AlterSystem) statement() {}
func (*Sync) statement()        {}

// systemStatement returns nil unless the statement is about the cluster's nodes.
func (p *parser) systemStatement() Statement {
	alter := &AlterSystem{Kind: BackendNode}
	switch {
	case p.accept("SYNC"):
		return &Sync{}
	case p.acceptPair("CANCEL", "DECOMMISSION"):
		alter.Action = CancelDecommission
	case !p.acceptPair("ALTER", "SYSTEM"):
		return nil
	case p.accept("ADD"):
		alter.Action = AddNodes
	case p.accept("DROP"), p.accept("DROPP"):
		alter.Action = DropNodes
	case p.accept("DECOMMISSION"):
		alter.Action = DecommissionNodes
	case p.accept("MODIFY"):
		alter.Action = ModifyNodes
	default:
		p.unsupportedForm("ALTER SYSTEM", "ADD, DROP, DECOMMISSION or MODIFY")
	}
	switch {
	case alter.Action != AddNodes && alter.Action != DropNodes:
		p.expect("BACKEND")
	case p.accept("FOLLOWER"):
		alter.Kind = FollowerNode
	case p.accept("OBSERVER"):
		alter.Kind = ObserverNode
	case !p.accept("BACKEND"):
		p.expected("BACKEND, FOLLOWER or OBSERVER")
	}
	for more := true; more; more = p.accept(",") {
		alter.Nodes = append(alter.Nodes, p.stringText(`a node in quotes, such as "host:9050"`))
	}
	if alter.Action == ModifyNodes {
		p.expect("SET")
		alter.Properties = p.properties()
	} else if alter.Action == AddNodes && alter.Kind == BackendNode && p.accept("PROPERTIES") {
		alter.Properties = p.properties()
	}
	return alter
}
