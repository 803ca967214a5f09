package vector

import (
	"unsafe"

	"tidemark/internal/vector/kernel"
)

const cacheLine = 64

// lineStarts holds the offsets of the first cache lines of anything.
var lineStarts = func() (starts [16]uint32) {
	for i := range starts {
		starts[i] = uint32(i * cacheLine)
	}
	return starts
}()

// PrefetchFields hints that v itself will soon be read. It does not look at v.
func (v *Vector) PrefetchFields() {
	const exported = unsafe.Offsetof(v.own)
	kernel.Prefetch(unsafe.Slice((*byte)(unsafe.Pointer(v)), exported), lineStarts[:exported/cacheLine+2])
}

// PrefetchStart hints that v's rows will soon be read in order. It fetches enough of them to cover the
// time that the processor takes to notice.
func (v *Vector) PrefetchStart() {
	kernel.Prefetch(v.Data, lineStarts[:min(len(v.Data)/cacheLine, len(lineStarts))])
	if v.Dict != nil {
		v.Dict.PrefetchFields()
	}
}

// Prefetch hints that m will soon be read.
func (m Mask) Prefetch() {
	kernel.Prefetch(Raw(m), lineStarts[:min(len(m)*8/cacheLine+1, len(lineStarts))])
}
