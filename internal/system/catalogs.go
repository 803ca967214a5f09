package system

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/listing"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

func showCatalogs(r *Request) (listing.Listing, error) {
	type entry = *catalog.External
	seen := []entry{{Name: sql.InternalCatalog, Comment: "The tables that Tidemark stores", Properties: map[string]string{"type": "internal"}}}
	for _, name := range slices.Sorted(maps.Keys(r.Catalog.Externals)) {
		if r.Rights.SeesCatalog(name) {
			seen = append(seen, r.Catalog.Externals[name])
		}
	}
	return listing.Of([]listing.Column[entry]{
		listing.Int("CatalogId", func(e entry) catalog.ID { return e.ID }),
		listing.Text("CatalogName", func(e entry) string { return e.Name }),
		listing.Text("Type", func(e entry) string { return strings.ToLower(e.Properties["type"]) }),
		listing.Flag("IsCurrent", "Yes", "No", func(e entry) bool { return e.Name == r.Session.Mode().CurrentCatalog() }),
		listing.Time("CreateTime", r.Zone, func(e entry) time.Time { return e.Created }),
		listing.Null[entry]("LastUpdateTime", types.DateTime),
		listing.Text("Comment", func(e entry) string { return e.Comment }),
	}, seen...), nil
}

func showCreateCatalog(r *Request) (listing.Listing, error) {
	external, err := r.Catalog.External(r.TargetCatalog)
	if err != nil {
		return nil, err
	}
	quote := r.Session.Mode().QuoteString
	var properties []string
	for _, key := range slices.Sorted(maps.Keys(external.Properties)) {
		value := external.Properties[key]
		if (sql.Property{Key: key}).IsSecret() {
			value = sql.Masked
		}
		properties = append(properties, fmt.Sprintf("  %s = %s", quote(key), quote(value)))
	}
	text := "CREATE CATALOG " + sql.QuoteName(external.Name)
	if external.Comment != "" {
		text += " COMMENT " + quote(external.Comment)
	}
	text += " PROPERTIES (\n" + strings.Join(properties, ",\n") + "\n)"
	return listing.Texts([]string{"Catalog", "CreateCatalog"}, []string{external.Name, text}), nil
}
