package aggregate

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

func resolveConcat(args []types.Type, distinct bool) *Function {
	if len(args) < 1 || len(args) > 2 || slices.ContainsFunc(args, isSketch) {
		return nil
	}
	f := &Function{Params: slices.Clone(args), Result: stringType, Nullable: true, Distinct: distinct, ordered: true}
	for i, arg := range args {
		if !arg.Kind.IsString() {
			f.Params[i] = stringType
		}
	}
	separator := ","
	f.configure = func(constants []*types.Value) error {
		if len(args) == 2 {
			if constants[1] == nil {
				return f.needsConstant("separator")
			}
			separator = constants[1].Bytes
		}
		return nil
	}
	f.newState = func() State {
		sorted := len(f.Params) > len(args)
		return &concatenations{separator: separator, firstKey: len(args), sorted: sorted, distinct: distinct && sorted}
	}
	return f
}

// concatenations keeps a record for each value: the lengths of its sort key and of its text, as
// uvarints, and then both.
type concatenations struct {
	lists[byte]
	separator string
	firstKey  int // the position of the first sort key among the arguments
	sorted    bool
	// distinct says to drop repeats of a text, which the caller passes once for each of its keys.
	distinct  bool
	neverNull bool // a group without rows is empty
}

func (c *concatenations) Add(args []*vector.Vector, groups []uint32) error {
	growth := -(&vector.Batch{Columns: args}).Size()
	for row, group := range groups {
		text, keyLength := args[0].Bytes(row), 0
		for _, key := range args[c.firstKey:] {
			keyLength += len(key.Bytes(row))
		}
		growth += keyLength + len(text)
		if err := function.CheckGrowth(growth); err != nil {
			return err
		}
		records := binary.AppendUvarint(binary.AppendUvarint(c.roomy(group, 2+keyLength+len(text)), uint64(keyLength)), uint64(len(text)))
		for _, key := range args[c.firstKey:] {
			records = append(records, key.Bytes(row)...)
		}
		c.set(group, vector.AppendShort(records, text))
	}
	return nil
}

func (c *concatenations) Merge(other State, from, into []uint32) {
	c.merge(&other.(*concatenations).lists, from, into)
}

// recordAt returns the parts of the record at a position, and the position of the next.
func recordAt(records []byte, at int) (key, text []byte, next int) {
	keyLength, size := binary.Uvarint(records[at:])
	at += size
	textLength, size := binary.Uvarint(records[at:])
	at += size
	textStart := at + int(keyLength)
	next = textStart + int(textLength)
	return records[at:textStart], records[textStart:next], next
}

// recordPlace is where a record is, and the first bytes of its key, which settle most comparisons.
type recordPlace struct {
	at     int
	prefix uint64
}

// order returns the place of each record in the order of the result, in positions' memory.
func (c *concatenations) order(positions []recordPlace, records []byte) []recordPlace {
	positions = positions[:0]
	for at := 0; at < len(records); {
		var prefix [8]byte
		key, _, next := recordAt(records, at)
		if c.sorted {
			copy(prefix[:], key)
		}
		positions, at = append(positions, recordPlace{at, binary.BigEndian.Uint64(prefix[:])}), next
	}
	if c.sorted {
		slices.SortFunc(positions, func(a, b recordPlace) int {
			if a.prefix != b.prefix {
				return cmp.Compare(a.prefix, b.prefix)
			}
			keyA, textA, _ := recordAt(records, a.at)
			keyB, textB, _ := recordAt(records, b.at)
			if order := bytes.Compare(keyA, keyB); order != 0 {
				return order
			}
			return bytes.Compare(textA, textB) // so that the order of the input never shows
		})
	}
	return positions
}

func (c *concatenations) Finish(dst *vector.Builder, from, to int) error {
	var positions []recordPlace
	var joined []byte
	var seen vector.StringSet
	growth := 0
	for _, records := range c.of[from:to] {
		if len(records) == 0 && !c.neverNull {
			dst.AppendNull()
			continue
		}
		positions, joined = c.order(positions, records), joined[:0]
		if c.distinct {
			seen.Reset()
		}
		for i, place := range positions {
			_, text, _ := recordAt(records, place.at)
			if known := seen.Len(); c.distinct && int(seen.Add(text)) < known {
				continue
			}
			if i > 0 {
				joined = append(joined, c.separator...)
			}
			joined = vector.AppendShort(joined, text)
			if err := function.CheckResult(int64(len(joined))); err != nil {
				return err
			}
		}
		growth += len(joined) - len(records)
		if err := function.CheckGrowth(growth); err != nil {
			return err
		}
		dst.AppendBytes(joined)
	}
	return nil
}
