package expr

import (
	"slices"
	"strings"

	"tidemark/internal/function"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/function/window"
	"tidemark/internal/sqlerr"
)

// nestedFunctions lists the functions of the types that Tidemark lacks. A name that ends in _
// stands for all that start so.
var nestedFunctions = []struct{ types, names string }{
	{"ARRAY", "array array_ arrays_overlap sequence split_by_string bitmap_from_array bitmap_to_array " +
		"collect_list collect_set percentile_array topn_array retention"},
	{"ARRAY or MAP", "size cardinality element_at explode explode_ posexplode posexplode_outer"},
	{"MAP", "map map_"},
	{"STRUCT", "struct named_struct struct_element"},
	{"JSON", "json_ get_json_ to_json"},
}

// CheckFunction fails unless a scalar, aggregate or window function has this lower-case name.
func CheckFunction(name string) error {
	if function.Exists(name) || aggregate.Exists(name) || window.Exists(name) {
		return nil
	}
	for _, family := range nestedFunctions {
		for known := range strings.FieldsSeq(family.names) {
			if name == known || (strings.HasSuffix(known, "_") && strings.HasPrefix(name, known)) {
				return sqlerr.New(sqlerr.Unsupported, "function %s is not supported: it takes or gives %s values", name, family.types)
			}
		}
	}
	var known []string
	for _, doc := range slices.Concat(function.Docs(), aggregate.Docs(), window.Docs()) {
		known = append(known, doc.Names...)
	}
	return sqlerr.New(sqlerr.UnknownFunction, "unknown function %s%s", name, sqlerr.Suggestion(name, known))
}
