package output

import (
	"bytes"
	"strconv"
	"strings"
	"testing"

	"tidemark/internal/client"
)

const null = "\x00NULL"

var columns = []client.Field{{Name: "n", Kind: client.Number}, {Name: "名前"}}

func render(t *testing.T, options Options, columns []client.Field, whole bool, rows ...[]string) string {
	t.Helper()
	var out bytes.Buffer
	w := NewWriter(&out, options)
	check(t, w.Columns(columns))
	for _, row := range rows {
		values := make([][]byte, len(row))
		for i, text := range row {
			if text != null {
				values[i] = []byte(text)
			}
		}
		check(t, w.Row(values))
	}
	check(t, w.Finish(whole))
	return out.String()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if want = strings.TrimPrefix(want, "\n"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestTableAlignsWhatTheTerminalShows(t *testing.T) {
	expect(t, render(t, Options{Format: Table}, columns, true,
		[]string{"1", "東京タワー"}, []string{"-20.5", "e\u0301🙂"}, []string{null, "a\nb"}, []string{"4", "\x1b[2J\t"}, []string{"5", "\xff\u202e"},
	), `
+-------+------------+
|     n | 名前       |
+-------+------------+
|     1 | 東京タワー |
| -20.5 | `+"e\u0301"+`🙂        |
|  NULL | a         +|
|       | b          |
|     4 | \x1b[2J\t  |
|     5 | \xff\u202e |
+-------+------------+
`)
	expect(t, render(t, Options{Format: Table}, columns, true), "+---+------+\n| n | 名前 |\n+---+------+\n")
}

func TestTableStreamsAndGetsANewHeadingWhenItWidens(t *testing.T) {
	var out bytes.Buffer
	w := NewWriter(&out, Options{Format: Table})
	check(t, w.Columns(columns))
	const rows = 30 * pageRows
	for i := range rows {
		check(t, w.Row([][]byte{[]byte(strconv.Itoa(i)), nil}))
	}
	early := out.Len()
	check(t, w.Finish(true))
	if held := out.Len() - early; held > flushSize+100 {
		t.Errorf("%d bytes were held back", held)
	}
	if headings, lines := strings.Count(out.String(), "名前"), strings.Count(out.String(), "NULL"); headings != 3 || lines != rows {
		t.Errorf("%d headings and %d rows", headings, lines)
	}
	if got := render(t, Options{Format: Table}, columns, true, []string{"1", strings.Repeat("x", 5000)}, []string{"2", ""}); len(got) > 5000+6*2*maxWidth {
		t.Errorf("one long value made %d bytes", len(got))
	}
}

func TestVertical(t *testing.T) {
	expect(t, render(t, Options{Format: Vertical}, columns, true, []string{null, "a\r\nb"}), "*** row 1 ***\n   n: NULL\n名前: a\\r\n      b\n")
}

func TestCSVTellsNullFromText(t *testing.T) {
	rows := [][]string{{null, `\N`}, {"1", ""}, {"2", "a,\"b\"\n"}, {"3", "\x1b"}}
	expect(t, render(t, Options{Format: CSV, Null: `\N`}, columns, true, rows...), "n,名前\n\\N,\"\\N\"\n1,\"\"\n2,\"a,\"\"b\"\"\n\"\n3,\x1b\n")
	expect(t, render(t, Options{Format: CSV, NoHeader: true, Terminal: true}, columns, true, rows...), ",\\N\n1,\"\"\n2,\"a,\"\"b\"\"\n\"\n3,\\x1b\n")
}

func TestJSON(t *testing.T) {
	fields := []client.Field{{Name: "a", Kind: client.Number}, {Name: "a", Kind: client.Boolean}, {Name: "a_2"}, {Name: "a", Kind: client.JSON}}
	rows := [][]string{{"12345678901234567890.10", "1", "7\"\n\x7f", "{\"k\":[\"\u009b\"]}"}, {"-Infinity", "0", null, "null"}}
	first := `{"a":12345678901234567890.10,"a_3":true,"a_2":"7\"\n\u007f","a_4":{"k":["\u009b"]}}`
	second := `{"a":"-Infinity","a_3":false,"a_2":null,"a_4":null}`
	expect(t, render(t, Options{Format: JSON}, fields, true, rows...), "[\n"+first+",\n"+second+"\n]\n")
	expect(t, render(t, Options{Format: JSONLines}, fields, true, rows...), first+"\n"+second+"\n")
	expect(t, render(t, Options{Format: JSON}, fields, false, rows[0]), "[\n"+first+"\n")
	expect(t, render(t, Options{Format: JSON}, fields, true), "[]\n")
}
