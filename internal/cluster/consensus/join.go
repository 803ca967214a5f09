package consensus

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
)

const (
	// Any member takes joinMethod, and passes it to the master as enrolMethod.
	joinMethod  = rpc.Method[catalog.Member, welcome]("log.join")
	enrolMethod = rpc.Method[catalog.Member, welcome]("log.enrol")
	// contactsMethod asks where the nodes are. The greeting before it has told where the asker is.
	contactsMethod = rpc.Method[rpc.Nothing, []catalog.Contact]("log.contacts")

	waitLogInterval = 10 * time.Second
)

type welcome struct {
	Cluster  uint32
	ID       catalog.NodeID
	Contacts []catalog.Contact
}

func (l *Log) openMember(ctx context.Context) error {
	if err := l.saveIdentity(l.identity); err != nil {
		return err
	}
	l.transport = rpc.Start(rpc.Config{
		Key: l.config.Key, Listener: l.config.Listener, MetaListener: l.config.MetaListener,
		Logger: l.host.Logger, Admit: l.admit, Listed: l.listed, Dial: l.config.Dial, Protocol: l.config.Protocol,
	}, l.identity.Identity)
	l.transport.Learn(l.identity.Others...)
	if l.Self() == 0 {
		if err := l.takeIdentity(ctx); err != nil {
			return err
		}
	} else if err := l.announce(ctx); err != nil {
		// No node has learnt of this run, and an old copy of a data folder must stay old however often it is tried.
		l.identity.Run--
		return errors.Join(err, l.saveIdentity(l.identity))
	}
	l.applier.proposals.self = proposer{l.Self(), l.Run()}
	l.reign.heardAt.Store(new(time.Now()))
	if err := l.startNetworkedRaft(); err != nil {
		return err
	}
	l.serve()
	return l.keepTrying(ctx, "waiting for the cluster's master", l.settleIn)
}

func (l *Log) serve() {
	proposeMethod.Handle(l.transport, l.take)
	confirmMethod.Handle(l.transport, l.confirm)
	termMethod.Handle(l.transport, l.tellTerm)
	heartbeatMethod.Handle(l.transport, l.hear)
	enrolMethod.Handle(l.transport, l.enrol)
	joinMethod.Handle(l.transport, func(ctx context.Context, _ catalog.NodeID, newcomer *catalog.Member) (*welcome, error) {
		return CallMaster(ctx, l, enrolMethod, newcomer)
	})
	contactsMethod.Handle(l.transport, func(context.Context, catalog.NodeID, *rpc.Nothing) (*[]catalog.Contact, error) {
		return new(l.transport.Contacts()), nil
	})
	l.health.ask = OnNodes(l, "log.status", func(context.Context, rpc.Nothing) (Status, error) { return l.ownStatus(), nil })
	l.spawn(l.followElections)
	l.spawn(l.followReigns)
	l.spawn(l.sendHeartbeats)
	l.spawn(l.searchWhileLost)
	l.WhileMaster(l.callRoll)
	l.WhileMaster(l.keepServers)
}

func (l *Log) admit(id catalog.NodeID) error {
	if members := l.applier.members.Load(); id <= members.LastNode && members.Member(id) == nil {
		return fmt.Errorf("node %d was removed from the cluster; empty its data folder to join as a new node", id)
	}
	return nil
}

func (l *Log) listed(id catalog.NodeID) catalog.Contact {
	if member := l.applier.members.Load().Member(id); member != nil {
		return member.Contact
	}
	return catalog.Contact{}
}

var errNotYet = errors.New("the master has not given this node its vote yet")

// keepTrying repeats a step of a start while that fails for want of other nodes.
func (l *Log) keepTrying(ctx context.Context, what string, step func(context.Context) error) error {
	logAt := time.Now().Add(l.config.Timeout)
	for {
		err := step(ctx)
		passing := func(kind error) bool { return errors.Is(err, kind) }
		if passing(rpc.ErrRefused) || !slices.ContainsFunc([]error{rpc.ErrUnreachable, ErrNoMaster, ErrUnknownOutcome, errNotYet}, passing) {
			return err
		}
		if time.Now().After(logAt) {
			l.host.Logger.Warn(what, "reason", err)
			logAt = time.Now().Add(waitLogInterval)
		}
		if !pause(ctx, l.beat()/10, nil) {
			return fmt.Errorf("%s: %w (%w)", what, context.Cause(ctx), err)
		}
	}
}

