package kernel

import (
	"bytes"

	"tidemark/internal/vector/kernel/simd"
)

//go:generate go run -C gen . search

// Index is bytes.Index. It is several times faster if text has the capacity for 64 bytes more, as
// the strings of a column do.
func Index(text, needle []byte) int {
	const probes, group = 4, 64
	from, size := 0, len(needle)
	if size > 0 && CurrentLevel() != Portable {
		end := min(len(text), cap(text)-group) - size + 1
		// Comparing may cost only a few times the bytes passed, or a repetitive text would be slow.
		for wasted := -size; from < end && wasted <= from; wasted += size / 8 {
			at := from + simd.ProbeAVX2(&text[from], end-from, &needle[0], size/3, 2*size/3, size-1)
			if at < end && (size <= probes || string(text[at:at+size]) == string(needle)) {
				return at
			}
			from = min(at+1, end)
		}
	}
	if len(text)-from >= size {
		if at := bytes.Index(text[from:], needle); at >= 0 {
			return from + at
		}
	}
	return -1
}

// FlipCase changes the case of the 26 ASCII letters from first on.
func FlipCase(text []byte, first byte) {
	done := wholeGroups(len(text), 32)
	if done > 0 {
		simd.FlipCaseAVX2(&text[0], done, uint64(first))
	}
	for i, c := range text[done:] {
		text[done+i] = c ^ byte(Bit(c-first < 26))*('a'-'A')
	}
}
