package shred

import (
	"slices"
	"strings"
)

// Directory is the parts of one column of one segment. It knows each name by a number, and the whole
// column by 0.
type Directory interface {
	// Find returns the number of a name, or Absent if no block has that part.
	Find(name []byte) (int, error)
	Traits(part, block int) Traits
}

// Absent stands for no part.
const Absent = -1

// Route is the parts of a segment that may have a path's values. A dotted path gives it branches.
type Route struct {
	directory Directory
	// arrived is set if the path ends here.
	arrived bool
	// completes says that the step to here is the last of its move, and dotted that the next move has dots.
	completes, dotted bool
	// own has this part, and overflow that of its rare keys.
	own, overflow Source
	// next has the shorter keys first.
	next []*Route
}

// Source says where a block has a path's values.
type Source struct {
	// Part is Absent if they are all NULL.
	Part int
	Form Form
	// Final says that the part, in that form, is the path's values. If not they are still to be extracted.
	Final bool

	// keys lead from the document that call takes to the part.
	keys []string
	call int
}

// Whole is the Source that serves any block.
var Whole = Source{}

var nowhere = Source{Part: Absent, Final: true}

// Route looks up the parts that the path may lead through.
func (p *Path) Route(directory Directory) (*Route, error) {
	return p.routeFrom(directory, 0, nil, p.moves, nil)
}

// routeFrom continues at a part with the moves that are left.
func (p *Path) routeFrom(directory Directory, part int, name []byte, moves []move, keys []string) (_ *Route, err error) {
	r := &Route{directory: directory, arrived: len(moves) == 0}
	r.own = Source{Part: part, Form: Form{enclosed: len(keys) > 0}, keys: keys, call: p.moves[len(p.moves)-max(len(moves), 1)].call}
	if r.arrived {
		if p.ending != computed {
			r.own.Form, r.own.Final = p.form(), true
		}
		return r, nil
	}
	r.overflow = r.own
	if r.overflow.Part, err = directory.Find(append(slices.Clip(name), overflowMark)); err != nil {
		return nil, err
	}
	branch := func(name []byte, moves []move, keys []string, completes bool) error {
		part, err := directory.Find(name)
		if part == Absent || err != nil {
			return err
		}
		next, err := p.routeFrom(directory, part, name, moves, keys)
		if err == nil {
			next.completes, r.next = completes, append(r.next, next)
		}
		return err
	}
	name, first := slices.Clip(name), moves[0]
	switch first.kind {
	case toField:
		return r, branch(appendFieldName(name, first.field), moves[1:], nil, true)
	case toSize:
		return r, branch(append(name, sizeMark), moves[1:], nil, true)
	case toKey:
		return r, branch(appendKeyName(name, first.text), moves[1:], nil, true)
	}
	r.dotted = first.kind == alongDots && strings.Contains(first.text, ".")
	for end := 0; r.dotted && end < min(len(first.text), maxKeyBytes+1); end++ {
		if first.text[end] != '.' {
			continue
		}
		key, rest := first.text[:end], slices.Clone(moves)
		rest[0].text = first.text[end+1:]
		if err := branch(appendKeyName(name, key), rest, append(slices.Clip(keys), key), false); err != nil {
			return nil, err
		}
	}
	return r, branch(appendKeyName(name, first.text), moves[1:], append(slices.Clip(keys), first.text), true)
}

// Source chooses among the parts that a block has.
func (r *Route) Source(block int) *Source {
	for traits := r.directory.Traits(0, block); !r.arrived; {
		if traits.Flags&opaque != 0 {
			return &r.own
		}
		var chosen *Route
		for _, next := range r.next {
			traits = r.directory.Traits(next.own.Part, block)
			if traits.Flags&stored != 0 && (next.completes || traits.Flags&hasObjects != 0) {
				chosen = next
				break
			}
		}
		switch {
		case chosen != nil && r.dotted && traits.Flags&ambiguous != 0:
			return &r.own
		case chosen != nil:
			r = chosen
		case r.overflow.Part != Absent && r.directory.Traits(r.overflow.Part, block).Flags&stored != 0:
			return &r.overflow
		default:
			return &nowhere
		}
	}
	return &r.own
}
