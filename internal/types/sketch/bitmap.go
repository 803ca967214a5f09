package sketch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

const maxListedMembers = 32

// Bitmap is a set of unsigned 64-bit integers. The zero value is empty.
type Bitmap struct {
	small smallSet
	large *roaring64.Bitmap // once it is set, small is empty
}

// AppendMember appends the serialized set that holds only member.
func AppendMember(dst []byte, member uint64) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, formatMembers), member)
}

// SoleMember returns the member of a serialized set that has just one.
func SoleMember(serialized []byte) (member uint64, ok bool) {
	return soleWord(serialized, formatMembers)
}

// Reset empties b.
func (b *Bitmap) Reset() { b.small, b.large = b.small[:0], nil }

// Add adds one member.
func (b *Bitmap) Add(member uint64) {
	if b.large == nil {
		if b.small.add(member, maxListedMembers) {
			return
		}
		b.enlarge(roaring64.New())
	}
	b.large.Add(member)
}

// AddAscending is Add for each of some members in ascending order, which may repeat. Many are cheaper
// to append to a set of their own, and to unite with that, than to insert.
func (b *Bitmap) AddAscending(members []uint64) {
	if len(members) <= maxListedMembers {
		for _, member := range members {
			b.Add(member)
		}
		return
	}
	added := roaring64.New()
	if added.AddMany(members); b.large == nil {
		b.enlarge(added)
	} else {
		b.large.Or(added)
	}
}

func (b *Bitmap) enlarge(large *roaring64.Bitmap) {
	large.AddMany(b.small)
	b.small, b.large = b.small[:0], large
}

// Merge adds the members of a serialized set, which it does not keep.
func (b *Bitmap) Merge(serialized []byte) error { return b.MergeUnlessScattered(serialized, nil) }

// MergeUnlessScattered is Merge, but passes the members to add instead, unless that is nil, if they are few or far apart.
// Uniting with those would rewrite a container of b for nearly each.
func (b *Bitmap) MergeUnlessScattered(serialized []byte, add func(member uint64)) error {
	const fewInContainer = 16
	if isList(serialized, formatMembers) {
		b.mergeList(serialized, add)
		return nil
	}
	if serialized[0] != formatRoaring {
		return errDamagedBitmap
	}
	other := roaring64.New()
	if _, err := other.ReadFrom(bytes.NewReader(serialized[1:])); err != nil {
		return fmt.Errorf("%w: %w", errDamagedBitmap, err)
	}
	switch {
	case b.large == nil:
		b.enlarge(other)
	case add != nil && other.GetCardinality() < fewInContainer*other.Stats().Containers:
		for _, member := range other.ToArray() {
			add(member)
		}
	default:
		b.large.Or(other)
	}
	return nil
}

func (b *Bitmap) mergeList(serialized []byte, add func(member uint64)) {
	var gathered []uint64
	long := add == nil && len(serialized)/8 > maxListedMembers
	for at := 1; at < len(serialized); at += 8 {
		switch member := binary.LittleEndian.Uint64(serialized[at:]); {
		case long:
			gathered = append(gathered, member)
		case add == nil:
			b.Add(member)
		default:
			add(member)
		}
	}
	b.AddAscending(gathered)
}

// Union adds the members of other.
func (b *Bitmap) Union(other *Bitmap) {
	for _, member := range other.small {
		b.Add(member)
	}
	switch {
	case other.large == nil:
	case b.large == nil:
		b.enlarge(other.large.Clone())
	default:
		b.large.Or(other.large)
	}
}

// Intersect keeps only the members that other has too.
func (b *Bitmap) Intersect(other *Bitmap) {
	if b.large != nil && other.large != nil {
		b.large.And(other.large)
		return
	}
	contains := other.Contains
	if b.large != nil {
		contains = b.large.Contains
		b.small, b.large = append(b.small, other.small...), nil
	}
	b.small = slices.DeleteFunc(b.small, func(member uint64) bool { return !contains(member) })
}

// Subtract removes the members of other.
func (b *Bitmap) Subtract(other *Bitmap) {
	switch {
	case b.large == nil:
		b.small = slices.DeleteFunc(b.small, other.Contains)
	case other.large == nil:
		for _, member := range other.small {
			b.large.Remove(member)
		}
	default:
		b.large.AndNot(other.large)
	}
}

// Toggle removes the members of other that b has, and adds those that it lacks.
func (b *Bitmap) Toggle(other *Bitmap) {
	var shared Bitmap
	shared.Union(b)
	shared.Intersect(other)
	b.Union(other)
	b.Subtract(&shared)
}

