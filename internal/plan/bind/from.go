package bind

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// bindRelation binds an entry of FROM, or its absence.
func (p *planner) bindRelation(relation sql.Relation) (plan.Node, scope, error) {
	switch relation := relation.(type) {
	case nil:
		return plan.OneRow(), scope{}, nil
	case *sql.TableRef:
		return p.bindTable(relation)
	case *sql.DerivedTable:
		return p.bindDerivedTable(relation)
	case *sql.TableFunction:
		return p.bindNumbers(relation)
	case *sql.Join:
		return p.bindJoin(relation)
	default:
		return nil, scope{}, fmt.Errorf("cannot plan a relation of type %T", relation)
	}
}

// bindTable gives a field for each column of the schema, in the schema's order.
func (p *planner) bindTable(ref *sql.TableRef) (*plan.Scan, scope, error) {
	database, table, err := p.Env.Table(ref.Table)
	if err != nil {
		return nil, scope{}, err
	}
	partitions, err := Partitions(table, ref.Partitions)
	if err != nil {
		return nil, scope{}, err
	}
	width := len(table.Schema.Columns)
	scan := &plan.Scan{
		Table: table, Partitions: partitions,
		Positions: make([]int, width), Read: make([]plan.Column, width), Produced: width,
		Tombstones: p.Env.ShowHidden && table.Schema.Model == catalog.Unique,
	}
	relation := &sql.TableName{Database: database.Name, Name: cmp.Or(ref.Alias, table.Name)}
	fields := make([]field, width)
	p.Nullable = slices.Grow(p.Nullable, width)
	for i := range width {
		stored := &table.Schema.Columns[i]
		// The value columns of a tombstone are unspecified.
		scan.Positions[i], scan.Read[i] = i, p.NewColumn(stored.Type, stored.Nullable || scan.Tombstones)
		fields[i] = field{relation: relation, name: stored.Name, column: scan.Read[i], hidden: stored.Hidden() && !p.Env.ShowHidden}
	}
	return scan, scope{fields: fields, relations: []*sql.TableName{relation}}, nil
}

func (p *planner) bindDerivedTable(derived *sql.DerivedTable) (plan.Node, scope, error) {
	bound, err := p.bindQuery(derived.Query)
	if err != nil {
		return nil, scope{}, err
	}
	seen := make(map[string]bool, len(bound.names))
	for _, name := range bound.names {
		folded := strings.ToLower(name)
		if seen[folded] {
			return nil, scope{}, sqlerr.New(sqlerr.DuplicateColumn, "Duplicate column name '%s' in '%s'", name, derived.Alias)
		}
		seen[folded] = true
	}
	return bound.node, bound.scopeAs(derived.Alias), nil
}

// scopeAs returns the result's columns as those of a relation.
func (r result) scopeAs(alias string) scope {
	relation := &sql.TableName{Name: alias}
	fields := make([]field, len(r.names))
	for i, column := range r.node.Columns() {
		fields[i] = field{relation: relation, name: r.names[i], column: column}
	}
	return scope{fields: fields, relations: []*sql.TableName{relation}}
}

// bindNumbers binds numbers("number" = "N" [, "const_value" = "V"]), the only table function.
func (p *planner) bindNumbers(call *sql.TableFunction) (plan.Node, scope, error) {
	if call.Name != "numbers" {
		return nil, scope{}, sqlerr.New(sqlerr.UnknownFunction, "unknown table function %s", call.Name)
	}
	bigint := types.Of(types.BigInt)
	numbers := &plan.Numbers{Output: []plan.Column{p.NewColumn(bigint, false)}, Count: -1}
	bound := result{node: numbers, names: []string{"number"}}
	for _, property := range call.Properties {
		key := strings.ToLower(property.Key)
		value, err := strconv.ParseInt(property.Value, 10, 64)
		switch {
		case key != "number" && key != "const_value":
			return nil, scope{}, fmt.Errorf("numbers has no property '%s'", property.Key)
		case err != nil:
			return nil, scope{}, fmt.Errorf("property '%s' of numbers must be a BIGINT, not '%s'", key, property.Value)
		case key == "number":
			numbers.Count = value
		default:
			bound.node = p.Project(numbers, []expr.Expr{expr.NewConstant(bigint, types.IntValue(value))})
		}
	}
	if numbers.Count < 0 {
		return nil, scope{}, sqlerr.New(sqlerr.General, "numbers needs the property 'number', which must not be negative")
	}
	return bound.node, bound.scopeAs(cmp.Or(call.Alias, call.Name)), nil
}

func (p *planner) bindWhere(node plan.Node, visible scope, where sql.Expr) (plan.Node, error) {
	b := binder{planner: p, scope: visible, clause: whereClause}
	conditions, err := b.conditions(where)
	return plan.Filtered(node, conditions), err
}
