package catalog

import (
	"cmp"
	"fmt"
	"slices"
)

// NodeID names a member of a cluster. None is reused, so a node that has lost its data is another member.
type NodeID uint32

// FirstNode is a lone node, and the one that founds a cluster.
const FirstNode NodeID = 1

// DefaultTag is the location of a back end that was given none.
const DefaultTag = "default"

// FrontendRole is a member's part in keeping the metadata.
type FrontendRole uint8

// Only followers vote, and one of them is the master.
const (
	NoFrontend FrontendRole = iota
	Follower
	Observer
)

// Contact is where the other nodes reach one.
type Contact struct {
	ID                    NodeID
	ClusterAddr, MetaAddr string
	// Run counts the node's starts. The contact with the greater one is the later.
	Run uint64
}

// Member is a node that has joined. It is a front end, a back end, or both.
type Member struct {
	Contact
	// Token is drawn by the node before it first asks to join, so that asking again adds no second member.
	Token    string
	Frontend FrontendRole
	Backend  bool

	Tag                                         string
	Decommissioned, QueryDisabled, LoadDisabled bool
}

var loneMember = []*Member{{Contact: Contact{ID: FirstNode}, Frontend: Follower, Backend: true, Tag: DefaultTag}}

// Nodes returns the members in the order of their IDs. A lone node has no Members, and is the only one.
func (c *Catalog) Nodes() []*Member {
	if len(c.Members) == 0 {
		return loneMember
	}
	return c.Members
}

// Backends returns those of Nodes that store tablets.
func (c *Catalog) Backends() []*Member {
	return slices.DeleteFunc(slices.Clone(c.Nodes()), func(m *Member) bool { return !m.Backend })
}

// Member returns one of Nodes, or nil.
func (c *Catalog) Member(id NodeID) *Member {
	nodes := c.Nodes()
	if at, found := slices.BinarySearchFunc(nodes, id, func(m *Member, id NodeID) int { return cmp.Compare(m.ID, id) }); found {
		return nodes[at]
	}
	return nil
}

// MemberAction is the kind of a MemberChange.
type MemberAction uint8

// The actions.
const (
	// AddMember gives Member an ID and adds it, in place of any other at its address.
	AddMember MemberAction = iota + 1
	// MoveMember takes the Contact of Member, if that is later.
	MoveMember
	// ExpectBackends keeps Tag for the back ends that will join at Addresses, and gives it to those of IDs.
	ExpectBackends
	// The rest apply to each of IDs. A member that is neither a front end nor a back end is removed.
	DropFrontend
	DropBackend
	Decommission
	CancelDecommission
	// EndDecommission is DropBackend, unless the decommissioning has been cancelled.
	EndDecommission
	// ModifyBackend sets Tag, QueryDisabled and LoadDisabled, where they are given.
	ModifyBackend
)

// Switch is a flag that may be left as it is.
type Switch struct{ Given, On bool }

func (s Switch) or(current bool) bool { return s.Given && s.On || !s.Given && current }

// MemberChange is one step from a list of members to the next.
type MemberChange struct {
	Action    MemberAction
	Member    Member
	IDs       []NodeID
	Addresses []string

	Tag                         string
	QueryDisabled, LoadDisabled Switch
}

func (c *Catalog) changeMembers(change *MemberChange) (*Catalog, error) {
	next := *c
	next.Members = slices.Clone(c.Members)
	switch change.Action {
	case AddMember:
		next.addMember(change.Member)
	case MoveMember:
		if known := c.Member(change.Member.ID); known != nil && known.Run < change.Member.Run {
			next.editMember(known).Contact = change.Member.Contact
		}
	case ExpectBackends:
		next.ExpectedTags = editable(c.ExpectedTags)
		for _, address := range change.Addresses {
			next.ExpectedTags[address] = change.Tag
		}
	}
	for _, id := range change.IDs {
		known := next.Member(id)
		if known == nil || len(c.Members) == 0 {
			return nil, fmt.Errorf("node %d is not a member of a cluster", id)
		}
		change.edit(next.editMember(known))
	}
	next.Members = slices.DeleteFunc(next.Members, func(m *Member) bool { return m.Frontend == NoFrontend && !m.Backend })
	if len(c.Members) > 0 && !slices.ContainsFunc(next.Members, func(m *Member) bool { return m.Frontend == Follower }) {
		return nil, fmt.Errorf("the cluster would be left without a follower")
	}
	return &next, next.followMembers(change.Action == AddMember)
}

// editMember puts a copy in the member's place, and returns it.
func (c *Catalog) editMember(known *Member) *Member {
	edited := *known
	c.Members[slices.Index(c.Members, known)] = &edited
	return &edited
}

func (c *Catalog) addMember(added Member) {
	if slices.ContainsFunc(c.Members, func(m *Member) bool { return m.Token == added.Token }) {
		return
	}
	added.Tag = cmp.Or(c.ExpectedTags[added.ClusterAddr], DefaultTag)
	c.ExpectedTags = editable(c.ExpectedTags)
	delete(c.ExpectedTags, added.ClusterAddr)
	if at := slices.IndexFunc(c.Members, func(m *Member) bool { return m.ClusterAddr == added.ClusterAddr }); at >= 0 {
		added.Tag = c.Members[at].Tag
		c.Members = slices.Delete(c.Members, at, at+1)
	}
	c.LastNode++
	added.ID = c.LastNode
	c.Members = append(c.Members, &added)
}

func (change *MemberChange) edit(m *Member) {
	switch change.Action {
	case DropFrontend:
		m.Frontend = NoFrontend
	case DropBackend:
		m.Backend, m.Decommissioned = false, false
	case EndDecommission:
		m.Backend, m.Decommissioned = m.Backend && !m.Decommissioned, false
	case Decommission, CancelDecommission:
		m.Decommissioned = change.Action == Decommission
	case ModifyBackend, ExpectBackends:
		m.Tag = cmp.Or(change.Tag, m.Tag)
		m.QueryDisabled, m.LoadDisabled = change.QueryDisabled.or(m.QueryDisabled), change.LoadDisabled.or(m.LoadDisabled)
	}
}
