package json

import (
	"errors"
	"fmt"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"

	"tidemark/internal/types"
	"tidemark/internal/types/document"
)

// step picks an array's element, or else an object's member if index is noIndex.
type step struct {
	key   string
	index int
}

const noIndex = -1

func member(key string) step { return step{key: key, index: noIndex} }

// path leads from a value to one inside it.
type path []step

func parsePath(written string) (path, error) {
	if strings.TrimSpace(written) == "$." {
		return nil, nil
	}
	steps, err := document.ParsePath(written)
	if errors.Is(err, document.ErrLimit) {
		return nil, err
	}
	p, ok := forward(steps)
	if err != nil || !ok {
		return nil, fmt.Errorf("%s is not a path to one value, such as $.a.b or $.c[0]", types.Quote(written))
	}
	return p, nil
}

// forward converts a path, if it has only keys and positions from the start.
func forward(steps document.Path) (p path, ok bool) {
	for _, s := range steps {
		if s.Move == document.ToMember {
			p = append(p, member(s.Key.Name()))
		} else if s.Move == document.ToElement && s.Index >= 0 {
			p = append(p, step{index: s.Index})
		}
	}
	return p, len(p) == len(steps)
}

func parsePaths(list string) ([]path, error) {
	var written []string
	if err := jsonv2.Unmarshal([]byte(list), &written); err != nil || len(written) == 0 {
		return nil, fmt.Errorf(`%s is not a list of paths, such as ["$.a", "$.b.c"]`, types.Quote(list))
	}
	paths := make([]path, len(written))
	for i := range written {
		var err error
		if paths[i], err = parsePath(written[i]); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// node is a place in a document that is wanted, or that leads to some.
type node struct {
	// cell is where a row keeps the value, or noCell.
	cell int
	// scalarOnly keeps an object or an array out of the cell.
	scalarOnly bool
	children   map[step]*node
	// folded has the children that also match in another case, by their keys in lower case.
	folded map[string]*node
}

const noCell = -1

func newNode() *node { return &node{cell: noCell} }

// reach returns the node at the end of a path, which it adds if need be.
func (n *node) reach(p path) *node {
	for _, s := range p {
		if n.children[s] == nil {
			if n.children == nil {
				n.children = map[step]*node{}
			}
			n.children[s] = newNode()
		}
		n = n.children[s]
	}
	return n
}

// reachInAnyCase returns the node for a member whose name is a column's.
func (n *node) reachInAnyCase(key string) *node {
	if n.folded == nil {
		n.folded = map[string]*node{}
	}
	child := n.reach(path{member(key)})
	n.folded[strings.ToLower(key)] = child
	return child
}

// target is what becomes of the value at some place in a document. The zero value drops it.
type target struct {
	node *node
	// yields is set if the key differs in case, so that the value does not replace another.
	yields bool
}

func (n *node) member(key []byte) target {
	if child := n.children[member(string(key))]; child != nil || n.folded == nil {
		return target{node: child}
	}
	return target{node: n.folded[strings.ToLower(string(key))], yields: true}
}
