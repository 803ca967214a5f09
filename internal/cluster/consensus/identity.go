package consensus

import (
	"bytes"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
)

// Role is what a node joins as.
type Role string

// The roles. All is a follower and a back end.
const (
	All      Role = "all"
	Frontend Role = "frontend"
	Observer Role = "observer"
	Backend  Role = "backend"
)

var frontendRoles = map[Role]catalog.FrontendRole{All: catalog.Follower, Frontend: catalog.Follower, Observer: catalog.Observer, Backend: catalog.NoFrontend}

// Check fails unless a node can start in the role.
func (r Role) Check(joins bool) error {
	frontend, known := frontendRoles[r]
	switch {
	case !known:
		return fmt.Errorf("--role is %q: use %s, %s, %s or %s", r, All, Frontend, Observer, Backend)
	case !joins && frontend != catalog.Follower:
		return fmt.Errorf("--role %s needs --join: the first node of a cluster must be a follower", r)
	}
	return nil
}

// identity is what a member keeps of itself beside its log, so that it loses both or neither.
type identity struct {
	rpc.Identity
	Token string
	Role  Role
	// Others is where the members were last known to be. The log tells that only once a master is found.
	Others []catalog.Contact
}

func (i *identity) member() catalog.Member {
	return catalog.Member{Contact: i.Contact, Token: i.Token, Frontend: frontendRoles[i.Role], Backend: i.Role == All || i.Role == Backend}
}

func (l *Log) saveIdentity(saved identity) error { return saveGob(l.host.DB, identityKey, &saved) }

func readIdentity(db *pebble.DB) (saved identity, err error) {
	encoded, err := Get(db, []byte(identityKey))
	if encoded != nil {
		err = gob.NewDecoder(bytes.NewReader(encoded)).Decode(&saved)
	}
	return saved, err
}

// loadIdentity also checks that the data folder fits the way in which the node is started.
func (l *Log) loadIdentity() (err error) {
	self, role := &l.identity, l.config.Role
	if *self, err = readIdentity(l.host.DB); err != nil {
		return err
	}
	used, err := logUsed(l.host.DB)
	switch joined := self.ID != 0; {
	case err != nil:
		return err
	case joined && l.host.Cluster == nil:
		return fmt.Errorf("the data folder is that of node %d of cluster %d: start it with --cluster-addr, --meta-addr and --cluster-secret-file", self.ID, self.Cluster)
	case l.host.Cluster == nil:
		*self = identity{}
		self.ID = catalog.FirstNode
		return nil
	case joined && role != self.Role:
		return fmt.Errorf("the node joined with --role %s, and cannot change to %s", self.Role, role)
	case !joined && used && l.config.Join != "":
		return errors.New("the data folder is that of a lone node, which can found a cluster but not join one: leave out --join, or use an empty folder")
	case !joined && used && role != All:
		return fmt.Errorf("the data folder is that of a lone node, whose tablets need --role %s", All)
	case role != self.Role:
		self.Token, self.Role = rand.Text(), role
	}
	self.ClusterAddr, self.MetaAddr = l.config.ClusterAddr, l.config.MetaAddr
	self.Run++
	return role.Check(self.ID != 0 || l.config.Join != "")
}
