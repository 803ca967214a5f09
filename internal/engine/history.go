package engine

import (
	"cmp"
	"time"

	"tidemark/internal/exec"
	"tidemark/internal/system"
	"tidemark/internal/vector"
)

func (s *Session) runFrom(began time.Time, database string) system.Run {
	return system.Run{Client: system.Client{Principal: s.principal, Host: s.host, Database: database}, Began: began}
}

// recordStatement adds the one that has just ended to the history.
func (s *Session) recordStatement(result Result, err error) {
	query := system.Query{
		Run: s.runFrom(s.now, s.database), ConnectionID: s.connectionID, Text: s.text,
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

func (s *Session) recordLoad(request *LoadRequest, began time.Time, result *LoadResult, err error) {
	entry := system.Load{
		Run: s.runFrom(began, cmp.Or(request.Database, s.database)), Table: request.Table, Label: request.Label, TxnID: result.TxnID,
		TwoPhase: request.TwoPhase, RejectedRows: result.Rejected, UnselectedRows: result.Unselected,
	}
	if entry.Took = time.Since(began); err == nil {
		entry.LoadedRows = result.Loaded
	}
	s.engine.server.History.AddLoad(&entry, err)
}
