package generator

import (
	"slices"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// unnesting describes a function that gives the elements of its arguments, side by side.
func unnesting(kind types.Kind, positions bool) func(args []types.Type) Function {
	return func(args []types.Type) Function {
		if len(args) == 1 && args[0].Kind.IsDocument() && kind == types.Array && !positions {
			return elementsAs(types.Of(args[0].Kind))
		}
		f := Function{Unnests: true, positions: positions}
		if positions {
			f.Results = append(f.Results, intType)
		}
		if len(args) == 0 || kind == types.Map {
			args = append(slices.Clip(args), types.Type{})[:1]
		}
		for _, t := range args {
			param := types.ArrayOf(t.Element())
			if kind == types.Map {
				param = types.MapOf(t.Key(), t.Element())
				f.Results = append(f.Results, t.Key())
			}
			f.Params, f.Results = append(f.Params, param), append(f.Results, t.Element())
		}
		return f
	}
}

// Spread has the explode of one array of STRUCTs give a column for each field. It leaves other functions alone.
func (f *Function) Spread() {
	if !f.Unnests || len(f.Results) != 1 || f.Results[0].Kind != types.Struct {
		return
	}
	fields := f.Results[0].Fields()
	f.spreads, f.Results = true, nil
	for _, field := range fields {
		f.Results = append(f.Results, field.Type)
	}
}

// Unnester applies a function that Unnests to batches, for one goroutine. It copies no string.
type Unnester struct {
	function *Function
	decoders []vector.Decoder // for each argument, and then for the STRUCTs to spread
	lists    []*vector.Vector
	rows     []uint32 // the live ones
	counts   []uint32 // for each of rows, how many it gives

	// The next result is number done of rows[next].
	next int
	done uint32

	origins, places, positions []uint32
	missing                    []vector.Mask // by result
	columns, results           []*vector.Vector
}

// NewUnnester returns an unnester with buffers of its own.
func (f *Function) NewUnnester() *Unnester {
	columns := len(f.Results) + 1
	return &Unnester{
		function: f, decoders: make([]vector.Decoder, len(f.Params)+1), lists: make([]*vector.Vector, len(f.Params)),
		missing: make([]vector.Mask, columns), columns: vector.NewVectors(columns),
	}
}

// Start begins on a batch of arguments, which must stay as they are until Next has given all its rows.
func (u *Unnester) Start(args *vector.Batch) {
	u.rows, u.next, u.done = args.LiveRows(u.rows), 0, 0
	u.counts = vector.Resize(u.counts, len(u.rows))
	clear(u.counts)
	for i, arg := range args.Columns {
		u.lists[i] = u.decoders[i].Decode(u.function.Params[i], arg, args.Live)
		for at, row := range u.rows {
			u.counts[at] = max(u.counts[at], lengthOf(u.lists[i], row))
		}
	}
	for at := 0; u.function.Outer && at < len(u.counts); at++ {
		u.counts[at] = max(u.counts[at], 1)
	}
}

func lengthOf(lists *vector.Vector, row uint32) uint32 {
	if lists.IsNull(int(row)) {
		return 0
	}
	return lists.Nest.Ends[row] - lists.Nest.Starts[row]
}

// Next returns up to a batch of results, and for each the row that it comes from. They are none at the end.
func (u *Unnester) Next() (results []*vector.Vector, origins []uint32) {
	first, skipped := u.next, u.done
	u.origins = vector.ResizeForRuns(u.origins, vector.BatchRows)
	n := 0
	for u.next < len(u.rows) && n < vector.BatchRows {
		left := int(u.counts[u.next] - u.done)
		taken := min(left, vector.BatchRows-n)
		vector.FillRun(u.origins[n:], taken, u.rows[u.next])
		if n, u.done = n+taken, u.done+uint32(taken); taken == left {
			u.next, u.done = u.next+1, 0
		}
	}
	if n == 0 {
		return nil, nil
	}
	u.origins, u.results = u.origins[:n], u.results[:0]
	if u.function.positions {
		greatest := u.place(first, skipped)
		u.newResult().SetPositions(u.places[:n], greatest)
	}
	if !u.function.Outer && len(u.lists) == 1 && u.sliceElements(u.lists[0], skipped) {
		return u.spread(), u.origins
	}
	if u.function.positions {
		u.missing[0] = u.missing[0].Filled(n)
	} else {
		u.place(first, skipped)
	}
	for _, lists := range u.lists {
		u.gatherElements(lists)
	}
	if u.function.positions {
		addNulls(u.results[0], u.missing[0])
	}
	return u.spread(), u.origins
}

// place numbers the results within their rows, from number skipped of rows[first] on, and returns the greatest number.
func (u *Unnester) place(first int, skipped uint32) (greatest int) {
	n := len(u.origins)
	u.places = vector.ResizeForRuns(u.places, n)
	for at, row, from := 0, first, skipped; at < n; row, from = row+1, 0 {
		taken := min(int(u.counts[row]-from), n-at)
		vector.CountRun(u.places[at:], taken, from)
		at, greatest = at+taken, max(greatest, int(from)+taken-1)
	}
	return greatest
}

func (u *Unnester) newResult() *vector.Vector {
	u.results = append(u.results, u.columns[len(u.results)])
	return u.results[len(u.results)-1]
}

// sliceElements shows the results where they lie, if they lie together. They start at number skipped of their first row.
func (u *Unnester) sliceElements(lists *vector.Vector, skipped uint32) bool {
	nest, n, last := lists.Nest, len(u.origins), u.origins[len(u.origins)-1]
	from, to := nest.Starts[u.origins[0]]+skipped, nest.Ends[last]
	if u.done > 0 {
		to = nest.Starts[last] + u.done
	}
	if !nest.IsPacked() || int(to-from) != n {
		return false
	}
	for _, part := range nest.Parts {
		u.newResult().Slice(part, int(from), int(to))
	}
	return true
}

// gatherElements gives NULL for the places past the end of a list.
func (u *Unnester) gatherElements(lists *vector.Vector) {
	n, at := len(u.origins), len(u.results)
	u.positions, u.missing[at] = vector.Resize(u.positions, n), u.missing[at].Cleared(n)
	missing := u.missing[at]
	for i, row := range u.origins {
		if u.positions[i] = lists.Nest.Starts[row] + u.places[i]; u.places[i] >= lengthOf(lists, row) {
			u.positions[i] = 0
			missing.Set(i)
		}
	}
	for _, part := range lists.Nest.Parts {
		result := u.newResult()
		if part.Len == 0 {
			result.SetConst(part.Class(), types.NullValue(), n)
			continue
		}
		result.Refer(part, u.positions)
		addNulls(result, missing)
	}
	if u.function.positions {
		u.missing[0].And(missing)
	}
}

// addNulls makes more rows NULL in a vector that has no NULLs or owns their mask.
func addNulls(v *vector.Vector, nulls vector.Mask) {
	switch {
	case !nulls.Any():
	case v.Nulls == nil:
		v.Nulls = nulls
	default:
		v.Nulls.Or(nulls)
	}
}

// spread returns the results, with the fields of a STRUCT in its place if the function is to.
func (u *Unnester) spread() []*vector.Vector {
	if !u.function.spreads {
		return u.results
	}
	structs := u.decoders[1].Decode(u.function.Params[0].Element(), u.results[0], nil)
	for _, field := range structs.Nest.Parts {
		result := u.newResult()
		result.Slice(field, 0, field.Len)
		addNulls(result, structs.Nulls)
	}
	return u.results[1:]
}
