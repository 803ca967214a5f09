package engine

import (
	"cmp"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/exec"
	"tidemark/internal/load"
	"tidemark/internal/system"
	"tidemark/internal/vector"
)

func (s *Session) client(database string) system.Client {
	return system.Client{Principal: s.principal, Host: s.host, Database: database}
}

// recordStatement adds the one that has just ended to the history.
func (s *Session) recordStatement(result Result, err error) {
	query := system.Query{
		Run: system.Run{Client: s.client(s.database), Began: s.now}, ConnectionID: s.connectionID, Text: s.text,
		ReturnedRows: s.returnedRows.Load(), AffectedRows: result.AffectedRows,
	}
	query.Took = s.process.since.Sub(s.now) // only this goroutine writes it
	s.engine.server.History.AddQuery(s.historyWriter, &query, err, query.Took >= s.settings.slowTime)
	if query.ReturnedRows != 0 {
		s.returnedRows.Store(0)
	}
}

// counted adds the rows that an output gets to those that the statement has returned.
func (s *Session) counted(output exec.Output) exec.Output {
	return func(inTurn func(func() error) error) func(*vector.Batch) error {
		emit := output(inTurn)
		return func(batch *vector.Batch) error {
			s.returnedRows.Add(int64(batch.Count()))
			return emit(batch)
		}
	}
}

// recordLoad adds the one that has just ended to the history, and returns its error as the user may see it.
func (s *Session) recordLoad(request *LoadRequest, result *LoadResult, err error) error {
	err = s.withoutHint(err)
	s.engine.server.History.AddLoad(&system.Load{
		Run:   system.RunSince(s.now, s.client(cmp.Or(request.Database, s.database))),
		Table: request.Table, Label: request.Label, TxnID: result.TxnID, TwoPhase: request.TwoPhase, Counts: result.Counts, ErrorLog: result.ErrorLog,
	}, err)
	return err
}

func (e *Engine) recordBatch(job *catalog.Job, began time.Time, counts load.Counts, err error) {
	owner := system.Client{Principal: job.Owner, Host: job.Host, Database: job.Database}
	e.server.History.AddLoad(&system.Load{Run: system.RunSince(began, owner), Table: job.Table, Job: job.Name, Counts: counts}, err)
}
