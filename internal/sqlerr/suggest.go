package sqlerr

import (
	"strings"
	"unicode/utf8"
)

// maxSuggestedBytes bounds the names that are compared, since comparing takes quadratic time.
const maxSuggestedBytes = 256

// Suggestion returns the end of a message about an unknown name, "; did you mean x?", with the
// nearest of the known names in any case. It returns "" if none is near enough to be a slip.
func Suggestion(name string, known []string) string {
	if len(name) > maxSuggestedBytes {
		return ""
	}
	typed := []rune(strings.ToLower(name))
	nearest, allowed := "", min((len(typed)+2)/3, len(typed)-1)
	for _, candidate := range known {
		if gap := utf8.RuneCountInString(candidate) - len(typed); max(gap, -gap) > allowed {
			continue
		}
		if distance := editDistance(typed, []rune(strings.ToLower(candidate))); distance <= allowed {
			nearest, allowed = candidate, distance-1
		}
	}
	if nearest == "" {
		return ""
	}
	return "; did you mean " + nearest + "?"
}

// IsSlip reports whether one wrong, missing, extra or swapped letter makes a name of a known one.
func IsSlip(name, known string) bool {
	return len(name) <= maxSuggestedBytes && editDistance([]rune(name), []rune(known)) == 1
}

// editDistance counts the insertions, deletions, replacements and swaps of neighbours that turn a
// into b. It keeps three rows of the table of distances between their prefixes.
func editDistance(a, b []rune) int {
	older, previous, current := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range current {
		current[j] = j
	}
	for i := range a {
		older, previous, current = previous, current, older
		current[0] = i + 1
		for j := range b {
			distance := min(previous[j], previous[j+1], current[j]) + 1
			if a[i] == b[j] {
				distance = previous[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				distance = min(distance, older[j-1]+1)
			}
			current[j+1] = distance
		}
	}
	return current[len(b)]
}
