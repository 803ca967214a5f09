package index

import (
	"encoding/binary"
	"sort"

	"tidemark/internal/vector"
)

// A row's address is its block times blockSpan, plus its place in the block.
const blockSpan = vector.BatchRows

// A list of postings has ascending addresses, each as a varint that tells how far it is past the last.
// A zero instead is followed by the number of a block and its whole mask.
const maskFollows = 0

// denseShare is the share of a block's rows from which its mask is about as short, and faster to read.
const denseShare = 12

func appendPostings(dst []byte, addresses []uint32, blocks Blocks) []byte {
	for next := uint32(0); len(addresses) > 0; {
		block, n := int(addresses[0]/blockSpan), 1
		if len(addresses) > 1 {
			n = sort.Search(min(len(addresses), blockSpan), func(i int) bool { return int(addresses[i]/blockSpan) > block })
		}
		if n > 1 && n*denseShare >= blocks.BlockRows(block) {
			dst = binary.AppendUvarint(append(dst, maskFollows), uint64(block))
			start := len(dst)
			dst = append(dst, make([]byte, 8*vector.MaskWords(blocks.BlockRows(block)))...)
			for _, address := range addresses[:n] {
				dst[start+int(address%blockSpan/8)] |= 1 << (address % 8)
			}
		} else {
			for _, address := range addresses[:n] {
				dst, next = binary.AppendUvarint(dst, uint64(address-next+1)), address+1
			}
		}
		addresses = addresses[n:]
	}
	return dst
}

// addPostings adds a list's rows to a set, except in the blocks that within skips. It reports whether
// the list is well formed.
func addPostings(rows Rows, list []byte, blocks Blocks, within Rows) bool {
	var mask vector.Mask
	var next, start, end uint64 // the mask is that of the addresses start..end
	for len(list) > 0 {
		step, size := uint64(list[0]), 1
		if step >= 0x80 {
			if step, size = binary.Uvarint(list); size <= 0 || step > uint64(len(rows))*blockSpan {
				return false
			}
		}
		if list = list[size:]; step == maskFollows {
			var ok bool
			if list, ok = addMask(rows, list, blocks, within); !ok {
				return false
			}
			continue
		}
		address := next + step - 1
		if next = address + 1; address >= end {
			block := int(address / blockSpan)
			if block >= len(rows) || int(address%blockSpan) >= blocks.BlockRows(block) {
				return false
			}
			start, mask = uint64(block)*blockSpan, nil
			if end = start + uint64(blocks.BlockRows(block)); !within.skips(block) {
				mask = rows.at(blocks, block)
			}
		}
		if mask != nil {
			mask.Set(int(address - start))
		}
	}
	return true
}

func addMask(rows Rows, list []byte, blocks Blocks, within Rows) (rest []byte, ok bool) {
	number, size := binary.Uvarint(list)
	if size <= 0 || number >= uint64(len(rows)) {
		return nil, false
	}
	block, list := int(number), list[size:]
	count := blocks.BlockRows(block)
	bytes := 8 * vector.MaskWords(count)
	if len(list) < bytes || count%64 != 0 && binary.LittleEndian.Uint64(list[bytes-8:])>>(count%64) != 0 {
		return nil, false
	}
	if !within.skips(block) {
		mask := rows.at(blocks, block)
		for i := range mask {
			mask[i] |= binary.LittleEndian.Uint64(list[8*i:])
		}
	}
	return list[bytes:], true
}
