package document

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"
	"slices"
)

// As an object ends, its members are settled: of those with one key the last remains, and a VARIANT's are sorted and not null.

// repeatsKey reports whether two members have one key.
func (b *Builder) repeatsKey(parts []part) bool {
	const mostToCompare = 64
	if len(parts) > mostToCompare {
		return b.repeatsAmongMany(parts)
	}
	var seen [4]uint64
	for i, p := range parts {
		word, bit := &seen[p.hash>>6], uint64(1)<<(p.hash&63)
		for j := 0; *word&bit != 0 && j < i; j++ {
			if parts[j].hash == p.hash && bytes.Equal(b.keyOf(parts, i), b.keyOf(parts, j)) {
				return true
			}
		}
		*word |= bit
	}
	return false
}

var keySeed = maphash.MakeSeed()

// repeatsAmongMany fills a hash table, in which each member has its number plus one.
func (b *Builder) repeatsAmongMany(parts []part) bool {
	size := uint64(2) << bits.Len(uint(len(parts)))
	b.slots = append(b.slots[:0], make([]uint32, size)...)
	for i := range parts {
		key := b.keyOf(parts, i)
		at := maphash.Bytes(keySeed, key) & (size - 1)
		for ; b.slots[at] != 0; at = (at + 1) & (size - 1) {
			if j := int(b.slots[at] - 1); parts[j].hash == parts[i].hash && bytes.Equal(key, b.keyOf(parts, j)) {
				return true
			}
		}
		b.slots[at] = uint32(i + 1)
	}
	return false
}

func (b *Builder) keyOf(parts []part, i int) []byte {
	key, _ := splitMember(b.out[parts[i].start:])
	return key
}

// isInOrder reports whether the keys ascend, and no member is to be dropped.
func (b *Builder) isInOrder(parts []part) bool {
	var previous []byte
	for i := range parts {
		key, value := splitMember(b.out[parts[i].start:])
		if (b.Variant && value.Kind() == Null) || (i > 0 && bytes.Compare(previous, key) >= 0) {
			return false
		}
		previous = key
	}
	return true
}

const fewMembers = 16

// settleFew is settle for a small object that is to be sorted. It ranks the keys by their first bytes, with no branch to mispredict.
func (b *Builder) settleFew(parts []part) []part {
	var prefixes [fewMembers]uint64
	var starts [fewMembers + 1]int
	var hashes, ranked [fewMembers]uint8
	var nulls, ranks uint32
	for i, p := range parts {
		key, value := splitMember(b.out[p.start:])
		if prefixes[i], starts[i], hashes[i] = prefixOf(key), p.start, p.hash; b.Variant && value.Kind() == Null {
			nulls |= 1 << i
		}
	}
	starts[len(parts)] = len(b.out)
	moved := nulls
	for i, prefix := range prefixes[:len(parts)] {
		var rank uint64
		for _, other := range prefixes[:len(parts)] {
			_, less := bits.Sub64(other, prefix, 0)
			rank += less
		}
		ranked[rank], ranks, moved = uint8(i), ranks|1<<rank, moved|(uint32(rank)^uint32(i))
	}
	if moved == 0 {
		return parts
	}
	if bits.OnesCount32(ranks) < len(parts) { // some keys begin alike
		return b.settle(parts)
	}
	base, kept := starts[0], parts[:0]
	b.scratch = append(b.scratch[:0], b.out[base:]...)
	out := b.out[:base]
	for _, i := range ranked[:len(parts)] {
		if nulls>>i&1 == 0 {
			kept = append(kept, part{start: len(out), hash: hashes[i]})
			out = append(out, b.scratch[starts[i]-base:starts[i+1]-base]...)
		}
	}
	b.out = out
	return kept
}

// keyed is a member that is being sorted. Its positions are in scratch.
type keyed struct {
	prefix               uint64 // the first bytes of the key, which decide most comparisons
	start, key, body, to uint32
	hash                 byte
}

func prefixOf(key []byte) uint64 {
	var prefix [8]byte
	if cap(key) >= len(prefix) {
		return binary.BigEndian.Uint64(key[:len(prefix)]) &^ (math.MaxUint64 >> (8 * uint(len(key))))
	}
	copy(prefix[:], key)
	return binary.BigEndian.Uint64(prefix[:])
}

// sortMembers orders members by their keys, and those of one key as they were written.
func sortMembers(members []keyed, source []byte) {
	const mostToInsert = 24
	compare := func(x, y keyed) int {
		if x.prefix != y.prefix {
			return cmp.Compare(x.prefix, y.prefix)
		}
		return cmp.Or(bytes.Compare(source[x.key:x.body], source[y.key:y.body]), int(x.start)-int(y.start))
	}
	if len(members) > mostToInsert {
		slices.SortFunc(members, compare)
		return
	}
	for i, m := range members {
		for ; i > 0 && (m.prefix < members[i-1].prefix || m.prefix == members[i-1].prefix && compare(m, members[i-1]) < 0); i-- {
			members[i] = members[i-1]
		}
		members[i] = m
	}
}

// settle drops and reorders the members of an object, and returns those that remain.
func (b *Builder) settle(parts []part) []part {
	base := parts[0].start
	b.scratch, b.order = append(b.scratch[:0], b.out[base:]...), slices.Grow(b.order[:0], len(parts))[:len(parts)]
	for i := range parts {
		member := b.member(parts, i)
		key, value := splitMember(member)
		m := &b.order[i] // filled in place, since copying what was just written in pieces stalls the processor
		m.prefix, m.hash, m.start = prefixOf(key), parts[i].hash, uint32(parts[i].start-base)
		m.to = m.start + uint32(len(member))
		m.body = m.to - uint32(len(value))
		m.key = m.body - uint32(len(key))
	}
	source := b.scratch
	sortMembers(b.order, source)
	kept := b.order[:0]
	for i := range b.order {
		m := &b.order[i]
		if i+1 < len(b.order) {
			if next := &b.order[i+1]; next.prefix == m.prefix && bytes.Equal(source[m.key:m.body], source[next.key:next.body]) {
				continue
			}
		}
		if !b.Variant || Kind(source[m.body]) != Null {
			kept = append(kept, *m)
		}
	}
	if !b.Variant && !b.Sorted {
		slices.SortFunc(kept, func(x, y keyed) int { return int(x.start) - int(y.start) })
	}
	out := b.out[:base]
	for i := range kept {
		m := &kept[i]
		parts[i].start, parts[i].hash = len(out), m.hash
		out = append(out, source[m.start:m.to]...)
	}
	b.out = out
	return parts[:len(kept)]
}
