// Package cold carries out storage policies. The master decides which rows are old enough, has one replica move them to
// the bucket and the others share that copy, and removes the objects that nothing needs.
package cold

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
	"tidemark/internal/txn"
)

// These count polls.
const (
	// quietPolls is how long a partition goes without a commit before it is cut, however short its policy's time.
	quietPolls = 3
	// cutPolls is the least time between the cuts of a partition that takes commits all the time.
	cutPolls = 60
	// retryPolls follows a failure, and recheckPolls a commit that may have deleted cold rows.
	retryPolls, recheckPolls = 10, 30
)

const (
	// cutsPerTTL is how many cuts a busy partition gets in its policy's time. Rows move that much later at worst.
	cutsPerTTL = 4
	// movesAtOnce is how many tablets move at a time.
	movesAtOnce = 4
)

// Config is what a Keeper stands on.
type Config struct {
	Node   *txn.Node
	Logger *slog.Logger
	Poll   time.Duration
	Now    func() time.Time
}

// Keeper serves the master on each node, and is run on the master.
type Keeper struct {
	Config
	replicas *replicas
}

// New starts to serve.
func New(config Config) *Keeper { return &Keeper{Config: config, replicas: serve(config.Node)} }

// cooling is a partition that has a policy.
type cooling struct {
	*catalog.Partition
	policy *catalog.StoragePolicy
	writes txn.Writes
}

// settlement is what a partition was like when its replicas were last brought in line.
type settlement struct {
	cut, written uint64
	placement    *catalog.Placement
	at           time.Time
	failed       bool
}

// duty is one term as the master.
type duty struct {
	*Keeper
	// settled is by first tablet.
	settled map[catalog.ID]settlement
	sweeper *sweeper
}

// Run returns once ctx has ended.
func (k *Keeper) Run(ctx context.Context) {
	d := duty{Keeper: k, sweeper: newSweeper(k)}
	for ctx.Err() == nil {
		if err := d.round(ctx); err != nil && ctx.Err() == nil {
			k.Logger.Warn("cold data could not be tended, and will be tried again", "error", err)
		}
		select {
		case <-time.After(k.Poll):
		case <-ctx.Done():
		}
	}
}

func (d *duty) round(ctx context.Context) (err error) {
	defer sqlerr.Recover(&err)
	if len(d.Node.Catalog().Remote.Resources) == 0 {
		return nil
	}
	partitions, now := d.partitions(), d.Now()
	if steps := d.cutSteps(partitions, now); len(steps) > 0 {
		if err := d.Node.Alter(ctx, catalog.Change{Action: catalog.StepCuts, Cuts: steps}); err != nil {
			return err
		}
	}
	return errors.Join(d.settleAll(ctx, partitions, now), d.sweeper.sweepIfDue(ctx))
}

func (d *duty) partitions() (all []cooling) {
	current := d.Node.Catalog()
	for _, database := range current.Databases {
		for _, table := range database.Tables {
			for _, partition := range table.Partitions {
				if policy := current.Remote.Policies[table.PolicyOf(partition)]; policy != nil && table.Rewrite == nil {
					all = append(all, cooling{Partition: partition, policy: policy, writes: d.Node.WritesTo(partition)})
				}
			}
		}
	}
	return all
}

// isCold reports whether rows that were written at a time belong in the bucket by now.
func isCold(policy *catalog.StoragePolicy, written, now time.Time) bool {
	if policy.At.IsZero() {
		return now.Sub(written) >= policy.TTL
	}
	return !now.Before(policy.At)
}

// cutSteps cuts behind new rows, and drops the cuts before the last that is cold.
func (d *duty) cutSteps(partitions []cooling, now time.Time) (steps []catalog.CutStep) {
	current := d.Node.Catalog()
	for _, p := range partitions {
		step := catalog.CutStep{First: p.Tablets[0], Last: p.Tablets[len(p.Tablets)-1]}
		var last catalog.Cut
		for i, cut := range current.CutsOf(step.First) {
			if last = cut; i > 0 && isCold(p.policy, cut.Written, now) {
				step.Passed = cut.Version
			}
		}
		settled := now.Sub(p.writes.Time) >= quietPolls*d.Poll && isCold(p.policy, p.writes.Time, now)
		overdue := now.Sub(last.Made) >= max(p.policy.TTL/cutsPerTTL, cutPolls*d.Poll) && !now.Before(p.policy.At)
		if p.writes.Count > 0 && p.writes.Version > last.Version && (settled || overdue) {
			step.Written = p.writes.Time
		}
		if step.Passed != 0 || !step.Written.IsZero() {
			steps = append(steps, step)
		}
	}
	return steps
}

