package json

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/format"
	"tidemark/internal/format/text"
	"tidemark/internal/types"
)

// PositionField is the field that has the place of a change event in its source's log, as a BIGINT.
const PositionField = "__source_position"

// Envelopes makes each row of a Format one of Debezium's change events. It names the field that
// says whether the event deletes.
type Envelopes struct{ DeleteSign string }

var (
	errNoOperation = errors.New(`the row is no Debezium change event, since it has no "op"`)
	errTruncate    = errors.New("the event truncates the source table, which a load cannot do; run TRUNCATE TABLE, and load from the next event on")
	errNoPosition  = errors.New("the event's source has no log position to use as the sequence: neither lsn, nor file and pos")

	errFilledSequence = errors.New(`the event's "before" has only a zero for the sequence, so the delete would lose; ` +
		"give the source's table REPLICA IDENTITY FULL, or use " + PositionField + " as the sequence")
)

// The cells of an event. Those of its before image follow, one for each field, and then its after image's.
const (
	schemaCell = iota
	payloadCell
	operationCell
	lsnCell
	fileCell
	posCell
	rowCell
	imageCells
)

// role is what a field is to an event.
type role uint8

const (
	unused role = iota
	imaged
	deleteSign
	position
)

// unwrapper turns change events into rows.
type unwrapper struct {
	*extractor
	request *format.Request
	roles   []role
	// event has the cells of the current event.
	event []text.Span
	valueDecoder
}

// newUnwrapper adds what it wants of an event, with or without a schema around it, to root.
func newUnwrapper(e *extractor, request *format.Request, names *Envelopes, root *node) *unwrapper {
	fields := len(request.Fields)
	u := &unwrapper{extractor: e, request: request, roles: make([]role, fields), event: make([]text.Span, imageCells+2*fields)}
	u.valueDecoder = newValueDecoder(request)
	for _, column := range request.Columns {
		switch name := request.Fields[column.Field]; {
		case strings.EqualFold(name, names.DeleteSign):
			u.roles[column.Field] = deleteSign
		case strings.EqualFold(name, PositionField):
			u.roles[column.Field] = position
		default:
			u.roles[column.Field] = imaged
		}
	}
	root.reach(path{member("schema")}).cell = schemaCell
	payload := root.reach(path{member("payload")})
	payload.cell, payload.scalarOnly = payloadCell, true
	for _, envelope := range []*node{root, payload} {
		envelope.reach(path{member("op")}).cell = operationCell
		for i, key := range []string{"lsn", "file", "pos", "row"} {
			envelope.reach(path{member("source"), member(key)}).cell = lsnCell + i
		}
		for field, name := range request.Fields {
			envelope.reach(path{member("before")}).reachInAnyCase(name).cell = imageCells + field
			envelope.reach(path{member("after")}).reachInAnyCase(name).cell = imageCells + fields + field
		}
	}
	return u
}

// appendRows appends the cells of the rows that an event comes to: none, one or two.
func (u *unwrapper) appendRows(rows []text.Span, top *node, r row) ([]text.Span, error) {
	if string(u.text[r.start:r.end]) == "null" { // a tombstone, which follows a delete
		return rows, nil
	}
	if err := u.extract(top, r.start, r.end, u.event); err != nil || u.event[payloadCell] == null {
		return rows, err
	}
	if err := u.useSchema(u.bytesOf(u.event[schemaCell]), hasValue(u.event[schemaCell])); err != nil {
		return rows, err
	}
	before, after := u.event[imageCells:][:len(u.roles)], u.event[imageCells+len(u.roles):]
	switch operation := u.bytesOf(u.event[operationCell]); {
	case !hasValue(u.event[operationCell]):
		return rows, errNoOperation
	case string(operation) == "d":
		return u.appendDelete(rows, before)
	case string(operation) == "u" && u.changesKey(before, after):
		rows, err := u.appendDelete(rows, before)
		if err != nil {
			return rows, err
		}
		return u.appendRow(rows, after, false)
	case string(operation) == "c", string(operation) == "r", string(operation) == "u":
		return u.appendRow(rows, after, false)
	case string(operation) == "m": // a message in the log, which is about no table
		return rows, nil
	case string(operation) == "t":
		return rows, errTruncate
	default:
		return rows, fmt.Errorf("the event has the unknown op %s", types.Quote(string(operation)))
	}
}

func hasValue(cell text.Span) bool { return cell != absent && cell != null }

func (u *unwrapper) changesKey(before, after []text.Span) (changes bool) {
	for _, field := range u.request.Keys {
		if before[field] == absent {
			return false
		}
		changes = changes || hasValue(before[field]) != hasValue(after[field]) ||
			string(u.bytesOf(before[field])) != string(u.bytesOf(after[field]))
	}
	return changes
}

