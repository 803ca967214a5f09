package http

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"

	"tidemark/internal/engine"
	"tidemark/internal/memory"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

const (
	defaultResultRows = 1000
	maxResultRows     = 100_000
	maxResultBytes    = 16 << 20
)

type queryRequest struct {
	Statement string `json:"stmt"`
	Limit     int    `json:"limit"`
	Waits     bool   `json:"is_sync"`
}

type queryReply struct {
	Type    string          `json:"type"`
	Columns []resultColumn  `json:"meta,omitempty"`
	Rows    json.RawMessage `json:"data,omitempty"`
}

type resultColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// query runs one statement in a session of its own, which is listed and can be killed like a connection.
func (h *handler) query(session *engine.Session, r *http.Request) (*queryReply, error) {
	request := queryRequest{Limit: defaultResultRows, Waits: true}
	switch err := decodeBody(r, &request); {
	case err != nil:
		return nil, err
	case request.Statement == "":
		return nil, badRequestError{errors.New("the body has no stmt")}
	case request.Limit < 1 || request.Limit > maxResultRows:
		return nil, badRequestError{fmt.Errorf("limit must be from 1 to %d", maxResultRows)}
	case !request.Waits:
		return nil, badRequestError{errors.New("is_sync must be true")}
	}
	if err := checkCatalog(r); err != nil {
		return nil, err
	}
	if err := session.Use(r.PathValue("db")); err != nil {
		return nil, err
	}
	statements, err := session.Parse(request.Statement)
	if err != nil {
		return nil, err
	} else if len(statements) != 1 {
		return nil, badRequestError{fmt.Errorf("stmt must be one statement, and is %d", len(statements))}
	}

	ctx, kill := context.WithCancel(r.Context())
	defer kill()
	session.Attach(h.engine.NewConnectionID(), kill)
	result := jsonSink{room: request.Limit, account: h.engine.NewAccount()}
	defer result.account.Close()
	switch _, err := session.Execute(ctx, statements[0], &result); {
	case err != nil && !errors.Is(err, errEnoughRows):
		return nil, err
	case session.InTransaction():
		return nil, errors.New("a transaction cannot outlast its request; use a MySQL connection")
	case result.columns == nil:
		return &queryReply{Type: "exec_status"}, nil
	}
	reply := &queryReply{Type: "result_set", Rows: append(result.text, ']')}
	for _, column := range result.columns {
		reply.Columns = append(reply.Columns, resultColumn{Name: column.Name, Type: typeName(column.Type)})
	}
	return reply, nil
}

var errEnoughRows = errors.New("the result has reached its limit")

// jsonSink gathers a result as an array of arrays, short of its last bracket.
type jsonSink struct {
	account *memory.Account
	columns []engine.Column
	// room is how many more rows are wanted.
	room    int
	text    []byte
	charged int
}

func (s *jsonSink) Columns(columns []engine.Column) error {
	s.columns, s.text = columns, []byte{'['}
	return nil
}

func (s *jsonSink) Rows(batch *vector.Batch) error {
	rows := batch.LiveRows(nil)
	for _, row := range rows[:min(len(rows), s.room)] {
		if len(s.text) > 1 {
			s.text = append(s.text, ',')
		}
		separator := byte('[')
		for i := range s.columns {
			s.text, separator = append(s.text, separator), ','
			if err := s.add(s.columns[i].Type, batch.Columns[i].Value(int(row))); err != nil {
				return err
			}
		}
		s.text, s.room = append(s.text, ']'), s.room-1
	}
	if s.room == 0 {
		return errEnoughRows
	}
	return nil
}

var errResultTooLarge = fmt.Errorf("the result is larger than the limit of %d MiB; lower limit, or use a MySQL connection", maxResultBytes>>20)

func (s *jsonSink) add(t types.Type, value types.Value) error {
	switch {
	case len(s.text)+len(value.Bytes) > maxResultBytes:
		return errResultTooLarge
	case value.Null || t.Kind.IsSketch():
		s.text = append(s.text, "null"...)
	case !t.Kind.IsScalar():
		if s.text = append(s.text, asJSON(t, value)...); len(s.text) > maxResultBytes {
			return errResultTooLarge
		}
	case t.Kind == types.Boolean:
		s.text = fmt.Append(s.text, !value.Int.IsZero())
	case t.Kind.IsNumeric() && !math.IsInf(value.Float, 0) && !math.IsNaN(value.Float):
		s.text = types.AppendText(s.text, t, value)
	default:
		quoted, err := json.Marshal(string(types.AppendText(nil, t, value)))
		if err != nil {
			return err
		}
		if s.text = append(s.text, quoted...); len(s.text) > maxResultBytes {
			return errResultTooLarge
		}
	}
	grown := cap(s.text) - s.charged
	if s.charged = cap(s.text); grown == 0 {
		return nil
	}
	return s.account.Grow(int64(grown))
}

// asJSON returns a nested value or a document as JSON text.
func asJSON(t types.Type, value types.Value) []byte {
	if t.Kind.IsDocument() {
		return types.AppendText(nil, t, value)
	}
	return bytes.ToValidUTF8(types.AppendNestedJSON(nil, t, []byte(value.Bytes)), []byte("\uFFFD"))
}
