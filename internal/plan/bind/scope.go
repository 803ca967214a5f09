package bind

import (
	"slices"
	"strings"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// clause names a part of a query as MySQL's errors do.
type clause string

const (
	fieldList     clause = "field list"
	fromClause    clause = "from clause"
	onClause      clause = "on clause"
	whereClause   clause = "where clause"
	groupClause   clause = "group statement"
	havingClause  clause = "having clause"
	qualifyClause clause = "qualify clause"
	orderClause   clause = "order clause"
)

// field is a column as names find it.
type field struct {
	// relation is nil for a field that no qualifier reaches.
	relation *sql.TableName
	name     string
	column   plan.Column
	// merged, if not nil, stands in place of column: it is the value of a column of USING.
	merged expr.Expr
	// hidden keeps the field out of stars.
	hidden bool
	// replaced marks an operand of USING, which only a qualified name or star reaches.
	replaced bool
	// mentioned, if not nil, is set once the field's value is asked for.
	mentioned *bool
}

func (f *field) value() expr.Expr {
	if f.mentioned != nil {
		*f.mentioned = true
	}
	if f.merged != nil {
		return f.merged
	}
	return expr.NewColumn(f.column.ID, f.name, f.column.Type)
}

// under reports whether a name or star with the qualifier, which may be empty, reaches the field.
func (f *field) under(qualifier sql.TableName) bool {
	if qualifier.Name == "" {
		return !f.replaced
	}
	if f.relation != nil && f.relation.Database == sql.InformationSchema {
		return strings.EqualFold(f.relation.Name, qualifier.Name) &&
			(qualifier.Database == "" || sql.FoldDatabase(qualifier.Database) == sql.InformationSchema)
	}
	return f.relation != nil && f.relation.Name == qualifier.Name &&
		(qualifier.Database == "" || qualifier.Database == f.relation.Database)
}

// scope is the fields that FROM makes visible, in the order of a star.
type scope struct {
	fields []field
	// relations lists what FROM has named. A derived table has no database.
	relations []*sql.TableName
	// firstWins resolves a name that several fields have, instead of refusing it.
	firstWins bool
}

// find returns the index of the field that ref names, or -1.
func (s *scope) find(ref *sql.ColumnRef, in clause) (int, error) {
	qualifier := sql.TableName{Database: ref.Database, Name: ref.Table}
	found := -1
	for i := range s.fields {
		if f := &s.fields[i]; !strings.EqualFold(f.name, ref.Name) || !f.under(qualifier) {
			continue
		}
		if s.firstWins {
			return i, nil
		}
		if found >= 0 {
			return -1, ambiguousColumn(ref, in)
		}
		found = i
	}
	return found, nil
}

// resolve is find for a name that must exist.
func (s *scope) resolve(ref *sql.ColumnRef, in clause) (int, error) {
	index, err := s.find(ref, in)
	if err == nil && index < 0 {
		err = unknownColumn(dotted(ref.Database, ref.Table, ref.Name), in, s.namesLike(ref))
	}
	return index, err
}

// namesLike lists the fields, each qualified as far as ref is.
func (s *scope) namesLike(ref *sql.ColumnRef) []string {
	var names []string
	for i := range s.fields {
		switch f := &s.fields[i]; {
		case f.hidden:
		case ref.Table == "" || f.relation == nil:
			names = append(names, f.name)
		case ref.Database == "":
			names = append(names, dotted(f.relation.Name, f.name))
		default:
			names = append(names, dotted(f.relation.Database, f.relation.Name, f.name))
		}
	}
	return names
}

// appendStar adds an item for each field of `*` or `qualifier.*`.
func (s *scope) appendStar(items []item, qualifier sql.TableName) ([]item, error) {
	before := len(items)
	items = slices.Grow(items, len(s.fields))
	for i := range s.fields {
		if f := &s.fields[i]; !f.hidden && f.under(qualifier) {
			items = append(items, item{name: f.name, named: true, field: f})
		}
	}
	switch {
	case len(items) > before:
		return items, nil
	case qualifier.Name == "":
		return nil, sqlerr.New(sqlerr.NoTablesUsed, "No tables used")
	default:
		return nil, sqlerr.New(sqlerr.BadTable, "Unknown table '%s'", dotted(qualifier.Database, qualifier.Name))
	}
}

// checkDistinctFrom refuses a relation of other that a qualifier could not tell from one of s.
func (s *scope) checkDistinctFrom(other *scope) error {
	for _, a := range s.relations {
		for _, b := range other.relations {
			if a.Name == b.Name && (a.Database == b.Database || a.Database == "" || b.Database == "") {
				return sqlerr.New(sqlerr.DuplicateAlias, "Not unique table/alias: '%s'", a.Name)
			}
		}
	}
	return nil
}

func unknownColumn(name string, in clause, known []string) error {
	return sqlerr.New(sqlerr.UnknownColumn, "Unknown column '%s' in '%s'%s", name, in, sqlerr.Suggestion(name, known))
}

func ambiguousColumn(ref *sql.ColumnRef, in clause) error {
	return sqlerr.New(sqlerr.AmbiguousColumn, "Column '%s' in %s is ambiguous", dotted(ref.Database, ref.Table, ref.Name), in)
}

// dotted joins the parts of a name, of which the leading ones may be empty.
func dotted(parts ...string) string {
	for len(parts) > 1 && parts[0] == "" {
		parts = parts[1:]
	}
	return strings.Join(parts, ".")
}
