package pattern

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"

	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// Limits on regular expressions. Matching costs the text's length times the terms, and memory for
// the terms times the groups.
const (
	maxRegexpBytes  = 32 << 10
	maxRegexpTerms  = 64 << 10 // with each counted repeat written out
	maxRegexpGroups = 100
)

// ParseRegexp checks a pattern's syntax and size.
func ParseRegexp(pattern []byte) (*syntax.Regexp, error) {
	refuse := func(limit int, what string) (*syntax.Regexp, error) {
		return nil, sqlerr.New(sqlerr.General, "the regular expression %s exceeds the limit of %d %s", types.Quote(string(pattern)), limit, what)
	}
	if len(pattern) > maxRegexpBytes {
		return refuse(maxRegexpBytes, "bytes")
	}
	tree, err := syntax.Parse(string(pattern), syntax.Perl|syntax.DotNL)
	switch {
	case err != nil:
		return nil, sqlerr.New(sqlerr.General, "bad regular expression %s: %w", types.Quote(string(pattern)), err)
	case countTerms(tree) > maxRegexpTerms:
		return refuse(maxRegexpTerms, "terms")
	case tree.MaxCap() > maxRegexpGroups:
		return refuse(maxRegexpGroups, "groups")
	}
	return tree, nil
}

func countTerms(tree *syntax.Regexp) int {
	terms := 1
	if tree.Op == syntax.OpLiteral {
		terms = len(tree.Rune)
	}
	for _, part := range tree.Sub {
		terms += countTerms(part)
	}
	if tree.Op == syntax.OpRepeat {
		terms *= max(tree.Min, tree.Max, 1)
	}
	return terms
}

// Regexp is a regular expression. The texts that are common in data take a short way through a
// backtracker, and the standard library, whose time is always linear, takes the others.
type Regexp struct {
	Test
	Groups int

	standard *regexp.Regexp
	quick    *backtracker // nil if the expression is too large for one
	matches  []int
}

// CompileRegexp takes RE2 syntax, in which a dot matches a newline.
func CompileRegexp(pattern []byte) (*Regexp, error) {
	tree, err := ParseRegexp(pattern)
	if err != nil {
		return nil, err
	}
	re := &Regexp{Groups: tree.MaxCap()}
	if re.standard, err = regexp.Compile("(?s)" + string(pattern)); err != nil {
		return nil, err
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, err
	}
	re.quick = newBacktracker(program, re.Groups)
	re.Matches = func(text []byte) bool {
		if !re.findQuickly(text, 1) {
			return re.standard.Match(text)
		}
		return len(re.matches) > 0
	}
	re.requireLiterals(tree)
	re.suffices = tree.Op == syntax.OpLiteral && len(re.piece) > 0
	return re, nil
}

func (re *Regexp) requireLiterals(tree *syntax.Regexp) {
	switch op := tree.Op; {
	case op == syntax.OpLiteral:
		// A byte that is no UTF-8 reads as utf8.RuneError, and no text spells a surrogate.
		literal := string(tree.Rune)
		if tree.Flags&syntax.FoldCase == 0 && !slices.Contains([]rune(literal), utf8.RuneError) {
			re.require([]byte(literal), Anywhere)
		}
	case op == syntax.OpConcat, op == syntax.OpCapture, op == syntax.OpPlus, op == syntax.OpRepeat && tree.Min > 0:
		for _, part := range tree.Sub {
			re.requireLiterals(part)
		}
	}
}

// FindAll returns up to limit matches, one after another. Each is where it starts and ends, and then
// where each group does, or -1. They are valid until the next call.
func (re *Regexp) FindAll(text []byte, limit int) []int {
	if !re.findQuickly(text, limit) {
		re.matches = re.matches[:0]
		for _, match := range re.standard.FindAllSubmatchIndex(text, limit) {
			re.matches = append(re.matches, match...)
		}
	}
	return re.matches
}

// findQuickly fills re.matches, unless the backtracker gives up.
func (re *Regexp) findQuickly(text []byte, limit int) (done bool) {
	b := re.quick
	if b == nil {
		return false
	}
	b.begin(text)
	re.matches = re.matches[:0]
	for at, previous := 0, -1; limit > 0 && at <= len(text) && b.search(at); {
		start, end := b.captures[0], b.captures[1]
		if end > at || start != previous { // an empty match does not count right after another
			re.matches = append(re.matches, b.captures...)
			limit--
		}
		if end == at {
			at += runeSize(text, at)
		} else {
			at = end
		}
		previous = end
	}
	return b.steps > 0
}
