package randsql

import (
	"math/rand/v2"
	"slices"
)

// choices records the random draws that built one part of a query, and those of its own parts.
// Every edit of such a tree still builds a valid query, and a draw of 0 is the simplest option,
// so a failing query is reduced by editing its choices.
type choices struct {
	part  string
	draws []int
	parts []*choices
}

// chooser draws from a tree of choices. What the tree lacks is drawn from random and added to it,
// or without random is 0.
type chooser struct {
	random *rand.Rand
	at     *choices
	drawn  int
	unused []*choices
}

func newChooser(root *choices, random *rand.Rand) chooser {
	return chooser{random: random, at: root, unused: slices.Clone(root.parts)}
}

// enter starts a part, and returns the function that ends it.
func (c *chooser) enter(part string) (leave func()) {
	next := &choices{part: part}
	if i := slices.IndexFunc(c.unused, func(p *choices) bool { return p.part == part }); i >= 0 {
		next = c.unused[i]
		c.unused = slices.Delete(c.unused, i, i+1)
	} else if c.random != nil {
		c.at.parts = append(c.at.parts, next)
	}
	outer := *c
	*c = newChooser(next, c.random)
	return func() { *c = outer }
}

// below draws a number from 0 to n-1.
func (c *chooser) below(n int) int {
	if c.drawn == len(c.at.draws) {
		if c.random == nil {
			return 0
		}
		c.at.draws = append(c.at.draws, c.random.IntN(n))
	}
	c.drawn++
	return c.at.draws[c.drawn-1] % n
}

func (c *chooser) chance(percent int) bool { return c.below(100) >= 100-percent }

func pick[T any](g *generator, options ...T) T { return options[g.below(len(options))] }

// sample draws up to n of the options, each at most once.
func sample[T any](g *generator, n int, options []T) []T {
	defer g.enter("sample")()
	options = slices.Clone(options)
	n = min(n, len(options))
	for i := range n {
		j := i + g.below(len(options)-i)
		options[i], options[j] = options[j], options[i]
	}
	return options[:n:n]
}

// simplify tries each edit of the tree once, and keeps those that accept approves of.
func (c *choices) simplify(accept func() bool) (changed bool) {
	try := func(edited choices) bool {
		before := *c
		if *c = edited; !accept() {
			*c = before
			return false
		}
		changed = true
		return true
	}
	if try(choices{part: c.part}) {
		return true
	}
	for _, inner := range c.nearest(c.part) {
		if try(*inner) {
			break
		}
	}
	for i := len(c.parts) - 1; i >= 0; i-- {
		try(choices{c.part, c.draws, slices.Delete(slices.Clone(c.parts), i, i+1)})
	}
	for i, draw := range c.draws {
		if draw != 0 {
			try(choices{c.part, slices.Replace(slices.Clone(c.draws), i, i+1, 0), c.parts})
		}
	}
	for _, part := range c.parts {
		changed = part.simplify(accept) || changed
	}
	return changed
}

// nearest finds the outermost parts of a name within c.
func (c *choices) nearest(part string) (found []*choices) {
	for _, inner := range c.parts {
		if inner.part == part {
			found = append(found, inner)
		} else {
			found = append(found, inner.nearest(part)...)
		}
	}
	return found
}

func (c *choices) clone() *choices {
	copied := &choices{part: c.part, draws: slices.Clone(c.draws)}
	for _, part := range c.parts {
		copied.parts = append(copied.parts, part.clone())
	}
	return copied
}
