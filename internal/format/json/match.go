package json

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"tidemark/internal/format/text"
	"tidemark/internal/types/document"
	"tidemark/internal/vector"
)

// noValue is where a value ends that matching cannot take.
const noValue = -1

// isShallow reports whether a value is surely within maxDepth, as deep in its row as a root and a path can lead.
func isShallow(value []byte) bool {
	const room = maxDepth - 2*document.MaxSteps - 1
	return len(value) <= 2*room || bytes.Count(value, []byte("["))+bytes.Count(value, []byte("{")) <= room
}

func loadWord(source []byte, at int) uint64 {
	return binary.LittleEndian.Uint64(source[at : at+wordBytes])
}

// match fills the cells by the learnt layouts, and reports whether the row follows them and is well formed.
func (e *extractor) match(top *node, at, end int) bool {
	if !e.isUTF8 && !utf8.Valid(e.text[at:end]) {
		return false
	}
	source, cells, stops := e.text[:len(e.text)+text.Padding], e.cells, vector.Raw(e.stops)
	for s := e.stateBefore(top); at < end; {
		head := (*[edgeWords * wordBytes]byte)(source[at:])
		g := &s.first
		if !g.starts(head) || len(g.text) > len(head) {
			if g = s.follow(source[at:end], head); g == nil {
				return false
			}
		}
		if s, at = g.next, at+len(g.text); s == nil || at >= end {
			return s == nil && at == end
		}
		cell := text.Span{Start: uint32(at)}
		switch c := source[at]; {
		case c == '"':
			if stop := nextStop(stops, at+1); source[stop] == '"' {
				cell, at = text.Span{Start: uint32(at + 1), End: uint32(stop)}, stop+1
			} else {
				cell, at = e.matchEscaped(source, at, end)
			}
		case c-'0' <= 9 || c == '-':
			// Most numbers are short, whole and positive.
			digits := bits.TrailingZeros64(text.NonDigits(loadWord(source, at))) / 8
			if c-'1' < 9 && source[at+digits] == ',' {
				at += digits
			} else {
				at = numberEnd(source, at)
			}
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

func (g *edge) starts(head *[edgeWords * wordBytes]byte) bool {
	return (binary.LittleEndian.Uint64(head[:])^g.words[0])&g.masks[0]|
		(binary.LittleEndian.Uint64(head[wordBytes:])^g.words[1])&g.masks[1]|
		(binary.LittleEndian.Uint64(head[2*wordBytes:])^g.words[2])&g.masks[2] == 0
}

// follow returns the edge with whose text the rest of a row starts, or nil.
func (s *state) follow(rest []byte, head *[edgeWords * wordBytes]byte) *edge {
	for i := range s.edges {
		if g := &s.edges[i]; g.starts(head) && (len(g.text) <= len(head) || hasPrefix(rest, g.text)) {
			return g
		}
	}
	return nil
}

// nextStop returns the first position, from one on, whose bit is set.
func nextStop(stops []byte, at int) int {
	for ; ; at += 56 {
		if word := binary.LittleEndian.Uint64(stops[at>>3:]) >> (at & 7); word != 0 {
			return at + bits.TrailingZeros64(word)
		}
	}
}

// matchEscaped reads the string whose opening quote is at a position.
func (e *extractor) matchEscaped(source []byte, quote, end int) (cell text.Span, next int) {
	for at := quote + 1; at < end; at += len(`\"`) {
		if at = nextStop(vector.Raw(e.stops), at); source[at] == '\\' {
			continue
		}
		if unquoted, err := e.unquote(source[quote : at+1]); err == nil && source[at] == '"' {
			return unquoted, at + 1
		}
		break
	}
	return absent, noValue
}

// digitsEnd returns where a run of digits ends. It stops short of the end of the padding.
func digitsEnd(source []byte, at int) int {
	for at+2*wordBytes < len(source) {
		if others := text.NonDigits(loadWord(source, at)); others != 0 {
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
	var length int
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
		if length = document.ValueLength(rest); length < 0 || !isShallow(rest[:length]) {
			return absent, noValue
		}
		if e.learnable = true; s.usual == "" && e.charge(length) {
			s.usual = string(rest[:length])
		}
	}
	return text.Span{Start: uint32(at), End: uint32(at + length)}, at + length
}

func hasPrefix(source []byte, prefix string) bool {
	return len(source) >= len(prefix) && string(source[:len(prefix)]) == prefix
}