// KeepRange removes the members below first and above last.
func (b *Bitmap) KeepRange(first, last uint64) {
	if b.large == nil {
		b.small = slices.DeleteFunc(b.small, func(member uint64) bool { return member < first || member > last })
		return
	}
	b.large.RemoveRange(0, first)
	if last < math.MaxUint64 {
		b.large.RemoveRange(last+1, math.MaxUint64)
		b.large.Remove(math.MaxUint64)
	}
}

// CountShared returns the number of members that other has too.
func (b *Bitmap) CountShared(other *Bitmap) (count int64) {
	if b.large != nil && other.large != nil {
		return int64(b.large.AndCardinality(other.large))
	}
	listed, searched := b, other
	if b.large != nil {
		listed, searched = other, b
	}
	for _, member := range listed.small {
		if searched.Contains(member) {
			count++
		}
	}
	return count
}

// Bounds returns the least and the greatest member, if there are any.
func (b *Bitmap) Bounds() (least, greatest uint64, ok bool) {
	switch {
	case b.large != nil && !b.large.IsEmpty():
		return b.large.Minimum(), b.large.Maximum(), true
	case len(b.small) > 0:
		return b.small[0], b.small[len(b.small)-1], true
	default:
		return 0, 0, false
	}
}

// Contains reports whether member is in the set.
func (b *Bitmap) Contains(member uint64) bool {
	if b.large != nil {
		return b.large.Contains(member)
	}
	return slices.Contains(b.small, member)
}

// Count returns the number of members.
func (b *Bitmap) Count() int64 {
	if b.large != nil {
		return int64(b.large.GetCardinality())
	}
	return int64(len(b.small))
}

// All yields the members in ascending order.
func (b *Bitmap) All() iter.Seq[uint64] {
	if b.large != nil {
		return roaring64.Values(b.large)
	}
	return slices.Values(b.small)
}

// Size estimates the bytes that b holds on the heap.
func (b *Bitmap) Size() int {
	// Scattered members each have a container, and one that is alone in its 2^32 values a whole bitmap.
	const containerBytes, bitmapBytes = 64, 128
	if b.large == nil || b.large.IsEmpty() {
		return 8 * cap(b.small)
	}
	stats := b.large.Stats()
	bitmaps := min(stats.Containers, b.large.Maximum()>>32-b.large.Minimum()>>32+1)
	members := stats.ArrayContainerBytes + stats.BitmapContainerBytes + stats.RunContainerBytes
	return 8*cap(b.small) + int(members+containerBytes*stats.Containers+bitmapBytes*bitmaps)
}

// AppendTo appends the serialized set.
func (b *Bitmap) AppendTo(dst []byte) []byte {
	if b.large == nil {
		return b.small.appendTo(dst, formatMembers)
	}
	if b.large.IsEmpty() {
		return dst
	}
	if b.large.GetCardinality() < fewToList*b.large.Stats().Containers {
		listed := smallSet(b.large.ToArray())
		return listed.appendTo(dst, formatMembers)
	}
	b.large.RunOptimize()
	buffer := bytes.NewBuffer(append(dst, formatRoaring))
	_, _ = b.large.WriteTo(buffer) // a bytes.Buffer takes every write
	return buffer.Bytes()
}

// fewToList is how many members a container must have on average to be worth reading and allocating.
const fewToList = 4

// isScattered reports whether ascending members are better listed than put in containers.
func isScattered(members []uint64) bool {
	containers := 1
	for i := 1; i < len(members); i++ {
		if members[i]>>16 != members[i-1]>>16 {
			containers++
		}
	}
	return len(members) < fewToList*containers
}

// BitmapUnion unites serialized sets, of which most have few members, into another. The zero value is empty.
type BitmapUnion struct {
	set     Bitmap
	members []uint64
}

// Reset empties u.
func (u *BitmapUnion) Reset() {
	u.set.Reset()
	u.members = u.members[:0]
}

// Merge adds the members of a serialized set.
func (u *BitmapUnion) Merge(serialized []byte) error {
	const mostWaiting = 1 << 16
	if len(u.members) >= mostWaiting {
		slices.Sort(u.members)
		u.set.AddAscending(u.members)
		u.members = u.members[:0]
	}
	return u.set.MergeUnlessScattered(serialized, func(member uint64) { u.members = append(u.members, member) })
}

// AppendTo appends the serialized union.
func (u *BitmapUnion) AppendTo(dst []byte) []byte {
	slices.Sort(u.members)
	listed := smallSet(slices.Compact(u.members))
	if u.members = listed; u.set.Count() == 0 && (len(listed) <= maxListedMembers || isScattered(listed)) {
		return listed.appendTo(dst, formatMembers)
	}
	u.set.AddAscending(listed)
	return u.set.AppendTo(dst)
}
