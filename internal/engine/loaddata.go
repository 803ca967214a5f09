package engine

import (
	"context"
	"errors"
	"fmt"

	"tidemark/internal/load"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/system"
)

// FileSink is the Sink of a client that can send its own files.
type FileSink interface {
	Sink
	// File returns a file as a stream, of which the statement may leave some or all unread.
	File(name string) load.Source
}

// loadProperties are those of LOAD DATA. The last is a hint that has no effect.
var loadProperties = []string{
	"max_filter_ratio", "strict_mode", "timezone", "timeout", "enclose", "escape", "trim_double_quotes", "exec_mem_limit",
}

func (s *Session) loadData(ctx context.Context, statement *sql.LoadData, sink Sink) (Result, error) {
	client, sendsFiles := sink.(FileSink)
	if !sendsFiles {
		return Result{}, sqlerr.New(sqlerr.NoLocalFiles,
			"LOAD DATA LOCAL needs a client that allows it (mysql --local-infile), and cannot be a prepared statement")
	}
	request := &LoadRequest{Database: statement.Table.Database, Table: statement.Table.Name, Options: load.NewOptions()}
	if err := setLoadData(&request.Options, statement); err != nil {
		return Result{}, err
	}
	result, err := s.load(ctx, request, client.File(statement.File))
	err = s.recordLoad(request, &result, err)
	if result.Rejected > 0 {
		s.warnings = append(s.warnings, system.Warning{Code: sqlerr.BadValue, Message: fmt.Sprintf("rejected rows: %d, listed on the HTTP port at %s%s; the first is at %s",
			result.Rejected, ErrorLogPath, result.ErrorLog, result.FirstReject)})
	}
	if err != nil {
		return Result{}, err
	}
	if lost := result.Lost; lost != nil && *lost > 0 {
		s.warnings = append(s.warnings, system.Warning{Code: sqlerr.General, Message: fmt.Sprintf("rows that lost to another of their key: %d", *lost)})
	}
	return Result{AffectedRows: result.Loaded}, nil
}

func setLoadData(options *load.Options, statement *sql.LoadData) error {
	options.Partitions, options.Rules.Columns, options.CSV.SkipLines = statement.Partitions, statement.Columns, statement.IgnoredLines
	options.CSV.Dialect.Enclose = statement.Enclose
	_, badSeparator := options.Set("column_separator", statement.Separator)
	_, badLineEnd := options.Set("line_delimiter", statement.LineEnd)
	if err := errors.Join(badSeparator, badLineEnd); err != nil {
		return fmt.Errorf("TERMINATED BY: %w", err)
	}
	given := map[string]bool{"enclose": statement.Enclose != ""}
	for _, property := range statement.Properties {
		which, err := load.OneOf(property.Key, loadProperties...)
		if err != nil {
			return fmt.Errorf("the property %w", err)
		}
		name := loadProperties[which]
		if given[name] {
			return fmt.Errorf("property '%s' is given twice", name)
		}
		given[name] = true
		if _, err := options.Set(name, property.Value); err != nil {
			return fmt.Errorf("property '%s': %w", name, err)
		}
	}
	return nil
}

// checkGroupCommit has nothing to switch: every INSERT shares its sync with the commits beside it, and
// is visible when it is answered, which is all that either mode promises.
func checkGroupCommit(_ *settings, mode string) (string, error) {
	which, err := load.OneOf(mode, GroupCommitModes...)
	return GroupCommitModes[which], err
}
