// Package repair keeps the replicas of a cluster complete, and where they belong.
//
// The master decides only which node has which replica. Each back end sees to its own: it tells the log of those that
// have stopped, copies them from other nodes, and tells the log again once they have every commit. All of that is
// decided anew from the catalog in each round, so no failure leaves anything to clear up.
package repair

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/cluster/consensus"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
	"tidemark/internal/storage/wire"
	"tidemark/internal/txn"
)

const surveyMethod = rpc.Method[storage.Survey, storage.Findings]("repair.survey")

func init() { rpc.Sentinels(storage.ErrBehind, wire.ErrCorrupt) }

// Service is one node's part in the repairs. On a lone node it has nothing to do in the background.
type Service struct {
	node   *txn.Node
	log    *consensus.Log
	store  *storage.Store
	logger *slog.Logger
	urged  urgedTablets
	stop   func()
}

// Start serves other nodes until the node closes, and works until Stop.
func Start(node *txn.Node, logger *slog.Logger) *Service {
	s := &Service{node: node, log: node.Log(), store: node.Store(), logger: logger, stop: func() {}}
	if !s.log.Clustered() {
		return s
	}
	transport := s.log.Transport()
	copyMethod.Handle(transport, s.serveCopy)
	compareMethod.Handle(transport, s.serveComparison)
	urgeMethod.Handle(transport, s.serveUrge)
	surveyMethod.Handle(transport, s.serveSurvey)
	s.store.SurveyBy(s.survey)

	ctx, cancel := context.WithCancel(context.Background())
	var mending sync.WaitGroup
	mending.Go(func() { newMender(s).run(ctx) })
	stopDirecting := s.log.WhileMaster(func(ctx context.Context, _ uint64) { newDirector(s).run(ctx) })
	s.stop = func() {
		cancel()
		stopDirecting()
		mending.Wait()
	}
	return s
}

// Stop ends the work in the background, and waits for it.
func (s *Service) Stop() { s.stop() }

func (s *Service) survey(ctx context.Context, node catalog.NodeID, survey *storage.Survey) (*storage.Findings, error) {
	return surveyMethod.Call(ctx, s.log.Transport(), node, survey)
}

func (s *Service) serveSurvey(_ context.Context, _ catalog.NodeID, survey *storage.Survey) (*storage.Findings, error) {
	return s.store.Answer(survey), nil
}

// attempt runs a round of work that will be done again.
func (s *Service) attempt(round func() error) {
	err := func() (err error) {
		defer sqlerr.Recover(&err)
		return round()
	}()
	if err != nil {
		s.logger.Debug("the upkeep of replicas will be tried again", "error", err)
	}
}

// rest reports false if ctx ends before the time is up.
func rest(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
