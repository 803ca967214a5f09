package orc

import (
	"errors"
	"fmt"
	"strconv"

	"tidemark/internal/format/columnar"
	"tidemark/internal/types"
)

// kind is a type as the format numbers them.
type kind int64

const (
	booleanKind kind = iota
	byteKind
	shortKind
	intKind
	longKind
	floatKind
	doubleKind
	stringKind
	binaryKind
	timestampKind
	listKind
	mapKind
	structKind
	unionKind
	decimalKind
	dateKind
	varcharKind
	charKind
	instantKind
)

// column is a field of the root struct, or a part of one.
type column struct {
	columnar.Column
	number int
	kind   kind
	parts  []column
}

func (t *footer) readSchema() ([]column, error) {
	if len(t.types) == 0 || t.types[0].kind != structKind || len(t.types[0].children) != len(t.types[0].names) {
		return nil, errors.New("its rows are not structs of named columns")
	}
	next := uint64(1)
	return t.readParts(&t.types[0], &next, 0)
}

var nestedKinds = map[kind]types.Kind{listKind: types.Array, mapKind: types.Map, structKind: types.Struct}

// readParts requires the numbers of types to rise from next, so that none has two parents.
func (t *footer) readParts(parent *typeNode, next *uint64, level int) (parts []column, err error) {
	for i, number := range parent.children {
		name := strconv.Itoa(i + 1)
		if i < len(parent.names) {
			name = parent.names[i]
		}
		if number >= uint64(len(t.types)) || number < *next {
			return nil, fmt.Errorf("column '%s' has no type of its own", name)
		}
		*next = number + 1
		node := &t.types[number]
		part := column{Column: node.column(), number: int(number), kind: node.kind}
		if as, isNested := nestedKinds[node.kind]; isNested && level < columnar.MaxNesting {
			if part.parts, err = t.readParts(node, next, level+1); err != nil {
				return nil, err
			}
			part.Column = columnar.Nested(as, columnsOf(part.parts)...)
		}
		part.Name, part.Julian = name, t.julian && part.Type.Kind.IsDate()
		parts = append(parts, part)
	}
	return parts, nil
}

func columnsOf(parts []column) []columnar.Column {
	columns := make([]columnar.Column, len(parts))
	for i := range parts {
		columns[i] = parts[i].Column
	}
	return columns
}

func (t *typeNode) column() columnar.Column {
	switch t.kind {
	case booleanKind:
		return columnar.Of(types.Boolean)
	case byteKind, shortKind, intKind, longKind:
		return columnar.Integer(8<<(t.kind-byteKind), true)
	case floatKind:
		return columnar.Of(types.Float)
	case doubleKind:
		return columnar.Of(types.Double)
	case stringKind, varcharKind, charKind, binaryKind:
		return columnar.Bytes(t.kind != binaryKind)
	case timestampKind, instantKind:
		return columnar.Timestamp(types.MaxTimeScale, t.kind == instantKind)
	case dateKind:
		return columnar.Of(types.Date)
	case decimalKind:
		if t.precision == 0 { // version 0.11 declares none
			return columnar.Decimal(types.MaxPrecision, 18)
		}
		return columnar.Decimal(int(t.precision), int(t.scale))
	case listKind, mapKind, structKind: // unless its parts are read
		return columnar.TooDeep()
	case unionKind:
		return columnar.Unsupported("a union")
	}
	return columnar.Unsupported(fmt.Sprintf("of the unknown type %d", t.kind))
}
