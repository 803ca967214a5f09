package csv

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"tidemark/internal/format"
	chunks "tidemark/internal/format/text"
	"tidemark/internal/types"
)

var dialects = []Dialect{
	{Separator: ",", LineEnd: "\n"},
	{Separator: ",", LineEnd: "\n", TrimQuotes: true},
	{Separator: ",", LineEnd: "\n", Enclose: `"`},
	{Separator: ",", LineEnd: "\n", Enclose: `"`, Escape: `\`, TrimQuotes: true},
	{Separator: ",", LineEnd: "|"},
	{Separator: ",,", LineEnd: "||", Enclose: `"`},
	{Separator: "|", LineEnd: "|\n"},
	{Separator: "\xa9", LineEnd: "\r\n"},
}

// outcome is the rows before the first malformed one, each as its line and its values, and then
// the line of that one.
type outcome struct {
	rows    []string
	badLine int
}

func requestFor(columns []types.Type) *format.Request {
	request := &format.Request{Fields: make([]string, len(columns))}
	for field, typ := range columns {
		request.Columns = append(request.Columns, format.Column{Field: field, Type: typ})
	}
	return request
}

func parse(t *testing.T, d Dialect, text string, columns []types.Type, chunkBytes int) (result outcome) {
	t.Helper()
	reader := newReader(iotest.HalfReader(strings.NewReader(text)), d, chunkBytes)
	parser, _ := reader.NewDecoder(requestFor(columns))
	defer parser.Close()
	for lines := 0; ; lines += parser.Lines() {
		chunk, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return result
		} else if err != nil {
			t.Fatal(err)
		}
		parser.Reset(chunk)
		for batch, _ := parser.Next(); batch != nil; batch, _ = parser.Next() {
			bad := format.Reject{Line: math.MaxInt}
			for _, reject := range batch.Rejects {
				if reject.Line < bad.Line {
					bad = reject
				}
			}
			if bad.Reason != nil && bad.Column != format.NoColumn {
				result.rows = append(result.rows, bad.Reason.Error())
				return result
			}
			for row := range batch.Len {
				var values []types.Value
				for _, column := range batch.Columns {
					values = append(values, column.Value(row))
				}
				if line, _ := parser.Locate(row); line < bad.Line {
					result.rows = append(result.rows, describe(lines+line, values))
				}
			}
			if bad.Reason != nil {
				result.badLine = lines + bad.Line
				return result
			}
		}
		chunk.Release()
	}
}

func describe(line int, values []types.Value) string { return fmt.Sprintf("%d %#v", line, values) }

// model reads text a byte at a time.
type model struct {
	Dialect
	rest string
}

func (m *model) skip(prefix string) bool {
	rest, found := strings.CutPrefix(m.rest, prefix)
	m.rest = rest
	return found && prefix != ""
}

func (m *model) skipLineEnd() bool {
	return m.rest == "" || m.skip(m.LineEnd) || (m.LineEnd == "\n" && (m.skip("\r\n") || (m.rest == "\r" && m.skip("\r"))))
}

func (m *model) take() string {
	c := m.rest[:1]
	m.rest = m.rest[1:]
	return c
}

func (m *model) field() (value types.Value, last, ok bool) {
	enclosed := m.skip(m.Enclose)
	for open := enclosed; open; {
		switch {
		case m.rest == "":
			return value, true, false
		case m.skip(m.Enclose + m.Enclose), m.Escape != "" && m.skip(m.Escape+m.Enclose):
			value.Bytes += m.Enclose
		case m.skip(m.Escape + m.Escape):
			value.Bytes += m.Escape
		case m.skip(m.Enclose):
			open = false
		default:
			value.Bytes += m.take()
		}
	}
	bare := ""
	for last = m.skipLineEnd(); !last && !m.skip(m.Separator); last = m.skipLineEnd() {
		bare += m.take()
	}
	switch {
	case enclosed:
		return value, last, bare == "" && utf8.ValidString(value.Bytes)
	case m.TrimQuotes && len(bare) > 1 && bare[0] == '"' && bare[len(bare)-1] == '"':
		bare = bare[1 : len(bare)-1]
	case bare == `\N`:
		return types.NullValue(), last, true
	}
	return types.Value{Bytes: bare}, last, utf8.ValidString(bare)
}

