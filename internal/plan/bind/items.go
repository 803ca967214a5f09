package bind

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/expr"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// item is one column of a select list: an expression as written, or else a field of a star.
type item struct {
	name string
	// named is set when other clauses may use name: it is an alias or a column's.
	named  bool
	syntax sql.Expr
	field  *field
	// value is the item over the grouped rows, once it is bound.
	value expr.Expr
}

// expandItems names the items of a select list and expands its stars.
func expandItems(list []sql.SelectItem, visible *scope) ([]item, error) {
	items := make([]item, 0, len(list))
	for i := range list {
		if list[i].Expr != nil {
			items = append(items, writtenItem(&list[i]))
		} else {
			var err error
			if items, err = appendStar(items, &list[i], visible); err != nil {
				return nil, err
			}
		}
		if err := checkWidth(len(items), "columns"); err != nil {
			return nil, err
		}
	}
	if len(items) == 0 {
		return nil, errors.New("EXCEPT leaves no column to select")
	}
	return items, nil
}

// appendStar adds the items of a star, as its EXCEPT and REPLACE leave them.
func appendStar(items []item, star *sql.SelectItem, visible *scope) ([]item, error) {
	start := len(items)
	items, err := visible.appendStar(items, star.Star)
	if err != nil || len(star.Except)+len(star.Replace) == 0 {
		return items, err
	}
	// edits holds the new value of each column that is named, or nil to leave it out.
	edits := map[string]sql.Expr{}
	var names []string
	present := map[string]bool{}
	for _, it := range items[start:] {
		names, present[strings.ToLower(it.name)] = append(names, it.name), true
	}
	listed := slices.Clone(star.Replace)
	for _, name := range star.Except {
		listed = append(listed, sql.SelectItem{Alias: name})
	}
	for _, edit := range listed {
		folded := strings.ToLower(edit.Alias)
		if !present[folded] {
			return nil, unknownColumn(edit.Alias, fieldList, names)
		}
		if _, repeated := edits[folded]; repeated {
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "Duplicate column name '%s' in EXCEPT or REPLACE", edit.Alias)
		}
		edits[folded] = edit.Expr
	}
	kept := items[:start]
	for _, it := range items[start:] {
		if value, edited := edits[strings.ToLower(it.name)]; !edited {
			kept = append(kept, it)
		} else if value != nil {
			kept = append(kept, item{name: it.name, named: true, syntax: value})
		}
	}
	return kept, nil
}

func writtenItem(written *sql.SelectItem) item {
	if written.Alias != "" {
		return item{name: written.Alias, named: true, syntax: written.Expr}
	}
	switch e := written.Expr.(type) {
	case *sql.ColumnRef:
		return item{name: e.Name, named: true, syntax: e}
	case *sql.Literal:
		if e.Kind == sql.StringLiteral && !e.Parameter {
			return item{name: e.Text, syntax: e}
		}
		if e.Kind == sql.NullLiteral && !e.Parameter {
			return item{name: "NULL", syntax: e}
		}
	}
	return item{name: written.Text, syntax: written.Expr}
}

// bindItem binds an item for use in b's clause.
func (b *binder) bindItem(it *item) (expr.Expr, error) {
	if it.value != nil && b.grouping != nil {
		return it.value, nil
	}
	if it.field != nil {
		return b.grouping.keyFor(it.field.value()), nil
	}
	// An item cannot use the names of the select list.
	plain := *b
	plain.items, plain.sharesValue = nil, true
	value, err := plain.bind(it.syntax)
	if g := b.grouping; err == nil && g != nil && g.sets != nil && b.clause != groupClause && isConstant(value) {
		// A constant that is a key is NULL in the sets that leave it out.
		if position := g.keys.find(value); position >= 0 && !g.isFolded(g.keyColumns[position].Ref()) {
			return named(g.keyColumns[position], it.name), nil
		}
	}
	return value, err
}

// bindItemNamed returns nil if no item has the name.
func (b *binder) bindItemNamed(ref *sql.ColumnRef) (expr.Expr, error) {
	var found expr.Expr
	for i := range b.items {
		if it := &b.items[i]; it.named && strings.EqualFold(it.name, ref.Name) {
			value, err := b.bindItem(it)
			if err != nil {
				return nil, err
			}
			if found != nil && !expr.Equal(found, value) {
				return nil, ambiguousColumn(ref, b.clause)
			}
			found = value
		}
	}
	return found, nil
}

// ordinalOf returns the number that e is, if it is a bare integer. One too large to count is 0.
func ordinalOf(e sql.Expr) (ordinal int, ok bool) {
	literal, ok := e.(*sql.Literal)
	if !ok || literal.Kind != sql.IntegerLiteral || literal.Parameter {
		return 0, false
	}
	ordinal, err := strconv.Atoi(literal.Text)
	if err != nil {
		return 0, true
	}
	return ordinal, true
}

// bindKey binds a key of GROUP BY or ORDER BY, where a bare integer counts items from 1.
func (b *binder) bindKey(key sql.Expr) (expr.Expr, error) {
	ordinal, ok := ordinalOf(key)
	switch {
	case !ok:
		return b.bind(key)
	case ordinal < 1 || ordinal > len(b.items):
		return nil, unknownColumn(key.(*sql.Literal).Text, b.clause, nil)
	}
	return b.bindItem(&b.items[ordinal-1])
}
