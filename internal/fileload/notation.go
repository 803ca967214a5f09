package fileload

import (
	"bytes"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"tidemark/internal/fileload/spelling"
	"tidemark/internal/types"
)

const maxChoices = 3

// notation is a kind of value whose text may have several readings, of which a flag chooses one.
type notation struct {
	flag    string
	choices []string
	given   func(*Options) string
	// read appends the plain form of a value under one choice, if it is a value under that.
	read func(dst, text []byte, choice int) ([]byte, bool)
}

// The choices of numbers.
const (
	pointChoice = iota
	commaChoice
)

var marks = [...]byte{pointChoice: spelling.Point, commaChoice: spelling.Comma}

var numbers = &notation{
	flag: "--decimal", choices: []string{"point", "comma"},
	given: func(o *Options) string { return o.Decimal },
	read: func(dst, text []byte, choice int) ([]byte, bool) {
		dst, _, ok := spelling.AppendNumber(dst, text, marks[choice])
		return dst, ok
	},
}

var orders = []string{string(spelling.DayFirst), string(spelling.MonthFirst), string(spelling.YearFirst)}

var dates = &notation{
	flag: "--date-order", choices: orders,
	given: func(o *Options) string { return o.DateOrder },
	read: func(dst, text []byte, choice int) ([]byte, bool) {
		date, ok := spelling.ParseDate(text)
		if !ok {
			return dst, false
		}
		return date.Append(dst, spelling.Order(orders[choice]))
	},
}

// choiceSet has a bit for each choice of a notation.
type choiceSet uint8

func (n *notation) all() choiceSet { return 1<<len(n.choices) - 1 }

func (s choiceSet) has(choice int) bool { return s>>choice&1 != 0 }

func (s choiceSet) first() int { return bits.TrailingZeros8(uint8(s)) }

// example is the first value of some kind. Its line is 0 if there is none.
type example struct {
	line int
	text string
}

func (e *example) offer(line int, text []byte) {
	if e.line == 0 || line < e.line {
		*e = example{line, string(text)}
	}
}

func (e *example) merge(other example) {
	if other.line > 0 {
		e.offer(other.line, []byte(other.text))
	}
}

func (e example) String() string { return fmt.Sprintf("%s on line %d", types.Quote(e.text), e.line) }

// evidence is what the values of a field show of the choice that they were written under.
type evidence struct {
	// against has, for each choice, a value that only others can read.
	against [maxChoices]example
	// between has a value that two choices read differently, at the set of those two.
	between [1 << maxChoices]example
	// respelled has the choices under which some value is not plain as it stands.
	respelled choiceSet
	readings  [maxChoices][]byte
}

// add returns the choices that can read a value, and leaves what they make of it in readings.
func (e *evidence) add(n *notation, line int, text []byte) (valid choiceSet) {
	for choice := range n.choices {
		var ok bool
		if e.readings[choice], ok = n.read(e.readings[choice][:0], text, choice); !ok {
			continue
		}
		for earlier := range choice {
			if valid.has(earlier) && !bytes.Equal(e.readings[earlier], e.readings[choice]) {
				e.between[1<<earlier|1<<choice].offer(line, text)
			}
		}
		if valid |= 1 << choice; !bytes.Equal(e.readings[choice], text) {
			e.respelled |= 1 << choice
		}
	}
	for choice := range n.choices {
		if valid != 0 && !valid.has(choice) {
			e.against[choice].offer(line, text)
			e.respelled |= 1 << choice
		}
	}
	return valid
}

func (e *evidence) merge(other *evidence) {
	for i := range e.against {
		e.against[i].merge(other.against[i])
	}
	for i := range e.between {
		e.between[i].merge(other.between[i])
	}
	e.respelled |= other.respelled
}

// possible returns the choices that read every value.
func (e *evidence) possible(n *notation) (set choiceSet) {
	for choice := range n.choices {
		if e.against[choice].line == 0 {
			set |= 1 << choice
		}
	}
	return set
}

// choose returns the flag's choice, or else the only one that fits the field, or else that which the whole file suggests.
func (e *evidence) choose(n *notation, o *Options, field string, suggested choiceSet) (int, error) {
	if choice := slices.Index(n.choices, n.given(o)); choice >= 0 {
		return choice, nil
	}
	possible := e.possible(n)
	if possible == 0 {
		return 0, fmt.Errorf("column %s has both %s and %s, which are not written the same way; say which is right with %s %s",
			types.Quote(field), e.against[1], e.against[0], n.flag, strings.Join(n.choices, " or "))
	}
	if possible&suggested != 0 {
		possible &= suggested
	}
	for pair, value := range e.between {
		if pair := choiceSet(pair); value.line > 0 && pair&possible == pair {
			return 0, fmt.Errorf("line %d: column %s: %s is ambiguous; add %s",
				value.line, types.Quote(field), types.Quote(value.text), n.offer(possible, value.text))
		}
	}
	return possible.first(), nil
}

// offer says what each of some choices makes of a value.
func (n *notation) offer(choices choiceSet, text string) string {
	var offers []string
	for choice, name := range n.choices {
		if plain, ok := n.read(nil, []byte(text), choice); ok && choices.has(choice) {
			offers = append(offers, fmt.Sprintf("%s %s for %s", n.flag, name, plain))
		}
	}
	return strings.Join(offers, ", or ")
}

// appendPlain appends a value as a load takes it. One that only another choice can read is marked, so that it is rejected.
func (n *notation) appendPlain(dst, text []byte, choice int) []byte {
	if plain, ok := n.read(dst, text, choice); ok {
		return plain
	}
	for other := range n.choices {
		if _, ok := n.read(dst, text, other); ok {
			return fmt.Appendf(dst, "%s (under %s %s)", text, n.flag, n.choices[choice])
		}
	}
	return append(dst, text...)
}
