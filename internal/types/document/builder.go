package document

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
)

// ErrLimit is in the chain of an error that says that a value is too large or too deep.
var ErrLimit = errors.New("the limit")

var (
	errTooDeep  = fmt.Errorf("the JSON is nested deeper than %w of %d levels", ErrLimit, MaxDepth)
	errTooLarge = fmt.Errorf("the JSON is larger than %w of %d MiB", ErrLimit, MaxSize>>20)
)

// Builder writes documents: Start, then one value, then Finish. A container is begun, filled and ended, and in an
// object a Key comes before each value. Of members with one key the last remains. The zero Builder is ready for use,
// and keeps its working memory from one document to the next.
type Builder struct {
	// Variant asks for the form that a VARIANT has: keys are in order, and no member is null.
	Variant bool
	// Sorted asks only for the order.
	Sorted bool

	out   []byte
	start int
	err   error
	open  []container
	// parts are the elements and members of the open containers.
	parts   []part
	scratch []byte
	order   []keyed
	slots   []uint32
	in      scanner
	shallow bool // text gives null for each part of a container
}

// container is an array or an object that has not ended.
type container struct {
	start, firstPart int
	isArray          bool
}

// part is an element or a member in out. It ends where the next one starts.
type part struct {
	start int
	hash  byte
}

// Start begins a document at the end of dst.
func (b *Builder) Start(dst []byte) {
	b.out, b.start, b.err = dst, len(dst), nil
	b.open, b.parts = b.open[:0], b.parts[:0]
}

// Finish ends what is still open, and returns dst with the document. If it is malformed or beyond a limit, dst is
// returned as it was.
func (b *Builder) Finish() ([]byte, error) {
	for len(b.open) > 0 {
		b.End()
	}
	out := b.out
	if b.out = nil; len(out)-b.start > MaxSize {
		b.Fail(errTooLarge)
	}
	if b.err != nil {
		return out[:b.start], b.err
	}
	return out, nil
}

// Fail makes Finish return an error, unless there is an earlier one.
func (b *Builder) Fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

// Err returns the error that Finish will, if one is known yet.
func (b *Builder) Err() error { return b.err }

// next comes before each value. Past the limit on size it drops what was written, so that memory stays bounded.
func (b *Builder) next() {
	if len(b.out)-b.start > MaxSize {
		b.Fail(errTooLarge)
		b.out, b.parts = b.out[:b.start], b.parts[:0]
	}
	if n := len(b.open); n > 0 && b.open[n-1].isArray {
		b.parts = append(b.parts, part{start: len(b.out)})
	}
}

// Null writes a null.
func (b *Builder) Null() {
	b.next()
	b.out = append(b.out, byte(Null))
}

// Bool writes true or false.
func (b *Builder) Bool(v bool) {
	b.next()
	b.out = AppendBool(b.out, v)
}

// Int writes an integer.
func (b *Builder) Int(v int64) {
	b.next()
	b.out = AppendInt(b.out, v)
}

// Number writes a number, whose text must be valid JSON.
func (b *Builder) Number(text []byte) {
	b.next()
	b.out = AppendNumber(b.out, text)
}

// String writes a string.
func (b *Builder) String(text []byte) {
	b.next()
	b.out = AppendString(b.out, text)
}

// Value writes an encoded value as it is, and Missing as null. For a VARIANT it must have that form already.
func (b *Builder) Value(v Value) {
	if len(v) == 0 {
		b.Null()
		return
	}
	if b.next(); !v.fits(MaxDepth - len(b.open)) {
		b.Fail(errTooDeep)
	}
	b.out = append(b.out, v...)
}

// Rebuild writes an encoded value part by part, which gives JSON the form of a VARIANT.
func (b *Builder) Rebuild(v Value) {
	switch v.Kind() {
	case Array:
		b.BeginArray()
		for _, element := range v.Elements() {
			b.Rebuild(element)
		}
		b.End()
	case Object:
		b.BeginObject()
		for key, value := range v.Members() {
			b.Key(key)
			b.Rebuild(value)
		}
		b.End()
	default:
		b.Value(v)
	}
}

// BeginArray opens an array.
func (b *Builder) BeginArray() { b.begin(Array) }

// BeginObject opens an object.
func (b *Builder) BeginObject() { b.begin(Object) }

