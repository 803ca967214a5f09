package json

import (
	"slices"
	"strings"
)

// Rows nearly always repeat a few ways of writing their keys. Those are learnt as a graph: a state
// is the place of a value, and an edge the exact text from there to the next value, or to the row's
// end. A place fixes all the brackets that are open, so every route through the graph is well formed.

const (
	// maxEdges bounds the search at each state, and maxLearntBytes the memory of the graph.
	maxEdges       = 12
	maxLearntBytes = 1 << 20
	// overheadBytes is about what a state, an edge or a key takes besides its text.
	overheadBytes = 100
)

// place is a member or an element of a container that leads to wanted values. The place before a
// row has only its top node, as the parent of index beforeRow.
type place struct {
	parent *node
	step
}

const beforeRow = -2

type state struct {
	edges []edge
	// first is a copy of the first edge, or one that nothing follows.
	first edge
	// cell and yields are those of the value's target.
	cell   int
	yields bool
	// scalar is set if an object or an array here would have wanted values inside.
	scalar bool
	// usual is an object or an array that was here before, and so is known to be well formed.
	usual string
}

type edge struct {
	// The text's first bytes, under their masks, are compared as words.
	words, masks [edgeWords]uint64
	text         string
	// next is nil at the end of a row.
	next *state
}

const (
	edgeWords = 3
	wordBytes = 8
)

func newEdge(text string, next *state) edge {
	g := edge{text: text, next: next}
	for i := range min(len(text), edgeWords*wordBytes) {
		g.words[i/wordBytes] |= uint64(text[i]) << (i % wordBytes * 8)
		g.masks[i/wordBytes] |= 0xff << (i % wordBytes * 8)
	}
	return g
}

// layouts is the graph, and the walk that may add to it.
type layouts struct {
	states      map[place]*state
	keys        map[string]string
	learntBytes int
	// first is the state before a row of top.
	top   *node
	first *state

	visits    []visit
	learnable bool
}

// visit is a value that a walk did not enter.
type visit struct {
	at         place
	to         target
	start, end int
}

// charge reports whether there is room to learn some text. If not, the walk teaches nothing more.
func (l *layouts) charge(length int) bool {
	if l.learnable = l.learnable && l.learntBytes+length+overheadBytes <= maxLearntBytes; l.learnable {
		l.learntBytes += length + overheadBytes
	}
	return l.learnable
}

func (l *layouts) intern(key []byte) string {
	known, ok := l.keys[string(key)]
	if !ok && l.charge(len(key)) {
		known = string(key)
		l.keys[known] = known
	}
	return known
}

func (l *layouts) visit(at place, to target, start, end int) {
	if l.learnable = l.learnable && len(l.visits) < maxLearntBytes/overheadBytes; l.learnable {
		l.visits = append(l.visits, visit{at, to, start, end})
	}
}

func (l *layouts) forget() {
	*l = layouts{states: map[place]*state{}, keys: map[string]string{}, visits: l.visits[:0]}
}

func (l *layouts) stateAt(at place, to target) *state {
	s := l.states[at]
	if s == nil {
		s = &state{cell: noCell, first: edge{text: strings.Repeat(" ", edgeWords*wordBytes+1)}}
		if to.node != nil {
			s.cell, s.yields, s.scalar = to.node.cell, to.yields, to.node.children != nil
		}
		l.states[at], l.learntBytes = s, l.learntBytes+overheadBytes
	}
	return s
}

func (l *layouts) stateBefore(top *node) *state {
	if l.top != top {
		l.top, l.first = top, l.stateAt(place{top, step{index: beforeRow}}, target{})
	}
	return l.first
}

// learn adds the route of the row that was just walked.
func (e *extractor) learn(top *node, start, end int) {
	from := e.stateBefore(top)
	for _, v := range e.visits {
		if !e.learnable || v.at.parent == nil {
			return
		}
		next := e.stateAt(v.at, v.to)
		e.connect(from, e.text[start:v.start], next)
		from, start = next, v.end
	}
	e.connect(from, e.text[start:end], nil)
}

// connect adds an edge. Of two that start alike the longer is tried first, since it may enter a
// container, or pass white space, where the other would find no value that it can take.
func (l *layouts) connect(from *state, text []byte, next *state) {
	at := len(from.edges)
	for i := len(from.edges) - 1; i >= 0; i-- {
		if known := from.edges[i].text; known == string(text) {
			return
		} else if strings.HasPrefix(string(text), known) {
			at = i
		}
	}
	if len(from.edges) < maxEdges && l.charge(len(text)) {
		from.edges = slices.Insert(from.edges, at, newEdge(string(text), next))
		from.first = from.edges[0]
	}
}
