package index

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/catalog"
	"tidemark/internal/function/words"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/vectortest"
)

// testSegment is one column and its index.
type testSegment struct {
	form    Form
	blocks  [][]types.Value
	data    []byte
	failure error
	read    int
}

func (s *testSegment) Blocks() int               { return len(s.blocks) }
func (s *testSegment) BlockRows(block int) int   { return len(s.blocks[block]) }
func (s *testSegment) Open(*Form) File           { return s }
func (s *testSegment) Failed(_ *Form, err error) { s.failure = err }
func (s *testSegment) Size() int64               { return int64(len(s.data)) }

func (s *testSegment) Read(offset int64, size int, _ *[]byte) ([]byte, error) {
	s.read += size
	return s.data[offset:][:size:size], nil
}

func newSegment(t testing.TB, kind types.Kind, declared catalog.Index, blocks [][]types.Value, sectionBytes int) *testSegment {
	t.Helper()
	s, random := &testSegment{blocks: blocks}, rand.New(rand.NewPCG(0, 0))
	s.form, _ = FormOf(&catalog.Column{Type: types.Of(kind)}, &declared)
	var file bytes.Buffer
	page := func(block int) (*vector.Vector, error) {
		return vectortest.Vector(random, s.form.class, blocks[block]), nil
	}
	if err := Build(&file, &s.form, s, page, sectionBytes); err != nil {
		t.Fatal(err)
	}
	s.data = file.Bytes()
	return s
}

// check compares an index's answer with a test of each row, and reports whether there was one.
func (s *testSegment) check(t *testing.T, name string, condition Condition, holds func(types.Value) bool) bool {
	t.Helper()
	found := Find(s, []Condition{condition}, Thorough)
	if s.failure != nil {
		t.Fatalf("%s: %v", name, s.failure)
	}
	for block := range found.Rows {
		for row, value := range s.blocks[block] {
			got, want := found.Rows[block] != nil && found.Rows[block].Has(row), holds(value)
			if want && !got || got && !want && found.Settled != 0 {
				t.Fatalf("%s, kind %d: found is %v for %+v", name, s.form.Kind, got, value)
			}
		}
	}
	return found.Rows != nil
}

func cut(random *rand.Rand, values []types.Value) (blocks [][]types.Value) {
	return slices.Collect(slices.Chunk(values, []int{3, 64, 150, 700}[random.IntN(4)]))
}

func TestValuesAgreeWithScan(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		kind := []types.Kind{types.LargeInt, types.Double, types.String}[seed%3]
		class := types.Of(kind).Class()
		values := vectortest.Values(random, class, 1+random.IntN(700))
		if class == types.Bytes && seed%2 == 0 {
			for i := range values {
				values[i].Bytes = strings.Repeat("\xff", maxTerm-3) + values[i].Bytes
			}
		}
		pool := slices.DeleteFunc(append(vectortest.Values(random, class, 50), values...), func(v types.Value) bool { return v.Null })
		pool = append(pool, types.Value{})
		declared := catalog.Index{Kind: []catalog.IndexKind{catalog.Inverted, catalog.Inverted, catalog.Bloom}[random.IntN(3)]}
		s := newSegment(t, kind, declared, cut(random, values), 1<<random.IntN(20))
		order := func(a, b types.Value) int { return types.Compare(class, a, b) }
		for range 8 {
			f, pair := &s.form, []types.Value{pool[random.IntN(len(pool))], pool[random.IntN(len(pool))]}
			slices.SortFunc(pair, order)
			listed := func(v types.Value) bool { return order(v, pair[0]) == 0 || order(v, pair[1]) == 0 }
			unlisted := func(v types.Value) bool { return !v.Null && !listed(v) }
			low, high := Bound{pair[0], random.IntN(2) == 0}, Bound{pair[1], random.IntN(2) == 0}
			between := func(v types.Value) bool {
				return order(v, low.Value) > 0 && order(v, high.Value) < 0 || !low.Excluded && !high.Excluded && listed(v) ||
					order(low.Value, high.Value) < 0 && (!low.Excluded && order(v, low.Value) == 0 || !high.Excluded && order(v, high.Value) == 0)
			}
			if !s.check(t, "IN", f.In(pair...), listed) {
				t.Fatal("IN is passed over")
			}
			s.check(t, "NOT IN", f.NotIn(pair...), unlisted)
			s.check(t, "NOT", f.Not(f.In(pair...)), unlisted)
			s.check(t, "range", f.Between(low, high), between)
			s.check(t, "AND", And(f.Between(low, high), f.NotIn(pair...)), func(v types.Value) bool { return between(v) && unlisted(v) })
			s.check(t, "OR", Or(f.IsNull(), f.In(pair...)), func(v types.Value) bool { return v.Null || listed(v) })
		}
	}
}

func randomText(random *rand.Rand, most int) (text string) {
	long := strings.Repeat("k", maxTerm)
	vocabulary := []string{"ebb", "Ebbing", "the", "潮汐", "ÉTÉ", long, long + "z", fmt.Sprint(random.IntN(300))}
	for range random.IntN(most + 1) {
		text += vocabulary[random.IntN(len(vocabulary))] + []string{" ", "-"}[random.IntN(2)]
	}
	return text
}

