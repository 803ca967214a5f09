package segment

import (
	"bytes"
	"encoding/binary"
	"math"

	"tidemark/internal/catalog"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Zone bounds some rows of a column. It may claim more than is there, never less.
type Zone struct {
	HasNull, HasValue bool
	// Range bounds the values that are not NULL.
	catalog.Range
}

// Admits reports whether some row of the zone may meet the constraint.
func (z Zone) Admits(class types.Class, constraint *catalog.Constraint) bool {
	return z.HasNull && constraint.Null || z.HasValue && constraint.Overlaps(class, z.Range)
}

var (
	unbounded   = types.Value{Null: true}
	unknownZone = Zone{HasNull: true, HasValue: true, Range: catalog.Range{Low: unbounded, High: unbounded}}
)

// maxZoneBytes is how much of a string a zone keeps.
const maxZoneBytes = 64

// cheapZone is what a page says of itself without a look at its rows.
func cheapZone(v *vector.Vector) Zone {
	zone := unknownZone
	zone.HasNull = v.Nulls != nil
	if v.Layout == vector.Ints {
		zone.Low, zone.High = types.Value{Int: types.Int128From(v.Min)}, types.Value{Int: types.Int128From(v.Max)}
	}
	return zone
}

// measureZone returns the tightest zone of a packed page.
func measureZone(v *vector.Vector) Zone {
	zone := cheapZone(v)
	switch {
	case v.Nulls.Count() == v.Len:
		zone.HasValue = false
	case v.Layout == vector.Ints:
	case v.Layout == vector.Dict:
		zone.Range = stringRange(v.Dict)
	case v.Layout == vector.Strings:
		zone.Range = stringRange(v)
	default:
		least, greatest := -1, 0
		for row := range v.Len {
			if !v.IsNull(row) && (least < 0 || vector.Compare(v, row, v, least) < 0) {
				least = row
			}
			if vector.Compare(v, row, v, greatest) > 0 {
				greatest = row
			}
		}
		zone.Low, zone.High = v.Value(least), v.Value(greatest)
	}
	return zone
}

// stringRange bounds flat strings. Their first eight bytes rule out nearly all as a new extreme.
func stringRange(v *vector.Vector) catalog.Range {
	least := v.Bytes(0)
	greatest, leastWord, greatestWord := least, leadingWord(least), leadingWord(least)
	for row := 1; row < v.Len; row++ {
		value := v.Data[v.Offsets[row]:v.Offsets[row+1]]
		word := leadingWord(value)
		if word >= greatestWord && bytes.Compare(value, greatest) > 0 {
			greatest, greatestWord = value, word
		} else if len(least) > 0 && word <= leastWord && bytes.Compare(value, least) < 0 {
			least, leastWord = value, word
		}
	}
	low := types.Value{Bytes: string(least[:min(len(least), maxZoneBytes)])}
	return catalog.Range{Low: low, High: upperBound(greatest)}
}

// leadingWord returns a string's first eight bytes, padded with zeros, as a number that orders as
// they do. It loads past the end of a short string where its array allows.
func leadingWord(value []byte) uint64 {
	if cap(value) < 8 {
		value = append(make([]byte, 0, 8), value...)
	}
	return binary.BigEndian.Uint64(value[:8]) &^ (math.MaxUint64 >> (8 * uint(min(len(value), 8))))
}

// upperBound returns a short string that is not below value.
func upperBound(value []byte) types.Value {
	if len(value) <= maxZoneBytes {
		return types.Value{Bytes: string(value)}
	}
	for i := maxZoneBytes - 1; i >= 0; i-- {
		if value[i] != 0xff {
			return types.Value{Bytes: string(append(value[:i:i], value[i]+1))}
		}
	}
	return unbounded
}

// Union bounds the rows of both zones.
func (z Zone) Union(class types.Class, other Zone) Zone {
	hasNull := z.HasNull || other.HasNull
	if !z.HasValue {
		z = other
	} else if other.HasValue {
		if types.Compare(class, other.Low, z.Low) < 0 {
			z.Low = other.Low
		}
		if other.High.Null || !z.High.Null && types.Compare(class, other.High, z.High) > 0 {
			z.High = other.High
		}
	}
	z.HasNull = hasNull
	return z
}

// zoneMap has a row for each block of a column, and a last one for the whole segment.
type zoneMap struct {
	least, greatest *vector.Vector
	contents        *vector.Vector
}

// The bits of zoneMap.contents.
const (
	containsNull = 1 << iota
	containsValue
)

func newZoneMap(class types.Class, zones []Zone) zoneMap {
	var whole Zone
	for _, zone := range zones {
		whole = whole.Union(class, zone)
	}
	var least, greatest, contents vector.Builder
	least.Reset(class)
	greatest.Reset(class)
	contents.Reset(types.Integral)
	for _, zone := range append(zones, whole) {
		var flags int64
		if zone.HasNull {
			flags |= containsNull
		}
		if zone.HasValue {
			flags |= containsValue
		}
		least.AppendValue(zone.Low)
		greatest.AppendValue(zone.High)
		contents.AppendWide(types.Int128From(flags))
	}
	return zoneMap{least: least.Pack(), greatest: greatest.Pack(), contents: contents.Pack()}
}

func (m *zoneMap) at(row int) Zone {
	flags := m.contents.Int(row)
	return Zone{
		HasNull:  flags&containsNull != 0,
		HasValue: flags&containsValue != 0,
		Range:    catalog.Range{Low: m.least.Value(row), High: m.greatest.Value(row)},
	}
}
