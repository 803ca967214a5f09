// Package arrays holds the functions of ARRAY, MAP and STRUCT, and declares them as it is initialized.
//
// They compute on vector.Lists and vector.Structs. Most see all the elements of a batch as one vector,
// and say only which of those make up the result, so each is written once for every type of element.
package arrays

import (
	"slices"

	"tidemark/internal/function"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

func init() {
	function.AddFamily("ARRAY", slices.Concat(makingFunctions, accessFunctions, searchFunctions, orderFunctions,
		setFunctions, joiningFunctions, numberFunctions, textFunctions))
	function.AddFamily("Lambdas", lambdaFunctions)
	function.AddFamily("MAP and STRUCT", slices.Concat(mapFunctions, structFunctions))
	function.AddOverload("reverse", 0, types.Array, ofArray(reverseForm))
	function.AddOverload("concat_ws", 1, types.Array, bindConcatWithSeparator)
}

var (
	booleanType = types.Of(types.Boolean)
	bigintType  = types.Of(types.BigInt)
	doubleType  = types.Of(types.Double)
	stringType  = types.Of(types.String)
	flagsType   = types.ArrayOf(booleanType)
)

// form is a function whose types are settled.
type form struct {
	result types.Type
	traits function.Trait
	// packed is the number of leading arguments that run finds in call.lists. If one is NULL so is the
	// result, unless answersNull is set.
	packed      int
	answersNull bool
	run         func(c *call)
}

// bind completes a binding whose Params are final.
func (m form) bind(b *function.Binding) error {
	if err := m.result.Check(); err != nil {
		return sqlerr.New(sqlerr.General, "%s: %w", b.Name, err)
	}
	if b.TakesNests = true; slices.ContainsFunc(b.Params, func(t types.Type) bool { return t.Kind.IsNested() }) {
		m.traits |= function.Cheap
	}
	return b.Gives(m.result, m.traits, func() function.Kernel {
		c := &call{name: b.Name, params: b.Params, lists: make([]list, len(b.Params))}
		return func(f *function.Frame) {
			if c.Frame = f; c.begin(&m) {
				m.run(c)
			}
		}
	})
}

// call is one goroutine's application of a function, and the memory that the next one reuses.
type call struct {
	*function.Frame
	name   string
	params []types.Type
	lists  []list      // by argument
	wanted vector.Mask // the live rows whose result is not yet NULL

	offsets, positions, origins, firsts, others []uint32
	marks, spare                                vector.Mask
	picked                                      [2]vector.Vector
	scratch, encoded                            vector.Vector
	builders                                    [2]vector.Builder
	ints                                        []int64
	sorted                                      []sortItem
	slots                                       []uint32
	levels                                      []*list
	lambda                                      *application
}

// list is an argument of a nested type.
type list struct {
	vector.Packer
	decoder vector.Decoder
	keyed
	gathered vector.Vector
}

func (l *list) elements() *vector.Vector { return l.Parts[0] }

func (c *call) begin(m *form) bool {
	c.wanted = c.wanted.CopyOfLive(c.Live(), c.Rows())
	for _, arg := range c.Args()[:m.packed] {
		if c.wanted.AndNot(arg.Nulls); !m.answersNull {
			c.NullAt(arg.Nulls)
		}
	}
	c.wanted.AndNot(c.Nulls())
	for arg := range m.packed {
		if !c.pack(arg) {
			return false
		}
	}
	return true
}

// columnar returns an argument as Lists or Structs.
func (c *call) columnar(arg int) *vector.Vector {
	return c.lists[arg].decoder.Decode(c.params[arg], c.Args()[arg], c.wanted)
}

// pack fills c.lists[arg]. Like the others that return a bool, it has failed the call if that is false.
func (c *call) pack(arg int) bool {
	return c.lists[arg].Pack(c.columnar(arg), c.wanted, c.AffordElements)
}

// comparable returns v, or if that is Lists or Structs its encoding in dst.
func (c *call) comparable(v, dst *vector.Vector) (_ *vector.Vector, ok bool) {
	v, err := c.Guard().Encoded(v, nil, dst)
	c.FailWithin(err, func(int) int { return c.firstWanted() })
	return v, err == nil && c.Afford(repeatedBytes(v))
}

// repeatedBytes returns what comparing the rows of v may read, if they repeat long strings, and else 0.
func repeatedBytes(v *vector.Vector) (bytes int) {
	const long = 256
	if v.Layout != vector.Dict || !function.MayExceed(v, long) {
		return 0
	}
	for i := range v.Len {
		bytes += max(len(v.Bytes(i))-long, 0)
	}
	return bytes
}

// firstWanted returns the row that is blamed for a failure that no one row is known to cause.
func (c *call) firstWanted() int {
	for row := range c.wanted.All() {
		return row
	}
	return 0
}

// give makes v the result, with its NULLs added to those so far.
func (c *call) give(v *vector.Vector) {
	c.Out().View(v)
	c.NullAt(v.Nulls)
}

// giveLists gives the rows that c.offsets makes of the elements of parts at positions.
func (c *call) giveLists(positions []uint32, parts ...*vector.Vector) {
	var picked [len(c.picked)]*vector.Vector
	for i, part := range parts {
		picked[i] = &c.picked[i]
		picked[i].Refer(part, positions)
	}
	c.Out().SetLists(c.offsets, picked[:len(parts)]...)
}

// giveMarked gives the lists of those elements of l that c.marks has.
func (c *call) giveMarked(offsets []uint32, parts ...*vector.Vector) {
	c.positions = c.marks.Rows(c.positions)
	kept, marks, total := vector.Resize(c.others, len(offsets)), padded(&c.marks), uint32(0)
	for row, start := range offsets[:len(offsets)-1] {
		kept[row] = total
		total += uint32(marks.count(start, offsets[row+1]))
	}
	kept[len(offsets)-1] = total
	c.offsets, c.others = kept, c.offsets // offsets may be c.offsets
	c.giveLists(c.positions, parts...)
}

// none stands for no element.
const none = ^uint32(0)

// giveElements gives for each row the element at its position, or NULL for none. It changes positions.
func (c *call) giveElements(elements *vector.Vector, positions []uint32) {
	c.spare = c.spare.Cleared(len(positions))
	for row, at := range positions {
		if at == none {
			positions[row] = 0
			c.spare.Set(row)
		}
	}
	if c.spare.Any() {
		c.NullAt(c.spare)
	}
	if elements.Len == 0 {
		c.picked[0].SetConst(elements.Class(), types.Value{}, len(positions))
	} else {
		c.picked[0].Refer(elements, positions)
	}
	c.give(&c.picked[0])
}

// layOut sets c.offsets for results of these lengths in the wanted rows, and makes room for their
// positions, which may be written in runs.
func (c *call) layOut(length func(row int) int64) bool {
	c.offsets = vector.Resize(c.offsets, c.Rows()+1)
	total := 0
	for row := range c.Rows() {
		if c.offsets[row] = uint32(total); !c.wanted.Has(row) {
			continue
		}
		n := length(row)
		if n < 0 || n > types.MaxElements {
			c.FailAt(row, sqlerr.New(sqlerr.General, "%s cannot make an ARRAY of %d elements: the limit is %d", c.name, n, types.MaxElements))
			return false
		}
		total += int(n)
	}
	if c.offsets[c.Rows()] = uint32(total); !c.AffordElements(total) {
		return false
	}
	c.positions = vector.ResizeForRuns(c.positions, total)
	return true
}

// total returns the number of elements that c.offsets lays out.
func (c *call) total() int { return int(c.offsets[len(c.offsets)-1]) }

// aligned checks that the first n lists are equally long in each row.
func (c *call) aligned(n int) bool {
	first := &c.lists[0]
	for i := 1; i < n; i++ {
		for row := range c.Rows() {
			if a, b := first.Length(row), c.lists[i].Length(row); a != b {
				c.FailAt(row, sqlerr.New(sqlerr.General, "%s needs arrays of equal length, but they have %d and %d elements", c.name, a, b))
				return false
			}
		}
	}
	return true
}

// concatenated returns the rows of vectors of one class, one after another, in a builder.
func (c *call) concatenated(b *vector.Builder, vectors []*vector.Vector) (_ *vector.Vector, ok bool) {
	all, err := c.Guard().Concatenated(vectors, b, &c.encoded)
	c.FailAt(c.firstWanted(), err)
	return all, err == nil
}

// ofWanted returns the wanted rows of an argument, which stay valid until the next call for it.
func (c *call) ofWanted(arg int) *vector.Vector {
	v, l := c.Args()[arg], &c.lists[arg]
	if c.wanted.Count() == c.Rows() {
		return v
	}
	c.origins = c.wanted.Rows(c.origins)
	l.encoded.Refer(v, c.origins)
	return &l.encoded
}
