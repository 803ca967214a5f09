package consensus

import "tidemark/internal/catalog"

// Holders returns the nodes that are up and have a complete replica of a tablet in a catalog, by ascending ID.
func (l *Log) Holders(in *catalog.Catalog, tablet catalog.ID) (nodes []catalog.NodeID) {
	if in.Placement == nil {
		return []catalog.NodeID{l.Self()}
	}
	for _, backend := range in.Placement.Backends {
		if !backend.Down && in.Placement.Tablet(tablet).CompleteOn(backend.ID) {
			nodes = append(nodes, backend.ID)
		}
	}
	return nodes
}
