package ddl

import (
	"fmt"

	"tidemark/internal/catalog"
)

// IsUniqueProperty reports whether only a Unique table may have a property.
func IsUniqueProperty(name string) bool {
	rule, _ := findProperty(name)
	return rule.uniqueOnly || name == skipBitmapProperty
}

func checkHistoryName(_ *catalog.Schema, name string) error { return CheckName("table", name) }

func setReconcileInterval(schema *catalog.Schema, value string) error {
	return setDuration(&schema.ReconcileInterval, value)
}

// checkHistory is for a table as it is defined or altered.
func checkHistory(table *catalog.Table) error {
	switch name := table.Properties[catalog.HistoryProperty]; {
	case name == "" && table.Properties[catalog.ReconcileProperty] != "":
		return fmt.Errorf("property '%s' needs '%s'", catalog.ReconcileProperty, catalog.HistoryProperty)
	case name == table.Name:
		return fmt.Errorf("table '%s' cannot be its own history", name)
	}
	return nil
}

// settleHistory checks what the clauses of an ALTER have made of a table's history.
func (e *editor) settleHistory(before *catalog.Table) error {
	former, name := before.Properties[catalog.HistoryProperty], e.table.Properties[catalog.HistoryProperty]
	switch {
	case former != "" && name == "":
		e.forgetHistory()
	case former != "" && name != former:
		return fmt.Errorf("table '%s' already has the history '%s'; rename that, or first set '%s' to \"\"", before.Name, former, catalog.HistoryProperty)
	case before.History != nil && former == "" && e.reshaped && before.Schema.NeedsRewrite(e.schema):
		return fmt.Errorf("the history of table '%s' is being filled; wait for that", before.Name)
	}
	return nil
}

func (e *editor) forgetHistory() {
	delete(e.table.Properties, catalog.HistoryProperty)
	delete(e.table.Properties, catalog.ReconcileProperty)
	e.schema.ReconcileInterval = 0
}
