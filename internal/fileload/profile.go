package fileload

import (
	"bytes"
	"math"
	"strconv"

	"tidemark/internal/fileload/spelling"
	"tidemark/internal/types"
)

// doubleDigits is how many significant digits a DOUBLE always keeps.
const doubleDigits = 15

// profile sums up the values of a field, so as to find a type that holds them all.
type profile struct {
	// Each of these counts the values that some type could hold, and has the first that it could not.
	booleans, numbers, dates tally

	numberEvidence, dateEvidence evidence
	// digits has the extent of the numbers under each decimal mark.
	digits [len(marks)]extent
	clock  clockExtent

	containers containerProfile
}

type tally struct {
	count, exceptions int
	exception         example
}

func (t *tally) add(fits bool, line int, text []byte) {
	if fits {
		t.count++
	} else {
		t.exceptions++
		t.exception.offer(line, text)
	}
}

func (t *tally) merge(other tally) {
	t.count, t.exceptions = t.count+other.count, t.exceptions+other.exceptions
	t.exception.merge(other.exception)
}

// open reports whether values are still worth trying. A few exceptions do not end that, so that they can be pointed out.
func (t *tally) open() bool { return t.exceptions < 16 }

func (t *tally) holds() bool { return t.count > 0 && t.exceptions == 0 }

// extent is the room that some numbers need.
type extent struct {
	whole, fraction int
	// beyondBigInt and beyondDouble are set if that type would change one of them.
	beyondBigInt, beyondDouble bool
	// scaled is set if one has an exponent.
	scaled bool
}

func (e *extent) merge(other extent) {
	e.whole, e.fraction = max(e.whole, other.whole), max(e.fraction, other.fraction)
	e.beyondBigInt, e.beyondDouble = e.beyondBigInt || other.beyondBigInt, e.beyondDouble || other.beyondDouble
	e.scaled = e.scaled || other.scaled
}

func extentOf(plain []byte, n spelling.Number) extent {
	e := extent{whole: max(n.Whole+n.Exponent, 0), fraction: max(n.Fraction-n.Exponent, 0), scaled: n.HasExponent}
	if e.whole > types.MaxPow10 {
		_, err := strconv.ParseInt(string(plain), 10, 64)
		e.beyondBigInt = err != nil
	}
	if n.Whole+n.Fraction > doubleDigits || n.HasExponent {
		f, err := strconv.ParseFloat(string(plain), 64)
		shortest := strconv.AppendFloat(nil, math.Abs(f), 'e', -1, 64)
		e.beyondDouble = err != nil || !bytes.Equal(significand(shortest), significand(plain))
	}
	return e
}

// significand returns a number's digits from the first to the last that is not zero.
func significand(number []byte) []byte {
	if end := bytes.IndexAny(number, "eE"); end >= 0 {
		number = number[:end]
	}
	return bytes.Trim(bytes.ReplaceAll(number, []byte("."), nil), "-0")
}

// typ returns the type for the numbers, which is a STRING if no numeric one holds them.
func (e *extent) typ() types.Type {
	switch digits := e.whole + e.fraction; {
	case e.fraction == 0 && !e.scaled && !e.beyondBigInt:
		return types.Of(types.BigInt)
	case e.fraction == 0 && !e.scaled && digits <= types.MaxPrecision:
		return types.Of(types.LargeInt)
	case digits <= types.MaxPow10:
		return types.DecimalOf(types.MaxPow10, e.fraction)
	case digits <= types.MaxPrecision:
		return types.DecimalOf(types.MaxPrecision, e.fraction)
	case e.scaled && !e.beyondDouble:
		return types.Of(types.Double)
	}
	return types.Of(types.String)
}

// clockExtent is what some dates have after the day.
type clockExtent struct {
	timed, zoned bool
	scale        int
}

func (c *clockExtent) merge(other clockExtent) {
	c.timed, c.zoned, c.scale = c.timed || other.timed, c.zoned || other.zoned, max(c.scale, other.scale)
}

