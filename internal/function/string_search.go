package function

import (
	"bytes"
	"math"
	"math/bits"
	"unicode/utf8"

	"tidemark/internal/function/pattern"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	kernels "tidemark/internal/vector/kernel"
)

var searchFunctions = []definition{
	define("instr", "(text, piece)", "The position of the first occurrence of piece, or 0.", "instr('harbour', 'r')", "3",
		takes(stringType, stringType).gives(intType, locating(0, 1))),
	define("locate position", "(piece, text [, from])", "The position of the first occurrence of piece at or after from, or 0.",
		"locate('r', 'harbour', 4)", "7",
		takes(stringType, stringType, bigintType).orOneFewer().gives(intType, locating(1, 0))),
	define("starts_with", "(text, prefix)", "Whether the text begins with prefix.", "starts_with('harbour', 'ha')", "1",
		bindTextTest(pattern.Start, bytes.HasPrefix)),
	define("ends_with", "(text, suffix)", "Whether the text ends with suffix.", "ends_with('harbour', 'ha')", "0",
		bindTextTest(pattern.End, bytes.HasSuffix)),
	define("strcmp", "(a, b)", "-1, 0 or 1, as a sorts before b, with it or after it.", "strcmp('ebb', 'flood')", "-1",
		takes(stringType, stringType).gives(types.Of(types.TinyInt), compareTexts)),
	define("find_in_set", "(item, list)", "The position of an item in a list with commas, or 0.",
		"find_in_set('neap', 'ebb,neap,flood')", "2", takes(stringType, stringType).gives(intType, toInt(findInSet))),
	define("replace", "(text, old, new)", "The text with every old replaced by new.", "replace('a.b.c', '.', '::')", "a::b::c",
		takes(stringType, stringType, stringType).with(canFail).gives(stringType, toLongerText(replace))),
	define("translate", "(text, from, to)",
		"The text with each character of from replaced by the one at its place in to, or dropped if there is none.",
		"translate('marée', 'éam', 'eo')", "oree", takes(stringType, stringType, stringType).with(canFail).givesWithState(stringType, translate)),
	define("trim", "(text [, piece])", "The text without spaces, or repeats of the whole piece, at either end.",
		"trim('--ebb--', '-')", "ebb", bindTrim(bytes.CutPrefix, bytes.CutSuffix)),
	define("ltrim", "(text [, piece])", "As trim, at the start only.", "ltrim('--ebb--', '-')", "ebb--", bindTrim(bytes.CutPrefix)),
	define("rtrim", "(text [, piece])", "As trim, at the end only.", "rtrim('--ebb--', '-')", "--ebb", bindTrim(bytes.CutSuffix)),
	define("trim_in", "(text [, characters])", "The text without spaces, or any of the characters, at either end.",
		"trim_in('<-ebb->', '<>-')", "ebb", bindTrimIn(bytes.TrimFunc)),
	define("ltrim_in", "(text [, characters])", "As trim_in, at the start only.", "ltrim_in('<-ebb->', '<>-')", "ebb->",
		bindTrimIn(bytes.TrimLeftFunc)),
	define("rtrim_in", "(text [, characters])", "As trim_in, at the end only.", "rtrim_in('<-ebb->', '<>-')", "<-ebb",
		bindTrimIn(bytes.TrimRightFunc)),
	define("split_part", "(text, separator, n)",
		"The n-th part, from the end if n is negative. NULL if there is none, or the separator does not occur.",
		"split_part('a/b/c', '/', -1)", "c",
		takes(stringType, stringType, bigintType).with(makesNulls).gives(stringType, splittingParts)),
	define("substring_index", "(text, separator, n)", "The first n parts, or the last if n is negative.",
		"substring_index('a/b/c', '/', -2)", "b/c", takes(stringType, stringType, bigintType).gives(stringType, toSlice(outerParts))),
}

var compareTexts = toInt(func(f *frame) int64 { return int64(bytes.Compare(f.text(0), f.text(1))) })

// TextOrder returns strcmp, for any two values that are held as bytes.
func TextOrder() *Bound {
	return &Bound{Name: "strcmp", Strict: true, newKernel: func() kernel { return compareTexts }}
}

func findInSet(f *frame) (position int64) {
	if len(f.text(1)) == 0 {
		return 0
	}
	for item := range pattern.Parts(f.text(1), []byte{','}) {
		if position++; bytes.Equal(item, f.text(0)) {
			return position
		}
	}
	return 0
}

func outerParts(f *frame) []byte {
	text, separator, n := f.text(0), f.text(1), f.int(2)
	if n == 0 || len(separator) == 0 {
		return nil
	}
	rest := text
	for ; n > 0; n-- {
		var found bool
		if _, rest, found = pattern.Cut(rest, separator); !found {
			return text
		}
		if n == 1 {
			return text[:len(text)-len(rest)-len(separator)]
		}
	}
	for ; n < 0; n++ {
		at := bytes.LastIndex(rest, separator)
		if at < 0 {
			return text
		}
		rest = rest[:at]
	}
	return text[len(rest)+len(separator):]
}

// alphabet gives some characters the position, from 1, at which they first occur in a text.
type alphabet struct {
	ascii  [utf8.RuneSelf]int32
	others map[rune]int32
}