// appendDelete refuses an image that could miss its row, or lose to it.
func (u *unwrapper) appendDelete(rows, before []text.Span) ([]text.Span, error) {
	for field, role := range u.roles {
		switch name := u.request.Fields[field]; {
		case role != imaged:
		case before[field] == absent && slices.Contains(u.request.Keys, field):
			return rows, fmt.Errorf(`the event's "before" lacks the key '%s'`, name)
		case !hasValue(before[field]) && slices.Contains(u.request.Sequences, field):
			return rows, fmt.Errorf(`the event's "before" lacks the sequence '%s'; use %s as the sequence, or have the source log whole rows`,
				name, PositionField)
		}
	}
	if u.fillsInSequence(before) {
		return rows, errFilledSequence
	}
	return u.appendRow(rows, before, true)
}

// fillsInSequence reports whether an image's sequence is only the zero that Debezium writes in a NOT NULL
// column which PostgreSQL did not log. A version may really be 0, so that counts only if all else is blank too.
func (u *unwrapper) fillsInSequence(before []text.Span) bool {
	if !hasValue(u.event[lsnCell]) {
		return false
	}
	hasSequence, isTime, hasValues := false, false, false
	for field, role := range u.roles {
		switch {
		case role != imaged:
		case slices.Contains(u.request.Sequences, field):
			if !u.isBlank(before[field]) {
				return false
			}
			hasSequence, isTime = true, isTime || u.kinds[field].IsDate()
		case !slices.Contains(u.request.Keys, field):
			hasValues = hasValues || !u.isBlank(before[field])
		}
	}
	return hasSequence && (isTime || !hasValues)
}

// blanks are the zeros of the types, as Debezium writes them. "AA==" is a decimal's.
var blanks = []string{"", "0", "0.0", "0.00", "AA==", "false", "[]", "{}", "1970-01-01T00:00:00Z", "1970-01-01T00:00:00.000000Z"}

func (u *unwrapper) isBlank(cell text.Span) bool {
	return !hasValue(cell) || slices.Contains(blanks, string(u.bytesOf(cell)))
}

func (u *unwrapper) appendRow(rows, image []text.Span, deletes bool) ([]text.Span, error) {
	if !slices.ContainsFunc(image, func(cell text.Span) bool { return cell != absent }) {
		return rows, errors.New(`no key of the event's "after", or of a delete's "before", has the name of a column`)
	}
	for field, role := range u.roles {
		cell, err := null, error(nil)
		switch {
		case role == deleteSign && deletes:
			cell = u.addExtra("1")
		case role == deleteSign:
			cell = u.addExtra("0")
		case role == position:
			cell, err = u.position()
		case role == imaged:
			if cell, err = u.decode(u.extractor, field, image[field]); err == nil {
				break
			}
			if deletes && !slices.Contains(u.request.Keys, field) && !slices.Contains(u.request.Sequences, field) {
				cell, err = null, nil
			} else {
				err = fmt.Errorf("field '%s': %w", u.request.Fields[field], err)
			}
		}
		if rows = append(rows, cell); err != nil {
			return rows, err
		}
	}
	return rows, nil
}

// The position of a row in MySQL's log is the number of its file, then its event's offset, and then
// its number in the event. Rows past the last number tie, and so apply in order of arrival.
const (
	fileBits   = 20
	offsetBits = 32
	rowBits    = 11
)

func (u *unwrapper) position() (text.Span, error) {
	if lsn := u.event[lsnCell]; hasValue(lsn) && !u.isString(lsn) {
		return lsn, nil
	}
	name := string(u.bytesOf(u.event[fileCell]))
	file, fileErr := strconv.ParseUint(name[strings.LastIndexByte(name, '.')+1:], 10, fileBits)
	offset, offsetErr := strconv.ParseUint(string(u.bytesOf(u.event[posCell])), 10, offsetBits)
	switch {
	case errors.Is(fileErr, strconv.ErrRange) || errors.Is(offsetErr, strconv.ErrRange):
		return null, errors.New("the event's log position is beyond the limit of file 1048575 and an offset of 4 GiB")
	case (fileErr != nil || offsetErr != nil) && string(u.bytesOf(u.event[operationCell])) == "r":
		return u.addExtra("0"), nil // any change in the log is newer
	case fileErr != nil || offsetErr != nil:
		return null, errNoPosition
	}
	row, _ := strconv.ParseUint(string(u.bytesOf(u.event[rowCell])), 10, rowBits) // 0 if absent, and the greatest if too great
	start := u.beginExtra(' ')
	u.extra = strconv.AppendUint(u.extra, (file<<offsetBits|offset)<<rowBits|row, 10)
	return u.endExtra(start), nil
}
