package ddl

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

const (
	tagProperty          = "tag.location"
	disableQueryProperty = "disable_query"
	disableLoadProperty  = "disable_load"
)

var validTag = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,31}$`)

var memberActions = map[sql.SystemAction]catalog.MemberAction{
	sql.DropNodes: catalog.DropBackend, sql.DecommissionNodes: catalog.Decommission,
	sql.CancelDecommission: catalog.CancelDecommission, sql.ModifyNodes: catalog.ModifyBackend,
}

// AlterSystem returns the change that a statement makes to the members, or nil for none.
func AlterSystem(current *catalog.Catalog, alter *sql.AlterSystem) (*catalog.MemberChange, error) {
	change := &catalog.MemberChange{Action: memberActions[alter.Action]}
	for _, property := range alter.Properties {
		if err := setNodeProperty(change, property, alter.Action); err != nil {
			return nil, err
		}
	}
	if alter.Action == sql.AddNodes {
		return expectNodes(current, alter.Nodes, change.Tag)
	}
	if len(current.Members) == 0 {
		return nil, errors.New("a lone node has no members to change; to found a cluster, start it with --cluster-addr")
	}
	if alter.Kind != sql.BackendNode {
		change.Action = catalog.DropFrontend
	}
	for _, name := range alter.Nodes {
		member := findMember(current, name)
		if member == nil || !isOfKind(member, alter.Kind) {
			listing := map[bool]string{true: "BACKENDS", false: "FRONTENDS"}[alter.Kind == sql.BackendNode]
			return nil, fmt.Errorf("the cluster has no %s %s; see SHOW %s", strings.ToLower(string(alter.Kind)), types.Quote(name), listing)
		}
		change.IDs = append(change.IDs, member.ID)
	}
	return change, nil
}

// expectNodes adds no member, since only joining does. It gives a tag to the back ends that have joined, and
// keeps it for the others.
func expectNodes(current *catalog.Catalog, addresses []string, tag string) (*catalog.MemberChange, error) {
	change := &catalog.MemberChange{Action: catalog.ExpectBackends, Tag: tag}
	for _, address := range addresses {
		host, port, _ := net.SplitHostPort(address)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" {
			return nil, fmt.Errorf("%s is not a node's address: give host:port", types.Quote(address))
		}
		if member := findMember(current, address); member != nil && member.Backend {
			change.IDs = append(change.IDs, member.ID)
		} else {
			change.Addresses = append(change.Addresses, address)
		}
	}
	if tag == "" {
		return nil, nil
	}
	return change, nil
}

func findMember(current *catalog.Catalog, name string) *catalog.Member {
	for _, member := range current.Members {
		if name == member.ClusterAddr || name == member.MetaAddr || name == strconv.Itoa(int(member.ID)) {
			return member
		}
	}
	return nil
}

func isOfKind(member *catalog.Member, kind sql.NodeKind) bool {
	switch kind {
	case sql.FollowerNode:
		return member.Frontend == catalog.Follower
	case sql.ObserverNode:
		return member.Frontend == catalog.Observer
	}
	return member.Backend
}

func setNodeProperty(change *catalog.MemberChange, property sql.Property, action sql.SystemAction) error {
	known := []string{tagProperty}
	if action == sql.ModifyNodes {
		known = append(known, disableQueryProperty, disableLoadProperty)
	}
	key, value := property.Key, property.Value
	switch {
	case !slices.Contains(known, key):
		return fmt.Errorf("unknown property %s%s", types.Quote(key), sqlerr.Suggestion(key, known))
	case key == tagProperty && !validTag.MatchString(value):
		return fmt.Errorf("the tag %s must be a letter and at most 31 more letters, digits or underscores", types.Quote(value))
	case key == tagProperty:
		change.Tag = value
	case !strings.EqualFold(value, "true") && !strings.EqualFold(value, "false"):
		return fmt.Errorf("'%s' must be true or false, not %s", key, types.Quote(value))
	case key == disableQueryProperty:
		change.QueryDisabled = catalog.Switch{Given: true, On: strings.EqualFold(value, "true")}
	default:
		change.LoadDisabled = catalog.Switch{Given: true, On: strings.EqualFold(value, "true")}
	}
	return nil
}
