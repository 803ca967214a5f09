package engine

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/sql"
)

// authorizeWrite is the rule of INSERT, UPDATE, DELETE and MERGE. LOAD_PRIV lets one address rows by their keys.
// Any other stored value that a statement uses shows in its count of rows or in its errors, so that needs SELECT_PRIV.
func (s *Session) authorizeWrite(statement sql.Statement, target sql.TableName, alias string) error {
	database, err := s.databaseName(target.Database)
	if err != nil {
		return err
	}
	object := access.Table(database, target.Name)
	if s.rights.Has(access.Load|access.Select, object) {
		return nil
	}
	if err := s.rights.Check(access.Load, object); err != nil {
		return err
	}
	parts := seeingStoredRows(statement)
	if len(parts) == 0 {
		return nil
	}
	_, table, err := s.resolveTable(s.engine.node.Catalog(), target)
	if err != nil {
		return s.withoutHint(err)
	}
	if (storedValues{table.Schema, cmp.Or(alias, target.Name)}).usedIn(reflect.ValueOf(parts)) {
		return fmt.Errorf("%w, to use a column that is not part of the key", s.rights.Check(access.Select, object))
	}
	return nil
}

// seeingStoredRows returns the expressions of a write that can name the columns of its target.
func seeingStoredRows(statement sql.Statement) (parts []sql.Expr) {
	add := func(condition sql.Expr, assignments []sql.ColumnAssignment) {
		if condition != nil {
			parts = append(parts, condition)
		}
		for _, assignment := range assignments {
			parts = append(parts, assignment.Value)
		}
	}
	switch statement := statement.(type) {
	case *sql.Insert:
		add(nil, statement.OnDuplicate)
	case *sql.Update:
		add(statement.Where, statement.Assignments)
	case *sql.Delete:
		add(statement.Where, nil)
	case *sql.Merge:
		add(statement.On, nil)
		for _, clause := range statement.Clauses {
			add(clause.Condition, clause.Assignments)
		}
	}
	return parts
}

// storedValues are the columns outside the key of a table that a statement calls relation.
type storedValues struct {
	schema   *catalog.Schema
	relation string
}

// usedIn goes by names alone, and so errs toward yes. It walks by reflection, lest a new kind of node be missed.
func (v storedValues) usedIn(node reflect.Value) bool {
	switch node.Kind() {
	case reflect.Interface, reflect.Pointer:
		return v.usedIn(node.Elem())
	case reflect.Slice:
		for i := range node.Len() {
			if v.usedIn(node.Index(i)) {
				return true
			}
		}
	case reflect.Struct:
		if node.Type() == reflect.TypeFor[sql.ColumnRef]() {
			return v.namedBy(node.Interface().(sql.ColumnRef))
		}
		if node.Type() == reflect.TypeFor[sql.SelectItem]() && v.isRelation(node.Interface().(sql.SelectItem).Star.Name) {
			return true
		}
		for i := range node.NumField() {
			if v.usedIn(node.Field(i)) {
				return true
			}
		}
	}
	return false
}

func (v storedValues) isRelation(name string) bool { return strings.EqualFold(name, v.relation) }

// namedBy also counts a column that is the start of a path, as in column.field.
func (v storedValues) namedBy(ref sql.ColumnRef) bool {
	return (ref.Table == "" || v.isRelation(ref.Table)) && v.has(ref.Name) || v.has(ref.Table) || v.has(ref.Database)
}

func (v storedValues) has(name string) bool {
	position := v.schema.Find(name)
	return name != "" && position >= 0 && !slices.Contains(v.schema.Key, position)
}
