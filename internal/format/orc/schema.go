package orc

import (
	"errors"
	"fmt"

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

// column is a field of the root struct.
type column struct {
	columnar.Column
	number int
	kind   kind
}

func (t *footer) readSchema() ([]column, error) {
	if len(t.types) == 0 || t.types[0].kind != structKind || len(t.types[0].children) != len(t.types[0].names) {
		return nil, errors.New("its rows are not structs of named columns")
	}
	root := &t.types[0]
	columns := make([]column, len(root.children))
	for i, number := range root.children {
		if number >= uint64(len(t.types)) || i > 0 && number <= root.children[i-1] {
			return nil, fmt.Errorf("column '%s' has no type of its own", root.names[i])
		}
		node := &t.types[number]
		columns[i] = column{Column: node.column(), number: int(number), kind: node.kind}
		columns[i].Name, columns[i].Julian = root.names[i], t.julian && columns[i].Type.Kind.IsDate()
	}
	return columns, nil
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
	case listKind, mapKind, structKind, unionKind:
		return columnar.Nested()
	}
	return columnar.Unsupported(fmt.Sprintf("of the unknown type %d", t.kind))
}
