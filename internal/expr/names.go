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

// CheckFunction fails unless a scalar, aggregate or window function has this lower-case name.
func CheckFunction(name string) error {
	if function.Exists(name) || aggregate.Exists(name) || window.Exists(name) {
		return nil
	}
	if generator.Exists(name) {
		return sqlerr.New(sqlerr.General, "function %s may only stand after LATERAL VIEW", name)
	}
	if strings.HasPrefix(name, "json_") {
		return sqlerr.New(sqlerr.Unsupported, "the JSON function %s is not supported", name)
	}
	var known []string
	for _, doc := range slices.Concat(function.Docs(), aggregate.Docs(), window.Docs(), generator.Docs()) {
		known = append(known, doc.Names...)
	}
	return sqlerr.New(sqlerr.UnknownFunction, "unknown function %s%s", name, sqlerr.Suggestion(name, known))
}
