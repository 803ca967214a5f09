// Package system lists what the server holds and does: the results of SHOW, the tables of
// information_schema, and the table functions.
package system

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tidemark/internal/access"
	"tidemark/internal/listing"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// opener checks what a request names, and returns its listing. It runs as the statement is planned or
// prepared, so it leaves costly work to the listing's producer.
type opener func(*Request) (listing.Listing, error)

// shows has an entry for each form of SHOW in package sql.
var shows = map[sql.ShowSubject]opener{
	"ALL GRANTS":               showAllGrants,
	"ALTER TABLE COLUMN":       showAlterations,
	"ALTER TABLE ROLLUP":       showRollupJobs,
	"BACKENDS":                 showBackends,
	"BACKUP":                   showBackups,
	"BUILD INDEX":              showIndexBuilds,
	"CATALOGS":                 showCatalogs,
	"CHARSET":                  showCharacterSet,
	"COLLATION":                showCollation,
	"COLUMNS ALL":              describeAll,
	"COLUMNS":                  showColumns,
	"CREATE CATALOG":           showCreateCatalog,
	"CREATE DATABASE":          showCreateDatabase,
	"CREATE MATERIALIZED VIEW": showCreateMaterializedView,
	"CREATE TABLE":             showCreateTable,
	"CREATE VIEW":              showCreateView,
	"DATA":                     showData,
	"DATABASES":                showDatabases,
	"DYNAMIC PARTITION TABLES": showDynamicTables,
	"ENGINES":                  showEngines,
	"EVENTS":                   showEmpty(shownEventColumns),
	"CATALOG RECYCLE BIN":      showRecycleBin,
	"FRONTEND CONFIG":          showConfig,
	"FRONTENDS":                showFrontends,
	"GRANTS":                   showGrants,
	"INDEX":                    showIndexes,
	"PARTITIONS":               showPartitions,
	"PLUGINS":                  showEmpty(shownPluginColumns),
	"PROC":                     showProc,
	"PROCEDURE STATUS":         showEmpty(shownRoutineColumns),
	"PROCESSLIST":              showProcessList,
	"REPLICA CHECKSUMS":        showReplicaChecksums,
	"REPLICA STATUS":           showReplicaStatus,
	"REPOSITORIES":             showRepositories,
	"RESOURCES":                showResources,
	"RESTORE":                  showRestores,
	"ROLES":                    showRoles,
	"SNAPSHOT":                 showSnapshots,
	"STATUS":                   showStatus,
	"STORAGE POLICY":           showStoragePolicies,
	"TABLE STATUS":             showTableStatus,
	"TABLES":                   showTables,
	"TABLETS":                  showTablets,
	"TEMPORARY PARTITIONS":     showTemporaryPartitions,
	"TRIGGERS":                 showEmpty(shownTriggerColumns),
	"VARIABLES":                showVariables,
	"WARNINGS":                 showWarnings,
}

// systemDatabase holds tables by their names in lower case.
type systemDatabase map[string]func(*Request) listing.Listing

var tables = map[string]systemDatabase{access.InformationSchema: informationSchema, access.MySQLDatabase: mysqlDatabase}

var informationSchema = systemDatabase{
	"character_sets":          characterSetsTable,
	"check_constraints":       emptyTable(checksColumns),
	"collations":              collationsTable,
	"column_privileges":       emptyTable(columnPrivilegesColumns),
	"columns":                 columnsTable,
	"engines":                 enginesTable,
	"events":                  emptyTable(eventsColumns),
	"global_variables":        variablesTable(true),
	"key_column_usage":        keyColumnUsageTable,
	"keywords":                keywordsTable,
	"loads":                   loadsTable,
	"parameters":              emptyTable(parametersColumns),
	"partitions":              partitionsTable,
	"processlist":             processListTable,
	"recent_queries":          recentQueriesTable,
	"referential_constraints": emptyTable(referencesColumns),
	"routines":                emptyTable(routinesColumns),
	"schema_privileges":       privilegesTable(1),
	"schemata":                schemataTable,
	"session_variables":       variablesTable(false),
	"slow_queries":            slowQueriesTable,
	"statistics":              statisticsTable,
	"table_constraints":       tableConstraintsTable,
	"table_options":           tableOptionsTable,
	"table_privileges":        privilegesTable(2),
	"tables":                  tablesTable,
	"triggers":                emptyTable(triggersColumns),
	"user_privileges":         privilegesTable(0),
	"views":                   viewsTable,
}

