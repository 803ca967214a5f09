package rpc

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tidemark/internal/sqlerr"
)

var (
	// ErrUnreachable says that a node did not answer. It may have done what it was asked.
	ErrUnreachable = errors.New("cannot be reached")
	// ErrRefused says that two nodes will not talk to each other, however often they try.
	ErrRefused = errors.New("refused")
)

var sentinels = []error{ErrUnreachable, ErrRefused, context.Canceled, context.DeadlineExceeded}

// Sentinels makes errors.Is find the errors, by their text, in what a handler on another node returns. Call it
// only while packages are initialized.
func Sentinels(errs ...error) { sentinels = append(sentinels, errs...) }

// failure is a handler's error on its way to the caller.
type failure struct {
	Text      string
	Code      sqlerr.Code
	Sentinels []string
}

func failureOf(err error) *failure {
	f := &failure{Text: err.Error(), Code: sqlerr.CodeOf(err)}
	for _, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			f.Sentinels = append(f.Sentinels, sentinel.Error())
		}
	}
	return f
}

func (f *failure) Error() string { return f.Text }

func (f *failure) Is(target error) bool { return slices.Contains(f.Sentinels, target.Error()) }

func unreachable(node fmt.Stringer, cause error) error {
	if errors.Is(cause, ErrRefused) { // which names the node, and has reached it
		return &failure{Text: cause.Error(), Sentinels: []string{ErrRefused.Error(), ErrUnreachable.Error()}}
	}
	return fmt.Errorf("%s %w: %w", node, ErrUnreachable, cause)
}
