package segment

import (
	"bytes"
	"math"
	"slices"
	"sort"
	"sync"

	"tidemark/internal/storage/page"
	"tidemark/internal/storage/shred"
	"tidemark/internal/storage/wire"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// nestedColumn is what a file has for a shredded column besides its pages.
type nestedColumn struct {
	// directory has so many names in order, each followed by the extent of its index.
	directory [1]pageSlot
	names     int

	mu sync.Mutex
	// implicit has those that queries have asked for, by their rows of the directory.
	implicit map[int]*implicitColumn
}

// implicitColumn is the place in the cache of an index of parts, and of the parts in each form that is read.
type implicitColumn struct {
	index [1]pageSlot
	forms []decodedParts
}

type decodedParts struct {
	form  shred.Form
	pages []pageSlot
}

func newNestedColumn(directory extent, names int) *nestedColumn {
	return &nestedColumn{directory: [1]pageSlot{{extent: directory}}, names: names}
}

func (n *nestedColumn) forget(c *cache) {
	if n == nil {
		return
	}
	c.forget(n.directory[:])
	for _, column := range n.implicit {
		c.forget(column.index[:])
		for _, decoded := range column.forms {
			c.forget(decoded.pages)
		}
	}
}

func (n *nestedColumn) implicitAt(row int, index extent) *implicitColumn {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.implicit[row] == nil {
		if n.implicit == nil {
			n.implicit = make(map[int]*implicitColumn)
		}
		n.implicit[row] = &implicitColumn{index: [1]pageSlot{{extent: index}}}
	}
	return n.implicit[row]
}

func (n *nestedColumn) pagesOf(column *implicitColumn, form shred.Form, blocks int) []pageSlot {
	n.mu.Lock()
	defer n.mu.Unlock()
	at := slices.IndexFunc(column.forms, func(known decodedParts) bool { return known.form.Same(form) })
	if at < 0 {
		at, column.forms = len(column.forms), append(column.forms, decodedParts{form, make([]pageSlot, blocks)})
	}
	return column.forms[at].pages
}

// readNested decodes the rows from..to of a nested column's page.
func (s *Segment) readNested(slot *pageSlot, block, from, to int) (v *vector.Vector, err error) {
	err = s.decode(slot.extent, func(r *wire.Reader) { v = shred.Read(r, s.BlockRows(block), from, to) })
	if err != nil {
		return nil, err
	}
	return v.Freeze(), nil
}

// nestedRow is Row for a nested column. It gives the value encoded.
func (s *Segment) nestedRow(column, block, row int, scratch *vector.Vector) (_ *vector.Vector, at int, err error) {
	slot := &s.columns[column].pages[block]
	v := slot.cached(Scan)
	// A whole page costs as much as many rows, so its lives count the misses until it is worth decoding.
	const lookupsBeforePage = 8
	if v == nil && slot.lives.Add(1) >= lookupsBeforePage && s.dir.cache.admits(Scan) {
		v, err = s.Page(column, block, Scan, nil)
	} else if v == nil {
		v, err = s.readNested(slot, block, row, row+1)
		row = 0
	}
	if err != nil || !v.IsColumnar() {
		return v, row, err
	}
	var one vector.Vector
	one.Slice(v, row, row+1)
	scratch.Encode(&one, nil, math.MaxInt)
	return scratch, 0, nil
}

// texts returns a page of so many strings, through the cache.
func (s *Segment) texts(slot *pageSlot, rows int) (*vector.Vector, error) {
	return s.dir.cache.get(slot, Lookup, func() (*vector.Vector, error) {
		v := new(vector.Vector)
		err := s.decode(slot.extent, func(r *wire.Reader) {
			if page.ReadUpTo(r, v, rows); v.Len != rows || v.Layout != vector.Strings {
				r.Fail(wrongRows)
			}
		})
		return v.Freeze(), err
	})
}

// PathReader reads one path from any segments, for one goroutine.
type PathReader struct {
	path      *shred.Path
	extractor *shred.Extractor
	routes    map[*Segment]*route
	null      vector.Vector

	// The block at hand has the values in source.
	segment       *Segment
	column, block int
	route         *route
	source        *shred.Source
}

// route is the parts that may have a path in one segment. It implements shred.Directory.
type route struct {
	*shred.Route
	segment   *Segment
	nested    *nestedColumn
	directory *vector.Vector
	parts     []routePart
}

type routePart struct {
	column *implicitColumn
	index  *vector.Vector
	// pages is nil until one is read. A route needs each part in one form.
	pages []pageSlot
}

// Find implements shred.Directory.
func (r *route) Find(name []byte) (int, error) {
	if len(name) == 0 && len(r.parts) > 0 {
		return 0, nil
	}
	nameAt := func(row int) []byte {
		entry := r.directory.Flat(row)
		return entry[:max(len(entry)-extentBytes, 0)]
	}
	row, found := sort.Find(r.directory.Len, func(row int) int { return bytes.Compare(name, nameAt(row)) })
	if !found || len(r.directory.Flat(row)) < extentBytes {
		return shred.Absent, nil
	}
	column := r.nested.implicitAt(row, extentOf(r.directory.Flat(row)[len(name):]))
	index, err := r.segment.texts(&column.index[0], r.segment.Blocks())
	r.parts = append(r.parts, routePart{column: column, index: index})
	return len(r.parts) - 1, err
}

// Traits implements shred.Directory.
func (r *route) Traits(part, block int) shred.Traits {
	return traitsOf(r.parts[part].index.Flat(block))
}

// NewPathReader returns a reader of a path.
func NewPathReader(path *shred.Path) *PathReader {
	return &PathReader{path: path, extractor: path.NewExtractor(), routes: make(map[*Segment]*route)}
}

// Seek moves to a block. column is the segment's number for the one that the path starts from.
func (p *PathReader) Seek(s *Segment, column, block int) error {
	if s == p.segment && block == p.block {
		return nil
	}
	if s.Resident() || s.columns[column].nested == nil {
		p.segment, p.column, p.block, p.source = s, column, block, &shred.Whole
		return nil
	}
	if p.route == nil || p.route.segment != s {
		if p.route = p.routes[s]; p.route == nil {
			if err := p.findRoute(s, s.columns[column].nested); err != nil {
				return err
			}
		}
	}
	p.segment, p.column, p.block, p.source = s, column, block, p.route.Source(block)
	return nil
}

func (p *PathReader) findRoute(s *Segment, nested *nestedColumn) (err error) {
	r := &route{segment: s, nested: nested}
	if r.directory, err = s.texts(&nested.directory[0], nested.names); err != nil {
		return err
	}
	if root, err := r.Find(nil); err != nil {
		return err
	} else if root == shred.Absent {
		return s.named(wire.Corrupt("a directory of paths lacks its column"))
	}
	if r.Route, err = p.path.Route(r); err == nil {
		p.route, p.routes[s] = r, r
	}
	return err
}

// Zone bounds the path's values in the block at hand, if that is possible without reading them.
func (p *PathReader) Zone() (zone Zone, known bool) {
	switch {
	case !p.source.Final:
		return zone, false
	case p.source.Part == shred.Absent:
		return Zone{HasNull: true}, true
	}
	var part storedPart
	if part.read(p.route.parts[p.source.Part].index.Flat(p.block)) != nil {
		return zone, false // reading the values reports it
	}
	zone = part.zone
	zone.Low, zone.High, known = p.path.Bounds(part.traits, zone.Low, zone.High)
	return zone, known
}

// Values returns the rows from..to of the block at hand, perhaps in view. They are valid until the next call.
func (p *PathReader) Values(from, to int, view *vector.Vector) (v *vector.Vector, err error) {
	switch p.source.Part {
	case shred.Absent:
		if p.null.Len != to-from {
			p.null.SetConst(p.path.Type().Class(), types.NullValue(), to-from)
		}
		return &p.null, nil
	case 0:
		v, err = p.segment.Page(p.column, p.block, Scan, nil)
	default:
		v, err = p.partPage()
	}
	if err != nil {
		return nil, err
	}
	if to-from < v.Len {
		view.Slice(v, from, to)
		v = view
	}
	if p.source.Final {
		return v, nil
	}
	return p.extractor.Extract(p.source, v)
}

// Extract returns the path's values, given those of its column.
func (p *PathReader) Extract(whole *vector.Vector) (*vector.Vector, error) {
	return p.extractor.Extract(&shred.Whole, whole)
}

func (p *PathReader) partPage() (v *vector.Vector, err error) {
	s, own := p.segment, &p.route.parts[p.source.Part]
	if own.pages == nil {
		own.pages = p.route.nested.pagesOf(own.column, p.source.Form, s.Blocks())
	}
	slot := &own.pages[p.block]
	if v := slot.cached(Scan); v != nil {
		prefetchAfter(own.pages[p.block+1:])
		return v, nil
	}
	var part storedPart
	if err := part.read(own.index.Flat(p.block)); err != nil {
		return nil, s.named(err)
	}
	damage := s.decode(part.extent, func(r *wire.Reader) {
		v, err = p.extractor.Decode(r, s.BlockRows(p.block), p.source, part.traits, part.zone.Low, part.zone.High)
	})
	if damage != nil {
		return nil, damage
	}
	if err == nil && s.dir.cache.admits(Scan) {
		s.dir.cache.add(slot, v.Freeze(), Scan)
	}
	return v, err
}
