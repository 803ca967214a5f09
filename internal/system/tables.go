package system

import (
	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/listing"
)

// The one character set, and the collation that describes how text compares.
const (
	CharacterSet = "utf8mb4"
	Collation    = "utf8mb4_bin"
)

func showDatabases(r *Request) (listing.Listing, error) {
	columns := []listing.Column[*catalog.Database]{listing.Text("Database", func(d *catalog.Database) string { return d.Name })}
	return listing.New(columns, func(scan *listing.Scan, add func(*catalog.Database)) error {
		for _, database := range r.databases(scan, "Database") {
			add(database)
		}
		return nil
	}), nil
}

func showTables(r *Request) (listing.Listing, error) {
	database, err := r.targetDatabase()
	if err != nil {
		return nil, err
	}
	columns := []listing.Column[string]{listing.Text("Tables_in_"+database.Name, func(name string) string { return name })}
	if r.Full {
		columns = append(columns, listing.Flag("Table_type", "VIEW", "BASE TABLE", func(name string) bool { return database.Views[name] != nil }))
	}
	return listing.Of(columns, database.Names()...), nil
}

func showCreateTable(r *Request) (listing.Listing, error) {
	if _, view := r.View(r.Target); view != nil {
		return showCreateView(r)
	}
	_, table, err := r.targetTable()
	if err != nil {
		return nil, err
	}
	return listing.Texts([]string{"Table", "Create Table"}, []string{table.Name, ddl.CreateTableText(table, r.Session.Mode())}), nil
}

func showCreateView(r *Request) (listing.Listing, error) {
	database, err := r.targetDatabase()
	if err != nil {
		return nil, err
	}
	view, err := database.View(r.Target.Name)
	if err != nil {
		return nil, err
	}
	return listing.Texts([]string{"View", "Create View", "character_set_client", "collation_connection"},
		[]string{view.Name, ddl.CreateViewText(view), CharacterSet, Collation}), nil
}
