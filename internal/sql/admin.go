package sql

import (
	"tidemark/internal/access"
)

// ChangeAccounts is any statement that changes users, roles or grants. It holds no password, only its hash.
type ChangeAccounts struct {
	access.Change
	// OfSelf stands for the current account in place of Change.User.
	OfSelf bool
}

func (*ChangeAccounts) statement() {}

// SetConfig is ADMIN SET FRONTEND CONFIG.
type SetConfig struct {
	Properties []Property
}

func (*SetConfig) statement() {}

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

// RepairTable is ADMIN [CANCEL] REPAIR TABLE.
type RepairTable struct {
	Table      TableName
	Partitions *PartitionNames // nil if absent
	Cancel     bool
}

func (*RepairTable) statement() {}