func (b *Builder) begin(kind Kind) {
	if b.next(); len(b.open) >= MaxDepth {
		b.Fail(errTooDeep)
	}
	b.open = append(b.open, container{start: len(b.out), firstPart: len(b.parts), isArray: kind == Array})
	b.out = append(b.out, byte(kind))
}

// Key starts a member of the open object.
func (b *Builder) Key(name []byte) { writeKey(b, name, hashOf(name)) }

// Name is Key for a name that is written often.
func (b *Builder) Name(key Key) { writeKey(b, key.name, key.hash) }

func writeKey[T string | []byte](b *Builder, name T, hash byte) {
	b.parts = append(b.parts, part{start: len(b.out), hash: hash})
	b.out = append(binary.AppendUvarint(b.out, uint64(len(name))), name...)
}

// End closes the innermost array or object.
func (b *Builder) End() {
	c := b.open[len(b.open)-1]
	if b.open = b.open[:len(b.open)-1]; b.err != nil {
		return
	}
	parts := b.parts[c.firstPart:]
	b.parts = b.parts[:c.firstPart]
	switch {
	case c.isArray:
	case !b.Variant && !b.Sorted && !b.repeatsKey(parts):
	case len(parts) <= fewMembers && (b.Variant || b.Sorted):
		parts = b.settleFew(parts)
	case !b.isInOrder(parts):
		parts = b.settle(parts)
	}
	b.close(c, parts)
}

// AppendObject appends the object of some members that were taken from one, and are given in its order. So it
// has nothing to check.
func (b *Builder) AppendObject(dst []byte, members int, member func(i int) (Key, Value)) []byte {
	c, parts := container{start: len(dst)}, b.parts[:0]
	dst = append(dst, byte(Object))
	for i := range members {
		key, value := member(i)
		parts = append(parts, part{start: len(dst), hash: key.hash})
		dst = append(append(binary.AppendUvarint(dst, uint64(len(key.name))), key.name...), value...)
	}
	b.out = dst
	b.close(c, parts)
	dst, b.out, b.parts = b.out, nil, parts
	return dst
}

// close writes the table that ends a container.
func (b *Builder) close(c container, parts []part) {
	out, size := b.out, len(b.out)-c.start
	if !c.isArray {
		for _, p := range parts {
			out = append(out, p.hash)
		}
	}
	var shift uint8
	if size > math.MaxUint16 {
		shift = 2
	} else if size > math.MaxUint8 {
		shift = 1
	}
	// Each word is written in full, and the next one overlaps it.
	at := len(out)
	out = slices.Grow(out, (len(parts)+1)<<shift+4)
	room := out[:cap(out)]
	for i := range parts {
		end := size
		if i+1 < len(parts) {
			end = parts[i+1].start - c.start
		}
		binary.LittleEndian.PutUint32(room[at:], uint32(end))
		at += 1 << shift
	}
	binary.LittleEndian.PutUint32(room[at:], uint32(len(parts)))
	out[c.start] |= shift << kindBits
	b.out = out[:at+1<<shift]
}

func (b *Builder) member(parts []part, i int) []byte {
	if i+1 < len(parts) {
		return b.out[parts[i].start:parts[i+1].start]
	}
	return b.out[parts[i].start:]
}

// AppendBool appends the Value for true or false.
func AppendBool(dst []byte, v bool) []byte {
	if v {
		return append(dst, byte(True))
	}
	return append(dst, byte(False))
}

// AppendInt appends the Value for an Integer.
func AppendInt(dst []byte, v int64) []byte { return appendLowBytes(append(dst, byte(Integer)), v) }

// AppendDecimal appends the Value for a Decimal. It has at most 18 digits, and from 1 to 18 decimals.
func AppendDecimal(dst []byte, digits int64, scale int) []byte {
	return appendLowBytes(append(dst, byte(Decimal), byte(scale)), digits)
}

func appendLowBytes(dst []byte, v int64) []byte {
	size := (bits.Len64(uint64(v^v<<1)) + 7) >> 3
	return binary.LittleEndian.AppendUint64(dst, uint64(v))[:len(dst)+size]
}

// AppendString appends the Value for a String.
func AppendString(dst, text []byte) []byte { return append(append(dst, byte(String)), text...) }
