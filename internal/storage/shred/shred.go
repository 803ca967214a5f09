// Package shred stores one block of an ARRAY, MAP, STRUCT, JSON or VARIANT column as a tree of pages, and
// finds paths in that tree. docs/file-format.md describes the bytes.
//
// A part of the tree is the rows that have some path, and a node with their values. It is one run of
// bytes, and is read without anything around it. Each block chooses for itself which keys get a part:
// the others share the overflow of their MAP or object.
package shred

import (
	"encoding/binary"

	"tidemark/internal/types"
)

// Splits reports whether columns of a type are shredded.
func Splits(t types.Type) bool { return t.Kind.IsNested() || t.Kind.IsDocument() }

// Tuning says which keys of a block get parts of their own. It changes no result.
type Tuning struct {
	// Keys is the most in one column, at all levels.
	Keys int
	// A key must be in LeastRows rows, and in one of every Rarity.
	LeastRows, Rarity int
}

// DefaultTuning keeps a part's fixed costs small beside its values.
func DefaultTuning() Tuning { return Tuning{Keys: 1024, LeastRows: 16, Rarity: 128} }

const (
	// maxKeyBytes is the longest key that gets a part.
	maxKeyBytes = 256
	// maxObjectDepth is how many levels of a document are split.
	maxObjectDepth = 8
	// maxDepth bounds the levels of nodes, of which an overflow takes two.
	maxDepth = 2*types.MaxNesting + maxObjectDepth + 3
	// maxWrittenOut is the most bytes that a dictionary of values is written out to, in order to split them.
	maxWrittenOut = 32 << 20
)

// maxValues bounds what a damaged count can make a reader allocate. Each value takes a byte of a block.
var maxValues = 1 << 26

// The kinds of node.
const (
	leafNode = iota
	arrayNode
	structNode
	mapNode
	documentNode
	mapOverflowNode
	objectOverflowNode
)

// Traits is what a reader has to know of a part in order to choose between parts.
type Traits struct {
	Flags Flags
	// Holds says what all the values of a document's part are, and Scale is that of Decimals.
	Holds Contents
	Scale uint8
}

// Flags is a set of facts about a part. It is empty if the block has no such part.
type Flags uint8

// The facts.
const (
	stored Flags = 1 << iota
	// opaque values have keys or fields inside them that have neither parts nor an overflow.
	opaque
	// hasObjects says that some value is an object.
	hasObjects
	// ambiguous marks a key of a VARIANT if some dotted path could lead through it and through another.
	ambiguous
)

// Contents is what all the values of a part have in common.
type Contents uint8

// The contents. Only Mixed has no bounds.
const (
	Mixed Contents = iota
	// Scalars are not documents.
	Scalars
	// Integers and Decimals are bounded by their digits.
	Integers
	Decimals
	// Numbers are integers and decimals of several scales, bounded as floats.
	Numbers
	Texts
)

// A part's name is that of its parent, and then one of these. The whole column's is empty.
const (
	keyMark      = 'k' // followed by the length of the key and the key
	fieldMark    = 'f' // followed by the field's number
	sizeMark     = 's'
	overflowMark = 'o'
)

func appendKeyName[T string | []byte](name []byte, key T) []byte {
	return append(binary.AppendUvarint(append(name, keyMark), uint64(len(key))), key...)
}

func appendFieldName(name []byte, field int) []byte {
	return binary.AppendUvarint(append(name, fieldMark), uint64(field))
}
