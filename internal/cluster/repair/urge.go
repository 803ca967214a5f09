package repair

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
)

const urgeMethod = rpc.Method[urging, rpc.Nothing]("repair.urge")

// urgencyLasts is for how long tablets stay at the front.
const urgencyLasts = 4 * time.Hour

type urging struct {
	Tablets []catalog.ID
	Cancel  bool
}

// urgedTablets has when each stops being so. Every node is told, since each orders its own copies and may become the master.
type urgedTablets struct {
	mu    sync.Mutex
	until map[catalog.ID]time.Time
}

func (u *urgedTablets) has(id catalog.ID) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	until, urged := u.until[id]
	return urged && time.Now().Before(until)
}

func (u *urgedTablets) all() map[catalog.ID]bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	now, urged := time.Now(), make(map[catalog.ID]bool, len(u.until))
	maps.DeleteFunc(u.until, func(_ catalog.ID, until time.Time) bool { return until.Before(now) })
	for id := range u.until {
		urged[id] = true
	}
	return urged
}

// Urge has some tablets repaired first, and without waiting for a back end that is down. Cancel undoes that.
func (s *Service) Urge(ctx context.Context, tablets []catalog.ID, cancel bool) error {
	var telling errgroup.Group
	for _, member := range s.store.Catalog().Members {
		if s.log.Alive(member.ID) {
			telling.Go(func() error {
				_, err := urgeMethod.Call(ctx, s.log.Transport(), member.ID, &urging{Tablets: tablets, Cancel: cancel})
				return err
			})
		}
	}
	return telling.Wait()
}

func (s *Service) serveUrge(_ context.Context, _ catalog.NodeID, request *urging) (*rpc.Nothing, error) {
	u := &s.urged
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.until == nil {
		u.until = map[catalog.ID]time.Time{}
	}
	for _, id := range request.Tablets {
		if u.until[id] = time.Now().Add(urgencyLasts); request.Cancel {
			delete(u.until, id)
		}
	}
	return nil, nil
}
