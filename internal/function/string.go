package function

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"unicode"
	"unicode/utf8"
)

var stringFunctions = []definition{
	define("length octet_length", "(text)", "The number of bytes.", "length('marée')", "6",
		takes(stringType).gives(intType, toInt(func(f *frame) int64 { return int64(len(f.text(0))) }))),
	define("char_length character_length", "(text)", "The number of characters.", "char_length('marée')", "5",
		takes(stringType).gives(intType, toInt(func(f *frame) int64 { return countChars(f.text(0)) }))),
	define("upper ucase", "(text)", "The text in upper case.", "upper('marée')", "MARÉE", bindCase('a', unicode.ToUpper)),
	define("lower lcase", "(text)", "The text in lower case.", "lower('MARÉE')", "marée", bindCase('A', unicode.ToLower)),
	define("concat", "(text, ...)", "The arguments joined, or NULL if any is NULL.", "concat('pier ', 7)", "pier 7",
		takes(stringType).orMore().with(canFail).gives(stringType, toText(func(dst []byte, f *frame) []byte {
			return appendJoined(dst, f, 0, nil)
		}))),
	define("concat_ws", "(separator, text, ...)", "The arguments that are not NULL, with the separator between.",
		"concat_ws('-', 'a', NULL, 'b')", "a-b",
		takes(stringType, stringType).orMore().with(seesNulls|makesNulls|canFail).gives(stringType, toText(concatWithSeparator))),
	define("substring substr mid", "(text, position [, length])",
		"The characters from a position, which counts from 1, or from the end if negative.",
		"substring('harbour', -4, 3)", "bou",
		takes(stringType, bigintType, bigintType).orOneFewer().gives(stringType, toSlice(substring))),
	define("left strleft", "(text, n)", "The first n characters.", "left('harbour', 3)", "har",
		takes(stringType, bigintType).gives(stringType, toSlice(func(f *frame) []byte { return firstChars(f.text(0), f.int(1)) }))),
	define("right strright", "(text, n)", "The last n characters.", "right('harbour', 3)", "our",
		takes(stringType, bigintType).gives(stringType, toSlice(func(f *frame) []byte {
			return skipChars(f.text(0), countChars(f.text(0))-max(f.int(1), 0))
		}))),
	define("trim", "(text [, piece])", "The text without spaces, or repeats of the whole piece, at either end.",
		"trim('--ebb--', '-')", "ebb", bindTrim(bytes.CutPrefix, bytes.CutSuffix)),
	define("ltrim", "(text [, piece])", "As trim, at the start only.", "ltrim('--ebb--', '-')", "ebb--", bindTrim(bytes.CutPrefix)),
	define("rtrim", "(text [, piece])", "As trim, at the end only.", "rtrim('--ebb--', '-')", "--ebb", bindTrim(bytes.CutSuffix)),
	define("replace", "(text, old, new)", "The text with every old replaced by new.", "replace('a.b.c', '.', '::')", "a::b::c",
		takes(stringType, stringType, stringType).with(canFail).gives(stringType, toText(replace))),
	define("instr", "(text, piece)", "The position of the first occurrence of piece, or 0.", "instr('harbour', 'r')", "3",
		takes(stringType, stringType).gives(intType, toInt(func(f *frame) int64 { return locate(f.text(0), f.text(1), 1) }))),
	define("locate position", "(piece, text [, from])", "The position of the first occurrence of piece at or after from, or 0.",
		"locate('r', 'harbour', 4)", "7",
		takes(stringType, stringType, bigintType).orOneFewer().gives(intType, toInt(func(f *frame) int64 {
			return locate(f.text(1), f.text(0), f.intOr(2, 1))
		}))),
	define("starts_with", "(text, prefix)", "Whether the text begins with prefix.", "starts_with('harbour', 'ha')", "1",
		bindTextTest(bytes.HasPrefix)),
	define("ends_with", "(text, suffix)", "Whether the text ends with suffix.", "ends_with('harbour', 'ha')", "0",
		bindTextTest(bytes.HasSuffix)),
	define("repeat", "(text, n)", "The text n times over.", "repeat('~', 3)", "~~~",
		takes(stringType, bigintType).with(canFail).gives(stringType, toText(func(dst []byte, f *frame) []byte {
			return appendRepeated(dst, f, f.text(0), f.int(1))
		}))),
	define("lpad", "(text, length, pad)", "The text padded on the left, or cut, to a number of characters.",
		"lpad('7', 3, '0')", "007", bindPad(true)),
	define("rpad", "(text, length, pad)", "The text padded on the right, or cut, to a number of characters.",
		"rpad('7', 4, '.-')", "7.-.", bindPad(false)),
	define("split_part", "(text, separator, n)",
		"The n-th part, from the end if n is negative. NULL if there is none, or the separator does not occur.",
		"split_part('a/b/c', '/', -1)", "c",
		takes(stringType, stringType, bigintType).with(makesNulls).gives(stringType, toSlice(splitPart))),
}

