package arrays

import (
	"tidemark/internal/function"
	"tidemark/internal/function/pattern"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

var stringsType = types.ArrayOf(stringType)

var textFunctions = []function.Definition{
	function.Define("array_join", "(array, separator [, null_text])", "The elements joined. NULLs are skipped, unless there is a text for them.",
		"array_join([1, NULL, 3], '-', '?')", "1-?-3", bindJoin),
	function.Define("split_by_string", "(text, separator)", "The array of the parts, or of the characters if the separator is empty; `[]` for no text.",
		"split_by_string('a--b', '-')", `["a", "", "b"]`, bindSplit),
}

// takeStrings makes the arguments from first on strings.
func takeStrings(b *function.Binding, first int) {
	for i := first; i < len(b.Params); i++ {
		if !b.Params[i].Kind.IsString() {
			b.Params[i] = stringType
		}
	}
}

func bindJoin(b *function.Binding) error {
	if !takes(b, types.Array, 1, 2, 3) {
		return function.ErrArguments
	}
	b.Params[0] = stringsType
	takeStrings(b, 1)
	return form{result: stringType, traits: function.CanFail, packed: 1, run: func(c *call) {
		var nullText *vector.Vector
		if len(c.params) > 2 {
			nullText = c.Args()[2]
		}
		c.giveJoined(&c.lists[0], c.Args()[1], nullText)
	}}.bind(b)
}

// bindConcatWithSeparator binds the concat_ws of an array, which counts as empty if it is NULL.
func bindConcatWithSeparator(b *function.Binding) error {
	if len(b.Params) != 2 {
		return function.ErrArguments
	}
	b.Params[0], b.Params[1] = stringType, stringsType
	return form{result: stringType, traits: searchTraits | function.CanFail, run: func(c *call) {
		separator := c.Args()[0]
		c.NullAt(separator.Nulls)
		c.wanted.AndNot(separator.Nulls)
		if c.wanted.AndNot(c.Args()[1].Nulls); c.pack(1) {
			c.giveJoined(&c.lists[1], separator, nil)
		}
	}}.bind(b)
}

// giveJoined skips NULLs if nullText is nil.
func (c *call) giveJoined(l *list, separators, nullText *vector.Vector) {
	out, room := c.Out(), c.Guard().Room()
	out.ResetStrings()
	entries, codes := l.elements(), []uint32(nil)
	if entries.Layout == vector.Dict {
		entries, codes = entries.Dict, entries.Codes(&l.codes)
	}
	data, nulls := out.Data, l.elements().Nulls
	for row := range c.Rows() {
		start, separator := len(data), separators.Bytes(row)
		var before, text []byte
		for i := int(l.Offsets[row]); i < int(l.Offsets[row+1]); i++ {
			switch isNull := nulls != nil && nulls.Has(i); {
			case isNull && nullText == nil:
				continue
			case isNull:
				text = nullText.Bytes(row)
			case codes != nil:
				text = entries.Flat(int(codes[i]))
			default:
				text = entries.Flat(i)
			}
			data, before = vector.AppendShort(vector.AppendShort(data, before), text), separator
			if err := function.CheckResult(int64(len(data) - start)); err != nil {
				c.FailAt(row, err)
				return
			}
		}
		if out.Data = data; len(data) > room {
			break
		}
		out.EndString()
	}
	c.Afford(len(data))
}

func bindSplit(b *function.Binding) error {
	if len(b.Params) != 2 {
		return function.ErrArguments
	}
	takeStrings(b, 0)
	return form{result: stringsType, run: func(c *call) {
		parts := &c.scratch
		if c.split([]*vector.Vector{parts}, func(_ int, part []byte) {
			parts.Data = vector.AppendShort(parts.Data, part)
			parts.EndString()
		}) {
			c.Out().SetLists(c.offsets, parts)
		}
	}}.bind(b)
}

var comma, colon = []byte(","), []byte(":")

// textOr returns an optional argument.
func (c *call) textOr(arg, row int, absent []byte) []byte {
	if arg >= len(c.params) {
		return absent
	}
	return c.Args()[arg].Bytes(row)
}

// split has add put each part of the first argument, between the second, into Strings that it empties first. It sets c.offsets.
func (c *call) split(dst []*vector.Vector, add func(row int, part []byte)) bool {
	for _, v := range dst {
		v.ResetStrings()
	}
	size := func() (bytes int) {
		for _, v := range dst {
			bytes += len(v.Data) + 4*v.Len
		}
		return bytes
	}
	c.offsets = vector.Resize(c.offsets, c.Rows()+1)
	c.offsets[0] = 0
	for row, room := 0, c.Guard().Room(); row < c.Rows() && size() <= room; row++ {
		if text := c.Args()[0].Bytes(row); len(text) > 0 && c.wanted.Has(row) {
			for part := range pattern.Parts(text, c.textOr(1, row, comma)) {
				add(row, part)
			}
		}
		c.offsets[row+1] = uint32(dst[0].Len)
	}
	return c.Afford(size())
}
