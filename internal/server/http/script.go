package http

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"tidemark/internal/engine"
	"tidemark/internal/sql"
)

const maxScriptStatements = 100

type scriptRequest struct {
	Text     string `json:"sql"`
	Database string `json:"database"`
	Limit    int    `json:"limit"`
	// Values, unless nil, makes the text one prepared statement, with these for its question marks.
	Values []string `json:"values"`
}

type scriptReply struct {
	// Results has those of the statements that succeeded.
	Results []scriptResult `json:"results"`
	// Error is that of the statement after them, or of a text that does not parse.
	Error    string `json:"error,omitempty"`
	Database string `json:"database"`
}

type scriptResult struct {
	Columns      []scriptColumn  `json:"columns,omitempty"`
	Rows         json.RawMessage `json:"rows,omitempty"`
	Truncated    bool            `json:"truncated,omitempty"`
	AffectedRows int64           `json:"affected_rows,string"`
	Warnings     []string        `json:"warnings,omitempty"`
	Milliseconds float64         `json:"milliseconds"`
}

type scriptColumn struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Numeric bool   `json:"numeric"`
}

// step runs one statement of a script.
type step func(context.Context, engine.Sink) (engine.Result, error)

// script runs statements in one session until one fails. Every value of its results is a string or null, since a browser
// would round a JSON number.
func (h *handler) script(session *engine.Session, r *http.Request) (*scriptReply, error) {
	request := scriptRequest{Limit: defaultResultRows}
	if err := decodeBody(r, &request); err != nil {
		return nil, err
	}
	if err := checkLimit(request.Limit); err != nil {
		return nil, err
	}
	if request.Database != "" {
		if err := session.Use(request.Database); err != nil {
			return nil, err
		}
	}
	ctx, kill := context.WithCancel(r.Context())
	defer kill()
	session.Attach(h.engine.NewConnectionID(), kill)
	sink := jsonSink{account: h.engine.NewAccount(), asText: true}
	defer sink.account.Close()

	reply := &scriptReply{Results: []scriptResult{}}
	if err := reply.run(ctx, session, &request, &sink); err != nil {
		reply.Error = err.Error()
	}
	reply.Database = session.Database()
	return reply, nil
}

func (reply *scriptReply) run(ctx context.Context, session *engine.Session, request *scriptRequest, sink *jsonSink) error {
	steps, err := request.steps(session)
	if err != nil {
		return err
	}
	for _, run := range steps {
		if err := ctx.Err(); err != nil {
			return err
		}
		// One more row than is wanted tells a result that is cut from one that just fits.
		sink.restart(request.Limit + 1)
		start := time.Now()
		outcome, err := run(ctx, sink)
		truncated := errors.Is(err, errEnoughRows) || errors.Is(err, errResultTooLarge)
		if err != nil && !truncated {
			return err
		}
		result := scriptResult{Truncated: truncated, AffectedRows: outcome.AffectedRows, Milliseconds: time.Since(start).Seconds() * 1e3}
		if truncated {
			sink.text = sink.text[:sink.latestRow]
		}
		if sink.columns != nil {
			result.Rows = append(bytes.Clone(sink.text), ']')
		}
		for _, column := range sink.columns {
			result.Columns = append(result.Columns, scriptColumn{Name: column.Name, Type: column.Type.String(), Numeric: column.Type.Kind.IsNumeric()})
		}
		for _, warning := range session.ListWarnings() {
			result.Warnings = append(result.Warnings, warning.Message)
		}
		reply.Results = append(reply.Results, result)
	}
	if session.InTransaction() {
		return errors.New("the transaction was rolled back, since it cannot outlast its request; send BEGIN and COMMIT together")
	}
	return nil
}

func (request *scriptRequest) steps(session *engine.Session) ([]step, error) {
	if request.Values != nil {
		return request.preparedStep(session)
	}
	statements, err := session.Parse(request.Text)
	if err != nil {
		return nil, err
	}
	if len(statements) > maxScriptStatements {
		return nil, fmt.Errorf("the text has %d statements, and the limit is %d; use tidemark sql", len(statements), maxScriptStatements)
	}
	steps := make([]step, len(statements))
	for i, statement := range statements {
		steps[i] = func(ctx context.Context, sink engine.Sink) (engine.Result, error) {
			return session.Execute(ctx, statement, sink)
		}
	}
	return steps, nil
}

func (request *scriptRequest) preparedStep(session *engine.Session) ([]step, error) {
	prepared, err := session.Prepare(request.Text)
	if err != nil {
		return nil, err
	}
	if prepared.Parameters() != len(request.Values) {
		return nil, fmt.Errorf("the statement has %d question marks, and there are %d values", prepared.Parameters(), len(request.Values))
	}
	values := make([]sql.Literal, len(request.Values))
	for i, text := range request.Values {
		values[i] = sql.Literal{Kind: sql.StringLiteral, Text: text, Parameter: true}
	}
	return []step{func(ctx context.Context, sink engine.Sink) (engine.Result, error) {
		return session.ExecutePrepared(ctx, prepared, values, sink)
	}}, nil
}
