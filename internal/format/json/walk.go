package json

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"tidemark/internal/format/text"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// maxDepth is the tokenizer's limit on the nesting of objects and arrays.
const maxDepth = 10000

var (
	errNotObject = errors.New("the row is not a JSON object")
	errIsArray   = fmt.Errorf(`%w; if it is an array of rows, send the header "strip_outer_array: true"`, errNotObject)
	errTrailing  = errors.New("malformed JSON: more text follows the end of the value")
	errCutShort  = errors.New("malformed JSON: the text ends inside a value")
)

// A cell is the span of a value in a row, less the quotes of a string, or one of these.
var (
	absent = text.Span{}
	null   = text.Span{Start: 1, End: 1}
)

// tokens reads the JSON in a slice.
type tokens struct {
	jsontext.Decoder
	source bytes.Buffer
}

var (
	strictly = []jsontext.Options{jsontext.AllowDuplicateNames(true)}
	// loosely finds where rows are, and leaves it to each row to be rejected for its own faults.
	loosely = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
)

func (t *tokens) start(source []byte, options []jsontext.Options) {
	t.source = *bytes.NewBuffer(source) // which the decoder reads in place
	t.Reset(&t.source, options...)
}

// finish refuses anything after the value that was read.
func finish(in *jsontext.Decoder) error {
	_, err := in.ReadToken()
	if _, malformed := errors.AsType[*jsontext.SyntacticError](err); err == nil || malformed {
		return errTrailing
	} else if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// explain words an error of the tokenizer's.
func explain(err error) error {
	fault, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return err
	case errors.Is(fault.Err, io.ErrUnexpectedEOF):
		return errCutShort
	case fault.Err.Error() == "exceeded max depth":
		return fmt.Errorf("the JSON is nested deeper than the limit of %d", maxDepth)
	}
	return fmt.Errorf("malformed JSON at byte %d: %w", fault.ByteOffset+1, fault.Err)
}

// extractor finds the wanted values of rows. Its walk alone defines what they are: matching, which
// is faster, follows only what a walk has seen.
type extractor struct {
	// text is what the rows lie in. Spans past its end are in extra, as if that followed it.
	text, extra []byte
	// cells are those of the current row.
	cells []text.Span
	// sawBoolean is set by any true or false that is kept.
	sawBoolean bool

	// stops marks the quotes, backslashes and control characters of text, and one byte past its end.
	stops vector.Mask
	// isUTF8 is set if all of text is.
	isUTF8 bool

	tokens tokens
	key    []byte
	// base is where the tokens start in text.
	base int
	layouts
}

// reset starts on text, which has padding in its capacity.
func (e *extractor) reset(source []byte) {
	e.text, e.isUTF8 = source, kernel.ValidUTF8(source)
	e.stops = vector.Resize(e.stops, vector.MaskWords(len(source))+2)
	clear(e.stops[len(e.stops)-2:])
	kernel.MatchBytesOrLess(e.stops, source, '"', '\\', ' ')
	e.stops.Set(len(source))
}

// extract fills cells from the object in text[start:end], of which top says what is wanted.
func (e *extractor) extract(top *node, start, end int, cells []text.Span) error {
	e.cells = cells
	extra := len(e.extra)
	if clear(cells); e.match(top, start, end) {
		return nil
	}
	clear(cells)
	e.extra = e.extra[:extra]
	return e.walk(top, start, end)
}

func (e *extractor) walk(top *node, start, end int) error {
	e.base, e.visits, e.learnable = start, e.visits[:0], true
	e.tokens.start(e.text[start:end], strictly)
	kind := e.tokens.PeekKind()
	err := e.value(target{node: top}, place{})
	if err == nil {
		err = finish(&e.tokens.Decoder)
	}
	switch {
	case err != nil:
		return explain(err)
	case kind == '[':
		return errIsArray
	case kind != '{':
		return errNotObject
	}
	e.learn(top, start, end)
	return nil
}

func (e *extractor) offset() int { return e.base + int(e.tokens.InputOffset()) }

