package catalog

import (
	"fmt"

	"tidemark/internal/access"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// View is a named query. It shares one namespace with the tables of its database.
type View struct {
	Name, Comment string
	// Columns renames the query's columns. It is empty if the definition listed none.
	Columns []string
	// ColumnComments holds, by position in Columns, the comments that the definition gave.
	ColumnComments map[int]string
	// Sources names the columns that the query had when it was defined.
	Sources []string

	// Query is the text as written. The fields after it record the session that wrote it, so that it
	// means the same in any other.
	Query        string
	Database     string
	Mode         sql.Mode
	LooseGroupBy bool
	// Definer gains no right by reading the view.
	Definer access.Principal
}

// View returns the named view.
func (d *Database) View(name string) (*View, error) {
	if view, ok := d.Views[name]; ok {
		return view, nil
	}
	if _, ok := d.Tables[name]; ok {
		return nil, sqlerr.New(sqlerr.WrongObject, "'%s.%s' is a table, not a view", d.Name, name)
	}
	return nil, d.missing(name)
}

func (d *Database) changeView(change Change) error {
	switch view := change.View; change.Action {
	case CreateView:
		if err := d.CheckUnused(view.Name); err != nil {
			return err
		}
	case ReplaceView, AlterView:
		_, err := d.View(view.Name)
		if err != nil && (change.Action == AlterView || sqlerr.CodeOf(err) != sqlerr.UnknownTable) {
			return err
		}
	case DropView:
		_, err := d.View(change.Name)
		delete(d.Views, change.Name)
		return err
	default:
		return fmt.Errorf("unknown catalog action %d", change.Action)
	}
	d.Views[change.View.Name] = change.View
	return nil
}
