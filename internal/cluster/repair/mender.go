package repair

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
)

const (
	// maxCopies is how many replicas a node mends at once.
	maxCopies = 4
	// A round follows the last after no less than leastGap, so that its steps share an entry of the log. It comes after
	// mostGap at the latest, since nothing announces damage.
	leastGap, mostGap = 10 * time.Millisecond, 500 * time.Millisecond
	// The wait after a failed copy doubles from firstBackoff to lastBackoff.
	firstBackoff, lastBackoff = 100 * time.Millisecond, 30 * time.Second
)

// mender looks after the replicas of one node.
type mender struct {
	*Service
	// cases has the replicas that are not well.
	cases   map[catalog.ID]*treatment
	running int
	ended   chan outcome
}

// treatment is how far the mending of a replica has got.
type treatment struct {
	running bool
	// sound is set once its files have been copied or tested.
	sound     bool
	failures  int
	notBefore time.Time
}

type outcome struct {
	tablet catalog.ID
	err    error
}

func newMender(s *Service) *mender {
	return &mender{Service: s, cases: map[catalog.ID]*treatment{}, ended: make(chan outcome, maxCopies)}
}

func (m *mender) run(ctx context.Context) {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	for rest(ctx, leastGap) {
		m.attempt(func() error { return m.round(ctx, &jobs) })
		select {
		case o := <-m.ended:
			m.note(o)
		case <-m.store.Troubles():
		case <-time.After(mostGap):
		case <-ctx.Done():
		}
		for len(m.ended) > 0 {
			m.note(<-m.ended)
		}
	}
}

func (m *mender) note(o outcome) {
	t := m.cases[o.tablet]
	m.running--
	if t.running, t.sound = false, o.err == nil; o.err == nil {
		t.failures = 0
		return
	}
	t.notBefore = time.Now().Add(min(firstBackoff<<min(t.failures, 16), lastBackoff))
	t.failures++
}

func (m *mender) round(ctx context.Context, jobs *sync.WaitGroup) error {
	placement := m.store.Catalog().Placement
	var change catalog.PlacementChange
	var due []storage.Health
	cases := map[catalog.ID]*treatment{}
	for id, t := range m.cases {
		if t.running {
			cases[id] = t
		}
	}
	for _, h := range m.store.Ailing() {
		t := cmp.Or(m.cases[h.Tablet], new(treatment))
		replica, placed := placement.Tablet(h.Tablet).On(m.log.Self())
		if cases[h.Tablet] = t; t.running || !placed {
			continue
		}
		step := catalog.ReplicaStep{Tablet: h.Tablet, Node: m.log.Self(), Through: h.Through}
		// A copy stops the replica, so the log must first have stopped counting on it.
		switch counted, well := replica.State == catalog.Complete, !h.Lacking && !h.Damaged; {
		case counted && h.Lacking:
			step.Kind = catalog.MarkBehind
		case counted && h.Damaged && len(m.sources(placement, h.Tablet)) > 0:
			step.Kind, t.sound = catalog.MarkDamaged, false
		case counted:
		case well && (t.sound || replica.State != catalog.Damaged):
			step.Kind = catalog.MarkComplete
		case time.Now().After(t.notBefore):
			due = append(due, h)
		}
		if step.Kind != 0 {
			change.Steps = append(change.Steps, step)
		}
	}
	m.cases = cases
	m.begin(ctx, jobs, placement, due)
	if change.Empty() {
		return nil
	}
	return m.node.ChangePlacement(&change)
}

// begin starts on the tablets that have the fewest complete replicas to spare.
func (m *mender) begin(ctx context.Context, jobs *sync.WaitGroup, placement *catalog.Placement, due []storage.Health) {
	spare := func(h storage.Health) int { return placement.Tablet(h.Tablet).Complete() - placement.Quorum(h.Tablet) }
	slices.SortFunc(due, func(a, b storage.Health) int {
		return cmp.Or(catalog.FalseFirst(m.urged.has(b.Tablet), m.urged.has(a.Tablet)), cmp.Compare(spare(a), spare(b)), cmp.Compare(a.Tablet, b.Tablet))
	})
	for _, h := range due {
		if m.running == maxCopies {
			return
		}
		t, sources := m.cases[h.Tablet], m.sources(placement, h.Tablet)
		if len(sources) == 0 && (h.Lacking || h.Damaged) {
			continue
		}
		var from catalog.NodeID
		if len(sources) > 0 { // tablets spread over their sources, and each failure tries the next
			from = sources[(int(h.Tablet)+t.failures)%len(sources)]
		}
		replica, _ := placement.Tablet(h.Tablet).On(m.log.Self())
		t.running = true
		m.running++
		jobs.Go(func() { m.ended <- outcome{tablet: h.Tablet, err: m.mend(ctx, h, replica.State, from)} })
	}
}

// sources lists the other nodes that are up and have a complete replica of a tablet.
func (m *mender) sources(placement *catalog.Placement, tablet catalog.ID) []catalog.NodeID {
	return slices.DeleteFunc(placement.Readable(tablet), func(node catalog.NodeID) bool { return node == m.log.Self() || !m.log.Alive(node) })
}

func (m *mender) mend(ctx context.Context, h storage.Health, state catalog.ReplicaState, from catalog.NodeID) (err error) {
	defer sqlerr.Recover(&err)
	// A restart forgets which file was damaged, and a copy keeps all that are not known to be.
	if state == catalog.Damaged {
		if err := m.store.Verify(ctx, h.Tablet); !h.Lacking && !h.Damaged {
			return err
		}
	}
	began := time.Now()
	bytes, err := m.copyFrom(ctx, from, h.Tablet)
	if err == nil {
		m.logger.Info("a replica was copied", "tablet", h.Tablet, "from", from, "bytes", bytes, "time", time.Since(began))
	} else if ctx.Err() == nil {
		m.logger.Warn("a replica was not copied, and will be tried again", "tablet", h.Tablet, "from", from, "error", err)
	}
	return err
}
