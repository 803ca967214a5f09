package function

import (
	"bytes"
	"regexp"
	"regexp/syntax"

	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// Limits on regular expressions. Matching costs the text's length times the terms, and memory for
// the terms times the groups.
const (
	maxRegexpBytes  = 32 << 10
	maxRegexpTerms  = 64 << 10 // with each counted repeat written out
	maxRegexpGroups = 100
	maxCaptures     = 2 << 20 // the matches in one text, each counted once more for each group
)

var regexpFunctions = []definition{
	define("regexp_extract", "(text, pattern, group)", "A group of the first match, or all of it for 0; empty if there is none.",
		"regexp_extract('berth 12b', '([0-9]+)([a-z])', 1)", "12", bindExtract(0)),
	define("regexp_extract_or_null", "(text, pattern, group)", "As regexp_extract, but NULL if there is none.",
		"regexp_extract_or_null('berth', '[0-9]+', 0)", "NULL", bindExtract(makesNulls)),
	define("regexp_extract_all", "(text, pattern)", "The first group of every match, as text that looks like a list; empty if there is none.",
		"regexp_extract_all('3m, then 12m', '([0-9]+)m')", "['3','12']",
		bindRegexp(takes(stringType, stringType).with(canFail), extractAll)),
	define("regexp_replace", "(text, pattern, new)", `The text with every match replaced. In new, \1 to \9 are groups and \0 is the match.`,
		`regexp_replace('3m, 12m', '([0-9]+)m', '<\\1>')`, "<3>, <12>", bindReplaceMatches(allMatches)),
	define("regexp_replace_one", "(text, pattern, new)", "As regexp_replace, for the first match only.",
		"regexp_replace_one('3m, 12m', '[0-9]+', 'n')", "nm, 12m",
		bindReplaceMatches(func(f *frame, re *regexp.Regexp) [][]int { return re.FindAllSubmatchIndex(f.text(0), 1) })),
}

// parseRegexp checks a pattern's syntax and size.
func parseRegexp(pattern []byte) (*syntax.Regexp, error) {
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

func compileRegexp(pattern []byte) (*regexp.Regexp, error) {
	if _, err := parseRegexp(pattern); err != nil {
		return nil, err
	}
	return regexp.Compile("(?s)" + string(pattern))
}

// regexpMatcher lowers a pattern that is plain text to a substring search.
func regexpMatcher(pattern []byte) (matcher, error) {
	if tree, err := parseRegexp(pattern); err == nil && tree.Op == syntax.OpLiteral && tree.Flags&syntax.FoldCase == 0 {
		literal := []byte(string(tree.Rune))
		return func(text []byte) bool { return bytes.Contains(text, literal) }, nil
	}
	re, err := compileRegexp(pattern)
	if err != nil {
		return nil, err
	}
	return re.Match, nil
}

// bindRegexp binds a function of a text and a pattern that gives text.
func bindRegexp(s signature, appendResult func(dst []byte, f *frame, re *regexp.Regexp) []byte) binder {
	return func(b *binding) error {
		if err := checkConstant(b, 1, parseRegexp); err != nil {
			return err
		}
		return s.givesWithState(stringType, func() kernel {
			compiled := prepare(1, 2, func(f *frame) (*regexp.Regexp, error) { return compileRegexp(f.text(1)) })
			return toLongerText(func(dst []byte, f *frame) []byte {
				if re := compiled.at(f); re != nil {
					return appendResult(dst, f, re)
				}
				return dst
			})
		})(b)
	}
}

// captured returns a group of a match, and whether the group took part in it.
func captured(text []byte, match []int, group int64) ([]byte, bool) {
	if group < 0 || group >= int64(len(match)/2) || match[2*group] < 0 {
		return nil, false
	}
	return text[match[2*group]:match[2*group+1]], true
}

func bindExtract(traits trait) binder {
	return bindRegexp(takes(stringType, stringType, bigintType).with(traits), func(dst []byte, f *frame, re *regexp.Regexp) []byte {
		piece, found := captured(f.text(0), re.FindSubmatchIndex(f.text(0)), f.int(2))
		if !found && traits&makesNulls != 0 {
			f.null()
		}
		return append(dst, piece...)
	})
}

func allMatches(f *frame, re *regexp.Regexp) [][]int {
	limit := maxCaptures / (re.NumSubexp() + 1)
	matches := re.FindAllSubmatchIndex(f.text(0), limit+1)
	if len(matches) > limit {
		f.fail(sqlerr.New(sqlerr.General, "the matches of a regular expression in one text exceed the limit of %d", limit))
		return nil
	}
	return matches
}

func extractAll(dst []byte, f *frame, re *regexp.Regexp) []byte {
	matches := allMatches(f, re)
	if len(matches) == 0 || re.NumSubexp() == 0 {
		return dst
	}
	before := "['"
	for _, match := range matches {
		piece, _ := captured(f.text(0), match, 1)
		dst, before = append(append(dst, before...), piece...), "','"
	}
	return append(dst, "']"...)
}

func bindReplaceMatches(find func(f *frame, re *regexp.Regexp) [][]int) binder {
	return bindRegexp(takes(stringType, stringType, stringType).with(canFail), func(dst []byte, f *frame, re *regexp.Regexp) []byte {
		text, start, done := f.text(0), len(dst), 0
		for _, match := range find(f, re) {
			dst, done = append(dst, text[done:match[0]]...), match[1]
			for template := f.text(2); len(template) > 0 && f.allows(int64(len(dst)-start)); {
				dst, template = appendThroughEscape(dst, f, template, match)
			}
			if f.err != nil {
				break
			}
		}
		return append(dst, text[done:]...)
	})
}

// appendThroughEscape expands a replacement up to its first escape and with it, and returns the rest.
func appendThroughEscape(dst []byte, f *frame, template []byte, match []int) (longer, rest []byte) {
	plain, rest, _ := bytes.Cut(template, []byte{'\\'})
	if len(rest) == 0 {
		return append(dst, template...), nil
	}
	piece := rest[:1]
	if group := int64(rest[0] - '0'); group <= 9 {
		if group >= int64(len(match)/2) {
			f.fail(sqlerr.New(sqlerr.General, "the regular expression %s has no group %d", types.Quote(string(f.text(1))), group))
		}
		piece, _ = captured(f.text(0), match, group)
	}
	return append(append(dst, plain...), piece...), rest[1:]
}
