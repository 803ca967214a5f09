package segment

import (
	"bytes"
	"sort"

	"tidemark/internal/storage/shred"
	"tidemark/internal/storage/wire"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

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
	// zone and known are what Zone gives, once asked is set.
	zone         Zone
	known, asked bool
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
	if p.asked = false; s.Resident() || s.columns[column].nested == nil {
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
	if !p.asked {
		p.zone, p.known = p.readZone()
		p.asked = true
	}
	return p.zone, p.known
}

func (p *PathReader) readZone() (zone Zone, known bool) {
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
	if v := s.dir.cache.find(slot, Scan); v != nil {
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
	if err == nil && s.dir.cache.admitsScanned(slot, Scan, v.Size()) {
		s.dir.cache.add(slot, v.Freeze(), Scan)
	}
	return v, err
}
