package function

import (
	"bytes"
	"slices"

	"tidemark/internal/function/pattern"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// maxCaptures limits the matches in one text, each counted once more for each group.
const maxCaptures = 2 << 20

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
		bindReplaceMatches(firstMatch)),
}

func compileRegexp(f *frame) (*pattern.Regexp, error) { return pattern.CompileRegexp(f.text(1)) }

// bindRegexp binds a function of a text and a pattern that gives text.
func bindRegexp(s signature, appendResult func(dst []byte, f *frame, re *pattern.Regexp) []byte) binder {
	return func(b *binding) error {
		if err := checkConstant(b, 1, pattern.ParseRegexp); err != nil {
			return err
		}
		return s.givesWithState(stringType, func() kernel {
			compiled := prepare(1, 2, compileRegexp)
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
	return bindRegexp(takes(stringType, stringType, bigintType).with(traits), func(dst []byte, f *frame, re *pattern.Regexp) []byte {
		piece, found := captured(f.text(0), firstMatch(f, re), f.int(2))
		if !found && traits&makesNulls != 0 {
			f.null()
		}
		return append(dst, piece...)
	})
}

func firstMatch(f *frame, re *pattern.Regexp) []int { return re.FindAll(f.text(0), 1) }

func allMatches(f *frame, re *pattern.Regexp) []int {
	limit := maxCaptures / (re.Groups + 1)
	matches := re.FindAll(f.text(0), limit+1)
	if len(matches) > limit*2*(re.Groups+1) {
		f.fail(sqlerr.New(sqlerr.General, "the matches of a regular expression in one text exceed the limit of %d", limit))
		return nil
	}
	return matches
}

func extractAll(dst []byte, f *frame, re *pattern.Regexp) []byte {
	matches := allMatches(f, re)
	if len(matches) == 0 || re.Groups == 0 {
		return dst
	}
	before := "['"
	for match := range slices.Chunk(matches, 2*(re.Groups+1)) {
		piece, _ := captured(f.text(0), match, 1)
		dst, before = append(append(dst, before...), piece...), "','"
	}
	return append(dst, "']"...)
}

func bindReplaceMatches(find func(f *frame, re *pattern.Regexp) []int) binder {
	return bindRegexp(takes(stringType, stringType, stringType).with(canFail), func(dst []byte, f *frame, re *pattern.Regexp) []byte {
		text, start, done := f.text(0), len(dst), 0
		for match := range slices.Chunk(find(f, re), 2*(re.Groups+1)) {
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
