package pattern

import (
	"regexp/syntax"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A backtracker takes programs of up to maxInstructions, and gives up on a text after so many steps,
// or with so many choices open.
const (
	maxInstructions          = 512
	freeSteps, stepsEachByte = 1024, 16
	maxChoices               = 1 << 16
)

// A lookahead says something about each byte, and about the end of the text.
type lookahead [endOfText + 1]uint8

const endOfText = 256

// What the lookahead of a fork says. Those of other instructions hold only first.
const (
	first  = 1 << iota // the preferred way can go on with this byte
	second             // the other can
	spins              // the only way that matters takes the byte and comes back to the fork
)

type instruction struct {
	syntax.Inst
	next *lookahead
}

// choice is a way not yet tried, or with a negative instruction a capture to restore.
type choice struct{ instruction, at int }

// backtracker runs a program depth first, which finds the match that the standard library prefers.
// One byte of lookahead settles most forks, and runs a loop over a class as a plain scan.
type backtracker struct {
	program  []instruction
	start    int
	opens    *lookahead
	anchored bool
	prefix   []byte // of every match
	// run is the class of a loop with which the program opens, or nil. A start that fails has then
	// tried all that a later one in the same run of the class could.
	run *lookahead

	text     []byte
	steps    int // that are left
	captures []int
	choices  []choice
}

func newBacktracker(program *syntax.Prog, groups int) *backtracker {
	if len(program.Inst) > maxInstructions {
		return nil
	}
	b := &backtracker{
		program: make([]instruction, len(program.Inst)), start: program.Start,
		anchored: program.StartCond()&syntax.EmptyBeginText != 0, captures: make([]int, 2*groups+2),
	}
	for i, inst := range program.Inst {
		if b.program[i].Inst = inst; consumes(inst.Op) {
			b.program[i].next = bytesTakenBy(&inst)
		}
	}
	for i := range b.program {
		if b.program[i].Op == syntax.InstAlt {
			b.describeFork(uint32(i))
		}
	}
	b.opens = new(lookahead)
	b.mark(b.opens, first, uint32(b.start), make([]bool, len(b.program)))
	prefix, _ := program.Prefix()
	if !strings.ContainsRune(prefix, utf8.RuneError) {
		b.prefix = []byte(prefix)
	}
	opening := uint32(b.start)
	for b.program[opening].Op == syntax.InstCapture {
		opening = b.program[opening].Out
	}
	if inst := &b.program[opening]; inst.Op == syntax.InstAlt && b.program[inst.Out].Out == opening {
		opening = inst.Out
	}
	if body := &b.program[opening]; consumes(body.Op) && b.program[body.Out].Op == syntax.InstAlt && b.program[body.Out].Out == opening {
		b.run = body.next
	}
	return b
}

func consumes(op syntax.InstOp) bool { return op >= syntax.InstRune }

// bytesTakenBy is exact for ASCII. It marks every other byte if some other character is taken.
func bytesTakenBy(inst *syntax.Inst) *lookahead {
	folds := len(inst.Rune) == 1 && syntax.Flags(inst.Arg)&syntax.FoldCase != 0
	beyondASCII := folds || len(inst.Rune) > 0 && inst.Rune[len(inst.Rune)-1] >= utf8.RuneSelf
	taken := new(lookahead)
	for c := range rune(endOfText) {
		if c < utf8.RuneSelf && inst.MatchRune(c) || c >= utf8.RuneSelf && beyondASCII {
			taken[c] = first
		}
	}
	return taken
}

func takesAllBeyondASCII(inst *instruction) bool {
	n := len(inst.Rune)
	return n >= 2 && inst.Rune[n-2] <= utf8.RuneSelf && inst.Rune[n-1] == unicode.MaxRune
}

// mark flags the bytes with which the program may go on from an instruction.
func (b *backtracker) mark(table *lookahead, flag uint8, at uint32, seen []bool) {
	inst := &b.program[at]
	if seen[at] || inst.Op == syntax.InstFail {
		return
	}
	switch seen[at] = true; {
	case inst.Op == syntax.InstMatch, consumes(inst.Op):
		for c := range table {
			if inst.next == nil || inst.next[c] != 0 {
				table[c] |= flag
			}
		}
	case inst.Op == syntax.InstEmptyWidth && syntax.EmptyOp(inst.Arg)&syntax.EmptyEndText != 0:
		table[endOfText] |= flag
	case inst.Op == syntax.InstAlt:
		b.mark(table, flag, inst.Arg, seen)
		fallthrough
	default:
		b.mark(table, flag, inst.Out, seen)
	}
}

func (b *backtracker) describeFork(at uint32) {
	fork, table := &b.program[at], new(lookahead)
	b.mark(table, first, fork.Out, make([]bool, len(b.program)))
	b.mark(table, second, fork.Arg, make([]bool, len(b.program)))
	fork.next = table
	after := &b.program[fork.Arg]
	for after.Op == syntax.InstCapture || after.Op == syntax.InstNop {
		after = &b.program[after.Out]
	}
	for way, target := range map[uint8]uint32{first: fork.Out, second: fork.Arg} {
		body := &b.program[target]
		if !consumes(body.Op) || body.Out != at {
			continue
		}
		for c, ways := range table[:endOfText] {
			// A greedy loop that ends the expression never has to give anything back.
			only := ways == way || ways&way != 0 && after.Op == syntax.InstMatch
			if only && (c < utf8.RuneSelf || takesAllBeyondASCII(body)) {
				table[c] |= spins
			}
		}
	}
}

func (b *backtracker) begin(text []byte) {
	b.text, b.steps = text, freeSteps+stepsEachByte*len(text)
}

// search finds the leftmost match from a position, and leaves it in captures.
func (b *backtracker) search(at int) bool {
	if b.anchored {
		return at == 0 && b.try(0)
	}
	for text, opens := b.text, b.opens; at <= len(text) && b.steps > 0; at += runeSize(text, at) {
		if len(b.prefix) > 0 {
			before, _, found := Cut(text[at:], b.prefix)
			if at += len(before); !found {
				return false
			}
		}
		for at < len(text) && opens[text[at]] == 0 {
			at++
		}
		if (at < len(text) || opens[endOfText] != 0) && b.try(at) {
			return true
		}
		for b.run != nil && at < len(text) && text[at] < utf8.RuneSelf && b.run[text[at]] != 0 {
			at++
		}
	}
	return false
}

// runeSize is 1 at the end of the text.
func runeSize(text []byte, at int) int {
	if at == len(text) || text[at] < utf8.RuneSelf {
		return 1
	}
	_, size := utf8.DecodeRune(text[at:])
	return size
}

// try looks for a match that starts at a position.
func (b *backtracker) try(at int) bool {
	for i := range b.captures {
		b.captures[i] = -1
	}
	b.captures[0], b.choices = at, b.choices[:0]
	for next := b.start; !b.follow(next, at); {
		for next = -1; next < 0; {
			if len(b.choices) == 0 || b.steps <= 0 {
				return false
			}
			c := b.choices[len(b.choices)-1]
			b.choices, next, at = b.choices[:len(b.choices)-1], c.instruction, c.at
			if next < 0 {
				b.captures[-next] = at
			}
		}
	}
	return true
}

// follow takes the preferred way at each fork, until it matches or fails.
func (b *backtracker) follow(next, at int) (matched bool) {
	text := b.text
	for b.steps--; b.steps > 0; b.steps-- {
		inst := &b.program[next]
		next = int(inst.Out)
		switch inst.Op {
		case syntax.InstAlt:
			table, from := inst.next, at
			for at < len(text) && table[text[at]]&spins != 0 {
				at++
			}
			b.steps -= (at - from) >> 2
			ways := table[endOfText]
			if at < len(text) {
				ways = table[text[at]]
			}
			switch ways {
			case 0:
				return false
			case second:
				next = int(inst.Arg)
			case first | second:
				b.remember(choice{int(inst.Arg), at})
			}
		case syntax.InstCapture:
			if len(b.choices) > 0 {
				b.remember(choice{-int(inst.Arg), b.captures[inst.Arg]})
			}
			b.captures[inst.Arg] = at
		case syntax.InstEmptyWidth:
			if !b.holds(inst, at) {
				return false
			}
		case syntax.InstMatch:
			b.captures[1] = at
			return true
		case syntax.InstFail:
			return false
		case syntax.InstNop:
		default:
			if at == len(text) || inst.next[text[at]] == 0 {
				return false
			}
			if text[at] < utf8.RuneSelf {
				at++
				continue
			}
			c, size := utf8.DecodeRune(text[at:])
			if at += size; !inst.MatchRune(c) {
				return false
			}
		}
	}
	return false
}

func (b *backtracker) remember(c choice) {
	if b.choices = append(b.choices, c); len(b.choices) > maxChoices {
		b.steps = 0
	}
}

// holds tests an assertion. Those ask only about ASCII, so a byte can stand for its character.
func (b *backtracker) holds(inst *instruction, at int) bool {
	before, after := rune(-1), rune(-1)
	if at > 0 {
		before = rune(b.text[at-1])
	}
	if at < len(b.text) {
		after = rune(b.text[at])
	}
	return syntax.EmptyOp(inst.Arg)&^syntax.EmptyOpContext(before, after) == 0
}
