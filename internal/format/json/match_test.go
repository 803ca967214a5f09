package json

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/format/text"
)

// checkMatching reads each line by what the earlier ones taught, and again by a walk. It returns how many matched.
func checkMatching(t *testing.T, lines string) (matched int) {
	t.Helper()
	top := newNode()
	wanted := []*node{
		top.reachInAnyCase("a"), top.reachInAnyCase("b"), top.reach(path{member("b"), member("c")}),
		top.reach(path{member("d"), member("a")}), top.reach(path{member("d"), {index: 1}}),
	}
	for cell, n := range wanted {
		n.cell = cell
	}
	var e extractor
	e.reset(slices.Grow([]byte(lines), text.Padding))
	e.forget()
	values := func() (values []string) {
		for _, cell := range e.cells {
			value := map[text.Span]string{absent: "absent", null: "null"}[cell]
			if value == "" {
				value = map[bool]string{true: `"`}[e.isString(cell)] + string(e.bytesOf(cell))
			}
			values = append(values, value)
		}
		return values
	}
	start := 0
	for line := range strings.SplitSeq(lines, "\n") {
		e.cells = make([]text.Span, len(wanted))
		isMatch := e.match(top, start, start+len(line))
		fast := values()
		clear(e.cells)
		if err := e.walk(top, start, start+len(line)); isMatch && (err != nil || !slices.Equal(fast, values())) {
			t.Fatalf("%q matches as %q, but a walk gives %q and %v, in %q", line, fast, values(), err, lines)
		}
		if start += len(line) + 1; isMatch {
			matched++
		}
	}
	return matched
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomValue(random *rand.Rand, depth int) string {
	switch kind := random.IntN(8); {
	case depth == 0 || (kind == 0 && depth < 3):
		var members []string
		for range random.IntN(4) {
			members = append(members, pick(random, `"a"`, `"b"`, `"A"`, `"c"`, `"d"`, `"\u0061"`, `"a key of more than three words"`)+":"+randomValue(random, depth+1))
		}
		return "{" + strings.Join(members, ",") + "}"
	case kind == 1 && depth < 3:
		return "[" + randomValue(random, depth+1) + "," + randomValue(random, depth+1) + "]"
	}
	return pick(random, "0", "-12", "1.50", "1e-7", "12345678901234567890", "true", "false", "null", " 1", `""`, `"x"`, `"é and some more"`,
		`"\"\\"`, `"\ud83d\ude00"`, `"a string that is much longer than the sixty-four bytes of one word of a mask"`)
}

func TestMatchingAgreesWithWalking(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const rounds, rows = 150, 200
	matched := 0
	for range rounds {
		var lines []string
		for range rows {
			line := randomValue(random, 0)
			if len(lines) > 0 && random.IntN(2) == 0 {
				line = pick(random, lines...)
			}
			if at := random.IntN(len(line)); random.IntN(4) == 0 {
				line = line[:at] + pick(random, "0", "-", ".", "e", `"`, `\`, "\t", "\x1f", "\xc3", "\xff", "}", "]", ",", " ") + line[at+random.IntN(2):]
			}
			lines = append(lines, line)
		}
		matched += checkMatching(t, strings.Join(lines, "\n"))
	}
	if matched < rounds*rows/5 {
		t.Errorf("only %d rows matched", matched)
	}
}

func FuzzMatching(f *testing.F) {
	f.Add(`{"a":1,"b":"x"}` + "\n" + `{"a":-0.5e3,"b":"\u00e9"}`)
	f.Add(`{"b":null,"d":[1,{}]}` + "\n" + `{"b":{"c":1},"d":[true,[2]]}`)
	f.Add(`{"A":1,"d":{"a":[]}}` + "\n" + `{"A":"é","d":{"a":[1]}}`)
	f.Fuzz(func(t *testing.T, lines string) { checkMatching(t, lines) })
}
