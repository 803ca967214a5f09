package parse

import (
	"slices"
	"strings"
	"testing"

	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

func split(script string, step int, mode sql.Mode) (pieces []Piece) {
	var splitter Splitter
	drain := func() {
		for piece, ok := splitter.Next(mode); ok; piece, ok = splitter.Next(mode) {
			pieces = append(pieces, piece)
		}
	}
	for part := range slices.Chunk([]byte(script), step) {
		splitter.Add(part)
		drain()
	}
	splitter.End()
	drain()
	return pieces
}

const knottyScript = "-- it's; a remark\n/* and; another */ SELECT 'a;''b\\';', \"c;\" # d;\n, `e;\\`;;\n" +
	"/*é*/ SELECT 5--3\\G /*+ ORDERED */ SELECT 2 /* * / ; **/ -- the end"

func TestSplitterFindsStatementsAndTheirPlaces(t *testing.T) {
	want := []Piece{
		{"SELECT 'a;''b\\';', \"c;\" # d;\n, `e;\\`", ";", 2, 20},
		{"", ";", 3, 9},
		{"SELECT 5--3", `\G`, 4, 7},
		{"/*+ ORDERED */ SELECT 2 /* * / ; **/ -- the end", "", 4, 21},
	}
	for step := 1; step <= len(knottyScript); step++ {
		if got := split(knottyScript, step, sql.Mode{}); !slices.Equal(got, want) {
			t.Fatalf("in parts of %d: got %+v", step, got)
		}
	}
	if got := split(`SELECT 'a\'; SELECT 2`, 3, sql.Mode{NoBackslashEscapes: true}); len(got) != 2 {
		t.Errorf("without escapes: got %+v", got)
	}
	if got := split("# only\n/* remarks */ ", 3, sql.Mode{}); got != nil {
		t.Errorf("got %+v", got)
	}
}

// tokenTexts returns nothing of a text that the lexer refuses.
func tokenTexts(text string, mode sql.Mode) (texts []string, err error) {
	defer sqlerr.Recover(&err)
	l := lexer{source: text, mode: mode}
	for t := l.scan(0); t.kind != endToken; t = l.scan(t.end) {
		if t.is(`\`) {
			return nil, sqlerr.New(sqlerr.Syntax, "a command")
		}
		texts = append(texts, string('a'+rune(t.kind))+t.text)
	}
	return texts, nil
}

func FuzzSplitterAgreesWithLexer(f *testing.F) {
	f.Add(strings.ReplaceAll(knottyScript, `\G`, ";"), uint8(1), false)
	f.Add("a--\n;--1;/*/;*/'\\\n\t'\"\\\\\";x", uint8(2), false)
	f.Add("'\\';'\\';-/**/-;", uint8(3), true)
	f.Fuzz(func(t *testing.T, script string, step uint8, plain bool) {
		mode := sql.Mode{NoBackslashEscapes: plain}
		want, err := tokenTexts(script, mode)
		pieces := split(script, int(step)+1, mode)
		if err != nil {
			return
		}
		semicolon, _ := tokenTexts(";", mode)
		var got []string
		for _, piece := range pieces {
			texts, err := tokenTexts(piece.Text, mode)
			if err != nil || slices.Contains(texts, semicolon[0]) {
				t.Fatalf("%q is not one statement: %v", piece.Text, err)
			}
			if got = append(got, texts...); piece.End != "" {
				got = append(got, semicolon...)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("the pieces have %q, and the whole %q", got, want)
		}
		if line, ok := OneLine(mode, script); ok {
			if got, _ = tokenTexts(line, mode); !slices.Equal(got, want) || strings.ContainsAny(line, "\n\r\t") {
				t.Fatalf("as one line it is %q", line)
			}
		}
	})
}
