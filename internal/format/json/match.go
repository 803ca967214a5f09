package json

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"tidemark/internal/format/text"
)

const (
	eachByte = 0x0101010101010101
	highBits = 0x80 * eachByte
	// noValue is where a value ends that matching cannot take.
	noValue = -1
)

// isShallow reports whether a value is surely within maxDepth, as deep in its row as a root and a path can lead.
func isShallow(value []byte) bool {
	const room = maxDepth - 2*maxSteps - 1
	return len(value) <= 2*room || bytes.Count(value, []byte("["))+bytes.Count(value, []byte("{")) <= room
}

func loadWord(source []byte, at int) uint64 {
	return binary.LittleEndian.Uint64(source[at : at+wordBytes])
}

// match fills the cells by the learnt layouts, and reports whether the row follows them and is well formed.
func (e *extractor) match(top *node, at, end int) bool {
	source, cells := e.text[:len(e.text)+text.Padding], e.cells
	for s := e.stateBefore(top); at < end; {
		g := s.follow(source, at, end)
		if g == nil {
			return false
		}
		if s, at = g.next, at+len(g.text); s == nil {
			return at == end
		}
		cell := text.Span{Start: uint32(at)}
		switch c := source[at]; {
		case c == '"':
			cell, at = e.matchString(source, at, end)
		case c-'0' <= 9 || c == '-':
			at = numberEnd(source, at)
			cell.End = uint32(at)
		default:
			cell, at = e.matchOther(s, source, at, end)
		}
		if at == noValue {
			return false
		}
		if s.cell != noCell && (!s.yields || cells[s.cell] == absent) {
			cells[s.cell] = cell
		}
	}
	return false
}

// follow returns the edge whose text comes next, or nil.
func (s *state) follow(source []byte, at, end int) *edge {
	head := source[at : at+edgeWords*wordBytes]
	first, second, third := loadWord(head, 0), loadWord(head, wordBytes), loadWord(head, 2*wordBytes)
	for i := range s.edges {
		g := &s.edges[i]
		if (first^g.words[0])&g.masks[0]|(second^g.words[1])&g.masks[1]|(third^g.words[2])&g.masks[2] == 0 &&
			at+len(g.text) <= end && (len(g.text) <= len(head) || string(source[at:at+len(g.text)]) == g.text) {
			return g
		}
	}
	return nil
}

// matchString reads the string whose opening quote is at a position.
func (e *extractor) matchString(source []byte, quote, end int) (cell text.Span, next int) {
	var seen uint64
	escaped := false
	for at := quote + 1; at < end; {
		word := loadWord(source, at)
		// The lowest bit of stops is in the first quote, backslash or control character.
		stops := (((word ^ 2*eachByte) - '!'*eachByte) | ((word ^ '\\'*eachByte) - eachByte)) &^ word & highBits
		if seen |= word & (stops - 1); stops == 0 {
			at += wordBytes
			continue
		}
		switch at += bits.TrailingZeros64(stops) / 8; {
		case source[at] == '\\':
			escaped, at = true, at+2
		case source[at] != '"' || at >= end:
			return absent, noValue
		case escaped:
			unquoted, err := e.unquote(source[quote : at+1])
			if err != nil {
				return absent, noValue
			}
			return unquoted, at + 1
		case seen&highBits != 0 && !utf8.Valid(source[quote:at]):
			return absent, noValue
		default:
			return text.Span{Start: uint32(quote + 1), End: uint32(at)}, at + 1
		}
	}
	return absent, noValue
}

// digitsEnd returns where a run of digits ends. It stops short of the end of the padding.
func digitsEnd(source []byte, at int) int {
	for at+2*wordBytes < len(source) {
		digits := loadWord(source, at) ^ '0'*eachByte
		if others := (digits | (digits + 6*eachByte)) & (0xf0 * eachByte); others != 0 {
			return at + bits.TrailingZeros64(others)/8
		}
		at += wordBytes
	}
	return at
}

func numberEnd(source []byte, at int) int {
	if source[at] == '-' {
		at++
	}
	end := digitsEnd(source, at)
	if end == at || (source[at] == '0' && end > at+1) {
		return noValue
	}
	if source[end] == '.' {
		if at, end = end+1, digitsEnd(source, end+1); end == at {
			return noValue
		}
	}
	if source[end]|' ' != 'e' {
		return end
	}
	if at = end + 1; source[at] == '-' || source[at] == '+' {
		at++
	}
	if end = digitsEnd(source, at); end == at {
		return noValue
	}
	return end
}

// matchOther reads what is neither a string nor a number.
func (e *extractor) matchOther(s *state, source []byte, at, end int) (cell text.Span, next int) {
	length := 0
	switch rest := source[at:end]; {
	case hasPrefix(rest, "null"):
		return null, at + len("null")
	case hasPrefix(rest, "true"):
		length, e.sawBoolean = len("true"), true
	case hasPrefix(rest, "false"):
		length, e.sawBoolean = len("false"), true
	case s.scalar || (!hasPrefix(rest, "{") && !hasPrefix(rest, "[")):
		return absent, noValue
	case s.usual != "" && hasPrefix(rest, s.usual):
		length = len(s.usual)
	default:
		e.tokens.start(rest, strictly)
		value, err := e.tokens.ReadValue()
		if err != nil || !isShallow(value) {
			return absent, noValue
		}
		if length, e.learnable = len(value), true; s.usual == "" && e.charge(length) {
			s.usual = string(value)
		}
	}
	return text.Span{Start: uint32(at), End: uint32(at + length)}, at + length
}

func hasPrefix(source []byte, prefix string) bool {
	return len(source) >= len(prefix) && string(source[:len(prefix)]) == prefix
}
