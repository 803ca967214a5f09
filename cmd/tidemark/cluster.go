package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tidemark/internal/cluster/consensus"
	"tidemark/internal/server"
)

// clusterFlags are those of serve that make the node a member of a cluster.
type clusterFlags struct {
	server.Cluster
	secretFile string
}

func (f *clusterFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.Addr, "cluster-addr", "", "the `host:port` at which other nodes reach this one")
	flags.StringVar(&f.MetaAddr, "meta-addr", "", "the `host:port` at which they replicate the metadata")
	flags.StringVar(&f.Listen, "cluster-listen", "", "the `host:port` to listen at, if --cluster-addr is forwarded to another")
	flags.StringVar(&f.MetaListen, "meta-listen", "", "the `host:port` to listen at, if --meta-addr is forwarded to another")
	flags.StringVar(&f.secretFile, "cluster-secret-file", "", "a `file` with the secret that all nodes share")
	flags.StringVar(&f.Join, "join", "", "the --cluster-addr of a member, as `host:port`; leave it out on the first node")
	flags.StringVar((*string)(&f.Role), "role", string(consensus.All), "the node's `part` in a cluster: all, frontend, observer or backend")
}

// settings returns nil for a lone node.
func (f *clusterFlags) settings(command *cobra.Command) (*server.Cluster, error) {
	given := command.Flags().Changed
	if !slices.ContainsFunc([]string{"cluster-addr", "meta-addr", "cluster-listen", "meta-listen", "cluster-secret-file", "join"}, given) && f.Role == consensus.All {
		return nil, nil
	}
	if f.Addr == "" || f.MetaAddr == "" || f.secretFile == "" {
		return nil, usageError(command, errors.New("a node of a cluster needs all of --cluster-addr, --meta-addr and --cluster-secret-file"))
	}
	if _, _, err := net.SplitHostPort(f.Join); given("join") && err != nil {
		return nil, usageError(command, fmt.Errorf("--join is %q: give the host:port that is a member's --cluster-addr", f.Join))
	}
	if err := f.Role.Check(true); err != nil {
		return nil, usageError(command, err)
	}
	content, err := os.ReadFile(f.secretFile)
	if err != nil {
		return nil, fmt.Errorf("--cluster-secret-file: %w", err)
	}
	// Editors differ in the byte order mark and the line's end that they add.
	if f.Secret = strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF")); f.Secret == "" {
		return nil, fmt.Errorf("--cluster-secret-file %s is empty", f.secretFile)
	}
	return &f.Cluster, nil
}
