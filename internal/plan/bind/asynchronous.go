package bind

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/plan"
	"tidemark/internal/plan/lineage"
	"tidemark/internal/plan/optimize"
	"tidemark/internal/plan/rewrite"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// Definition is the query of an asynchronous view, bound to the tables of one snapshot.
type Definition struct {
	*lineage.Lineage
	Layout ddl.Layout
	// Sources names the columns as the query does.
	Sources []string
	// Unsteady names something in the query whose value the tables do not settle, or is empty.
	Unsteady string
	// Now is the time by the clock of refreshes, in the view's zone.
	Now time.Time

	context *plan.Context
	root    plan.Node
}

// Define binds the query of an asynchronous view in its own settings. What it reads is checked against rights,
// unless that is nil.
func Define(env *plan.Env, name sql.TableName, view *catalog.Materialized, rights *access.Rights) (*Definition, error) {
	return define(plan.NewContext(env), name, view, rights)
}

func define(context *plan.Context, name sql.TableName, view *catalog.Materialized, rights *access.Rights) (*Definition, error) {
	zone, err := types.LoadZone(view.Zone)
	if err != nil {
		return nil, err
	}
	around, build := context.Env, context.Build
	defer func() { context.Env, context.Build = around, build }()
	env := *around
	env.Zone, env.StrictCast, env.Listers, env.RevealsViews = zone, view.StrictCast, nil, false
	env.Files = nil // no version would show that they have changed
	context.Env, context.Build = &env, plan.NewContext(&env).Build

	p, query := &planner{Context: context, reader: rights}, view.Query
	query.Name = name.Name
	rows, err := p.bindViewQuery(name.Database, &query, rights)
	if err == nil && query.Sources != nil && !slices.Equal(rows.names, query.Sources) {
		rows, err = rows.narrowed(query.Sources)
	}
	if err != nil {
		return nil, err
	}
	d := &Definition{Sources: rows.names, Unsteady: p.unsteady, Now: env.Refreshes.Now().In(zone), context: context}
	if rows, err = rows.renamed(name.Name, query.Columns); err != nil {
		return nil, err
	}
	d.root = rewrite.WithNegatives(context, p.placeDefinitions(rows.node))
	position := slices.IndexFunc(rows.names, func(name string) bool { return strings.EqualFold(name, view.PartitionBy) })
	if view.PartitionBy != "" && position < 0 {
		err = errors.New("the view has no such column")
	} else {
		d.Lineage, err = lineage.Of(&env, d.root, p.named, position, view.PartitionUnit)
	}
	if err != nil {
		return nil, fmt.Errorf("materialized view '%s' cannot be partitioned by '%s': %w", name.Name, view.PartitionBy, err)
	}
	d.Layout = ddl.Layout{Names: rows.names, Partitioning: d.Partitioning()}
	for _, column := range d.root.Columns() {
		d.Layout.Types = append(d.Layout.Types, column.Type)
	}
	return d, nil
}

// Fits reports whether the view's table is laid out for the query as it now is.
func (d *Definition) Fits(table *catalog.Table) bool {
	return slices.Equal(d.Layout.Types, table.Materialized.Types) && d.Layout.Partitioning == table.Partitioning
}

// CheckSteady refuses a query whose result the tables do not settle, unless the view allows that.
func (d *Definition) CheckSteady(view *catalog.Materialized) error {
	if d.Unsteady == "" || view.Options.AllowUnsteady {
		return nil
	}
	return fmt.Errorf("the view's query uses %s, which is nondeterministic: that needs the property 'enable_nondeterministic_function' = 'true'", d.Unsteady)
}

// CheckGrace refuses a grace period from someone who may not alter the tables, as it changes what others read from them.
func (d *Definition) CheckGrace(view *catalog.Materialized) error {
	if view.Options.Grace == 0 {
		return nil
	}
	rights := d.context.Env.Catalog.Accounts().RightsOf(view.Options.GraceBy)
	for _, name := range d.Tables() {
		if err := rights.Check(access.Alter, access.Table(name.Database, name.Name)); err != nil {
			return fmt.Errorf("%w, to have its queries answered from stale rows under 'grace_period'", err)
		}
	}
	return nil
}

// Plan returns the query for the rows that come of some followed partitions. It may be called once.
func (d *Definition) Plan(followed []*catalog.Partition) *plan.Query {
	if d.Followed != nil {
		d.Followed.Partitions = append([]*catalog.Partition{}, followed...)
	}
	query := optimize.Query(d.context, d.root, nil, true)
	for _, t := range d.Layout.Types {
		query.Outputs = append(query.Outputs, plan.Output{Type: t, Nullable: true})
	}
	return query
}

// asynchronousViews returns those that were last computed from no tables but the statement's.
func (p *planner) asynchronousViews() (views []*rewrite.View) {
	if p.Env.Refreshes == nil {
		return nil
	}
	for _, name := range p.Env.Refreshes.ViewsOver(p.Env.Catalog, p.named) {
		table := p.Env.Catalog.Databases[name.Database].Tables[name.Name]
		// A query that no longer binds is stale, and its next refresh says why.
		if d, err := define(p.Context, name, table.Materialized, nil); err == nil && d.Unsteady == "" && d.Fits(table) {
			if view := p.offer(d, table); view != nil {
				views = append(views, view)
			}
		}
	}
	return views
}

// offer returns nil for a view that follows no partitions and is stale.
func (p *planner) offer(d *Definition, table *catalog.Table) *rewrite.View {
	grace := table.Materialized.Options.Grace
	if d.CheckGrace(table.Materialized) != nil {
		grace = 0
	}
	serves := func(slot lineage.Slot) bool {
		r := slot.Reflection()
		return r != nil && (grace > 0 && d.Now.Sub(r.At) < grace || len(d.Changed(r, slot.Bases)) == 0)
	}
	if d.Followed == nil && !serves(d.Slots(table, d.Now)[0]) {
		return nil
	}
	holders := map[*catalog.Partition]*catalog.Partition{}
	return &rewrite.View{
		Definition: d.root, Zone: d.Now.Location(), Followed: d.Followed,
		Serves: func(partitions []*catalog.Partition) (served []*catalog.Partition) {
			allowed := make(map[*catalog.Partition]bool, len(partitions))
			for _, partition := range partitions {
				allowed[partition] = true
			}
			for _, slot := range d.Slots(table, d.Now) {
				if !slices.ContainsFunc(slot.Bases, func(base *catalog.Partition) bool { return !allowed[base] }) && serves(slot) {
					for _, base := range slot.Bases {
						served, holders[base] = append(served, base), slot.Held
					}
				}
			}
			return served
		},
		Read: func(partitions []*catalog.Partition, _ []bool) (plan.Node, error) {
			scan, _, err := p.bindTable(&catalog.Database{}, table, &sql.TableRef{})
			if err == nil && partitions != nil {
				wanted := map[*catalog.Partition]bool{}
				for _, base := range partitions {
					wanted[holders[base]] = true
				}
				scan.Partitions = slices.DeleteFunc(append([]*catalog.Partition{}, table.Partitions...), func(p *catalog.Partition) bool { return !wanted[p] })
			}
			return scan, err
		},
	}
}
