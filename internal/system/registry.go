// Package system lists what the server holds and does: the results of SHOW, the tables of
// information_schema, and the table functions.
package system

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tidemark/internal/listing"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// opener checks what a request names, and returns its listing. It runs as the statement is planned or
// prepared, so it leaves costly work to the listing's producer.
type opener func(*Request) (listing.Listing, error)

// shows has an entry for each form of SHOW in package sql.
var shows = map[sql.ShowSubject]opener{
	"ALL GRANTS":   showAllGrants,
	"COLUMNS":      showColumns,
	"CREATE TABLE": showCreateTable,
	"CREATE VIEW":  showCreateView,
	"DATABASES":    showDatabases,
	"GRANTS":       showGrants,
	"PROCESSLIST":  showProcessList,
	"ROLES":        showRoles,
	"TABLES":       showTables,
	"VARIABLES":    showVariables,
	"WARNINGS":     showWarnings,
}

// tables holds those of information_schema, by their names in lower case.
var tables = map[string]func(*Request) listing.Listing{}

// function is a table function.
type function struct {
	open opener
	// ofTable has it take the properties "database" and "table", and optionally "catalog".
	ofTable bool
}

var functions = map[string]function{}

// Show returns what a SHOW statement lists, before its conditions.
func (r Request) Show(statement *sql.Show) (listing.Listing, error) {
	r.Target, r.Full, r.Global = statement.Table, statement.Full, statement.Global
	r.Grantee = statement.User
	return shows[statement.Subject](&r)
}

// SystemTable implements plan.Listers.
func (r Request) SystemTable(name string) (listing.Listing, error) {
	open := tables[strings.ToLower(name)]
	if open == nil {
		return nil, sqlerr.New(sqlerr.UnknownTable, "Table '%s.%s' doesn't exist%s",
			sql.InformationSchema, name, sqlerr.Suggestion(name, slices.Sorted(maps.Keys(tables))))
	}
	return open(&r), nil
}

// TableFunction implements plan.Listers.
func (r Request) TableFunction(call *sql.TableFunction) (listing.Listing, error) {
	called, exists := functions[call.Name]
	if !exists {
		return nil, sqlerr.New(sqlerr.UnknownFunction, "unknown table function %s", call.Name)
	}
	for _, property := range call.Properties {
		switch key := strings.ToLower(property.Key); {
		case called.ofTable && key == "database":
			r.Target.Database = property.Value
		case called.ofTable && key == "table":
			r.Target.Name = property.Value
		case !called.ofTable || key != "catalog":
			return nil, fmt.Errorf("%s has no property '%s'", call.Name, property.Key)
		case property.Value != sql.InternalCatalog:
			return nil, fmt.Errorf("unknown catalog '%s'", property.Value)
		}
	}
	if called.ofTable && (r.Target.Database == "" || r.Target.Name == "") {
		return nil, fmt.Errorf("%s needs the properties 'database' and 'table'", call.Name)
	}
	return called.open(&r)
}
