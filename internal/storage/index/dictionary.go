package index

import (
	"encoding/binary"
	"sort"

	"tidemark/internal/storage/wire"
	"tidemark/internal/vector"
	"tidemark/internal/vector/order"
)

// A dictionary's section has the postings of all terms in order, the leaves, the first term of each leaf,
// and a fence for each leaf and one more. A leaf has, for each of its terms, how many bytes it shares with
// the one before, the others, and the size of its postings.
const (
	leafTerms = 32
	fenceSize = 12
)

// fence is where a leaf starts among the postings, the leaves and the first terms.
type fence struct{ postings, leaf, first int64 }

// dictionaryBuilder numbers the terms as they come, and sorts their postings by counting.
type dictionaryBuilder struct {
	terms  termReader
	blocks Blocks

	distinct vector.StringSet
	// tallies is by the number of a term.
	tallies  []tally
	postings []posting

	sorter    order.Sorter
	addresses []uint32
}

type posting struct{ term, address uint32 }

// tally counts a term's postings. next is past the last address among them.
type tally struct{ count, next uint32 }

func (b *dictionaryBuilder) add(block int, v *vector.Vector) bool {
	address := uint32(block * blockSpan)
	post := func(term []byte) {
		number := b.distinct.Add(term[:min(len(term), maxTerm)])
		if int(number) == len(b.tallies) {
			b.tallies = append(b.tallies, tally{})
		}
		if t := &b.tallies[number]; t.next <= address {
			t.count, t.next = t.count+1, address+1
			b.postings = append(b.postings, posting{number, address})
		}
	}
	for row := range v.Len {
		b.terms.each(v, row, post)
		address++
	}
	return true
}

func (b *dictionaryBuilder) size() int {
	const postingBytes, termBytes = 12, 40 + order.BytesPerRow
	return postingBytes*len(b.postings) + termBytes*len(b.tallies) + 2*len(b.distinct.Entries().Data)
}

// gather puts the addresses of each term together. They then end at its tally's next.
func (b *dictionaryBuilder) gather() {
	start := uint32(0)
	for i := range b.tallies {
		b.tallies[i].next = start
		start += b.tallies[i].count
	}
	b.addresses = vector.Resize(b.addresses, len(b.postings))
	for _, p := range b.postings {
		t := &b.tallies[p.term]
		b.addresses[t.next] = p.address
		t.next++
	}
}

func (b *dictionaryBuilder) flush(w *output, s *section) {
	b.gather()
	terms := b.distinct.Entries()
	b.sorter.Sort([]order.Key{{Column: terms}}, terms.Len)

	var leaves wire.Writer
	var firsts, fences, list, previous []byte
	addFence := func() {
		for _, offset := range [...]int{int(w.written - s.offset), len(leaves), len(firsts)} {
			fences = binary.LittleEndian.AppendUint32(fences, uint32(offset))
		}
	}
	for i, number := range b.sorter.Rows {
		term, t := terms.Flat(int(number)), b.tallies[number]
		if i%leafTerms == 0 {
			addFence()
			firsts, previous = append(firsts, term...), nil
			s.count++
		}
		shared := 0
		for shared < min(len(term), len(previous)) && term[shared] == previous[shared] {
			shared++
		}
		list, previous = appendPostings(list[:0], b.addresses[t.next-t.count:t.next], b.blocks), term
		w.put(list)
		leaves.Count(shared)
		leaves.Bytes(term[shared:])
		leaves.Count(len(list))
	}
	addFence()
	s.leavesAt = w.written - s.offset
	s.firstsAt = s.leavesAt + int64(len(leaves))
	w.put(leaves)
	w.put(firsts)
	w.put(fences)

	b.distinct.Reset()
	b.tallies, b.postings = b.tallies[:0], b.postings[:0]
}

// fences returns those before and after a leaf.
func (r *reader) fences(s *section, leaf int) (start, end fence) {
	at := s.size - fenceSize*int64(s.count+1-leaf)
	raw := r.read(s, at, at+2*fenceSize, &r.small)
	if raw == nil {
		return start, end
	}
	field := func(i int) int64 { return int64(binary.LittleEndian.Uint32(raw[4*i:])) }
	return fence{field(0), field(1), field(2)}, fence{field(3), field(4), field(5)}
}

// firstTerm returns the least term of a leaf.
func (r *reader) firstTerm(s *section, leaf int) []byte {
	start, end := r.fences(s, leaf)
	return r.read(s, s.firstsAt+start.first, s.firstsAt+end.first, &r.small)
}

// leavesOf returns the leaves from..to, which hold all the terms of a range.
func (r *reader) leavesOf(s *section, terms termRange) (from, to int) {
	above := sort.Search(s.count, func(leaf int) bool { return string(r.firstTerm(s, leaf)) > terms.low })
	beyond := func(i int) bool { return string(r.firstTerm(s, above+i)) >= terms.high }
	if to = above; above < s.count && !beyond(0) {
		to += sort.Search(s.count-above, beyond)
	}
	return max(above-1, 0), to
}

// walk calls visit for each term of a range in some leaves, with the place of its postings in the section.
func (r *reader) walk(s *section, from, to int, terms termRange, visit func(term []byte, start, end int64)) {
	term := make([]byte, 0, maxTerm)
	for leaf := from; leaf < to && r.err == nil; leaf++ {
		start, end := r.fences(s, leaf)
		entries := wire.NewReader(r.read(s, s.leavesAt+start.leaf, s.leavesAt+end.leaf, &r.leaf))
		for at := start.postings; at < end.postings && r.err == nil; {
			term = append(term[:entries.Count(len(term))], entries.Bytes()...)
			size := int64(entries.Count(int(end.postings - at)))
			if r.fail(entries.Err()); r.err != nil || string(term) >= terms.high {
				return
			}
			if string(term) >= terms.low {
				visit(term, at, at+size)
			}
			at += size
		}
	}
}
