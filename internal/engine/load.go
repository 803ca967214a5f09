package engine

import (
	"cmp"
	"context"
	"io"
	"time"

	"tidemark/internal/format/csv"
	"tidemark/internal/load"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// LoadRequest describes a Stream Load by a client that has been authenticated.
type LoadRequest struct {
	User, Host      string
	Database, Table string
	Partitions      []string // nil: all
	Label           string
	Zone            *time.Location // nil: that of a new session
	Format          csv.Format
	Rules           load.Rules
}

// LoadResult says how far a load got, and where its time went.
type LoadResult struct {
	TxnID int64 // 0 if no transaction began
	load.Counts
	BeginTime, CommitTime time.Duration
}

// StreamLoad writes all rows of body in one transaction, or none. It takes the label before it
// reads, and fails with a *txn.LabelError if another write has it.
func (e *Engine) StreamLoad(ctx context.Context, request *LoadRequest, body io.Reader) (result LoadResult, err error) {
	defer sqlerr.Recover(&err)
	s := e.NewSession(request.User, request.Host)
	s.database, s.settings.zone = request.Database, cmp.Or(request.Zone, s.settings.zone)
	s.settings.zeroIsID = true // a load copies rows that exist elsewhere
	database, table, err := s.resolveTable(e.node.Catalog(), sql.TableName{Name: request.Table})
	if err != nil {
		return result, err
	}
	tx, writer, err := s.beginWrite(ctx, database, table, request.Partitions, request.Label)
	if err != nil {
		return result, err
	}
	defer tx.Abort()
	result.TxnID, result.BeginTime = int64(tx.ID), time.Since(s.now)

	account := e.budget.NewAccount()
	defer account.Close()
	stream := load.Stream{
		Env: s.planEnv(nil), Table: table, Rules: request.Rules, Format: request.Format,
		Writer: writer, Account: account, Workers: e.workers,
	}
	if result.Counts, err = stream.Run(ctx, body); err != nil {
		return result, err
	}
	start := time.Now()
	_, err = tx.Commit(ctx)
	result.CommitTime = time.Since(start)
	return result, err
}
