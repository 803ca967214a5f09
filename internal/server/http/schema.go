package http

import (
	"fmt"
	"net/http"
	"strconv"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/engine"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

type tableSchema struct {
	Status   int            `json:"status"`
	KeysType string         `json:"keysType"`
	Columns  []columnSchema `json:"properties"`
	// Generation tells a table from an earlier one of its name, and from itself before a TRUNCATE.
	Generation string `json:"generation"`
}

type columnSchema struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	Comment     string `json:"comment"`
	Aggregation string `json:"aggregation_type"`
	Precision   string `json:"precision,omitempty"`
	Scale       string `json:"scale,omitempty"`
}

var keysTypes = [...]string{catalog.Duplicate: "DUP_KEYS", catalog.Aggregate: "AGG_KEYS", catalog.Unique: "UNIQUE_KEYS"}

// checkCatalog accepts the names that clients have for the one catalog.
func checkCatalog(r *http.Request) error {
	if name := r.PathValue("catalog"); name != "" && name != sql.InternalCatalog && name != "default_cluster" {
		return fmt.Errorf("there is no catalog %s; use '%s'", types.Quote(name), sql.InternalCatalog)
	}
	return nil
}

func describeTable(session *engine.Session, r *http.Request) (*tableSchema, error) {
	if err := checkCatalog(r); err != nil {
		return nil, err
	}
	table, err := session.Table(r.PathValue("db"), r.PathValue("table"), access.Select)
	if err != nil {
		return nil, err
	}
	schema := table.Schema
	reply := &tableSchema{Status: http.StatusOK, KeysType: keysTypes[schema.Model], Generation: fmt.Sprintf("%d.%d", table.ID, table.Truncations)}
	for position := range schema.Columns {
		column := &schema.Columns[position]
		if column.Hidden() {
			continue
		}
		described := columnSchema{Name: column.Name, Type: typeName(column.Type), Comment: column.Comment, Aggregation: ddl.MergeText(schema, position)}
		if column.Type.Kind == types.Decimal {
			described.Precision, described.Scale = strconv.Itoa(int(column.Type.Precision)), strconv.Itoa(int(column.Type.Scale))
		}
		reply.Columns = append(reply.Columns, described)
	}
	return reply, nil
}

// typeName returns the name by which connectors know a type.
func typeName(t types.Type) string {
	switch {
	case t.Kind.IsDate():
		return t.Kind.String() + "V2"
	case t.Kind != types.Decimal:
		return t.Kind.String()
	case t.Precision <= 9:
		return "DECIMAL32"
	case t.Precision <= 18:
		return "DECIMAL64"
	default:
		return "DECIMAL128"
	}
}

// checkLightChange answers whether adding or dropping a column would leave the stored rows alone.
func checkLightChange(session *engine.Session, r *http.Request) (struct{}, error) {
	var change struct {
		Drops  bool   `json:"isDropColumn"`
		Column string `json:"columnName"`
	}
	if err := decodeBody(r, &change); err != nil {
		return struct{}{}, err
	}
	table, err := session.Table(r.PathValue("db"), r.PathValue("table"), access.Alter|access.Select)
	if err == nil && change.Drops {
		schema := table.Schema
		if position := schema.Find(change.Column); position >= 0 && schema.DecidesKey(position) {
			err = fmt.Errorf("column '%s' is part of the key, so dropping it is no light change", schema.Columns[position].Name)
		}
	}
	return struct{}{}, err
}