func TestTextAgreesWithScan(t *testing.T) {
	for seed := range uint64(24) {
		random := rand.New(rand.NewPCG(seed, 1))
		values := make([]types.Value, 1+random.IntN(300))
		for i := range values {
			values[i] = types.Value{Null: random.IntN(9) == 0, Bytes: randomText(random, 1+i/60)}
		}
		splitter := words.Splitter{Parser: words.Parser(seed % 3)}
		terms := newSegment(t, types.String, catalog.Index{Splitter: splitter}, cut(random, values), 1<<random.IntN(20))
		grams := newSegment(t, types.String, catalog.Index{Kind: catalog.Ngram, Gram: 1 + random.IntN(10)}, cut(random, values), 1<<random.IntN(20))
		for operator := range words.Regexp + 1 {
			query := []byte(randomText(random, 2) + []string{"", "eb", "z$"}[random.IntN(3)])
			search, err := words.NewSearch(operator, splitter, query)
			if err != nil {
				t.Fatal(err)
			}
			condition := terms.form.Match(operator, splitter, query)
			if !terms.check(t, string(query), condition, func(v types.Value) bool { return !v.Null && search.Matches([]byte(v.Bytes)) }) {
				t.Fatal("MATCH is passed over")
			}
			terms.check(t, "NOT "+string(query), terms.form.Not(condition), func(v types.Value) bool { return !v.Null && !search.Matches([]byte(v.Bytes)) })

			whole := types.Value{Bytes: values[random.IntN(len(values))].Bytes}
			piece := whole.Bytes[random.IntN(len(whole.Bytes)+1):]
			grams.check(t, piece, grams.form.HasPieces([]byte(piece)), func(v types.Value) bool { return !v.Null && strings.Contains(v.Bytes, piece) })
			for _, s := range []*testSegment{terms, grams} {
				s.check(t, "=", s.form.In(whole), func(v types.Value) bool { return v == whole })
			}
		}
	}
}

// numbered returns full blocks of distinct texts, after one that is all NULL.
func numbered(blocks int) [][]types.Value {
	values := make([]types.Value, blocks*blockSpan)
	for i := range values {
		values[i] = types.Value{Null: i < blockSpan, Bytes: fmt.Sprintf("%016x", uint64(i)*spread)}
	}
	return slices.Collect(slices.Chunk(values, blockSpan))
}

func TestRareValuesCostLittle(t *testing.T) {
	blocks := numbered(9)
	for _, declared := range []catalog.Index{{Kind: catalog.Inverted}, {Kind: catalog.Bloom}, {Kind: catalog.Ngram, Gram: 3}} {
		s := newSegment(t, types.String, declared, blocks, 1<<30)
		candidates, searches := 0, 100
		for i := range searches {
			for _, mask := range Find(s, []Condition{s.form.In(blocks[5][i])}, 9*blockSpan).Rows {
				candidates += mask.Count()
			}
		}
		least := searches * map[catalog.IndexKind]int{catalog.Inverted: 1, catalog.Bloom: blockSpan, catalog.Ngram: 64}[declared.Kind]
		if candidates < least || candidates > least*12/10 || s.read/searches > len(s.data)/50 {
			t.Errorf("kind %d leaves %d rows of at least %d, and reads %d of %d bytes", declared.Kind, candidates, least, s.read/searches, len(s.data))
		}
	}
}

func TestScanIsPreferredWhereCheaper(t *testing.T) {
	blocks := numbered(4)
	s := newSegment(t, types.String, catalog.Index{}, blocks, 1<<30)
	if Find(s, []Condition{s.form.NotIn(blocks[2][0])}, 4*blockSpan).Rows != nil {
		t.Error("the index is used for nearly all rows")
	}
	filtered := newSegment(t, types.String, catalog.Index{Kind: catalog.Bloom}, blocks, 1<<30)
	if Find(filtered, []Condition{filtered.form.In(blocks[1][0], blocks[2][0], blocks[3][0])}, 4*blockSpan).Rows != nil {
		t.Error("filters are used that leave most blocks")
	}
	if Find(s, []Condition{s.form.In(blocks[2][0])}, 10).Rows != nil {
		t.Error("the index is used in place of testing ten rows")
	}
}

// FuzzFind gives the decoders any bytes, which a file's checksums would refuse.
func FuzzFind(f *testing.F) {
	random := rand.New(rand.NewPCG(3, 3))
	values := make([]types.Value, 200)
	for i := range values {
		values[i].Bytes = fmt.Sprint("ebb ", random.IntN(90))
	}
	splitter := words.Splitter{Parser: words.English}
	var segments []*testSegment
	for kind, declared := range []catalog.Index{{Splitter: splitter}, {Kind: catalog.Bloom}, {Kind: catalog.Ngram, Gram: 2}} {
		s := newSegment(f, types.String, declared, slices.Collect(slices.Chunk(values, 70)), 4000)
		segments = append(segments, s)
		for range 200 {
			damaged := slices.Clone(s.data)
			damaged[len(damaged)-1-random.IntN(1+random.IntN(len(damaged)))] = byte(random.Uint32())
			f.Add(uint8(kind), damaged)
		}
	}
	f.Fuzz(func(t *testing.T, kind uint8, data []byte) {
		s := *segments[int(kind)%len(segments)]
		s.data = data
		for _, condition := range []Condition{s.form.In(values[7]), s.form.Not(s.form.Match(words.Regexp, splitter, []byte("[b1]")))} {
			for block, mask := range Find(&s, []Condition{condition}, Thorough).Rows {
				if rows := mask.Rows(nil); len(rows) > 0 && int(slices.Max(rows)) >= s.BlockRows(block) {
					t.Fatal("a row lies outside its block")
				}
			}
		}
	})
}
