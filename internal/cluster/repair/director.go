package repair

import (
	"context"
	"maps"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/balance"
	"tidemark/internal/storage"
)

const (
	// roundGap is the least rest between rounds. After a long one the rest is idleRatio times as long.
	roundGap  = 100 * time.Millisecond
	idleRatio = 4
	// replanAfter is how long a plan with nothing in it stands, while the placement stays the same. One that
	// took long stands replanRatio times as long as it took.
	replanAfter = 2 * time.Second
	replanRatio = 50
	// The sizes of tablets serve for sizesAge. A back end has sizesPatience to tell them.
	sizesAge, sizesPatience = time.Minute, 2 * time.Second
)

// director is the master's work for one term.
type director struct {
	*Service
	// downSince has when this master first found each back end down.
	downSince map[catalog.NodeID]time.Time
	// idle is a placement that is taken to leave nothing to do until idleUntil.
	idle      *catalog.Placement
	idleUntil time.Time

	sizes   map[catalog.ID]int64
	sizedAt time.Time
	// sizedFor is the newest back end when they were taken.
	sizedFor catalog.NodeID
}

func newDirector(s *Service) *director {
	return &director{Service: s, downSince: map[catalog.NodeID]time.Time{}}
}

func (d *director) run(ctx context.Context) {
	for gap := roundGap; rest(ctx, gap); {
		d.attempt(func() error {
			planning, err := d.round(ctx)
			gap = max(roundGap, idleRatio*planning)
			return err
		})
	}
}

func (d *director) round(ctx context.Context) (planning time.Duration, _ error) {
	c := d.store.Catalog()
	if c.Placement == nil || len(c.Placement.Backends) == 0 {
		return 0, nil
	}
	if change := d.followHeartbeats(c.Placement); !change.Empty() {
		return 0, d.node.ChangePlacement(change)
	}
	if c.Placement == d.idle && time.Now().Before(d.idleUntil) {
		return 0, nil
	}
	if err := d.dropEmptied(ctx, c.Placement); err != nil {
		return 0, err
	}
	d.measure(ctx, c.Placement)
	began := time.Now()
	change := balance.Plan(c.Placement, balance.Facts{Lost: d.lost(c), Urgent: d.urged.all(), Held: d.node.HeldTablets(), Bytes: d.sizes})
	if planning = time.Since(began); !change.Empty() {
		return planning, d.node.ChangePlacement(change)
	}
	d.idle, d.idleUntil = c.Placement, time.Now().Add(max(replanAfter, replanRatio*planning))
	return planning, nil
}

// followHeartbeats returns the change that tells which back ends are down.
func (d *director) followHeartbeats(placement *catalog.Placement) *catalog.PlacementChange {
	change := new(catalog.PlacementChange)
	for _, backend := range placement.Backends {
		alive := d.log.Alive(backend.ID)
		if alive {
			delete(d.downSince, backend.ID)
		} else if d.downSince[backend.ID].IsZero() {
			d.downSince[backend.ID] = time.Now()
		}
		if alive && backend.Down {
			change.Up = append(change.Up, backend.ID)
		} else if !alive && !backend.Down {
			change.Down = append(change.Down, backend.ID)
		}
	}
	return change
}

func (d *director) lost(c *catalog.Catalog) map[catalog.NodeID]bool {
	lost := map[catalog.NodeID]bool{}
	for node, since := range d.downSince {
		lost[node] = int64(time.Since(since).Seconds()) >= c.Setting(catalog.RepairDelay)
	}
	return lost
}

// dropEmptied ends the decommissioning of the back ends that have no replica left.
func (d *director) dropEmptied(ctx context.Context, placement *catalog.Placement) error {
	for _, backend := range placement.Backends {
		if !backend.Leaving || backend.Replicas > 0 || d.node.HoldsParked(backend.ID) {
			continue
		}
		drop := &catalog.MemberChange{Action: catalog.EndDecommission, IDs: []catalog.NodeID{backend.ID}}
		if err := d.node.Alter(ctx, catalog.Change{Action: catalog.ChangeMember, Member: drop}); err != nil {
			return err
		}
		d.logger.Info("a back end has been decommissioned", "node", backend.ID)
	}
	return nil
}

// measure asks one replica of each tablet for its size, if those that are known are old or a back end has come.
func (d *director) measure(ctx context.Context, placement *catalog.Placement) {
	newest := placement.Backends[len(placement.Backends)-1].ID
	if len(placement.Backends) == 1 || newest == d.sizedFor && time.Since(d.sizedAt) < sizesAge {
		return
	}
	shares := map[catalog.NodeID][]catalog.ID{}
	for id := range placement.Tablets() {
		if nodes := placement.Readable(id); len(nodes) > 0 && !placement.Backend(nodes[0]).Down {
			shares[nodes[0]] = append(shares[nodes[0]], id)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, sizesPatience)
	defer cancel()
	sizes := map[catalog.ID]int64{}
	maps.Copy(sizes, d.sizes)
	maps.DeleteFunc(sizes, func(id catalog.ID, _ int64) bool { return placement.Tablet(id).Rule == 0 })
	var mu sync.Mutex
	var asking sync.WaitGroup
	for node, tablets := range shares {
		asking.Go(func() {
			found, err := d.survey(ctx, node, &storage.Survey{Tablets: tablets, Each: true})
			mu.Lock()
			defer mu.Unlock()
			for i := 0; err == nil && i < len(tablets); i++ {
				sizes[tablets[i]] = found.Each[i].Bytes
			}
		})
	}
	asking.Wait()
	d.sizes, d.sizedAt, d.sizedFor = sizes, time.Now(), newest
}
