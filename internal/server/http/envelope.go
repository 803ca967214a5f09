package http

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"tidemark/internal/engine"
	"tidemark/internal/sqlerr"
)

const maxRequestBytes = 1 << 20

// envelope is the reply that clients of Doris expect of all but loads. Its HTTP status is always 200.
type envelope[Data any] struct {
	Message string `json:"msg"`
	Code    int    `json:"code"`
	Data    Data   `json:"data"`
	Count   int    `json:"count"`
}

// badRequestError is an error in the form of a request, and not in what it asks.
type badRequestError struct{ error }

func succeed[Data any](h *handler, w http.ResponseWriter, data Data) {
	body, err := json.Marshal(envelope[Data]{Message: "success", Data: data})
	h.write(w, body, err)
}

func (h *handler) refuse(w http.ResponseWriter, code int, message string, reason error) {
	body, err := json.Marshal(envelope[string]{Message: message, Code: code, Data: reason.Error()})
	h.write(w, body, err)
}

// enveloped makes an endpoint that needs a login.
func enveloped[Data any](h *handler, serve func(*engine.Session, *http.Request) (Data, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		session, err := h.login(w, r)
		if err != nil {
			h.refuse(w, http.StatusUnauthorized, "Unauthorized", err)
			return
		}
		defer session.Detach()
		data, err := recovering(serve, session, r)
		switch _, malformed := errors.AsType[badRequestError](err); {
		case malformed:
			h.refuse(w, http.StatusForbidden, "Bad Request", err)
		case err != nil:
			h.refuse(w, 1, "Error", err)
		default:
			succeed(h, w, data)
		}
	}
}

func recovering[Data any](serve func(*engine.Session, *http.Request) (Data, error), session *engine.Session, r *http.Request) (_ Data, err error) {
	defer sqlerr.Recover(&err)
	return serve(session, r)
}

// decodeBody reads a request's JSON into what into points at.
func decodeBody[Body any](r *http.Request, into *Body) error {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxRequestBytes+1))
	if len(body) > maxRequestBytes {
		return badRequestError{fmt.Errorf("the body is longer than the limit of %d bytes", maxRequestBytes)}
	}
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		return badRequestError{fmt.Errorf("the body: %w", err)}
	}
	return nil
}