// settleAll goes by each partition's first cut. So no replica has cold rows beyond a cut that stands.
func (d *duty) settleAll(ctx context.Context, partitions []cooling, now time.Time) (err error) {
	earlier, reachable := d.settled, map[string]bool{}
	d.settled = make(map[catalog.ID]settlement, len(earlier))
	for _, p := range partitions {
		current := d.Node.Catalog()
		cuts, resource := current.CutsOf(p.Tablets[0]), current.Remote.Resources[p.policy.Resource]
		if len(cuts) == 0 || resource == nil || !isCold(p.policy, cuts[0].Written, now) {
			continue
		}
		next := settlement{cut: cuts[0].Version, written: p.writes.Version, placement: current.Placement, at: time.Now()}
		if last := earlier[p.Tablets[0]]; !d.isDue(last, next) {
			d.settled[p.Tablets[0]] = last
			continue
		}
		var failure error
		if _, tried := reachable[resource.Name]; !tried { // which also keeps rows from being merged in vain
			failure = d.claim(ctx, resource)
			reachable[resource.Name] = failure == nil
		}
		if reachable[resource.Name] {
			failure = d.settlePartition(ctx, p.Partition, next.cut, resource)
		}
		next.failed, next.at = failure != nil || !reachable[resource.Name], time.Now()
		if d.settled[p.Tablets[0]] = next; !errors.Is(failure, storage.ErrNotNow) && !errors.Is(failure, storage.ErrTabletGone) {
			err = cmp.Or(err, failure)
		}
	}
	return err
}

func (d *duty) isDue(last, next settlement) bool {
	since := next.at.Sub(last.at)
	if last.failed {
		return since >= retryPolls*d.Poll
	}
	return last.cut != next.cut || (last.written != next.written || last.placement != next.placement) && since >= recheckPolls*d.Poll
}

func (d *duty) settlePartition(ctx context.Context, partition *catalog.Partition, cut uint64, resource *catalog.Resource) error {
	var group errgroup.Group
	group.SetLimit(movesAtOnce)
	for _, tablet := range partition.Tablets {
		group.Go(func() (err error) {
			defer sqlerr.Recover(&err)
			return d.settleTablet(ctx, request{Tablet: tablet, Cut: cut, Resource: resource.Name})
		})
	}
	return group.Wait()
}

// settleTablet has the replica whose cold rows reach furthest move the rest, and the others adopt them.
func (d *duty) settleTablet(ctx context.Context, r request) (err error) {
	type replica struct {
		node catalog.NodeID
		*storage.Coolness
	}
	var all []replica
	for _, node := range d.Node.Log().Holders(d.Node.Catalog(), r.Tablet) {
		if coolness, failure := d.replicas.inspect(ctx, node, &r); failure == nil {
			all = append(all, replica{node, coolness})
		} else {
			err = cmp.Or(err, failure)
		}
	}
	if len(all) == 0 {
		return cmp.Or(err, storage.ErrNotNow)
	}
	first := int(r.Tablet) % len(all) // spreads the work where all are level
	leader := slices.MaxFunc(slices.Concat(all[first:], all[:first]), func(a, b replica) int { return cmp.Compare(a.Through, b.Through) })
	if r.Leader = leader.node; leader.Due {
		d.sweeper.watch(r.Resource, r.Tablet)
		moved, err := d.replicas.move(ctx, leader.node, &r)
		if err != nil {
			return err
		}
		leader.Coolness = moved
	}
	for _, other := range all {
		if other.node != leader.node && (other.Due || other.Objects != leader.Objects) {
			_, failure := d.replicas.adopt(ctx, other.node, &r)
			err = cmp.Or(err, failure)
		}
	}
	return err
}
