package engine

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// listing is the result of SHOW before its filter.
type listing struct {
	columns []Column
	rows    [][]types.Value
}

// newListing returns an empty listing with columns of text.
func newListing(names ...string) *listing {
	l := &listing{}
	for _, name := range names {
		l.columns = append(l.columns, Column{Name: name, Type: types.Of(types.Varchar), Nullable: true})
	}
	return l
}

// add adds a row and returns it.
func (l *listing) add(texts ...string) []types.Value {
	row := make([]types.Value, len(texts))
	for i, text := range texts {
		row[i].Bytes = text
	}
	l.rows = append(l.rows, row)
	return row
}

func (s *Session) show(ctx context.Context, statement *sql.Show, sink Sink) error {
	if statement.Subject == sql.ShowTransactions {
		return s.showTransactions(ctx, statement, sink)
	}
	list, err := s.list(statement)
	if err != nil {
		return err
	}
	filter := statement.Where
	if statement.Like != nil {
		pattern := statement.Like
		if statement.Subject == sql.ShowVariables { // their names ignore case
			pattern = &sql.Call{Name: "lower", Args: []sql.Expr{pattern}}
		}
		filter = &sql.Like{Operand: &sql.ColumnRef{Name: list.columns[0].Name}, Pattern: pattern}
	}
	query, err := bind.FilterRows(s.planEnv(nil), list.columns, list.rows, filter)
	if err != nil {
		return err
	}
	return s.send(ctx, nil, query, sink)
}

func (s *Session) list(statement *sql.Show) (*listing, error) {
	current := s.engine.node.Catalog()
	switch statement.Subject {
	case sql.ShowDatabases:
		list := newListing("Database")
		for _, name := range current.DatabaseNames() {
			list.add(name)
		}
		return list, nil
	case sql.ShowTables:
		database, err := s.resolveDatabase(current, statement.Table.Database)
		if err != nil {
			return nil, err
		}
		return listTables(database, statement.Full), nil
	case sql.ShowVariables:
		return s.listVariables(statement.Global)
	case sql.ShowProcessList:
		return s.engine.processes.list(statement.Full), nil
	case sql.ShowRoutineLoad, sql.ShowCreateRoutineLoad:
		return s.listJobs(statement)
	case sql.ShowWarnings:
		return s.listWarnings(), nil
	case sql.ShowTransactions: // only its columns
		return transactionListing(), nil
	default:
		return s.describe(current, statement)
	}
}

func listTables(database *catalog.Database, full bool) *listing {
	width := 1
	if full {
		width = 2
	}
	list := newListing([]string{"Tables_in_" + database.Name, "Table_type"}[:width]...)
	for _, name := range database.Names() {
		kind := "BASE TABLE"
		if database.Views[name] != nil {
			kind = "VIEW"
		}
		list.add([]string{name, kind}[:width]...)
	}
	return list
}

func (s *Session) listVariables(global bool) (*listing, error) {
	scope := sql.SessionScope
	if global {
		scope = sql.GlobalScope
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(systemVariables)), maps.Keys(variableAliases))
	slices.Sort(names)
	list := newListing("Variable_name", "Value")
	for _, name := range names {
		typ, value, err := s.settings.read(sql.Variable{Scope: scope, Name: name})
		switch {
		case err != nil:
			return nil, err
		case value.Null:
			list.add(name, "")
		case typ.Kind == types.Boolean:
			list.add(name, strconv.FormatBool(value == types.BoolValue(true)))
		default:
			list.add(name, typedValue{typ, value}.text())
		}
	}
	return list, nil
}

func (s *Session) listWarnings() *listing {
	list := newListing("Level", "Code", "Message")
	list.columns[1].Type = types.Of(types.Int)
	for _, raised := range s.warnings {
		list.add("Warning", "", raised.message)[1] = types.IntValue(int64(raised.code))
	}
	return list
}

// Table returns the definition of one.
func (s *Session) Table(database, name string) (*catalog.Table, error) {
	_, table, err := s.resolveTable(s.engine.node.Catalog(), sql.TableName{Database: database, Name: name})
	return table, err
}

// describe lists the definition or the columns of one table or view.
func (s *Session) describe(current *catalog.Catalog, statement *sql.Show) (*listing, error) {
	env := s.planEnv(nil)
	env.Catalog = current
	if database, view := env.View(statement.Table); view != nil {
		return describeView(env, database, view, statement)
	}
	database, table, err := env.Table(statement.Table)
	if err == nil && statement.Subject == sql.ShowCreateView {
		_, err = database.View(table.Name)
	}
	if err != nil {
		return nil, err
	}
	if statement.Subject == sql.ShowColumns {
		return listColumns(table.Dialect, table.Schema, statement.Full, s.settings.showHidden), nil
	}
	list := newListing("Table", "Create Table")
	list.add(table.Name, ddl.CreateTableText(table, s.settings.mode))
	return list, nil
}

func listColumns(dialect sql.Dialect, schema *catalog.Schema, full, showHidden bool) *listing {
	list := newListing("Field", "Type", "Null", "Key", "Default", "Extra")
	if full {
		list = newListing("Field", "Type", "Collation", "Null", "Key", "Default", "Extra", "Privileges", "Comment")
	}
	for position := range schema.Columns {
		column := &schema.Columns[position]
		if !column.Listed(showHidden) {
			continue
		}
		nullable := "No"
		if column.Nullable {
			nullable = "Yes"
		}
		isKey := strconv.FormatBool(slices.Contains(schema.Key, position))
		defaultText, hasDefault := ddl.DefaultText(column)
		row := list.add(column.Name, ddl.ColumnTypeText(dialect, column), nullable, isKey, defaultText, ddl.MergeText(schema, position))
		row[4].Null = !hasDefault
		if full {
			collated := types.NullValue()
			if column.Type.Kind.IsString() {
				collated = types.Value{Bytes: collation}
			}
			list.rows[len(list.rows)-1] = append(slices.Insert(row, 2, collated), types.Value{}, types.Value{Bytes: column.Comment})
		}
	}
	return list
}
