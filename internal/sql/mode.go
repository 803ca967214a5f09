package sql

import (
	"cmp"
	"strings"

	"tidemark/internal/access"
)

// Mode holds the parts of sql_mode that change how text is read.
type Mode struct {
	PipesAsConcat      bool
	NoBackslashEscapes bool
	// Catalog is the current one, unless that is the internal one.
	Catalog string
}

// InternalCatalog is the name of the catalog whose tables Tidemark stores.
const InternalCatalog = access.InternalCatalog

// CurrentCatalog returns the catalog of the databases that name none.
func (m Mode) CurrentCatalog() string { return cmp.Or(m.Catalog, InternalCatalog) }

// Qualify returns the name by which a database is known, given its catalog or "" for the current one.
func (m Mode) Qualify(catalog, database string) string {
	if access.IsSystemDatabase(database) && catalog == "" {
		return FoldDatabase(database)
	}
	return FoldDatabase(access.JoinDatabase(cmp.Or(catalog, m.CurrentCatalog()), database))
}

// QuoteName returns a name in a form that parses back to it.
func QuoteName(name string) string {
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

// QuoteString returns a string literal that parses back to text under m.
func (m Mode) QuoteString(text string) string { return m.quote(text, `"`) }

// QuoteSingly is QuoteString with single quotes.
func (m Mode) QuoteSingly(text string) string { return m.quote(text, "'") }

func (m Mode) quote(text, mark string) string {
	if !m.NoBackslashEscapes {
		text = strings.ReplaceAll(text, `\`, `\\`)
	}
	return mark + strings.ReplaceAll(text, mark, mark+mark) + mark
}

// SetCatalog makes a catalog, which may be the internal one, that of the databases which name none.
func (m *Mode) SetCatalog(name string) {
	if m.Catalog = name; name == InternalCatalog {
		m.Catalog = ""
	}
}
