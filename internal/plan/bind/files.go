package bind

import (
	"cmp"
	"fmt"
	"slices"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
)

func (p *planner) scanFiles(name string, files plan.FileTable) result {
	schema := new(catalog.Schema)
	node := &plan.FileScan{Scan: plan.Scan{Table: &catalog.Table{Name: name, Schema: schema}, Files: files}}
	bound := result{node: node}
	for position, output := range files.Outputs() {
		schema.Columns = append(schema.Columns, catalog.Column{Name: output.Name, Type: output.Type, Nullable: true})
		node.Positions, node.Read = append(node.Positions, position), append(node.Read, p.NewColumn(output.Type, true))
		bound.names = append(bound.names, output.Name)
	}
	node.Produced = len(node.Read)
	return bound
}

// bindFileFunction leaves the naming of paths and endpoints to administrators, who may pass rows on through a view.
func (p *planner) bindFileFunction(call *sql.TableFunction) (plan.Node, scope, error) {
	if rights := p.Env.Rights; rights != nil {
		if err := rights.Check(access.Admin, access.Global); err != nil {
			return nil, scope{}, err
		}
	}
	if p.Env.Files == nil {
		return nil, scope{}, fmt.Errorf("%s() cannot be read here", call.Name)
	}
	if len(p.views) > 0 && slices.ContainsFunc(call.Properties, sql.Property.IsSecret) {
		return nil, scope{}, fmt.Errorf(`a view cannot hold credentials, since its text can be shown; give %s() a "resource" in their place`, call.Name)
	}
	files, err := p.Env.Files.FileFunction(call)
	if err != nil {
		return nil, scope{}, err
	}
	p.noteReadNeeding(access.Admin, access.Global)
	bound := p.scanFiles(call.Name, files)
	return bound.node, bound.scopeAs(&sql.TableName{Name: cmp.Or(call.Alias, call.Name)}), nil
}

func (p *planner) bindExternalTable(name sql.TableName) (result, error) {
	if p.Env.Files == nil {
		return result{}, fmt.Errorf("'%s.%s' is in an external catalog, and cannot be read here", name.Database, name.Name)
	}
	files, err := p.Env.Files.ExternalTable(name)
	if err != nil {
		return result{}, err
	}
	p.noteReadNeeding(access.Select, access.Table(name.Database, name.Name))
	return p.scanFiles(name.Name, files), nil
}
