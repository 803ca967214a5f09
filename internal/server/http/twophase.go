package http

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"tidemark/internal/engine"
	"tidemark/internal/load"
	"tidemark/internal/txn"
	"tidemark/internal/types"
)

// detailPrefix starts the messages that connectors match.
const detailPrefix = "errCode = 2, detailMessage = "

// decisionReply must have exactly these two strings.
type decisionReply struct {
	Status  string `json:"status"`
	Message string `json:"msg"`
}

// secondPhase commits or aborts a transaction.
func (h *handler) secondPhase(w http.ResponseWriter, r *http.Request) {
	if message, err := h.decide(w, r); err != nil {
		h.send(w, decisionReply{Status: "Fail", Message: detailPrefix + err.Error()})
	} else {
		h.send(w, decisionReply{Status: "Success", Message: message})
	}
}

func (h *handler) decide(w http.ResponseWriter, r *http.Request) (message string, err error) {
	session, err := h.login(w, r)
	if err != nil {
		return "", err
	}
	defer session.Detach()
	operations := []string{"commit", "abort"}
	operation, err := load.OneOf(r.Header.Get("txn_operation"), operations...)
	if err != nil {
		return "", fmt.Errorf("header txn_operation: %w", err)
	}
	name, subject, err := transactionNamed(r)
	if err != nil {
		return "", err
	}
	// What is committed must be reported so, even if a damaged file keeps it from being read.
	if err := session.EndLoad(r.Context(), name, operation == 0); err != nil && !errors.Is(err, txn.ErrNotVisible) {
		return "", err
	}
	return subject + " " + operations[operation] + " successfully.", nil
}

// transactionNamed also returns how the reply refers to it. An id prevails over a label.
func transactionNamed(r *http.Request) (name engine.TransactionName, subject string, err error) {
	name.Database = r.PathValue("db")
	if id := r.Header.Get("txn_id"); id != "" {
		if name.ID, err = strconv.ParseUint(id, 10, 64); err != nil {
			return name, "", fmt.Errorf("header txn_id: %s is not a transaction id", types.Quote(id))
		}
		return name, fmt.Sprintf("transaction [%d]", name.ID), nil
	}
	if name.Label = r.Header.Get("label"); name.Label == "" {
		return name, "", errors.New("the request needs the header txn_id or label")
	}
	return name, "label [" + name.Label + "]", nil
}

func loadState(session *engine.Session, r *http.Request) (string, error) {
	label := r.URL.Query().Get("label")
	if label == "" {
		return "", badRequestError{errors.New("the request needs the parameter label")}
	}
	return session.LoadState(r.PathValue("db"), label)
}
