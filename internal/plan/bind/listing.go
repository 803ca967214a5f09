package bind

import (
	"cmp"
	"fmt"

	"tidemark/internal/plan"
	"tidemark/internal/sql"
)

// listed is a listing in the place of an entry of FROM.
type listed struct {
	sql.Relation
	source plan.Lister
}

// Listed plans a query that has no FROM as though it read a listing.
func Listed(env *plan.Env, source plan.Lister, query sql.Select) (*plan.Query, error) {
	query.Items, query.From = []sql.SelectItem{{}}, &listed{source: source}
	p := newPlanner(env)
	p.noSubqueries = true
	bound, err := p.bindQuery(&query)
	if err != nil {
		return nil, err
	}
	return p.finish(bound), nil
}

func (p *planner) scanListing(name string, source plan.Lister) result {
	node := &plan.Listing{Name: name, Source: source}
	bound := result{node: node}
	for position, output := range source.Outputs() {
		node.Positions, node.Output = append(node.Positions, position), append(node.Output, p.NewColumn(output.Type, output.Nullable))
		bound.names = append(bound.names, output.Name)
	}
	return bound
}

func (p *planner) bindListed(relation *listed) (plan.Node, scope, error) {
	bound := p.scanListing("", relation.source)
	return bound.node, bound.scopeAs(&sql.TableName{}), nil
}

func (p *planner) bindSystemTable(database, name string) (result, error) {
	if p.Env.Listers == nil {
		return result{}, fmt.Errorf("%s cannot be read here", database)
	}
	source, err := p.Env.Listers.SystemTable(database, name)
	if err != nil {
		return result{}, err
	}
	return p.scanListing(database+"."+name, source), nil
}

func (p *planner) bindTableFunction(call *sql.TableFunction) (plan.Node, scope, error) {
	if call.ReadsFiles() {
		return p.bindFileFunction(call)
	}
	if call.Name == "numbers" || p.Env.Listers == nil {
		return p.bindNumbers(call)
	}
	source, err := p.Env.Listers.TableFunction(call)
	if err != nil {
		return nil, scope{}, err
	}
	bound := p.scanListing(call.Name+"()", source)
	return bound.node, bound.scopeAs(&sql.TableName{Name: cmp.Or(call.Alias, call.Name)}), nil
}