// value reads the next value, which is at a place in its parent.
func (e *extractor) value(to target, at place) error {
	if kind := e.tokens.PeekKind(); to.node != nil && to.node.children != nil && (kind == '{' || kind == '[') {
		return e.container(to.node, kind)
	}
	if at.parent != nil && at.index == noIndex {
		at.key = e.intern(e.key)
	}
	value, err := e.tokens.ReadValue()
	if err != nil {
		return err
	}
	start, end := e.offset()-len(value), e.offset()
	e.visit(at, to, start, end)
	if to.node == nil || to.node.cell == noCell || (to.yields && e.cells[to.node.cell] != absent) {
		return nil
	}
	span := text.Span{Start: uint32(start), End: uint32(end)}
	switch value[0] {
	case 'n':
		span = null
	case 't', 'f':
		e.sawBoolean = true
	case '"':
		if span.Start, span.End = span.Start+1, span.End-1; bytes.IndexByte(value, '\\') >= 0 {
			span, err = e.unquote(value)
		}
	}
	e.cells[to.node.cell] = span
	return err
}

// container reads an object or an array that has wanted values inside.
func (e *extractor) container(n *node, kind jsontext.Kind) error {
	if _, err := e.tokens.ReadToken(); err != nil {
		return err
	}
	start := e.offset() - 1
	for index := 0; !isClosing(e.tokens.PeekKind()); index++ {
		at := place{parent: n, step: step{index: index}}
		to := target{node: n.children[at.step]}
		if kind == '{' {
			var err error
			if e.key, err = readKey(&e.tokens.Decoder, e.key); err != nil {
				return err
			}
			at.index, to = noIndex, n.member(e.key)
		}
		if err := e.value(to, at); err != nil {
			return err
		}
	}
	if _, err := e.tokens.ReadToken(); err != nil {
		return err
	}
	if n.cell != noCell && !n.scalarOnly {
		e.cells[n.cell], e.learnable = text.Span{Start: uint32(start), End: uint32(e.offset())}, false
	}
	return nil
}

func isClosing(kind jsontext.Kind) bool { return kind == '}' || kind == ']' }

// readKey reads a member's name into a buffer.
func readKey(in *jsontext.Decoder, buffer []byte) ([]byte, error) {
	quoted, err := in.ReadValue()
	if err != nil {
		return buffer, err
	}
	if bytes.IndexByte(quoted, '\\') < 0 {
		return append(buffer[:0], quoted[1:len(quoted)-1]...), nil
	}
	return jsontext.AppendUnquote(buffer[:0], quoted)
}

// unquote resolves a string's escapes, into extra.
func (e *extractor) unquote(quoted []byte) (_ text.Span, err error) {
	start := e.beginExtra('"')
	e.extra, err = jsontext.AppendUnquote(e.extra, quoted)
	return e.endExtra(start), err
}

// beginExtra starts a value that is not in the text. As there, only a string follows a quote.
func (e *extractor) beginExtra(before byte) (start int) {
	e.extra = append(e.extra, before)
	return len(e.text) + len(e.extra)
}

func (e *extractor) endExtra(start int) text.Span {
	return text.Span{Start: uint32(start), End: uint32(len(e.text) + len(e.extra))}
}

// addExtra returns a cell that holds a value that is not a string.
func (e *extractor) addExtra(value string) text.Span {
	start := e.beginExtra(' ')
	e.extra = append(e.extra, value...)
	return e.endExtra(start)
}

// bytesOf returns the text of a cell, which is empty if it has no value.
func (e *extractor) bytesOf(s text.Span) []byte {
	if length := uint32(len(e.text)); s.Start > length {
		return e.extra[s.Start-length : s.End-length]
	}
	return e.text[s.Start:s.End]
}

func (e *extractor) isString(s text.Span) bool {
	if length := uint32(len(e.text)); s.Start > length {
		return e.extra[s.Start-length-1] == '"'
	}
	return s.Start > null.Start && e.text[s.Start-1] == '"'
}