func (m *model) read(fields int) (result outcome) {
	m.skip(chunks.ByteOrderMark)
	for line := 1; m.rest != ""; {
		before := m.rest
		if !m.skipLineEnd() {
			var values []types.Value
			good := true
			for last := false; !last; {
				value, isLast, ok := m.field()
				values, last, good = append(values, value), isLast, good && ok
			}
			if !good || len(values) != fields {
				result.badLine = line
				return result
			}
			result.rows = append(result.rows, describe(line, values))
		}
		line += strings.Count(before[:len(before)-len(m.rest)], m.LineEnd)
	}
	return result
}

func checkAgainstModel(t *testing.T, d Dialect, text string, fields, chunkBytes int) {
	t.Helper()
	got := parse(t, d, text, slices.Repeat([]types.Type{types.Of(types.String)}, fields), chunkBytes)
	want := (&model{Dialect: d, rest: text}).read(fields)
	if got.badLine != want.badLine || !slices.Equal(got.rows, want.rows) {
		t.Fatalf("%q in %#v, %d fields, chunks of %d:\n got %v\nwant %v", text, d, fields, chunkBytes, got, want)
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomText(random *rand.Rand, d Dialect, fields int) string {
	var text strings.Builder
	text.WriteString(pick(random, "", "", chunks.ByteOrderMark))
	wildness := pick(random, 0, 0, 0.01, 0.2)
	for range random.IntN(pick(random, 5, 200)) {
		for field := range fields {
			if field > 0 {
				text.WriteString(d.Separator)
			}
			value := pick(random, "a", "b\x00", "b", `\N`, "N", "ü", "sixteen letters.", "twenty-three letters ok", "")
			if random.Float64() < wildness {
				value += pick(random, `"`, `""`, `\`, `\"`, ",", "|", "\r", "\n", "\xff", "é", strings.Repeat("long", 9))
			}
			if random.Float64() < 4*wildness {
				value = `"` + value + `"`
			}
			text.WriteString(value)
		}
		text.WriteString(pick(random, "", "", "", "\r") + d.LineEnd)
		if random.Float64() < wildness {
			text.WriteString(d.LineEnd)
		}
	}
	return strings.TrimSuffix(text.String(), pick(random, "", d.LineEnd))
}

func TestRowsMatchTheModelWhereverChunksBegin(t *testing.T) {
	for seed := range uint64(1200) {
		random := rand.New(rand.NewPCG(seed, 0))
		d, fields := pick(random, dialects...), 1+random.IntN(3)
		checkAgainstModel(t, d, randomText(random, d, fields), fields, pick(random, 1+random.IntN(40), chunks.ChunkBytes))
	}
}

func FuzzRows(f *testing.F) {
	f.Add("1,\\N\r\n\n\"a\"\"\n\",b", uint8(2), uint8(1), uint8(5))
	f.Add(chunks.ByteOrderMark+"a,,,b||\"||\",,||", uint8(5), uint8(1), uint8(0))
	f.Fuzz(func(t *testing.T, text string, dialect, fields, chunkBytes uint8) {
		checkAgainstModel(t, dialects[int(dialect)%len(dialects)], text, 1+int(fields%4), 1+int(chunkBytes))
	})
}

func TestAChunkOfManyRowsSpansBatches(t *testing.T) {
	var text strings.Builder
	for i := range 20000 {
		fmt.Fprintf(&text, "%d\n", i)
	}
	checkAgainstModel(t, dialects[0], text.String(), 1, chunks.ChunkBytes)
	checkAgainstModel(t, dialects[0], "\n"+text.String()+"a,b", 1, chunks.ChunkBytes)
}

var valueTypes = []types.Type{
	types.Of(types.Boolean), types.Of(types.TinyInt), types.Of(types.Int), types.Of(types.BigInt), types.Of(types.LargeInt),
	types.DecimalOf(5, 0), types.DecimalOf(6, 2), types.DecimalOf(16, 8), types.DecimalOf(38, 9),
	types.Of(types.Date), types.DateTimeOf(0), types.DateTimeOf(3), types.DateTimeOf(6),
	types.Of(types.Float), types.Of(types.Double), types.VarcharOf(9),
}

// checkValue requires a field to convert as the type's own parser says, also after a like one.
func checkValue(t *testing.T, typ types.Type, text string) {
	t.Helper()
	value, err := types.Parse(typ, []byte(text), types.ParseOptions{})
	if text == `\N` || (text == "" && !typ.Kind.IsString()) {
		value, err = types.NullValue(), nil
	}
	values := []types.Value{value, types.IntValue(7)}
	want := []string{describe(1, values), describe(2, values)}
	if err != nil {
		want = []string{err.Error()}
	}
	got := parse(t, dialects[0], text+",7\n"+text+",7", []types.Type{typ, types.Of(types.Int)}, chunks.ChunkBytes)
	if !slices.Equal(got.rows, want) {
		t.Fatalf("%q as %s:\n got %v\nwant %v", text, typ, got.rows, want)
	}
}

func TestValuesMatchTheirTypesParser(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	digits := func(n int) string { return fmt.Sprintf("%020d%020d", random.Uint64(), random.Uint64())[40-n:] }
	for range 20000 {
		typ := pick(random, valueTypes...)
		text := pick(random, "", "-") + digits(random.IntN(pick(random, 4, 10, 22)))
		if typ.Kind.IsDate() {
			text = fmt.Sprintf("%s-%02d-%02d", digits(4), random.IntN(14), random.IntN(33))
			text += pick(random, "", fmt.Sprintf(" %02d:%02d:%02d", random.IntN(25), random.IntN(61), random.IntN(61)))
		}
		text += pick(random, "", "."+digits(int(typ.Scale)), "."+digits(random.IntN(10)))
		if at := random.IntN(4 * (len(text) + 1)); at < len(text) {
			text = text[:at] + pick(random, "/", ":", "-", ".", " ", "9", "e", "T", "p") + text[at+1:]
		}
		checkValue(t, typ, text)
	}
	for _, text := range []string{
		"", `\N`, "-", "127", "128", "-128", "-129", "9999.99", "10000.00", "9223372036854775807", "9223372036854775808",
		"-9223372036854775808", "18446744073709551617", "2100-02-29", "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00",
	} {
		for _, typ := range valueTypes {
			checkValue(t, typ, text)
		}
	}
}

func FuzzValues(f *testing.F) {
	f.Add("-12.50", uint8(6))
	f.Add("2024-02-29 23:59:59.999", uint8(11))
	f.Fuzz(func(t *testing.T, text string, typ uint8) {
		if utf8.ValidString(text) && !strings.ContainsAny(text, ",\n\"\ufeff") {
			checkValue(t, valueTypes[int(typ)%len(valueTypes)], text)
		}
	})
}

func TestSkippedLinesAndHeader(t *testing.T) {
	const text = chunks.ByteOrderMark + "a \"title\n\r\n\"x\ny\",z\r\n1,2"
	for chunkBytes := 1; chunkBytes < 40; chunkBytes++ {
		reader := newReader(strings.NewReader(text), dialects[2], chunkBytes)
		if err := reader.skipLines(1); err != nil {
			t.Fatal(err)
		}
		names, err := reader.readHeader()
		if err != nil || !slices.Equal(names, []string{"x\ny", "z"}) || reader.lines != 4 {
			t.Fatalf("chunks of %d: names %q after %d lines, error %v", chunkBytes, names, reader.lines, err)
		}
		if chunk, err := reader.Next(); err != nil || string(chunk.(*chunks.Chunk).Text) != "1,2" {
			t.Fatalf("chunks of %d: then %v, error %v", chunkBytes, chunk, err)
		}
	}
}

func TestRowLengthLimit(t *testing.T) {
	for length, want := range map[int]error{chunks.MaxRowBytes - 1: nil, chunks.MaxRowBytes: chunks.ErrRowTooLong} {
		reader := newReader(strings.NewReader(strings.Repeat("x", length)+"\nnext"), dialects[0], chunks.ChunkBytes)
		if _, err := reader.Next(); !errors.Is(err, want) {
			t.Errorf("a row of %d bytes: got %v, want %v", length, err, want)
		}
	}
}

func BenchmarkOrders(b *testing.B) {
	b.Run("plain", func(b *testing.B) { benchmarkOrders(b, dialects[0]) })
	b.Run("quoted", func(b *testing.B) { benchmarkOrders(b, dialects[2]) })
}

func benchmarkOrders(b *testing.B, d Dialect) {
	random := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for i := range 100_000 {
		day := fmt.Sprintf("2026-%02d-%02d", 1+random.IntN(12), 1+random.IntN(28))
		fmt.Fprintf(&text, "%d,%d,%d,%d.%02d,%s,%s,%s,%s %02d:%02d:30,%d,%snote %x%s,%d,%d\n",
			random.Int64N(1e11), random.IntN(500_000), random.IntN(20), random.IntN(2000), random.IntN(100),
			pick(random, "new", "paid", "shipped", "cancelled"), pick(random, "web", "app", "shop"), day,
			day, random.IntN(24), random.IntN(60), random.IntN(300),
			d.Enclose, random.Uint64()>>random.IntN(40), d.Enclose, 1e6+i, random.IntN(2))
	}
	integer, name := types.Of(types.BigInt), types.VarcharOf(64)
	columns := []types.Type{
		integer, integer, integer, types.DecimalOf(12, 2), name, name,
		types.Of(types.Date), types.DateTimeOf(0), integer, name, integer, integer,
	}
	request := requestFor(columns)
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		reader := newReader(strings.NewReader(text.String()), d, chunks.ChunkBytes)
		parser, _ := reader.NewDecoder(request)
		for chunk, err := reader.Next(); err == nil; chunk, err = reader.Next() {
			parser.Reset(chunk)
			for batch, _ := parser.Next(); batch != nil; batch, _ = parser.Next() {
				if len(batch.Rejects) > 0 {
					b.Fatal(batch.Rejects[0].Reason)
				}
			}
			chunk.Release()
		}
		parser.Close()
	}
}

// TestWellQuotedRowsWhereverChunksBegin has the text that is indexed in place, across several words of a mask.
func TestWellQuotedRowsWhereverChunksBegin(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	d := Dialect{Separator: ",", LineEnd: "\n", Enclose: `"`}
	for range 1500 {
		var text strings.Builder
		fields := 1 + random.IntN(3)
		for i := range fields * (1 + random.IntN(30)) {
			value := pick(random, "", `\N`, "plain", "é")
			if random.IntN(2) == 0 {
				for range random.IntN(4) {
					value += pick(random, "\n", "\r\n", ",", `""`, "x")
				}
				value = `"` + value + `"`
			}
			if text.WriteString(value); (i+1)%fields != 0 {
				text.WriteString(",")
			} else {
				text.WriteString(pick(random, "\n", "\r\n"))
			}
		}
		if !new(indexer).index(d, []byte(text.String())) {
			t.Fatalf("%q is not indexed", text.String())
		}
		checkAgainstModel(t, d, text.String(), fields, 1+random.IntN(300))
	}
}
