package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"tidemark/internal/load"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// settings is a session's variables, and the effects of those that have one.
type settings struct {
	// assigned holds what SET has given. Copies of the settings share it, so SET replaces it.
	assigned map[sql.Variable]typedValue

	autocommit   bool
	readOnly     bool
	insert       load.InsertOptions
	showHidden   bool
	strictCast   bool
	looseGroupBy bool
	zeroIsID     bool
	mode         sql.Mode
	zone         *time.Location
	tuning       plan.Tuning
	maxRecursion int64
	selectLimit  int64
	queryTimeout time.Duration
}

type typedValue struct {
	typ   types.Type
	value types.Value
}

func (v typedValue) text() string { return string(types.AppendText(nil, v.typ, v.value)) }

var defaultSettings = func() (s settings) {
	for name, variable := range systemVariables {
		if variable.assign == nil {
			continue
		}
		if _, err := variable.assign(&s, variable.initial); err != nil {
			panic(fmt.Sprintf("initial value of %s: %v", name, err))
		}
	}
	return s
}()

// findSystemVariable also returns the name that the variable is kept under.
func findSystemVariable(name string) (string, systemVariable, error) {
	if canonical, isAlias := variableAliases[name]; isAlias {
		name = canonical
	}
	variable, exists := systemVariables[name]
	if !exists {
		return name, variable, sqlerr.New(sqlerr.UnknownVariable, "Unknown system variable '%s'", name)
	}
	return name, variable, nil
}

func (s *settings) read(name sql.Variable) (_ types.Type, _ types.Value, err error) {
	result := typedValue{types.Of(types.Null), types.NullValue()}
	if name.Scope != sql.UserScope {
		var variable systemVariable
		name.Name, variable, err = findSystemVariable(name.Name)
		result = variable.initial
	}
	if assigned, found := s.assigned[name]; found {
		result = assigned
	}
	return result.typ, result.value, err
}

// set makes all the assignments or none. Each sees those before it.
func (s *Session) set(statement *sql.Set) error {
	before := s.settings
	s.settings.detach()
	for _, assignment := range statement.Assignments {
		if err := s.assign(assignment); err != nil {
			s.settings = before
			return err
		}
	}
	s.wroteSinceEnd = s.wroteSinceEnd && !s.settings.autocommit
	return nil
}

// executeHinted runs a statement under its SET_VAR hints, and then puts the variables back.
func (s *Session) executeHinted(ctx context.Context, hinted *sql.Hinted, sink Sink) (Result, error) {
	before, wroteBefore := s.settings, s.wroteSinceEnd
	defer func() { s.settings, s.wroteSinceEnd = before, s.wroteSinceEnd || wroteBefore }()
	if _, sets := hinted.Statement.(*sql.Set); sets {
		return Result{}, sqlerr.New(sqlerr.Unsupported, "a SET_VAR hint within SET is not supported")
	}
	if err := s.authorize(hinted); err != nil {
		return Result{}, err
	}
	if err := s.setHints(hinted.Settings.Assignments); err != nil {
		return Result{}, err
	}
	s.settings.readOnly = s.settings.readOnly || before.readOnly
	return s.Execute(ctx, hinted.Statement, sink)
}

// setHints makes the assignments of a statement's hints. Each holds for the whole statement, so those
// of one variable must agree.
func (s *Session) setHints(assignments []sql.Assignment) error {
	s.settings.detach()
	hinted := map[string]typedValue{}
	for _, assignment := range assignments {
		if err := s.assign(assignment); err != nil {
			return err
		}
		name, _, err := findSystemVariable(assignment.Variable.Name)
		if err != nil {
			return err
		}
		var now typedValue
		if now.typ, now.value, err = s.settings.read(assignment.Variable); err != nil {
			return err
		}
		if earlier, found := hinted[name]; found && earlier != now {
			return sqlerr.New(sqlerr.Unsupported, "hints set %s to both %s and %s, but a hint holds for the whole statement",
				name, types.Quote(earlier.text()), types.Quote(now.text()))
		}
		hinted[name] = now
	}
	return nil
}

// detach lets the settings change without affecting a copy of them.
func (s *settings) detach() {
	shared := s.assigned
	s.assigned = map[sql.Variable]typedValue{}
	maps.Copy(s.assigned, shared)
}

func (s *Session) assign(assignment sql.Assignment) (err error) {
	name := assignment.Variable
	var given typedValue
	_, isDefault := assignment.Value.(*sql.Default)
	if !isDefault {
		if given.typ, given.value, err = bind.Constant(s.planEnv(nil), assignment.Value); err != nil {
			return err
		}
	}
	if name.Scope == sql.UserScope {
		s.settings.assigned[name] = given
		return nil
	}
	canonical, variable, err := findSystemVariable(name.Name)
	switch {
	case err != nil:
		return err
	case variable.assign == nil:
		return fmt.Errorf("variable '%s' is read-only", name.Name)
	case name.Scope == sql.GlobalScope:
		return sqlerr.New(sqlerr.Unsupported, "SET GLOBAL is not supported; set '%s' in each session", name.Name)
	case isDefault:
		given = variable.initial
	}
	shown, err := variable.take(&s.settings, given)
	if err != nil {
		return fmt.Errorf("variable '%s' cannot be set to %s: %w", name.Name, given.quoted(), err)
	}
	s.settings.assigned[sql.Variable{Name: canonical}] = shown
	return nil
}

func (v typedValue) quoted() string {
	if v.value.Null {
		return "NULL"
	}
	return types.Quote(v.text())
}

// take checks a value, gives it its effect and returns it as it will read back.
func (v systemVariable) take(s *settings, given typedValue) (typedValue, error) {
	switch {
	case !given.value.Null:
		return v.assign(s, given)
	case v.nullable:
		return typedValue{v.initial.typ, given.value}, nil
	}
	return given, errors.New("expected a value")
}