func newAlphabet(text []byte) *alphabet {
	a, position := &alphabet{others: make(map[rune]int32)}, int32(0)
	for _, c := range string(text) {
		switch position++; {
		case a.has(c):
		case c < utf8.RuneSelf:
			a.ascii[c] = position
		default:
			a.others[c] = position
		}
	}
	return a
}

func (a *alphabet) position(c rune) int {
	if c < utf8.RuneSelf {
		return int(a.ascii[c])
	}
	return int(a.others[c])
}

func (a *alphabet) has(c rune) bool { return a.position(c) > 0 }

func translate() kernel {
	from := prepare(1, 2, func(f *frame) (*alphabet, error) { return newAlphabet(f.text(1)), nil })
	to := prepare(2, 3, func(f *frame) ([]rune, error) { return bytes.Runes(f.text(2)), nil })
	return toLongerText(func(dst []byte, f *frame) []byte {
		replaced, replacements := from.at(f), to.at(f)
		for text := f.text(0); len(text) > 0; {
			c, size := utf8.DecodeRune(text)
			if position := replaced.position(c); position == 0 {
				dst = append(dst, text[:size]...)
			} else if position <= len(replacements) {
				dst = utf8.AppendRune(dst, replacements[position-1])
			}
			text = text[size:]
		}
		return dst
	})
}

func bindTrimIn(trim func(text []byte, drops func(rune) bool) []byte) binder {
	return takes(stringType, stringType).orOneFewer().givesWithState(stringType, func() kernel {
		drops := prepare(1, math.MaxInt, func(f *frame) (func(rune) bool, error) {
			return newAlphabet(f.textOr(1, space)).has, nil
		})
		return toSlice(func(f *frame) []byte { return trim(f.text(0), drops.at(f)) })
	})
}

func bindTrim(cuts ...func(text, piece []byte) ([]byte, bool)) binder {
	return takes(stringType, stringType).orOneFewer().gives(stringType, toSlice(func(f *frame) []byte {
		text, piece := f.text(0), f.textOr(1, space)
		for _, cut := range cuts {
			for found := len(piece) > 0; found; {
				text, found = cut(text, piece)
			}
		}
		return text
	}))
}

func replace(dst []byte, f *frame) []byte {
	text, old, start := f.text(0), f.text(1), len(dst)
	for len(old) > 0 && f.allows(int64(len(dst)-start)) {
		before, after, found := pattern.Cut(text, old)
		if !found {
			break
		}
		dst, text = vector.AppendShort(vector.AppendShort(dst, before), f.text(2)), after
	}
	return append(dst, text...)
}

// locating returns the kernel that finds one argument in another, from the position in a third.
func locating(text, piece int) kernel {
	byRow := toInt(func(f *frame) int64 { return locate(f.text(text), f.text(piece), f.intOr(2, 1)) })
	return func(f *frame) {
		if !f.startColumn(text) || len(f.text(piece)) == 0 || f.intOr(2, 1) != 1 {
			byRow(f)
			return
		}
		results := f.intResults()
		clear(results)
		pattern.Occurrences(f.args[text], f.wanted, f.text(piece), func(row int, before []byte) {
			results[row] = 1 + countChars(before)
		})
		f.giveAllInts()
	}
}

func locate(text, piece []byte, from int64) int64 {
	if from < 1 || (from > 1 && from-1 > countChars(text)) {
		return 0
	}
	rest := skipChars(text, from-1)
	at := kernels.Index(rest, piece)
	if at < 0 {
		return 0
	}
	return from + countChars(rest[:at])
}

func bindTextTest(place pattern.Place, has func(text, piece []byte) bool) binder {
	return takes(stringType, stringType).gives(booleanType, testColumn(
		func(f *frame) *pattern.Test { return pattern.Literal(f.text(1), place) },
		toBool(func(f *frame) bool { return has(f.text(0), f.text(1)) })))
}

// splittingParts marks a separator of one byte in the whole column, and then finds a part that ends
// within 64 bytes from one word of those marks.
func splittingParts(f *frame) {
	text, worthwhile := f.startBytes()
	if !worthwhile || len(f.text(1)) != 1 || f.int(2) < 1 || f.int(2) > 32 {
		toSlice(splitPart)(f)
		return
	}
	marks, offsets, n := f.bytesWithin(text, f.text(1)[0], f.text(1)[0]), f.args[0].Offsets, f.int(2)
	toSlice(func(f *frame) []byte {
		start, size := offsets[f.row]-offsets[0], offsets[f.row+1]-offsets[f.row]
		word := (marks[start>>6]>>(start&63) | marks[start>>6+1]<<1<<(63-start&63)) & (1<<size - 1)
		if word == 0 {
			return splitPart(f)
		}
		from := 0
		for range n - 1 {
			from, word = bits.TrailingZeros64(word)+1, word&(word-1)
		}
		if from > 64 || word == 0 && size > 64 {
			return splitPart(f)
		}
		return text[start:][from:min(bits.TrailingZeros64(word), int(size))]
	})(f)
}

func splitPart(f *frame) []byte {
	text, separator, n := f.text(0), f.text(1), f.int(2)
	if len(separator) == 0 && n != 0 {
		return nil
	}
	if n < 0 {
		n += int64(bytes.Count(text, separator)) + 2
	}
	part, rest, more := pattern.Cut(text, separator)
	found := more && n > 0
	for ; found && n > 1; n-- {
		found = more
		part, rest, more = pattern.Cut(rest, separator)
	}
	if !found {
		f.null()
		return nil
	}
	return part
}
