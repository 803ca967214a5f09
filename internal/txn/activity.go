package txn

import "tidemark/internal/storage"

// Activity is what a node holds, and has done since it was opened.
type Activity struct {
	storage.Activity
	DiskFull       bool
	Commits, Syncs int64
}

// Activity looks at every tablet.
func (n *Node) Activity() Activity {
	return Activity{Activity: n.store.Activity(), Commits: n.committer.commits.Load(), Syncs: n.committer.syncs.Load(), DiskFull: n.disk.CheckRoom() != nil}
}
