package system

import (
	"tidemark/internal/catalog"
	"tidemark/internal/listing"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

func databaseName(database *catalog.Database) string { return database.Name }

func (r *Request) perDatabase(nameColumn string, columns ...listing.Column[*catalog.Database]) listing.Listing {
	return listing.From(columns, func(scan *listing.Scan) []*catalog.Database { return r.databases(scan, nameColumn) })
}

func showDatabases(r *Request) (listing.Listing, error) {
	return r.perDatabase("Database", listing.Text("Database", databaseName)), nil
}

func schemataTable(r *Request) listing.Listing {
	return r.perDatabase("SCHEMA_NAME",
		listing.FixedText[*catalog.Database]("CATALOG_NAME", sql.InternalCatalog),
		listing.Text("SCHEMA_NAME", databaseName),
		listing.FixedText[*catalog.Database]("DEFAULT_CHARACTER_SET_NAME", CharacterSet),
		listing.FixedText[*catalog.Database]("DEFAULT_COLLATION_NAME", Collation),
		listing.Null[*catalog.Database]("SQL_PATH", types.Varchar),
		listing.FixedText[*catalog.Database]("DEFAULT_ENCRYPTION", "NO"),
	)
}

func showCreateDatabase(r *Request) (listing.Listing, error) {
	database, err := r.targetDatabase()
	if err != nil {
		return nil, err
	}
	return listing.Texts([]string{"Database", "Create Database"}, []string{database.Name, "CREATE DATABASE " + sql.QuoteName(database.Name)}), nil
}
