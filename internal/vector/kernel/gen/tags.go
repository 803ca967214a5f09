package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

func init() {
	register("tags", func() {
		findTags()
		addTags()
		scramble()
	})
}

// A bucket is one cache line: eight tags and then eight entries.
const (
	bucketShift   = 6
	entriesOffset = 32
)

// eachTag emits a loop over the tags that finds, for each, the first slot that holds it or is
// free. The only branch that depends on the data is the rare one to the next bucket.
func eachTag(body func(tag, slot Mem)) {
	table, buckets, tags := argument("table"), argument("buckets"), argument("tags")
	n, ahead, zero := argument("n"), argument("ahead"), avx2.constant(0, 4)
	home := func(tag Mem) GPVirtual {
		bucket := GP64()
		MOVL(tag, bucket.As32())
		IMULQ(buckets, bucket)
		SHRQ(U8(32), bucket)
		SHLQ(U8(bucketShift), bucket)
		ADDQ(table, bucket)
		return bucket
	}
	first := GP64()
	MOVQ(ahead, first)
	repeat(first, 1, func() { PREFETCHT0(at(home(Mem{Base: tags, Index: first, Scale: 4, Disp: -4}), 0)) })

	var bucket GPVirtual
	search, full := newLabel("search"), newLabel("full")
	repeat(n, 1, func() {
		PREFETCHT0(at(home(Mem{Base: tags, Index: ahead, Scale: 4}), 0))
		bucket = home(at(tags, 0))
		wanted, same, free, slot := YMM(), YMM(), YMM(), GP64()
		VPBROADCASTD(at(tags, 0), wanted)
		Label(search)
		VPCMPEQD(at(bucket, 0), wanted, same)
		VPCMPEQD(at(bucket, entriesOffset), zero, free)
		VPOR(same, free, same)
		VMOVMSKPS(same, slot.As32())
		TZCNTL(slot.As32(), slot.As32())
		JCS(LabelRef(full))
		body(at(tags, 0), Mem{Base: bucket, Index: slot, Scale: 4})
		advance(tags, 4)
	})
	done := newLabel("done")
	JMP(LabelRef(done))
	Label(full)
	end := GP64()
	MOVQ(buckets, end)
	SHLQ(U8(bucketShift), end)
	ADDQ(table, end)
	advance(bucket, 1<<bucketShift)
	CMPQ(bucket, end)
	CMOVQEQ(table, bucket)
	JMP(LabelRef(search))
	Label(done)
}

func findTags() {
	function("FindTagsAVX2", "func(table *uint32, buckets int, tags *uint32, n, ahead int)",
		"FindTagsAVX2 replaces n > 0 tags by their entries. It reads ahead > 0 more.")
	eachTag(func(tag, slot Mem) {
		entry := GP32()
		MOVL(slot.Offset(entriesOffset), entry)
		MOVL(entry, tag)
	})
	finish()
}

func addTags() {
	function("AddTagsAVX2", "func(table *uint32, buckets int, tags *uint32, n, ahead, count int, fresh *uint32) (total int)",
		"AddTagsAVX2 replaces n > 0 tags by their entries minus one, adding the new and listing their rows in fresh.",
		"It reads ahead > 0 more tags, and writes one row more.")
	count, fresh, row, sink := argument("count"), argument("fresh"), GP64(), GP64()
	LEAQ(AllocLocal(1<<bucketShift), sink)
	XORQ(row, row)
	eachTag(func(tag, slot Mem) {
		// A known tag is stored too, but not in the table, where the store would stall the next search.
		entry, wanted, target := GP32(), GP32(), GP64()
		MOVL(slot.Offset(entriesOffset), entry)
		MOVL(tag, wanted)
		MOVL(row.As32(), at(fresh, 0))
		INCQ(row)
		LEAQ(slot, target)
		step := GP64()
		XORQ(step, step)
		TESTL(entry, entry)
		SETEQ(step.As8())
		LEAQ(Mem{Base: count, Index: step, Scale: 1}, count)
		LEAQ(Mem{Base: fresh, Index: step, Scale: 4}, fresh)
		CMOVLEQ(count.As32(), entry)
		CMOVQNE(sink, target)
		MOVL(wanted, at(target, 0))
		MOVL(entry, at(target, entriesOffset))
		DECL(entry)
		MOVL(entry, tag)
	})
	Store(count, Return("total"))
	finish()
}

func scramble() {
	function("ScrambleAVX2", "func(values *uint32, n int, seed, first, second uint64)",
		"ScrambleAVX2 hashes values in place with two multipliers. It takes groups of 8 rows.")
	values, n, seed := argument("values"), argument("n"), avx2.broadcast(argument("seed"), 4)
	first, second := avx2.broadcast(argument("first"), 4), avx2.broadcast(argument("second"), 4)
	repeat(n, 8, func() {
		lanes, shifted := YMM(), YMM()
		VPXOR(at(values, 0), seed, lanes)
		VPMULLD(first, lanes, lanes)
		VPSRLD(U8(16), lanes, shifted)
		VPXOR(shifted, lanes, lanes)
		VPMULLD(second, lanes, lanes)
		VMOVDQU(lanes, at(values, 0))
		advance(values, avx2.bytes)
	})
	finish()
}
