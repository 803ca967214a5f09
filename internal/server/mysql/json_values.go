package mysql

import (
	"slices"

	"tidemark/internal/engine"
	"tidemark/internal/types"
)

// A client that logs in with the attribute tidemark_values=json can tell nested values and LARGEINT from
// text. It gets the former as JSON, and the latter described as a DECIMAL.
func wantsJSONValues(attributes map[string]string) bool {
	return attributes["tidemark_values"] == "json"
}

// sendValuesAsJSON changes the format that was just reset, and returns the columns as they are to be described.
func (f *rowFormat) sendValuesAsJSON(columns []engine.Column) []engine.Column {
	const largeIntDigits = 39
	described := slices.Clone(columns)
	for i, column := range columns {
		switch kind := column.Type.Kind; {
		case kind.IsNested():
			described[i].Type, f.columns[i].form = types.Type{Kind: types.JSON}, nestedJSONCell
		case kind == types.LargeInt:
			described[i].Type = types.Type{Kind: types.Decimal, Precision: largeIntDigits}
		}
	}
	return described
}
