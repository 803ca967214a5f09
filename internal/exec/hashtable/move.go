package hashtable

import "unsafe"

// narrowRow is a row that the compiler moves without a call.
type narrowRow interface {
	[1]uint64 | [2]uint64 | [3]uint64 | [4]uint64
}

func asRows[R narrowRow](words []uint64) []R {
	return unsafe.Slice((*R)(unsafe.Pointer(unsafe.SliceData(words))), len(words)/len(*new(R)))
}

// gatherRows makes row i of dst a copy of row chosen[i] of src.
func gatherRows(dst, src []uint64, width int, chosen []uint32) {
	switch width {
	case 0:
	case 1:
		gatherNarrow[[1]uint64](dst, src, chosen)
	case 2:
		gatherNarrow[[2]uint64](dst, src, chosen)
	case 3:
		gatherNarrow[[3]uint64](dst, src, chosen)
	case 4:
		gatherNarrow[[4]uint64](dst, src, chosen)
	default:
		for i, row := range chosen {
			copy(dst[i*width:], src[int(row)*width:][:width])
		}
	}
}

func gatherNarrow[R narrowRow](dst, src []uint64, chosen []uint32) {
	to, from := asRows[R](dst)[:len(chosen)], asRows[R](src)
	for i, row := range chosen {
		to[i] = from[row]
	}
}

// scatterRows copies each row of src to the next place of its part in dst.
func scatterRows(dst, src []uint64, width int, partOf []uint8, next *[maxParts]uint32) {
	switch width {
	case 0:
	case 1:
		scatterNarrow[[1]uint64](dst, src, partOf, next)
	case 2:
		scatterNarrow[[2]uint64](dst, src, partOf, next)
	case 3:
		scatterNarrow[[3]uint64](dst, src, partOf, next)
	case 4:
		scatterNarrow[[4]uint64](dst, src, partOf, next)
	default:
		for i, part := range partOf {
			copy(dst[int(next[part])*width:], src[i*width:][:width])
			next[part]++
		}
	}
}

func scatterNarrow[R narrowRow](dst, src []uint64, partOf []uint8, next *[maxParts]uint32) {
	to, from := asRows[R](dst), asRows[R](src)[:len(partOf)]
	for i, part := range partOf {
		place := next[part]
		to[place], next[part] = from[i], place+1
	}
}
