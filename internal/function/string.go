package function

import (
	"encoding/binary"
	"math"
	"slices"
	"unicode"
	"unicode/utf8"

	"tidemark/internal/vector"
	kernels "tidemark/internal/vector/kernel"
)

var stringFunctions = []definition{
	define("length octet_length", "(text)", "The number of bytes.", "length('marée')", "6",
		takes(stringType).gives(intType, measuring(1))),
	define("bit_length", "(text)", "The number of bits.", "bit_length('ebb')", "24",
		takes(stringType).gives(intType, measuring(8))),
	define("char_length character_length", "(text)", "The number of characters.", "char_length('marée')", "5",
		takes(stringType).gives(intType, countingChars)),
	define("upper ucase", "(text)", "The text in upper case.", "upper('marée')", "MARÉE", upperCase.bind),
	define("lower lcase", "(text)", "The text in lower case.", "lower('MARÉE')", "marée", lowerCase.bind),
	define("concat", "(text, ...)", "The arguments joined, or NULL if any is NULL.", "concat('pier ', 7)", "pier 7",
		takes(stringType).orMore().with(canFail).gives(stringType, toLongerText(func(dst []byte, f *frame) []byte {
			return appendJoined(dst, f, 0, nil)
		}))),
	define("concat_ws", "(separator, text, ...)", "The arguments, or the elements of one array, that are not NULL, with the separator between.",
		"concat_ws('-', 'a', NULL, 'b')", "a-b", takes(stringType, stringType).orMore().with(seesNulls|makesNulls|canFail).gives(stringType, toLongerText(concatWithSeparator))),
	define("substring substr mid", "(text, position [, length])",
		"The characters from a position, which counts from 1, or from the end if negative.",
		"substring('harbour', -4, 3)", "bou",
		takes(stringType, bigintType, bigintType).orOneFewer().gives(stringType, toSlice(substring))),
	define("left strleft", "(text, n)", "The first n characters.", "left('harbour', 3)", "har",
		takes(stringType, bigintType).gives(stringType, toSlice(func(f *frame) []byte { return firstChars(f.text(0), f.int(1)) }))),
	define("right strright", "(text, n)", "The last n characters.", "right('harbour', 3)", "our",
		takes(stringType, bigintType).gives(stringType, toSlice(func(f *frame) []byte {
			text, _ := lastChars(f.text(0), f.int(1))
			return text
		}))),
	define("repeat", "(text, n)", "The text n times over.", "repeat('~', 3)", "~~~",
		takes(stringType, bigintType).with(canFail).gives(stringType, toText(func(dst []byte, f *frame) []byte {
			return appendRepeated(dst, f, f.text(0), f.int(1))
		}))),
	define("lpad", "(text, length, pad)", "The text padded on the left, or cut, to a number of characters.",
		"lpad('7', 3, '0')", "007", bindPad(true)),
	define("rpad", "(text, length, pad)", "The text padded on the right, or cut, to a number of characters.",
		"rpad('7', 4, '.-')", "7.-.", bindPad(false)),
	define("space", "(n)", "n spaces.", "concat('<', space(2), '>')", "<  >",
		takes(bigintType).with(canFail).gives(stringType, toText(func(dst []byte, f *frame) []byte {
			return appendRepeated(dst, f, space, f.int(0))
		}))),
	define("reverse", "(text or array)", "The characters, or the elements, in reverse order.", "reverse('marée')", "eéram",
		takes(stringType).gives(stringType, toText(appendReversed))),
	define("initcap", "(text)", "Each run of letters and digits with its first character in upper case, and the rest in lower.",
		"initcap('LOW-water mark')", "Low-Water Mark", takes(stringType).gives(stringType, toText(appendCapitalized))),
	define("mask", "(text)", "The text with X for each of A to Z, x for a to z, and n for 0 to 9.", "mask('Pier 7b')", "Xxxx nx",
		takes(stringType).gives(stringType, toText(appendMasked))),
	define("null_or_empty", "(text)", "Whether the text is NULL or has no characters.", "null_or_empty(NULL)", "1", bindEmptiness(true)),
	define("not_null_or_empty", "(text)", "Whether the text has characters. It is never NULL.", "not_null_or_empty('')", "0",
		bindEmptiness(false)),
}

var space = []byte{' '}

// appendJoined appends the arguments from first on that are not NULL.
func appendJoined(dst []byte, f *frame, first int, separator []byte) []byte {
	start := len(dst)
	var before []byte
	for arg := first; arg < len(f.args) && f.allows(int64(len(dst)-start)); arg++ {
		if !f.isNull(arg) {
			if len(before) > 0 {
				dst = vector.AppendShort(dst, before)
			}
			dst, before = vector.AppendShort(dst, f.text(arg)), separator
		}
	}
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
	switch {
	case position > 0:
		text = skipChars(text, position-1)
	case position == 0 || position == math.MinInt64:
		return nil
	default:
		var enough bool
		if text, enough = lastChars(text, -position); !enough {
			return nil
		}
	}
	return firstChars(text, f.intOr(2, math.MaxInt64))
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
	return takes(stringType, bigintType, stringType).with(makesNulls|canFail).gives(stringType, toLongerText(pad))
}

func appendReversed(dst []byte, f *frame) []byte {
	text := f.text(0)
	dst = slices.Grow(dst, len(text))
	for len(text) > 0 {
		if n := len(text); n >= 8 && binary.BigEndian.Uint64(text[n-8:])&topBits == 0 {
			dst, text = binary.LittleEndian.AppendUint64(dst, binary.BigEndian.Uint64(text[n-8:])), text[:n-8]
			continue
		}
		if n := len(text) - 1; text[n] < utf8.RuneSelf {
			dst, text = append(dst, text[n]), text[:n]
			continue
		}
		_, size := utf8.DecodeLastRune(text)
		dst, text = append(dst, text[len(text)-size:]...), text[:len(text)-size]
	}
	return dst
}

func appendCapitalized(dst []byte, f *frame) []byte {
	inWord := false
	for text := f.text(0); len(text) > 0; {
		c, size := utf8.DecodeRune(text)
		switch isLetter := (byte(c)|('a'-'A'))-'a' < 26; {
		case c < utf8.RuneSelf && isLetter:
			dst, inWord = append(dst, byte(c)&^('a'-'A')|byte(kernels.Bit(inWord))*('a'-'A')), true
		case c == ' ':
			dst, inWord = append(dst, ' '), false
		case !unicode.IsLetter(c) && !unicode.IsDigit(c):
			dst, inWord = append(dst, text[:size]...), false
		case inWord:
			dst = utf8.AppendRune(dst, unicode.ToLower(c))
		default:
			dst, inWord = utf8.AppendRune(dst, unicode.ToUpper(c)), true
		}
		text = text[size:]
	}
	return dst
}

var masks = newByteCodes(func(c byte) string {
	switch {
	case c-'A' < 26:
		return "X"
	case c-'a' < 26:
		return "x"
	case c-'0' < 10:
		return "n"
	default:
		return string([]byte{c})
	}
})

func appendMasked(dst []byte, f *frame) []byte { return masks.appendEncoded(dst, f.text(0)) }

func bindEmptiness(empty bool) binder {
	return takes(stringType).with(seesNulls).gives(booleanType, toBool(func(f *frame) bool {
		return kernels.Bit(f.isNull(0))|kernels.Bit(len(f.text(0)) == 0) == kernels.Bit(empty)
	}))
}
