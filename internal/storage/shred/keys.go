package shred

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"tidemark/internal/vector"
)

// keyTable knows the distinct keys of the MAPs or objects of one node, each by its code, and chooses
// those that get parts.
type keyTable struct {
	names vector.StringSet
	facts []keyFacts
	// latest is the code of the key that was added last.
	latest uint32
	// chosen has codes in the order of their parts.
	chosen []uint32

	// follows has a row for each chosen key, which marks the keys that come right after it somewhere.
	follows, visited vector.Mask
	ordered          []uint32
}

type keyFacts struct {
	count uint32
	// lastValue is one more than the last value that has the key.
	lastValue uint32
	// next is the key that last came after this one, and so is likely to again.
	next uint32
	// part is the place in chosen, or the length of that for a key of the overflow.
	part uint16
	// repeated says that some value has the key twice, and so it cannot be a column.
	repeated bool
	flags    Flags
}

func (k *keyTable) reset() {
	k.names.Reset()
	k.facts, k.latest = k.facts[:0], 0
}

// add counts an entry of a value, and returns the code of its key.
func (k *keyTable) add(key []byte, value int) uint32 {
	code := k.codeOf(key)
	k.latest = code
	facts := &k.facts[code]
	facts.repeated = facts.repeated || facts.lastValue == uint32(value+1)
	facts.count, facts.lastValue = facts.count+1, uint32(value+1)
	return code
}

func (k *keyTable) codeOf(key []byte) uint32 {
	if len(k.facts) > 0 {
		if likely := k.facts[k.latest].next; bytes.Equal(k.name(likely), key) {
			return likely
		}
	}
	code := k.names.Add(key)
	if int(code) == len(k.facts) {
		k.facts = append(k.facts, keyFacts{})
	}
	k.facts[k.latest].next = code
	return code
}

func (k *keyTable) name(code uint32) []byte { return k.names.Entries().Flat(int(code)) }

// choose picks the most frequent keys that have at least so many entries.
func (k *keyTable) choose(least, most int) {
	k.chosen = k.chosen[:0]
	for code, facts := range k.facts {
		if int(facts.count) >= least && !facts.repeated && len(k.name(uint32(code))) <= maxKeyBytes {
			k.chosen = append(k.chosen, uint32(code))
		}
	}
	if most = min(most, math.MaxUint16); len(k.chosen) > most {
		slices.SortStableFunc(k.chosen, func(a, b uint32) int { return cmp.Compare(k.facts[b].count, k.facts[a].count) })
		k.chosen = k.chosen[:most]
	}
	for code := range k.facts {
		k.facts[code].part = uint16(len(k.chosen))
	}
	k.number()
}

func (k *keyTable) number() {
	for part, code := range k.chosen {
		k.facts[code].part = uint16(part)
	}
}

// arrange puts the chosen keys in an order that all values agree with, if there is one. The values then
// need not store their own.
func (k *keyTable) arrange(offsets, codes []uint32) {
	n := len(k.chosen)
	if n < 2 {
		return
	}
	words := vector.MaskWords(n)
	k.follows = k.follows.Cleared(64 * words * (n + 1))
	for value, end := range offsets[1:] {
		previous := n
		for _, code := range codes[offsets[value]:end] {
			if part := int(k.facts[code].part); part < n {
				k.follows.Set(64*words*previous + part)
				previous = part
			}
		}
	}
	k.visited, k.ordered = k.visited.Cleared(n), k.ordered[:0]
	var visit func(part int)
	visit = func(part int) {
		if k.visited.Has(part) {
			return
		}
		k.visited.Set(part)
		for next := range k.follows[words*part:][:words].All() {
			visit(next)
		}
		k.ordered = append(k.ordered, k.chosen[part])
	}
	for part := range n {
		visit(part)
	}
	slices.Reverse(k.ordered)
	k.chosen, k.ordered = k.ordered, k.chosen
	k.number()
}

// markAmbiguous finds the keys, such as a.b, that begin with another and a dot, where that one has objects.
func (k *keyTable) markAmbiguous() {
	for code := range k.facts {
		name := k.name(uint32(code))
		name = name[:min(len(name), maxKeyBytes+1)] // if both are longer, both are in the overflow
		for dot := bytes.LastIndexByte(name, '.'); dot >= 0; dot = bytes.LastIndexByte(name[:dot], '.') {
			if other, found := k.names.Find(name[:dot]); found && k.facts[other].flags&hasObjects != 0 {
				k.facts[other].flags |= ambiguous
				k.facts[code].flags |= ambiguous
			}
		}
	}
}

func (k *keyTable) hasObjects() bool {
	return slices.ContainsFunc(k.facts, func(facts keyFacts) bool { return facts.flags&hasObjects != 0 })
}
