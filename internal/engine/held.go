package engine

import (
	"tidemark/internal/memory"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
	"tidemark/internal/sqlerr"
)

// metering has the memory of a long statement reserved while it is parsed, and returns how much that came to.
func (s *Session) metering(parse func(parse.Meter) error) (bytes int64, err error) {
	account := s.engine.budget.NewAccount()
	defer account.Close()
	err = parse(account.Hold)
	return account.Used(), err
}

// heldConstants is the memory of the constants that the running statement has bound.
type heldConstants struct {
	// budget is nil between statements, and account until one has large constants.
	budget  *memory.Budget
	account *memory.Account
}

func (h *heldConstants) begin(budget *memory.Budget) { h.budget = budget }

func (h *heldConstants) end() {
	if h.account != nil {
		h.account.Close()
	}
	*h = heldConstants{}
}

// HoldConstants counts them twice: for the plan, and for the vectors that workers make of them.
func (h *heldConstants) HoldConstants(bytes int) error {
	if h.budget == nil {
		return nil
	}
	if h.account == nil {
		h.account = h.budget.NewAccount()
	}
	return h.account.Grow(max(2*int64(bytes)-h.account.Used(), 0))
}

func userVariableBytes(name sql.Variable, v typedValue) int64 {
	const entryBytes = 256
	return int64(entryBytes + len(name.Name) + len(v.value.Bytes))
}

// assignUserVariable keeps the variable within the memory limit, until Detach.
func (s *Session) assignUserVariable(name sql.Variable, given typedValue) error {
	if earlier, found := s.settings.assigned[name]; found {
		s.settings.userBytes -= userVariableBytes(name, earlier)
	}
	s.settings.assigned[name] = given
	s.settings.userBytes += userVariableBytes(name, given)
	if more := s.settings.userBytes - s.variables.Used(); more > 0 {
		if err := s.variables.Hold(more); err != nil {
			return sqlerr.New(sqlerr.OutOfMemory, "the session cannot keep @%s beside its other variables: %w", name.Name, err)
		}
	}
	return nil
}

// trimVariables gives back what the user variables no longer take.
func (s *Session) trimVariables() {
	s.variables.Shrink(max(s.variables.Used()-s.settings.userBytes, 0))
}
