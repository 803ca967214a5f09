package engine

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// globalSettings is what a session starts with, under one version of the catalog's variables.
type globalSettings struct {
	settings
	source *catalog.Settings
}

// globals returns the current ones, which the caller must not change.
func (e *Engine) globals() *settings {
	source := e.node.Catalog().Variables
	if source == nil {
		return &defaultSettings
	}
	if known := e.latestGlobals.Load(); known != nil && known.source == source {
		return &known.settings
	}
	next := &globalSettings{settings: defaultSettings, source: source}
	next.detach()
	for name, text := range source.Values {
		if err := next.give(name, textOf(text)); err != nil { // another release may have stored it
			e.logger.Warn("a global variable is ignored", "error", err)
		}
	}
	e.latestGlobals.Store(next)
	return &next.settings
}

// assignGlobal checks an assignment, and adds it to a change. Its value is nil for DEFAULT.
func assignGlobal(change *catalog.Change, name string, given *typedValue) error {
	name, variable, err := findWritableVariable(name)
	if err != nil {
		return err
	}
	if given == nil {
		change.Unset = append(change.Unset, name)
		return nil
	}
	trial := defaultSettings
	shown, err := variable.take(&trial, *given)
	if err == nil && shown.value.Null {
		err = errNoValue
	}
	if err != nil {
		return refusedValue(name, *given, err)
	}
	change.Unset = slices.DeleteFunc(change.Unset, func(unset string) bool { return unset == name })
	change.Settings[name] = shown.text()
	return nil
}

func (s *Session) setConfig(ctx context.Context, statement *sql.SetConfig) error {
	change := catalog.Change{Action: catalog.SetConfig, Settings: map[string]string{}}
	var known []string
	for _, key := range catalog.ConfigKeys {
		known = append(known, key.Name)
	}
	for _, property := range statement.Properties {
		if !slices.Contains(known, property.Key) {
			return fmt.Errorf("unknown configuration key %s%s", types.Quote(property.Key), sqlerr.Suggestion(property.Key, known))
		}
		if value, err := strconv.ParseInt(property.Value, 10, 32); err != nil || value <= 0 {
			return fmt.Errorf("'%s' must be a positive INT, not %s", property.Key, types.Quote(property.Value))
		}
		change.Settings[property.Key] = property.Value
	}
	return s.engine.node.Alter(ctx, change)
}
