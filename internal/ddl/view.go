package ddl

import (
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
)

// NewView returns the view that a statement defines, in a session with the given current database
// and rule for GROUP BY. Its query is not yet checked.
func NewView(define *sql.DefineView, database string, looseGroupBy bool) (*catalog.View, error) {
	if err := CheckName("view", define.View.Name); err != nil {
		return nil, err
	}
	for _, name := range define.Columns {
		if err := CheckName("column", name); err != nil {
			return nil, err
		}
	}
	return &catalog.View{
		Name: define.View.Name, Comment: define.Comment, Columns: define.Columns, ColumnComments: define.ColumnComments,
		Query: define.Text, Database: database, Mode: define.Mode, LooseGroupBy: looseGroupBy,
	}, nil
}

// CreateViewText returns a statement that defines the view, if read in the session that first did.
func CreateViewText(view *catalog.View) string {
	text := "CREATE VIEW " + sql.QuoteName(view.Name) + viewColumnsText(view)
	if view.Comment != "" {
		text += " COMMENT " + view.Mode.QuoteString(view.Comment)
	}
	return text + " AS " + view.Query
}

func viewColumnsText(view *catalog.View) string {
	if len(view.Columns) == 0 {
		return ""
	}
	names := make([]string, len(view.Columns))
	for i, name := range view.Columns {
		names[i] = sql.QuoteName(name)
		if comment := view.ColumnComments[i]; comment != "" {
			names[i] += " COMMENT " + view.Mode.QuoteString(comment)
		}
	}
	return " (" + strings.Join(names, ", ") + ")"
}
