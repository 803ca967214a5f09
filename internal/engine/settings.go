package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/load"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// settings is a session's variables, and the effects of those that have one.
type settings struct {
	// assigned holds what SET has given. Copies of the settings share it, so SET replaces it.
	assigned  map[sql.Variable]typedValue
	userBytes int64 // of the user variables among those

	autocommit      bool
	readOnly        bool
	insert          load.InsertOptions
	showHidden      bool
	strictCast      bool
	looseGroupBy    bool
	zeroIsID        bool
	mode            sql.Mode
	zone            *time.Location
	tuning          plan.Tuning
	maxRecursion    int64
	maxJoinSize     int64
	selectLimit     int64
	leastSpreadRows int64
	queryTimeout    time.Duration
	timeouts        Timeouts
	slowTime        time.Duration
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

func findWritableVariable(name string) (string, systemVariable, error) {
	canonical, variable, err := findSystemVariable(name)
	if err == nil && variable.assign == nil {
		err = sqlerr.New(sqlerr.ReadOnlyVariable, "variable '%s' is read-only", name)
	}
	return canonical, variable, err
}

// read ignores the difference between the session's scope and the global one.
func (s *settings) read(name sql.Variable) (result typedValue, err error) {
	result = typedValue{types.Of(types.Null), types.NullValue()}
	if name.Scope != sql.UserScope {
		var variable systemVariable
		name.Name, variable, err = findSystemVariable(name.Name)
		name.Scope, result = sql.SessionScope, variable.initial
	}
	if assigned, found := s.assigned[name]; found {
		result = assigned
	}
	return result, err
}

func (s *Session) readVariable(name sql.Variable) (types.Type, types.Value, error) {
	from := &s.settings
	if name.Scope == sql.GlobalScope {
		from = s.engine.globals()
	}
	result, err := from.read(name)
	return result.typ, result.value, err
}

// set makes all the assignments or none. Each sees the session's variables as those before it left them.
func (s *Session) set(ctx context.Context, statement *sql.Set) (err error) {
	before := s.settings
	defer func() {
		if err != nil {
			s.settings = before
		}
		s.trimVariables()
		s.wroteSinceEnd = s.wroteSinceEnd && !s.settings.autocommit
	}()
	s.settings.detach()
	global := catalog.Change{Action: catalog.SetVariables, Settings: map[string]string{}}
	for _, assignment := range statement.Assignments {
		given, err := s.evaluate(ctx, assignment.Value)
		if err != nil {
			return err
		}
		if assignment.Variable.Scope == sql.GlobalScope {
			err = assignGlobal(&global, assignment.Variable.Name, given)
		} else {
			err = s.assign(assignment.Variable, given)
		}
		if err != nil {
			return err
		}
	}
	if len(global.Settings)+len(global.Unset) == 0 {
		return nil
	}
	return s.engine.node.Alter(ctx, global)
}

// constant returns the value of an assignment, or nil for DEFAULT.
func (s *Session) constant(e sql.Expr) (_ *typedValue, err error) {
	if _, isDefault := e.(*sql.Default); isDefault {
		return nil, nil
	}
	given := &typedValue{}
	given.typ, given.value, err = bind.Constant(s.planEnv(nil), e)
	return given, err
}

// evaluate is constant for a value that may have subqueries.
func (s *Session) evaluate(ctx context.Context, e sql.Expr) (*typedValue, error) {
	given, err := s.constant(e)
	if !errors.Is(err, bind.ErrSubquery) {
		return given, err
	}
	snapshot := s.engine.node.Snapshot()
	defer snapshot.Release()
	query, err := bind.Select(s.planEnv(snapshot), &sql.Select{Items: []sql.SelectItem{{Expr: e}}})
	if err != nil {
		return nil, err
	}
	given = &typedValue{typ: query.Outputs[0].Type}
	return given, s.runQuery(ctx, snapshot, query, func(batch *vector.Batch) error {
		for _, row := range batch.LiveRows(nil) {
			given.value = batch.Columns[0].Value(int(row))
		}
		return nil
	})
}

// keepSettings returns a function that puts the variables back as they are now.
func (s *Session) keepSettings() (restore func()) {
	before, wroteBefore := s.settings, s.wroteSinceEnd
	return func() { s.settings, s.wroteSinceEnd = before, s.wroteSinceEnd || wroteBefore }
}

// enterHints sets the variables under which a statement with SET_VAR hints runs.
func (s *Session) enterHints(hinted *sql.Hinted) error {
	if _, sets := hinted.Statement.(*sql.Set); sets {
		return sqlerr.New(sqlerr.Unsupported, "a SET_VAR hint within SET is not supported")
	}
	if err := s.authorize(hinted); err != nil {
		return err
	}
	readOnly := s.settings.readOnly
	err := s.setHints(hinted.Settings.Assignments)
	s.settings.readOnly = s.settings.readOnly || readOnly
	return err
}

// setHints makes the assignments of a statement's hints. Each holds for the whole statement, so those
// of one variable must agree.
func (s *Session) setHints(assignments []sql.Assignment) error {
	s.settings.detach()
	hinted := map[string]typedValue{}
	for _, assignment := range assignments {
		given, err := s.constant(assignment.Value)
		if err != nil {
			return err
		}
		if err := s.assign(assignment.Variable, given); err != nil {
			return err
		}
		name, _, _ := findSystemVariable(assignment.Variable.Name)
		now, err := s.settings.read(assignment.Variable)
		if err != nil {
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

// assign sets a variable of the session. DEFAULT, which is nil, stands for the global value.
func (s *Session) assign(name sql.Variable, given *typedValue) error {
	if name.Scope == sql.UserScope {
		return s.assignUserVariable(name, *given)
	}
	if given == nil {
		global, err := s.engine.globals().read(name)
		if err != nil {
			return err
		}
		given = &global
	}
	return s.settings.give(name.Name, *given)
}

// give sets a system variable in settings that have been detached.
func (s *settings) give(name string, given typedValue) error {
	canonical, variable, err := findWritableVariable(name)
	if err != nil {
		return err
	}
	trial := *s
	shown, err := variable.take(&trial, given)
	if err != nil {
		return refusedValue(name, given, err)
	}
	*s = trial
	s.assigned[sql.Variable{Name: canonical}] = shown
	return nil
}

func refusedValue(name string, given typedValue, cause error) error {
	code := sqlerr.CodeOf(cause)
	if code == sqlerr.General {
		code = sqlerr.BadVariableValue
	}
	return sqlerr.New(code, "variable '%s' cannot be set to %s: %w", name, given.quoted(), cause)
}

// Timeouts says how long a client may keep the server waiting. Zero is no limit.
type Timeouts struct {
	// Idle is for its next command, Read for more of a command or a file, and Write for it to take more of a reply.
	Idle, Read, Write time.Duration
}

// Timeouts returns the session's wait_timeout, net_read_timeout and net_write_timeout.
func (s *Session) Timeouts() Timeouts { return s.settings.timeouts }

// MarkInteractive gives a new session the wait_timeout of a client that a person types into.
func (s *Session) MarkInteractive() {
	timeout, _ := s.settings.read(sql.Variable{Name: "interactive_timeout"})
	s.settings.detach()
	_ = s.settings.give("wait_timeout", timeout) // the two take the same values
}

func (v typedValue) quoted() string {
	if v.value.Null {
		return "NULL"
	}
	return types.Quote(v.text())
}

var errNoValue = errors.New("expected a value")

// take checks a value, gives it its effect and returns it as it will read back.
func (v systemVariable) take(s *settings, given typedValue) (typedValue, error) {
	switch {
	case !given.value.Null:
		return v.assign(s, given)
	case v.nullable:
		return typedValue{v.initial.typ, given.value}, nil
	}
	return given, errNoValue
}
