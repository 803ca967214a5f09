package expr

import (
	"slices"
	"strings"

	"tidemark/internal/function"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/function/generator"
	"tidemark/internal/function/window"
	"tidemark/internal/sqlerr"
)

// absentFunctions lists functions of nested types that Tidemark lacks. A name that ends in _ stands
// for all the others that start so.
var absentFunctions = []struct{ types, names string }{
	{"JSON", "json_"},
}

// CheckFunction fails unless a scalar, aggregate or window function has this lower-case name.
func CheckFunction(name string) error {
	if function.Exists(name) || aggregate.Exists(name) || window.Exists(name) {
		return nil
	}
	if generator.Exists(name) {
		return sqlerr.New(sqlerr.General, "function %s may only stand after LATERAL VIEW", name)
	}
	for _, family := range absentFunctions {
		for known := range strings.FieldsSeq(family.names) {
			if name == known || (strings.HasSuffix(known, "_") && strings.HasPrefix(name, known)) {
				return sqlerr.New(sqlerr.Unsupported, "the %s function %s is not supported", family.types, name)
			}
		}
	}
	var known []string
	for _, doc := range slices.Concat(function.Docs(), aggregate.Docs(), window.Docs(), generator.Docs()) {
		known = append(known, doc.Names...)
	}
	return sqlerr.New(sqlerr.UnknownFunction, "unknown function %s%s", name, sqlerr.Suggestion(name, known))
}
