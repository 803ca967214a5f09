package json

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"tidemark/internal/format"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

const (
	// maxDiscovered is the limit on the keys that Discover lists.
	maxDiscovered = 4096
	// doubleDigits is how many significant digits a DOUBLE always keeps.
	doubleDigits = 15
)

// Discover lists the keys of the rows in the first chunk, as they first appear and ignoring case.
// A field has a type if all its values there are booleans, or arrays and objects, or numbers that the type holds
// exactly as written. Fields that are found by paths are strings named c1, c2 and so on.
func (r *reader) Discover() (fields []format.Field, err error) {
	if r.Envelopes != nil {
		return nil, errors.New("a table cannot be inferred from change events")
	}
	for i := range r.paths {
		fields = append(fields, format.Field{Name: "c" + strconv.Itoa(i+1), Type: types.Of(types.String)})
	}
	if fields != nil {
		return fields, nil
	}
	if r.peeked, err = r.Next(); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	finder := rowFinder{options: &r.options}
	finder.reset(r.peeked)
	s := newSurvey(finder.text, r.root)
	for {
		at, found, err := finder.next()
		if !found || r.DiscoversOneRow && s.rows > 0 {
			break
		}
		if err == nil {
			s.add(at, finder.rooted)
		}
		if s.clash != nil {
			return nil, s.clash
		}
	}
	for _, seen := range s.fields {
		fields = append(fields, format.Field{Name: seen.name, Type: seen.typ()})
	}
	return fields, nil
}

// survey is what some rows show of their fields.
type survey struct {
	fields  []sighting
	numbers map[string]int
	tokens  tokens
	rows    int
	// clash is set once a row has two keys that differ only in case, of which a load would keep one.
	clash error

	// known learns the layouts of rows that have been read, with a cell for each field. A row that
	// matches them has no new key. It is given up if rows are irregular.
	known     extractor
	rootPath  path
	top, root *node
	misses    int
	irregular bool
}

func newSurvey(source []byte, root path) *survey {
	s := &survey{numbers: map[string]int{}, rootPath: root, top: newNode()}
	s.root = s.top.reach(root)
	s.root.children = map[step]*node{} // so that an object there is entered, and never matched whole
	s.known.forget()
	s.known.reset(source)
	return s
}

// add takes a row, which if rooted is the value at the root's path already.
func (s *survey) add(r row, rooted bool) {
	const freeMisses, mostFields = 256, 512
	e, top, root := &s.known, s.top, s.rootPath
	if rooted {
		top, root = s.root, nil
	}
	s.rows++
	e.cells, e.extra = vector.Resize(e.cells, len(s.fields)), e.extra[:0]
	if clear(e.cells); !s.irregular && e.match(top, r.start, r.end) {
		s.addCells()
		return
	}
	s.read(e.text[r.start:r.end], root)
	s.misses++
	if s.irregular = s.irregular || s.misses > freeMisses+s.rows/4 || len(s.fields) > mostFields; s.irregular {
		return
	}
	for number := len(e.cells); number < len(s.fields); number++ {
		s.root.reach(path{member(s.fields[number].name)}).cell = number
	}
	e.cells = vector.Resize(e.cells, len(s.fields))
	_ = e.walk(top, r.start, r.end) // a malformed row teaches nothing
}

func (s *survey) addCells() {
	for number, cell := range s.known.cells {
		switch {
		case !hasValue(cell):
		case s.known.isString(cell):
			s.fields[number].others = true
		default:
			s.fields[number].add(s.known.bytesOf(cell))
		}
	}
}

// read looks at a row as far as it is well formed. Loading it will say what is wrong with it.
func (s *survey) read(source []byte, root path) {
	in := &s.tokens.Decoder
	s.tokens.start(source, strictly)
	for _, step := range root {
		if enter(in, step) != nil {
			return
		}
	}
	if expect(in, '{', errNotObject) != nil {
		return
	}
	for in.PeekKind() == '"' {
		key, err := readKey(in, nil)
		if err != nil {
			return
		}
		value, err := in.ReadValue()
		if err != nil {
			return
		}
		folded := strings.ToLower(string(key))
		if _, known := s.numbers[folded]; !known && len(s.fields) < maxDiscovered {
			s.numbers[folded], s.fields = len(s.fields), append(s.fields, sighting{name: string(key)})
		}
		if number, known := s.numbers[folded]; known {
			s.see(&s.fields[number], key, value)
		}
	}
}

func (s *survey) see(field *sighting, key []byte, value jsontext.Value) {
	if field.spelling != string(key) {
		if field.lastRow == s.rows {
			s.clash = fmt.Errorf("a row has both the keys %s and %s, and names of columns ignore case; choose among them with jsonpaths",
				types.Quote(field.spelling), types.Quote(string(key)))
		}
		field.spelling, s.irregular = string(key), s.irregular || field.name != string(key)
	}
	field.lastRow = s.rows
	field.add(value)
}

// sighting sums up the values of one field.
type sighting struct {
	name                              string
	booleans, numbers, others, scaled bool
	containers                        bool
	// spelling is that of the key in lastRow, the last that had it.
	spelling string
	lastRow  int
	// These are the most digits before a point, after it, and in all, less leading zeros.
	whole, fraction, digits int
	beyondBigInt            bool
}

func (s *sighting) add(value jsontext.Value) {
	switch value.Kind() {
	case 'n':
	case 't', 'f':
		s.booleans = true
	case '[', '{':
		s.containers = true
	case '0':
		if s.numbers = true; len(value) <= min(s.whole, types.MaxPow10) && !slices.ContainsFunc(value, isNoDigit) {
			return // it shows nothing new
		}
		mantissa := []byte(value)
		if at := bytes.IndexAny(value, "eE"); at >= 0 {
			mantissa, s.scaled = mantissa[:at], true
		}
		whole, fraction, _ := bytes.Cut(bytes.TrimLeft(mantissa, "-0"), []byte("."))
		s.whole, s.fraction = max(s.whole, len(whole)), max(s.fraction, len(fraction))
		s.digits = max(s.digits, len(whole)+len(fraction))
		_, err := strconv.ParseInt(string(value), 10, 64)
		s.beyondBigInt = s.beyondBigInt || err != nil
	default:
		s.others = true
	}
}

func isNoDigit(c byte) bool { return c-'0' > 9 }

func (s *sighting) typ() types.Type {
	switch {
	case s.containers && !s.others && !s.booleans && !s.numbers:
		return types.Of(types.JSON)
	case s.containers || s.others || s.booleans == s.numbers:
		return types.Of(types.String)
	case s.booleans:
		return types.Of(types.Boolean)
	case !s.beyondBigInt:
		return types.Of(types.BigInt)
	case s.scaled || s.digits <= doubleDigits:
		return types.Of(types.Double)
	case s.whole+s.fraction > types.MaxPrecision:
		return types.Of(types.String)
	case s.fraction == 0:
		return types.Of(types.LargeInt)
	}
	return types.Type{Kind: types.Decimal, Precision: types.MaxPrecision, Scale: uint8(s.fraction)}
}