// takeIdentity joins a cluster, or founds one.
func (l *Log) takeIdentity(ctx context.Context) error {
	self, through := &l.identity, l.config.Join
	used, err := logUsed(l.host.DB)
	if err != nil {
		return err
	}
	if through == "" && !used && !l.config.FoundsAtOnce {
		// This may be the first node, with a wiped disk. Its cluster then soon calls for it.
		select {
		case through = <-l.transport.Sought():
			l.host.Logger.Warn("a cluster had a node at this address, so this one joins it", "through", through)
		case <-time.After(2 * l.config.Timeout):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if through == "" {
		self.Cluster, self.ID = 1+rand.Uint32N(math.MaxInt32), catalog.FirstNode
	} else if err := l.keepTrying(ctx, "joining through "+through, func(ctx context.Context) error { return l.join(ctx, through) }); err != nil {
		return err
	}
	if err := l.saveIdentity(*self); err != nil {
		return err
	}
	l.transport.SetIdentity(self.Identity)
	return nil
}

func (l *Log) join(ctx context.Context, through string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*l.patience(), fmt.Errorf("the node at %s %w", through, rpc.ErrUnreachable))
	defer cancel()
	self := &l.identity
	if through == self.ClusterAddr { // its own --join leads nowhere, but a member may call
		select {
		case through = <-l.transport.Sought():
		case <-ctx.Done():
			return errors.New("--join names this node itself: name a member, or leave it out to found a cluster")
		}
	}
	answer, err := joinMethod.CallAt(ctx, l.transport, through, new(self.member()))
	if err == nil {
		self.Cluster, self.ID, self.Others = answer.Cluster, answer.ID, answer.Contacts
		l.transport.Learn(answer.Contacts...)
	}
	return err
}

// enrol makes a node a member. One that had its address has lost its data, and is removed.
func (l *Log) enrol(ctx context.Context, _ catalog.NodeID, newcomer *catalog.Member) (*welcome, error) {
	t, err := l.currentTenure()
	if err != nil || len(l.members()) == 0 {
		return nil, ErrNotMaster
	}
	defer t.roll.changed.raise()
	for _, member := range l.members() {
		if member.ClusterAddr != newcomer.ClusterAddr || member.Token == newcomer.Token {
			continue
		}
		if _, err := termMethod.Call(ctx, l.transport, member.ID, &rpc.Nothing{}); err == nil {
			return nil, fmt.Errorf("%w: node %d is running with the address %s", rpc.ErrRefused, member.ID, member.ClusterAddr)
		}
		l.host.Logger.Warn("a new node replaces the one that had its address", "node", member.ID, "addr", member.ClusterAddr)
	}
	if err := l.host.ChangeMembers(l, &catalog.MemberChange{Action: catalog.AddMember, Member: *newcomer}); err != nil {
		return nil, err
	}
	for _, member := range l.members() {
		if member.Token == newcomer.Token {
			// The first node has no --join: after a move it can find the others only by these.
			return &welcome{Cluster: l.ClusterID(), ID: member.ID, Contacts: l.contacts()}, l.saveContacts()
		}
	}
	return nil, ErrNotMaster
}

func (l *Log) members() []*catalog.Member { return l.applier.members.Load().Members }

// contacts returns the latest of each member.
func (l *Log) contacts() (contacts []catalog.Contact) {
	for _, member := range l.members() {
		l.transport.Learn(member.Contact)
		contacts = append(contacts, l.transport.Contact(member.ID))
	}
	return contacts
}

// settleIn catches up, and has the log say where this node is. A follower also waits for its vote.
func (l *Log) settleIn(ctx context.Context) error {
	if refusal := l.reign.refusal.Load(); refusal != nil {
		return *refusal
	}
	if err := l.Confirm(ctx); err != nil {
		return err
	}
	if err := l.admit(l.Self()); err != nil {
		return err
	}
	change := &catalog.MemberChange{Action: catalog.MoveMember, Member: l.identity.member()}
	members := l.applier.members.Load()
	if members.Member(l.Self()) == nil {
		return fmt.Errorf("the log does not list node %d as a member: it is damaged, or was written by an incompatible version", l.Self())
	}
	if len(members.Members) == 0 {
		change.Action = catalog.AddMember
	}
	if members.Member(l.Self()).Contact != l.identity.Contact {
		if err := l.host.ChangeMembers(l, change); err != nil {
			return err
		}
	}
	l.health.caughtUp.Store(true)
	if err := l.Refresh(ctx); err != nil {
		return err
	}
	if members.Member(l.Self()).Frontend == catalog.Follower && !slices.Contains(l.voters(), l.Self()) {
		return errNotYet
	}
	return l.saveContacts()
}

// announce tells every node that this one knows of where it is, and learns where they know others to be. It fails
// only if some refuse, and none answers.
func (l *Log) announce(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, l.config.Timeout)
	defer cancel()
	results, asked := make(chan error), 0
	ask := func(call func() (*[]catalog.Contact, error)) {
		asked++
		go func() {
			contacts, err := call()
			if err == nil {
				l.transport.Learn(*contacts...)
			}
			results <- err
		}()
	}
	for _, contact := range l.transport.Contacts() {
		if contact.ID != l.Self() && l.admit(contact.ID) == nil {
			ask(func() (*[]catalog.Contact, error) {
				return contactsMethod.Call(ctx, l.transport, contact.ID, &rpc.Nothing{})
			})
		}
	}
	if through := l.config.Join; through != "" && through != l.config.ClusterAddr {
		ask(func() (*[]catalog.Contact, error) {
			return contactsMethod.CallAt(ctx, l.transport, through, &rpc.Nothing{})
		})
	}
	var refusal error
	answered := false
	for range asked {
		if err := <-results; errors.Is(err, rpc.ErrRefused) {
			refusal = err
		} else if err == nil {
			answered = true
		}
	}
	if answered {
		return nil
	}
	return refusal
}

// searchWhileLost announces this node for as long as it has no master, which may be for having moved.
func (l *Log) searchWhileLost() {
	for pause(l.ctx, l.beat(), nil) {
		if time.Since(*l.reign.heardAt.Load()) < l.config.Timeout {
			continue
		}
		if err := l.announce(l.ctx); err == nil {
			l.reign.refusal.Store(nil)
		} else if l.reign.refusal.Swap(&err) == nil {
			l.host.Logger.Error("the other nodes refuse this one", "reason", err)
		}
	}
}
