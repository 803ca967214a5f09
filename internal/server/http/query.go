package http

import (
	"bytes"
	"cmp"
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
	// Truncated says that rows past the limit are left out.
	Truncated bool `json:"truncated,omitempty"`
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
	case !request.Waits:
		return nil, badRequestError{errors.New("is_sync must be true")}
	}
	if err := cmp.Or(checkLimit(request.Limit), checkCatalog(r)); err != nil {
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
	result := jsonSink{room: request.Limit + 1, account: h.engine.NewAccount()}
	defer result.account.Close()
	switch _, err := session.Execute(ctx, statements[0], &result); {
	case err != nil && !errors.Is(err, errEnoughRows):
		return nil, err
	case session.InTransaction():
		return nil, errors.New("a transaction cannot outlast its request; use a MySQL connection")
	case result.columns == nil:
		return &queryReply{Type: "exec_status"}, nil
	}
	truncated := result.room == 0
	if truncated {
		result.text = result.text[:result.latestRow]
	}
	reply := &queryReply{Type: "result_set", Rows: append(result.text, ']'), Truncated: truncated}
	for _, column := range result.columns {
		reply.Columns = append(reply.Columns, resultColumn{Name: column.Name, Type: typeName(column.Type)})
	}
	return reply, nil
}

func checkLimit(rows int) error {
	if rows < 1 || rows > maxResultRows {
		return badRequestError{fmt.Errorf("limit must be from 1 to %d", maxResultRows)}
	}
	return nil
}

var errEnoughRows = errors.New("the result has reached its limit")

// jsonSink gathers a result as an array of arrays, short of its last bracket.
type jsonSink struct {
	account *memory.Account
	columns []engine.Column
	// room is how many more rows are wanted.
	room int
	// asText makes a string of every value but NULL.
	asText bool
	text   []byte
	// latestRow is the length that text had before its last row, whole or not.
	latestRow int
	// earlier is the bytes of the request's results before this one, which count toward the limit.
	earlier int
	charged int
}

// restart readies the sink for another result of the same request.
func (s *jsonSink) restart(room int) {
	s.earlier += len(s.text)
	s.columns, s.text, s.room = nil, nil, room
}

func (s *jsonSink) overflows(more int) bool { return s.earlier+len(s.text)+more > maxResultBytes }

func (s *jsonSink) Columns(columns []engine.Column) error {
	s.columns, s.text = columns, []byte{'['}
	return nil
}

func (s *jsonSink) Rows(batch *vector.Batch) error {
	rows := batch.LiveRows(nil)
	for _, row := range rows[:min(len(rows), s.room)] {
		if s.latestRow = len(s.text); len(s.text) > 1 {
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
	case s.overflows(len(value.Bytes)):
		return errResultTooLarge
	case value.Null || t.Kind.IsSketch():
		s.text = append(s.text, "null"...)
	case !s.asText && !t.Kind.IsScalar():
		s.text = append(s.text, asJSON(t, value)...)
	case !s.asText && t.Kind == types.Boolean:
		s.text = fmt.Append(s.text, !value.Int.IsZero())
	case !s.asText && t.Kind.IsNumeric() && !math.IsInf(value.Float, 0) && !math.IsNaN(value.Float):
		s.text = types.AppendText(s.text, t, value)
	default:
		quoted, err := json.Marshal(string(types.AppendText(nil, t, value)))
		if err != nil {
			return err
		}
		s.text = append(s.text, quoted...)
	}
	if s.overflows(0) {
		return errResultTooLarge
	}
	grown := s.earlier + cap(s.text) - s.charged
	if grown <= 0 {
		return nil
	}
	s.charged += grown
	return s.account.Grow(int64(grown))
}

// asJSON returns a nested value or a document as JSON text.
func asJSON(t types.Type, value types.Value) []byte {
	if t.Kind.IsDocument() {
		return types.AppendText(nil, t, value)
	}
	return bytes.ToValidUTF8(types.AppendNestedJSON(nil, t, []byte(value.Bytes)), []byte("\uFFFD"))
}
