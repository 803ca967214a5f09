package bind

import (
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// commonTable is an entry of WITH. It is bound once however often it is used, so a plan grows no
// faster than its text.
type commonTable struct {
	name string
	// earlier leads through the other entries that are in scope, the nearest first.
	earlier *commonTable
	id      plan.SharedID
	// rows has no node while the first branch of a recursive entry is being bound.
	rows result
	// uses counts the scans that have been bound.
	uses int
}

func (p *planner) restoreCommonTables(tables *commonTable) { p.commonTables = tables }

func (p *planner) findCommonTable(name sql.TableName) *commonTable {
	if name.Database != "" {
		return nil
	}
	table := p.commonTables
	for table != nil && table.name != name.Name {
		table = table.earlier
	}
	return table
}

func (p *planner) newCommonTable(name string) *commonTable {
	p.lastSharedID++
	return &commonTable{name: name, earlier: p.commonTables, id: p.lastSharedID}
}

// defineCommonTables brings the entries of a WITH into scope.
func (p *planner) defineCommonTables(entries []sql.CommonTable) error {
	for i := range entries {
		entry := &entries[i]
		if slices.ContainsFunc(entries[:i], func(other sql.CommonTable) bool { return other.Name == entry.Name }) {
			return sqlerr.New(sqlerr.DuplicateAlias, "Not unique table/alias: '%s'", entry.Name)
		}
		table := p.newCommonTable(entry.Name)
		var err error
		if table.rows, err = p.bindDefinition(entry); err != nil {
			return err
		}
		p.commonTables, p.definitions = table, append(p.definitions, table)
	}
	return nil
}

// bindDefinition refuses correlation, since the rows are computed once for the whole statement.
func (p *planner) bindDefinition(entry *sql.CommonTable) (rows result, err error) {
	outerUses := p.enclosing.useCount()
	if entry.Recursive {
		rows, err = p.bindRecursive(entry)
	} else {
		rows, err = p.bindQuery(entry.Query)
	}
	switch {
	case err != nil:
		return rows, err
	case p.enclosing.useCount() > outerUses:
		return rows, unsupportedCorrelation("in an entry of WITH")
	}
	return rows.renamed(entry.Name, entry.Columns)
}

func (p *planner) scanCommonTable(table *commonTable) (result, error) {
	if table.rows.node == nil {
		return result{}, badRecursion(table.name, "must be a UNION whose first query does not use it")
	}
	table.uses++
	scan := &plan.SharedScan{ID: table.id}
	for position, column := range table.rows.node.Columns() {
		scan.Positions = append(scan.Positions, position)
		scan.Output = append(scan.Output, p.ColumnFor(column.Ref()))
	}
	return result{node: scan, names: table.rows.names}, nil
}

// placeDefinitions adds the entries of every WITH to a finished plan. One that is read once takes its
// scan's place, and one that is read more often, or by each step of a recursion, is computed first.
func (p *planner) placeDefinitions(root plan.Node) plan.Node {
	if len(p.definitions) == 0 {
		return root
	}
	places := map[plan.SharedID][]*plan.Node{}
	repeated := map[plan.SharedID]bool{}
	findScans := func(node plan.Node) {
		if recursion, ok := node.(*plan.Recursive); ok {
			plan.Walk(recursion.Step, func(node plan.Node) {
				if scan, ok := node.(*plan.SharedScan); ok {
					repeated[scan.ID] = true
				}
			})
		}
		for _, child := range node.Children() {
			if scan, ok := (*child).(*plan.SharedScan); ok {
				places[scan.ID] = append(places[scan.ID], child)
			}
		}
	}
	plan.Walk(root, findScans)
	// An entry is read only by those that were finished after it.
	for _, table := range slices.Backward(p.definitions) {
		definition, scans := table.rows.node, places[table.id]
		switch {
		case len(scans) == 0:
			continue
		case len(scans) == 1 && !repeated[table.id]:
			*scans[0] = &plan.Project{Input: definition, Exprs: plan.Refs(definition.Columns()), Output: (*scans[0]).Columns()}
		default:
			root = &plan.With{ID: table.id, Definition: definition, Body: root}
		}
		plan.Walk(definition, findScans)
	}
	return root
}
