package json

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"tidemark/internal/format"
	"tidemark/internal/format/text"
	"tidemark/internal/types"
	"tidemark/internal/types/document"
)

var (
	byLine     = Format{ByLine: true, LineEnd: "\n"}
	outerArray = Format{OuterArray: true}
	lineArrays = Format{ByLine: true, LineEnd: "\n", OuterArray: true}
)

func (f Format) with(root, paths string) Format {
	f.Root, f.Paths = root, paths
	return f
}

func requestFor(fields ...format.Field) *format.Request {
	request := new(format.Request)
	for i, field := range fields {
		request.Fields = append(request.Fields, field.Name)
		request.Columns = append(request.Columns, format.Column{Field: i, Type: field.Type})
	}
	return request
}

func field(name string, kind types.Kind) format.Field {
	return format.Field{Name: name, Type: types.Of(kind)}
}

var idAndName = requestFor(field("id", types.BigInt), field("name", types.String))

// readAll describes each row as "line: values", each reject as "line! reason", and then any error.
func readAll(t testing.TB, r format.Reader, request *format.Request) (described []string) {
	t.Helper()
	decoder, err := r.NewDecoder(request)
	if err != nil {
		return []string{err.Error()}
	}
	defer decoder.Close()
	for lines := 0; ; lines += decoder.Lines() {
		chunk, err := r.Next()
		if bad, ok := errors.AsType[*format.LineError](err); ok {
			return append(described, fmt.Sprintf("%d fails: %v", lines+bad.Line, bad.Err))
		} else if errors.Is(err, io.EOF) {
			return described
		} else if err != nil {
			return append(described, "fails: "+err.Error())
		}
		decoder.Reset(chunk)
		for batch, _ := decoder.Next(); batch != nil; batch, _ = decoder.Next() {
			described = append(described, describe(decoder, request, batch, lines)...)
		}
		chunk.Release()
	}
}

func describe(decoder format.Decoder, request *format.Request, batch *format.Batch, lines int) (described []string) {
	type entry struct {
		line int
		text string
	}
	var entries []entry
	for row := range batch.Len {
		var values []string
		for i, column := range batch.Columns {
			if values = append(values, "-"); batch.Absent[i] == nil || !batch.Absent[i].Has(row) {
				values[i] = string(types.AppendText(nil, request.Columns[i].Type, column.Value(row)))
			}
		}
		if line, _ := decoder.Locate(row); batch.IsLive(row) {
			entries = append(entries, entry{line, ": " + strings.Join(values, "|")})
		}
	}
	for _, reject := range batch.Rejects {
		entries = append(entries, entry{reject.Line, "! " + reject.Reason.Error()})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.line, b.line) })
	for _, e := range entries {
		described = append(described, fmt.Sprint(lines+e.line, e.text))
	}
	return described
}

func open(t testing.TB, f Format, input string, chunkBytes int) *reader {
	t.Helper()
	r, err := f.open(&format.Input{Stream: iotest.HalfReader(strings.NewReader(input))}, chunkBytes)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// expectRows takes "..." in what is wanted for any text.
func expectRows(t *testing.T, got []string, want ...string) {
	t.Helper()
	pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.Join(want, "\n")), `\.\.\.`, ".*")
	if !regexp.MustCompile("^" + pattern + "$").MatchString(strings.Join(got, "\n")) {
		t.Errorf("\n got %q\nwant %q", got, want)
	}
}