// A character starts at every byte that does not continue a UTF-8 sequence.
func countChars(text []byte) int64 {
	count := len(text)
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		count -= bits.OnesCount64(word &^ (word << 1) & 0x8080808080808080)
	}
	for _, c := range text {
		if !utf8.RuneStart(c) {
			count--
		}
	}
	return int64(count)
}

// skipChars returns what follows the first n characters.
func skipChars(text []byte, n int64) []byte {
	if n <= 0 {
		return text
	}
	if n < int64(len(text)) {
		for i, c := range text {
			if utf8.RuneStart(c) {
				if n--; n < 0 {
					return text[i:]
				}
			}
		}
	}
	return nil
}

func firstChars(text []byte, n int64) []byte { return text[:len(text)-len(skipChars(text, n))] }

// bindCase binds a change of case. first is the first ASCII letter that changes.
func bindCase(first byte, convert func(rune) rune) binder {
	return takes(stringType).gives(stringType, toText(func(dst []byte, f *frame) []byte {
		for text := f.text(0); len(text) > 0; {
			c, size := text[0], 1
			if c-first < 26 {
				c ^= 'a' - 'A'
			}
			if c < utf8.RuneSelf {
				dst = append(dst, c)
			} else if r, n := utf8.DecodeRune(text); n > 1 {
				dst, size = utf8.AppendRune(dst, convert(r)), n
			} else {
				dst = append(dst, c)
			}
			text = text[size:]
		}
		return dst
	}))
}

// appendJoined appends the arguments from first on that are not NULL.
func appendJoined(dst []byte, f *frame, first int, separator []byte) []byte {
	start := len(dst)
	var before []byte
	for arg := first; arg < len(f.args) && f.allows(int64(len(dst)-start)); arg++ {
		if !f.isNull(arg) {
			dst, before = append(append(dst, before...), f.text(arg)...), separator
		}
	}
	f.allows(int64(len(dst) - start))
	return dst
}

func concatWithSeparator(dst []byte, f *frame) []byte {
	if f.isNull(0) {
		f.null()
		return dst
	}
	return appendJoined(dst, f, 1, f.text(0))
}

func substring(f *frame) []byte {
	text, position := f.text(0), f.int(1)
	if position < 0 {
		position += countChars(text) + 1
	}
	if position <= 0 {
		return nil
	}
	return firstChars(skipChars(text, position-1), f.intOr(2, math.MaxInt64))
}

func bindTrim(cuts ...func(text, piece []byte) ([]byte, bool)) binder {
	space := []byte{' '}
	return takes(stringType, stringType).orOneFewer().gives(stringType, toSlice(func(f *frame) []byte {
		text, piece := f.text(0), space
		if len(f.args) > 1 {
			piece = f.text(1)
		}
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
		before, after, found := bytes.Cut(text, old)
		if !found {
			break
		}
		dst, text = append(append(dst, before...), f.text(2)...), after
	}
	return append(dst, text...)
}

func locate(text, piece []byte, from int64) int64 {
	if from < 1 || (from > 1 && from-1 > countChars(text)) {
		return 0
	}
	rest := skipChars(text, from-1)
	at := bytes.Index(rest, piece)
	if at < 0 {
		return 0
	}
	return from + countChars(rest[:at])
}

func bindTextTest(test func(text, piece []byte) bool) binder {
	return takes(stringType, stringType).gives(booleanType, toBool(func(f *frame) bool { return test(f.text(0), f.text(1)) }))
}

func appendRepeated(dst []byte, f *frame, text []byte, n int64) []byte {
	if n <= 0 || len(text) == 0 || !f.allows(n) || !f.allows(n*int64(len(text))) {
		return dst
	}
	start, end := len(dst), len(dst)+int(n)*len(text)
	for dst = append(dst, text...); len(dst) < end; {
		dst = append(dst, dst[start:min(len(dst), start+end-len(dst))]...)
	}
	return dst
}

func bindPad(onLeft bool) binder {
	pad := func(dst []byte, f *frame) []byte {
		text, length, pad := f.text(0), f.int(1), f.text(2)
		missing, padChars := length-countChars(text), countChars(pad)
		switch {
		case length < 0:
			f.null()
			return dst
		case missing <= 0:
			return append(dst, firstChars(text, length)...)
		case padChars == 0:
			return dst
		case !onLeft:
			dst, text = append(dst, text...), nil
		}
		dst = appendRepeated(dst, f, pad, missing/padChars)
		return append(append(dst, firstChars(pad, missing%padChars)...), text...)
	}
	return takes(stringType, bigintType, stringType).with(makesNulls|canFail).gives(stringType, toText(pad))
}

func splitPart(f *frame) []byte {
	text, separator, n := f.text(0), f.text(1), f.int(2)
	if len(separator) == 0 && n != 0 {
		return nil
	}
	parts := int64(bytes.Count(text, separator)) + 1
	if n < 0 {
		n += parts + 1
	}
	if parts == 1 || n < 1 || n > parts {
		f.null()
		return nil
	}
	var part []byte
	for range n {
		part, text, _ = bytes.Cut(text, separator)
	}
	return part
}