// function is a table function.
type function struct {
	open opener
	// ofTable has it take the properties "database" and "table", and optionally "catalog".
	ofTable bool
	// ofDatabase has it take "database" alone, and ofType the property "type" with that value.
	ofDatabase bool
	ofType     string
}

var functions = map[string]function{
	"backends":   {open: showBackends},
	"catalogs":   {open: showCatalogs},
	"frontends":  {open: showFrontends},
	"mv_infos":   {open: materializedViewInfos, ofDatabase: true},
	"tasks":      {open: refreshTasks, ofType: "mv"},
	"partitions": {open: showPartitions, ofTable: true},
}

// Show returns what a SHOW statement lists, before its conditions.
func (r Request) Show(statement *sql.Show) (listing.Listing, error) {
	r.systemTables, r.Target, r.Full, r.Global = tables, statement.Table, statement.Full, statement.Global
	r.Grantee, r.TargetCatalog = statement.User, statement.Catalog
	r.Partitions, r.Rollup = statement.Partitions, statement.Rollup
	return shows[statement.Subject](&r)
}

// SystemTable implements plan.Listers.
func (r Request) SystemTable(database, name string) (listing.Listing, error) {
	r.systemTables = tables
	return r.systemTable(database, name)
}

func (r *Request) systemTable(database, name string) (listing.Listing, error) {
	open := r.systemTables[database][strings.ToLower(name)]
	if open == nil {
		return nil, sqlerr.New(sqlerr.UnknownTable, "Table '%s.%s' doesn't exist%s",
			database, name, sqlerr.Suggestion(name, slices.Sorted(maps.Keys(r.systemTables[database]))))
	}
	return open(r), nil
}

// TableFunction implements plan.Listers.
func (r Request) TableFunction(call *sql.TableFunction) (listing.Listing, error) {
	called, exists := functions[call.Name]
	if !exists {
		return nil, sqlerr.New(sqlerr.UnknownFunction, "unknown table function %s", call.Name)
	}
	ofType := ""
	for _, property := range call.Properties {
		switch key := strings.ToLower(property.Key); {
		case called.ofType != "" && key == "type":
			ofType = strings.ToLower(property.Value)
		case (called.ofTable || called.ofDatabase) && key == "database":
			r.Target.Database = sql.FoldDatabase(property.Value)
		case called.ofTable && key == "table":
			r.Target.Name = property.Value
		case !called.ofTable || key != "catalog":
			return nil, fmt.Errorf("%s has no property '%s'", call.Name, property.Key)
		case property.Value != sql.InternalCatalog:
			return nil, fmt.Errorf("unknown catalog '%s'", property.Value)
		}
	}
	switch {
	case ofType != called.ofType:
		return nil, fmt.Errorf("%s needs the property 'type' = '%s'", call.Name, called.ofType)
	case called.ofDatabase && r.Target.Database == "":
		return nil, fmt.Errorf("%s needs the property 'database'", call.Name)
	case called.ofDatabase && !r.Rights.SeesDatabase(r.Target.Database):
		return nil, r.Rights.Denial("SELECT_PRIV or another privilege", access.Database(r.Target.Database))
	}
	if called.ofTable && (r.Target.Database == "" || r.Target.Name == "") {
		return nil, fmt.Errorf("%s needs the properties 'database' and 'table'", call.Name)
	}
	if called.ofTable && !r.Rights.SeesTable(r.Target.Database, r.Target.Name) {
		return nil, r.Rights.Denial("SELECT_PRIV or another privilege", access.Table(r.Target.Database, r.Target.Name))
	}
	return called.open(&r)
}