func TestLayouts(t *testing.T) {
	for _, c := range []struct {
		format Format
		input  string
		want   []string
	}{
		{byLine, "", nil},
		{byLine, text.ByteOrderMark + "{\"id\":1}\r\n \r\n{\"name\":\"a\\n\\ud83d\\ude00\",\"id\":\"2\"}", []string{"1: 1|-", "3: 2|a\n😀"}},
		{byLine, `{"id":null,"name":"\\N"}` + "\n" + `{"id":"","name":""}` + "\n" + `{"id":true,"name":false}`,
			[]string{`1: NULL|\N`, "2! ... is not a valid BIGINT", "3: 1|false"}},
		{byLine, `{"ID":1,"id":2,"Id":3,"NAME":[1, {"a":2}]}`, []string{`1: 2|[1, {"a":2}]`}},
		{byLine, "{\"id\":\n7\n[{\"id\":1}]\n{\"x\":1}\n{\"id\":1} 2\n{\"id\":01}\n{\"id\":1,\"x\":\"\xff\"}\n{\"id\":9}", []string{
			"1! ...ends inside...", "2! ...not a JSON object", "3! ...strip_outer_array...", "4! no key...", "5! ...more text...",
			"6! malformed JSON at byte 8...", "7! ...UTF-8", "8: 9|-"}},
		{Format{ByLine: true, LineEnd: "||"}, "{\"id\":\n1}||||{\"id\":2}||", []string{"1: 1|-", "3: 2|-"}},
		{byLine.with("$.a[1]", `["$.k", "$['x y'][0].n"]`), `{"a":[0,{"k":1,"x y":[{"n":"v"}]}]}` + "\n" + `{"a":[0,{"K":1}]}`,
			[]string{"1: 1|v", "2! none of the jsonpaths..."}},
		{byLine.with("", `["$.k", "$."]`), `{"k": 1}`, []string{`1: 1|{"k": 1}`}},
		{byLine.with("", `["$.k", "$.k"]`), `{"k": 1}`, []string{`1: 1|1`}},
		{byLine.with("", `["$.k"]`), `{"k": 1}`, []string{"jsonpaths has 1 paths for 2 fields..."}},
		{outerArray, " [ ] ", nil},
		{outerArray, text.ByteOrderMark + "[\n{\"id\":\n1} ,5,{\"name\":\"\xff\"},{\"name\":\"],\"}]\n", []string{"1: 1|-", "2! ...", "3! ...UTF-8", "4: -|],"}},
		{outerArray, `[{"id":1},{"id":`, []string{"1: 1|-", "2 fails: ...ends inside..."}},
		{outerArray, `[{"id":1},]`, []string{"1: 1|-", "2 fails: malformed..."}},
		{outerArray, `[{"id":1}][]`, []string{"1: 1|-", "fails: ...read_json_by_line..."}},
		{outerArray, `{"id":1}`, []string{"1 fails: ...not an array"}},
		{outerArray.with("$.r.s", ""), `{"x":[1],"r":{"s":[{"id":1}],"t":{}},"y":2}`, []string{"1: 1|-"}},
		{outerArray.with("$.r", ""), `[{"r":{"id":1}},{"id":2}]`, []string{"1: 1|-", "2! no key..."}},
		{outerArray.with("$.r", ""), `{"q":[]}`, []string{"1 fails: json_root leads to no array"}},
		{lineArrays, "[{\"id\":1},{\"id\":2}]\n[{\"id\":3},\n[]\n[{\"id\":4}]", []string{"1: 1|-", "1: 2|-", "2! ...", "4: 4|-"}},
		{lineArrays.with("$.r", ""), "{\"r\":[{\"id\":1}]}\n[{\"r\":{\"id\":2}}]", []string{"1: 1|-", "2: 2|-"}},
		{Format{}, "{\n\"id\": 1\n}\n", []string{"1: 1|-"}},
		{Format{}, "{\"id\":1}\n{\"id\":2}", []string{"1: 1|-", "fails: ...read_json_by_line..."}},
	} {
		for _, chunkBytes := range []int{1, 7, 20, text.ChunkBytes} {
			expectRows(t, readAll(t, open(t, c.format, c.input, chunkBytes), idAndName), c.want...)
		}
	}
}

