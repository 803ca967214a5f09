package bind

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// bindRelation binds an entry of FROM, or its absence.
func (p *planner) bindRelation(relation sql.Relation) (plan.Node, scope, error) {
	if err := checkLimit(len(p.Nullable), MaxPlanColumns, "columns in all of its tables and queries"); err != nil {
		return nil, scope{}, err
	}
	switch relation := relation.(type) {
	case nil:
		return plan.OneRow(), scope{}, nil
	case *sql.TableRef:
		return p.bindNamed(relation)
	case *sql.DerivedTable:
		return p.bindDerivedTable(relation)
	case *sql.TableFunction:
		return p.bindTableFunction(relation)
	case *listed:
		return p.bindListed(relation)
	case *sql.LateralView:
		return p.bindLateralView(relation)
	case *sql.Join:
		return p.bindJoin(relation)
	default:
		return nil, scope{}, fmt.Errorf("cannot plan a relation of type %T", relation)
	}
}

// bindNamed binds an entry of WITH or, if none has the name, a view or a table.
func (p *planner) bindNamed(ref *sql.TableRef) (plan.Node, scope, error) {
	relation := &sql.TableName{Name: cmp.Or(ref.Alias, ref.Table.Name)}
	var rows result
	var err error
	if common := p.findCommonTable(ref.Table); common != nil {
		rows, err = p.scanCommonTable(common)
	} else if err = p.Env.CheckRead(ref.Table); err != nil {
		return nil, scope{}, err
	} else if database := cmp.Or(ref.Table.Database, p.Env.Database); access.IsSystemDatabase(database) {
		relation.Database = database
		rows, err = p.bindSystemTable(database, ref.Table.Name)
	} else if access.IsExternalDatabase(database) {
		_, relation.Database = access.SplitDatabase(database)
		rows, err = p.bindExternalTable(sql.TableName{Database: database, Name: ref.Table.Name})
	} else if database, view := p.Env.View(ref.Table); view != nil {
		relation.Database = database.Name
		p.note(database, view.Name)
		rows, err = p.bindView(database.Name, view)
	} else {
		database, table, err := p.Env.Table(ref.Table)
		if err != nil {
			return nil, scope{}, err
		}
		if p.note(database, table.Name) {
			p.tables = append(p.tables, table)
		}
		p.noteRead(database, table)
		return p.bindTable(database, table, ref)
	}
	switch {
	case err != nil:
		return nil, scope{}, err
	case ref.Partitions != nil:
		return nil, scope{}, fmt.Errorf("'%s' is not a table, so it has no partitions", ref.Table.Name)
	case ref.Final:
		return nil, scope{}, fmt.Errorf("'%s' is not a table, so FINAL cannot follow it", ref.Table.Name)
	}
	return rows.node, rows.scopeAs(relation), nil
}

// note reports whether a table or a view is new to the statement.
func (p *planner) note(database *catalog.Database, name string) bool {
	full := sql.TableName{Database: database.Name, Name: name}
	if slices.Contains(p.named, full) {
		return false
	}
	p.named = append(p.named, full)
	return true
}

// bindTable gives a field for each column of the schema, in the schema's order.
func (p *planner) bindTable(database *catalog.Database, table *catalog.Table, ref *sql.TableRef) (*plan.Scan, scope, error) {
	partitions, err := Partitions(table, ref.Partitions)
	if err != nil {
		return nil, scope{}, err
	}
	width := len(table.Schema.Columns)
	scan := &plan.Scan{
		Table: table, Partitions: partitions,
		Positions: make([]int, width), Read: make([]plan.Column, width), Produced: width,
		Tombstones:       p.Env.ShowHidden && table.Schema.Model == catalog.Unique,
		AcrossPartitions: ref.Final && table.KeysSpanPartitions(),
	}
	relation := &sql.TableName{Database: database.Name, Name: cmp.Or(ref.Alias, table.Name)}
	fields := make([]field, width)
	p.Nullable = slices.Grow(p.Nullable, width)
	for i := range width {
		stored := &table.Schema.Columns[i]
		// The value columns of a tombstone are unspecified.
		scan.Positions[i], scan.Read[i] = i, p.NewColumn(stored.Type, stored.Nullable || scan.Tombstones)
		fields[i] = field{relation: relation, name: stored.Name, column: scan.Read[i], hidden: !stored.Listed(p.Env.ShowHidden)}
		if splitter, indexed := table.Schema.SplitterOf(stored.ID); indexed {
			p.SetSplitter(scan.Read[i], splitter)
		}
		if stored.Role == catalog.DeleteSign && stored.Visible {
			fields = append(fields, field{relation: relation, name: catalog.DeleteSignName, column: scan.Read[i], hidden: true})
		}
	}
	return scan, scope{fields: fields, relations: []*sql.TableName{relation}}, nil
}

func (p *planner) bindDerivedTable(derived *sql.DerivedTable) (plan.Node, scope, error) {
	bound, err := p.bindQuery(derived.Query)
	if err != nil {
		return nil, scope{}, err
	}
	if bound, err = bound.renamed(derived.Alias, derived.Columns); err != nil {
		return nil, scope{}, err
	}
	return bound.node, bound.scopeAs(&sql.TableName{Name: derived.Alias}), nil
}

// renamed makes the result fit to be a relation: it gives its columns the names, if there are any,
// and requires that they differ.
func (r result) renamed(relation string, names []string) (result, error) {
	if len(names) > 0 {
		if len(names) != len(r.names) {
			return r, sqlerr.New(sqlerr.ColumnListWidth, "'%s' names %d columns, but its query has %d", relation, len(names), len(r.names))
		}
		r.names = names
	}
	seen := make(map[string]bool, len(r.names))
	for _, name := range r.names {
		folded := strings.ToLower(name)
		if seen[folded] {
			return r, sqlerr.New(sqlerr.DuplicateColumn, "Duplicate column name '%s' in '%s'", name, relation)
		}
		seen[folded] = true
	}
	return r, nil
}

// scopeAs returns the result's columns as those of a relation.
func (r result) scopeAs(relation *sql.TableName) scope {
	fields := make([]field, len(r.names))
	for i, column := range r.node.Columns() {
		fields[i] = field{relation: relation, name: r.names[i], column: column}
	}
	return scope{fields: fields, relations: []*sql.TableName{relation}}
}

// bindNumbers binds numbers("number" = "N" [, "const_value" = "V"]).
func (p *planner) bindNumbers(call *sql.TableFunction) (plan.Node, scope, error) {
	if call.Name != "numbers" {
		return nil, scope{}, sqlerr.New(sqlerr.UnknownFunction, "unknown table function %s", call.Name)
	}
	numbers := &plan.Numbers{Output: []plan.Column{p.NewColumn(types.Of(types.BigInt), false)}, Count: -1}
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
			bound.node = p.Project(numbers, []expr.Expr{bigint(value)})
		}
	}
	if numbers.Count < 0 {
		return nil, scope{}, sqlerr.New(sqlerr.General, "numbers needs the property 'number', which must not be negative")
	}
	return bound.node, bound.scopeAs(&sql.TableName{Name: cmp.Or(call.Alias, call.Name)}), nil
}

func (p *planner) bindWhere(node plan.Node, visible scope, where sql.Expr) (plan.Node, error) {
	b := binder{planner: p, scope: visible, clause: whereClause}
	conditions, err := b.conditions(where)
	if err != nil {
		return nil, err
	}
	return p.filter(node, conditions)
}