func (p *profile) add(line int, written []byte, o *Options) {
	if !p.booleans.open() && !p.numbers.open() && !p.dates.open() {
		return
	}
	text := bytes.TrimSpace(written)
	if len(text) == 0 || isNullWord(text) {
		return
	}
	if p.booleans.open() {
		p.booleans.add(bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false")), line, text)
	}
	if p.numbers.open() {
		p.numbers.add(p.addNumber(line, text, o), line, text)
	}
	if p.dates.open() {
		p.dates.add(p.addDate(line, text, o), line, text)
	}
}

func (p *profile) addNumber(line int, text []byte, o *Options) bool {
	e := &p.numberEvidence
	valid := e.add(numbers, line, text)
	for choice, mark := range marks {
		if !valid.has(choice) {
			continue
		}
		plain, n, _ := spelling.AppendNumber(e.readings[choice][:0], text, mark)
		if n.Code || (n.Doubtful && o.Decimal == "") {
			return false
		}
		p.digits[choice].merge(extentOf(plain, n))
	}
	return valid != 0
}

func (p *profile) addDate(line int, text []byte, o *Options) bool {
	plain := text
	if !spelling.IsPlainDate(text) {
		date, ok := spelling.ParseDate(text)
		if !ok || (date.Doubtful() && o.DateOrder == "") {
			return false
		}
		valid := p.dateEvidence.add(dates, line, text)
		if valid == 0 {
			return false
		}
		plain = p.dateEvidence.readings[valid.first()]
	}
	if _, ok := types.ParseDateTime(plain, types.MaxTimeScale, nil); !ok {
		return false
	}
	clock := plain[len("2031-05-17"):]
	_, fraction, _ := bytes.Cut(clock, []byte("."))
	fraction = fraction[:len(fraction)-len(bytes.TrimLeft(fraction, "0123456789"))]
	zoned := len(bytes.TrimLeft(clock, "0123456789:. T")) > 0
	p.clock.merge(clockExtent{timed: len(clock) > 0, zoned: zoned, scale: min(len(fraction), types.MaxTimeScale)})
	return len(bytes.TrimRight(fraction, "0")) <= types.MaxTimeScale
}

func (p *profile) merge(other *profile) {
	p.booleans.merge(other.booleans)
	p.numbers.merge(other.numbers)
	p.dates.merge(other.dates)
	p.numberEvidence.merge(&other.numberEvidence)
	p.dateEvidence.merge(&other.dateEvidence)
	for i := range p.digits {
		p.digits[i].merge(other.digits[i])
	}
	p.clock.merge(other.clock)
	p.containers.exceptions += other.dates.count + other.dates.exceptions // only the text of a sheet is merged
}

// notation returns that of all the values, if they have one.
func (p *profile) notation() (*notation, evidence) {
	switch {
	case p.numbers.holds():
		return numbers, p.numberEvidence
	case p.dates.holds():
		return dates, p.dateEvidence
	}
	return nil, evidence{}
}

// keep forgets the readings of numbers but one, which takes the place of the first.
func (p *profile) keep(choice int) { p.digits = [len(marks)]extent{p.digits[choice]} }

// typ returns a type that holds every value, once keep has been called, and what is worth knowing of it.
func (p *profile) typ() (_ types.Type, remark string) {
	switch {
	case p.containers.holds():
		return p.containers.typ(), ""
	case p.booleans.holds():
		return types.Of(types.Boolean), ""
	case p.numbers.holds() && p.digits[0].typ().Kind == types.String:
		return types.Of(types.String), "is text, since its numbers have too many digits for any other type"
	case p.numbers.holds():
		return p.digits[0].typ(), ""
	case p.dates.holds() && p.clock.zoned:
		return types.DateTimeOf(p.clock.scale), "has times with offsets, which are converted to the load's time zone"
	case p.dates.holds() && p.clock.timed:
		return types.DateTimeOf(p.clock.scale), ""
	case p.dates.holds():
		return types.Of(types.Date), ""
	}
	for _, t := range []tally{p.numbers, p.dates, p.booleans, p.containers.tally} {
		if t.count > 0 {
			return types.Of(types.String), "is text, because of " + t.exception.String()
		}
	}
	return types.Of(types.String), ""
}