func openMessages(t *testing.T, f format.Format, messages ...string) format.Reader {
	t.Helper()
	var chunk format.Messages
	for _, message := range messages {
		chunk = append(chunk, []byte(message))
	}
	var ended error
	r, err := format.OpenMessages(t.Context(), f, func() (format.Messages, error) {
		defer func() { ended = io.EOF }()
		return chunk, ended
	})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestNoRowRunsFromOneMessageIntoTheNext(t *testing.T) {
	got := readAll(t, openMessages(t, byLine, "{\"id\":\n1}", `{"id":2}`, "", `{"id":3`, `4}`, `{"id":5}`, ""), idAndName)
	expectRows(t, got, "1: 1|-", "2: 2|-", "4! ...", "5! ...", "6: 5|-")
	got = readAll(t, openMessages(t, outerArray, `[{"id":1},{"id":2}]`, `[{"id":3},`, `[{"id":4}]`), idAndName)
	expectRows(t, got, "1: 1|-", "1: 2|-", "2! ...", "3: 4|-")
}

func TestLimits(t *testing.T) {
	nested := func(depth int) string {
		return `{"id":1,"x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}\n"
	}
	got := readAll(t, open(t, byLine, nested(2)+nested(maxDepth)+nested(maxDepth+1), text.ChunkBytes), idAndName)
	expectRows(t, got, "1: 1|-", "2: 1|-", "3! ...limit of 10000")

	long := `{"name":"` + strings.Repeat("x", text.MaxRowBytes) + `"}`
	expectRows(t, readAll(t, open(t, byLine, `{"id":1}`+"\n"+long, text.ChunkBytes), idAndName), "1: 1|-", "2 fails: ...16 MiB...")
	expectRows(t, readAll(t, open(t, outerArray, `[{"id":1},`+long+"]", text.ChunkBytes), idAndName), "1: 1|-", "2 fails: ...16 MiB")

	const rows = 20000
	many := "[" + strings.Repeat(`{"id":1,"x":"`+strings.Repeat("y", text.MaxRowBytes/rows)+`"},`, rows) + `{"id":2}]`
	if got := readAll(t, open(t, outerArray, many, text.ChunkBytes), idAndName); got[len(got)-1] != fmt.Sprint(rows+1, ": 2|-") {
		t.Errorf("an array longer than a row may be ends with %q", got[len(got)-1])
	}
}

func TestBadPathsAreRefused(t *testing.T) {
	for _, paths := range []string{`$.a`, `[]`, `["a"]`, `["$.a[*]"]`, `["$.*"]`, `["$..a"]`, `["$.a[-1]"]`, `["$` + strings.Repeat(".a", document.MaxSteps+1) + `"]`} {
		if byLine.with("", paths).Validate() == nil {
			t.Errorf("%s is accepted", paths)
		}
	}
}

// A key in another case makes the survey read every later row by its tokens.
func TestDiscoverSeesTheSameByLayouts(t *testing.T) {
	values := []string{"7", "-7", "0", "123456789012", "9223372036854775808", "0.25", "1e3", "true", "null", `"7"`, `"\n"`, `""`, "[1]", `{"k0":1.5}`}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var rows strings.Builder
		for range 60 {
			rows.WriteString(`{"id":1`)
			for key := range 5 {
				value := values[(int(seed)+key)%len(values)]
				if random.IntN(80) == 0 {
					value = values[random.IntN(len(values))]
				}
				if random.IntN(1+key*key*key) == 0 {
					fmt.Fprintf(&rows, `,"k%d":%s`, key, value)
				}
			}
			rows.WriteString("}\n")
		}
		got, err := open(t, byLine, `{"id":1}`+"\n"+rows.String(), text.ChunkBytes).Discover()
		want, wantErr := open(t, byLine, `{"id":1}`+"\n"+`{"ID":1}`+"\n"+rows.String(), text.ChunkBytes).Discover()
		if err != nil || wantErr != nil || !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %v, %v; want %v, %v", seed, got, err, want, wantErr)
		}
	}
}

func TestDiscoverLooksPastAnEmptyRoot(t *testing.T) {
	fields, err := open(t, byLine.with("$.r", ""), `{"r":{}}`+"\n"+`{"r":null}`+"\n"+`{"r":{"id":1}}`, text.ChunkBytes).Discover()
	if err != nil || len(fields) != 1 {
		t.Errorf("got %v, %v", fields, err)
	}
}

func TestDiscoverConsumesNoRow(t *testing.T) {
	r := open(t, byLine.with("$.r", ""), `{"r":{"id":1,"f":1,"name":"7","b":true,"n":null,"m":1,"big":9223372036854775808}}
{"r":{"ID":-2,"f":0.5,"m":false,"exact":1234567890.1234567,"e":1e30,"o":{}}}`, text.ChunkBytes)
	fields, err := r.Discover()
	var got []string
	for _, f := range fields {
		got = append(got, f.Name+" "+f.Type.String())
	}
	if err != nil {
		t.Fatal(err)
	}
	expectRows(t, got, "id BIGINT", "f DOUBLE", "name STRING", "b BOOLEAN", "n STRING", "m STRING", "big LARGEINT",
		"exact DECIMAL(38,...7)", "e DOUBLE", "o JSON")
	expectRows(t, readAll(t, r, idAndName), "1: 1|7", "2: -2|-")
}
