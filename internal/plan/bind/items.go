package bind

import (
	"strconv"
	"strings"

	"tidemark/internal/expr"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// MaxColumns limits each of the columns, grouping keys, aggregates and sort keys of one SELECT.
const MaxColumns = 4096

func checkWidth(count int, what string) error {
	if count > MaxColumns {
		return sqlerr.New(sqlerr.TooManyColumns, "Too many columns: a SELECT may have at most %d %s", MaxColumns, what)
	}
	return nil
}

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
			if items, err = visible.appendStar(items, list[i].Star); err != nil {
				return nil, err
			}
		}
		if err := checkWidth(len(items), "columns"); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func writtenItem(written *sql.SelectItem) item {
	if written.Alias != "" {
		return item{name: written.Alias, named: true, syntax: written.Expr}
	}
	switch e := written.Expr.(type) {
	case *sql.ColumnRef:
		return item{name: e.Name, named: true, syntax: e}
	case *sql.Literal:
		if e.Kind == sql.StringLiteral {
			return item{name: e.Text, syntax: e}
		}
		if e.Kind == sql.NullLiteral {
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
	plain.items = nil
	return plain.bind(it.syntax)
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

// bindKey binds a key of GROUP BY or ORDER BY, where a bare integer counts items from 1.
func (b *binder) bindKey(key sql.Expr) (expr.Expr, error) {
	literal, ok := key.(*sql.Literal)
	if !ok || literal.Kind != sql.IntegerLiteral {
		return b.bind(key)
	}
	ordinal, err := strconv.Atoi(literal.Text)
	if err != nil || ordinal < 1 || ordinal > len(b.items) {
		return nil, unknownColumn(literal.Text, b.clause)
	}
	return b.bindItem(&b.items[ordinal-1])
}
