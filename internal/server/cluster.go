package server

import (
	"fmt"
	"net"
	"strconv"

	"tidemark/internal/cluster/consensus"
	"tidemark/internal/cluster/rpc"
)

// Cluster makes a server a member of one.
type Cluster struct {
	// Other nodes reach this one at Addr and MetaAddr. It listens there, unless Listen and MetaListen say otherwise.
	Addr, MetaAddr     string
	Listen, MetaListen string
	Secret             string
	// Join is the Addr of a member, or empty on the first node.
	Join string
	Role consensus.Role
}

// joinSettings takes the cluster's two ports.
func (s *Server) joinSettings(cluster *Cluster) (_ *consensus.Config, err error) {
	config := &consensus.Config{Join: cluster.Join, Role: cluster.Role}
	if s.clusterListener, config.ClusterAddr, err = listenForNodes("cluster", cluster.Addr, cluster.Listen); err != nil {
		return nil, err
	}
	if s.metaListener, config.MetaAddr, err = listenForNodes("meta", cluster.MetaAddr, cluster.MetaListen); err != nil {
		return nil, err
	}
	config.Listener, config.MetaListener, s.clusterAddr = s.clusterListener, s.metaListener, config.ClusterAddr
	config.Key, err = rpc.NewKey(cluster.Secret)
	return config, err
}

// listenForNodes also returns the address for others to dial, which keeps the host's name.
func listenForNodes(purpose, address, local string) (_ net.Listener, reachedAt string, _ error) {
	host, port, err := net.SplitHostPort(address)
	if err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return nil, "", fmt.Errorf("the %s address %s names no host: give the one at which the other nodes reach this one", purpose, address)
	}
	if local != "" {
		if port, _ := strconv.Atoi(port); port <= 0 {
			return nil, "", fmt.Errorf("the %s address %s needs the port at which the other nodes reach this one", purpose, address)
		}
		listener, err := listen(purpose, local)
		return listener, address, err
	}
	listener, err := listen(purpose, address)
	if err != nil {
		return nil, "", err
	}
	return listener, net.JoinHostPort(host, strconv.Itoa(portOf(listener))), nil
}
