package plan

import "tidemark/internal/storage/shred"

// PathAt returns the path that one of a scan's positions stands for, or nil if that is a column's.
func (n *Scan) PathAt(position int) *shred.Path {
	if n.Paths == nil || position < len(n.Table.Schema.Columns) {
		return nil
	}
	return n.Paths[position-len(n.Table.Schema.Columns)]
}
