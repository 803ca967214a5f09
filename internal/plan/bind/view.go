package bind

import (
	"fmt"
	"slices"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
)

// CheckView binds the query of a view that is being defined in a database, and returns the names of
// that query's columns.
func CheckView(env *plan.Env, database string, view *catalog.View) ([]string, error) {
	rows, err := newPlanner(env).bindViewQuery(database, view, env.Rights)
	if err != nil {
		return nil, err
	}
	_, err = rows.renamed(view.Name, view.Columns)
	return rows.names, err
}

// ViewColumns describes the columns that a view of a database now has.
func ViewColumns(env *plan.Env, database string, view *catalog.View) ([]plan.Output, error) {
	p := newPlanner(env)
	rows, err := p.bindView(database, view)
	if err != nil {
		return nil, err
	}
	return p.outputs(rows), nil
}

func (p *planner) bindView(database string, view *catalog.View) (result, error) {
	withheldBefore := p.withheldReads
	rows, err := p.bindViewQuery(database, view, p.rightsWithin(view))
	if err == nil && !slices.Equal(rows.names, view.Sources) {
		rows, err = rows.narrowed(view.Sources)
	}
	switch {
	case err == nil:
		if len(p.views) == 0 && p.withheldReads > withheldBefore && !keepsAllRows(rows.node) {
			rows.node = &plan.Barrier{Input: rows.node}
		}
		return rows.renamed(view.Name, view.Columns)
	case len(p.views) > 0:
		return rows, err
	case p.Env.Rights != nil && !p.Env.Rights.Has(access.ShowView, access.Table(database, view.Name)):
		return rows, fmt.Errorf("view '%s.%s' cannot be used as it is defined; a user with SHOW_VIEW_PRIV is told why", database, view.Name)
	}
	return rows, fmt.Errorf("in view '%s.%s': %w", database, view.Name, err)
}

// rightsWithin is nil unless the reader defined the view, and so could use it to outlast a REVOKE.
func (p *planner) rightsWithin(view *catalog.View) *access.Rights {
	if rights := p.Env.Rights; rights != nil && rights.User != nil && rights.User.Principal == view.Definer {
		return rights
	}
	return nil
}

// noteRead counts a table that the user may read only through the view that is being bound.
func (p *planner) noteRead(database *catalog.Database, table *catalog.Table) {
	p.noteReadNeeding(access.Select, access.Table(database.Name, table.Name))
	if keeper := database.KeeperOf(table); keeper != nil {
		p.noteRead(database, keeper)
	}
}

func (p *planner) noteReadNeeding(privileges access.Privileges, on access.Object) {
	if len(p.views) > 0 && p.reader != nil && !p.reader.Has(privileges, on) {
		p.withheldReads++
	}
}

// keepsAllRows reports whether a plan only computes columns from whole tables.
func keepsAllRows(root plan.Node) bool {
	keeps := true
	plan.Walk(root, func(node plan.Node) {
		switch node.(type) {
		case *plan.Scan, *plan.FileScan, *plan.Project, *plan.UnionAll:
		default:
			keeps = false
		}
	})
	return keeps
}

// narrowed returns just the named columns, so that a star in a view keeps the meaning that it had.
func (r result) narrowed(names []string) (result, error) {
	visible := r.scopeAs(&sql.TableName{})
	columns := make([]plan.Column, len(names))
	for i, name := range names {
		index, err := visible.resolve(&sql.ColumnRef{Name: name}, fieldList)
		if err != nil {
			return r, err
		}
		if columns[i] = visible.fields[index].column; slices.Contains(columns[:i], columns[i]) {
			return r, fmt.Errorf("there is no longer a second column '%s'", name)
		}
	}
	return result{node: plan.Exactly(r.node, columns), names: names}, nil
}

// bindViewQuery binds a view's text as it read where it was written, with no name of the statement
// around it in scope. What it reads is checked against rights, unless that is nil.
func (p *planner) bindViewQuery(database string, view *catalog.View, rights *access.Rights) (result, error) {
	name := sql.TableName{Database: database, Name: view.Name}
	if slices.Contains(p.views, name) {
		return result{}, fmt.Errorf("view '%s.%s' is defined in terms of itself", database, view.Name)
	}
	p.viewBytes += len(view.Query)
	if err := checkLimit(p.viewBytes, MaxViewBytes, "bytes of views, counting each at each use"); err != nil {
		return result{}, err
	}
	if err := checkLimit(len(p.views)+1, MaxViewDepth, "levels of views"); err != nil {
		return result{}, err
	}
	query, err := parse.Query(view.Mode, view.Query)
	if err != nil {
		return result{}, err
	}

	env, around := p.Env, p.surroundings
	defer func() { p.Env, p.surroundings = env, around }()
	written := *env
	written.Rights = rights
	written.Database, written.LooseGroupBy, written.ShowHidden = view.Database, view.LooseGroupBy, false
	p.Env, p.surroundings = &written, surroundings{views: append(slices.Clip(p.views), name)}
	return p.bindQuery(query)
}
