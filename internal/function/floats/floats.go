// Package floats has logarithms, powers and remainders that are several times faster than the
// standard library's. They carry more than 60 bits on the way, so a result that a float64 can hold,
// such as log10(1000), is exact. Arguments at the edges of the range go to the standard library.
package floats

import "math"

// pair is a number of about 106 bits: the sum of a float and a far smaller one.
type pair struct{ hi, lo float64 }

// sum takes an a that is at least as large as b, or is a multiple of b's last bit.
func sum(a, b float64) pair {
	hi := a + b
	return pair{hi, a - hi + b}
}

func (p pair) plus(q pair) pair {
	if math.Abs(p.hi) < math.Abs(q.hi) {
		p, q = q, p
	}
	s := sum(p.hi, q.hi)
	return sum(s.hi, s.lo+p.lo+q.lo)
}

func (p pair) times(q pair) pair {
	hi := float64(p.hi * q.hi) // the conversion forbids fusing
	return pair{hi, math.FMA(p.hi, q.hi, -hi) + (p.hi*q.lo + p.lo*q.hi)}
}

func (p pair) over(q pair) pair {
	hi := p.hi / q.hi
	return sum(hi, p.plus(q.times(pair{hi: -hi})).hi/q.hi)
}

// coarse moves the bits of hi below 2^-42 to lo, so that small multiples of hi are exact.
func (p pair) coarse() pair {
	hi := math.Round(p.hi*(1<<42)) / (1 << 42)
	return pair{hi, p.hi - hi + p.lo}
}

// seriesLog sums the series of 2 atanh((x-1)/(x+1)), for an x near 1 of few bits.
func seriesLog(x float64) (total pair) {
	power := pair{hi: x - 1}.over(pair{hi: x + 1})
	square := power.times(power)
	for n := 1.0; math.Abs(power.hi) > 0x1p-90; n += 2 {
		total, power = total.plus(power.over(pair{hi: n / 2})), power.times(square)
	}
	return total
}

func seriesExp(x pair) (total pair) {
	for n, term := 1.0, (pair{hi: 1}); term.hi > 0x1p-90; n++ {
		total, term = total.plus(term), term.times(x).over(pair{hi: n})
	}
	return total
}

// Both tables cut the range between two powers of two into so many steps.
const (
	stepBits = 7
	steps    = 1 << stepBits

	fractionBits = 52
	stepShift    = fractionBits - stepBits
	// firstLogStep is the bits of a float near the root of a half. It puts 1 in the middle of a step.
	firstLogStep = 0x3fe6b00000000000
)

// logStep holds about the inverse of a step's floats, in so few bits that a product less 1 is exact.
type logStep struct {
	inverse float64
	log     pair // of the inverse's inverse
}

var (
	ln2         = seriesLog(2)
	coarseLn2   = ln2.coarse()
	expStep     = ln2.over(pair{hi: steps}).coarse()
	inverseLn2  = pair{hi: 1}.over(ln2)
	inverseLn10 = pair{hi: 1}.over(seriesLog(1.25).plus(ln2.times(pair{hi: 3})))

	logSteps = func() (table [steps]logStep) {
		for i := range table {
			middle, unit := math.Float64frombits(firstLogStep+uint64(2*i+1)<<(stepShift-1)), float64(steps)
			if middle > 1 {
				unit *= 2
			}
			inverse := math.Round(unit/middle) / unit
			table[i] = logStep{inverse, seriesLog(inverse).times(pair{hi: -1}).coarse()}
		}
		return table
	}()
	powersOfTwo = func() (table [steps]pair) {
		for i := range table {
			table[i] = seriesExp(ln2.times(pair{hi: float64(i) / steps}))
		}
		return table
	}()
)

// isOrdinary reports whether x is positive, finite and not subnormal.
func isOrdinary(x float64) bool { return math.Float64bits(x)>>fractionBits-1 < 0x7fe }

// logPair takes an ordinary x as 2^k / inverse * (1 + r), with r below 2^-7.
func logPair(x float64) pair {
	bits := math.Float64bits(x)
	shifted := bits - firstLogStep
	step, k := &logSteps[shifted>>stepShift%steps], float64(int64(shifted)>>fractionBits)
	r := math.FMA(math.Float64frombits(bits-shifted>>fractionBits<<fractionBits), step.inverse, -1)
	linear, square := sum(k*coarseLn2.hi+step.log.hi, r), float64(r*r)
	quadratic := sum(linear.hi, -0.5*square)
	rest := r * square * (1.0/3 - r*(1.0/4) + square*(1.0/5-r*(1.0/6)+square*(1.0/7-r*(1.0/8)+square*(1.0/9))))
	return pair{quadratic.hi, k*coarseLn2.lo + step.log.lo + linear.lo + quadratic.lo - 0.5*math.FMA(r, r, -square) + rest}
}

// Log returns the natural logarithm.
func Log(x float64) float64 {
	if !isOrdinary(x) {
		return math.Log(x*(1<<54)) - 54*math.Ln2
	}
	p := logPair(x)
	return p.hi + p.lo
}

// Log2 returns the logarithm to base 2.
func Log2(x float64) float64 {
	if !isOrdinary(x) {
		return math.Log2(x)
	}
	p := logPair(x).times(inverseLn2)
	return p.hi + p.lo
}

// Log10 returns the logarithm to base 10.
func Log10(x float64) float64 {
	if !isOrdinary(x) {
		return Log(x) / math.Ln10
	}
	p := logPair(x).times(inverseLn10)
	return p.hi + p.lo
}

// maxExponent keeps a power ordinary.
const maxExponent = 700

// expPair takes x as a whole number of steps, and a rest below 2^-8.
func expPair(x pair) float64 {
	const rounder = 3 << 51 // adding it leaves a whole number in the last bits
	rounded := float64(x.hi*(steps/math.Ln2)) + rounder
	n, whole := math.Float64bits(rounded), rounded-rounder
	r := x.hi - whole*expStep.hi + (x.lo - whole*expStep.lo)
	square, power := r*r, &powersOfTwo[n%steps]
	growth := r + square*(1.0/2+r*(1.0/6)+square*(1.0/24+r*(1.0/120)+square*(1.0/720)))
	return math.Float64frombits(math.Float64bits(power.hi+(power.lo+power.hi*growth)) + n>>stepBits<<fractionBits)
}

// Exp returns e to the power of x.
func Exp(x float64) float64 {
	if math.Abs(x) < maxExponent {
		return expPair(pair{hi: x})
	}
	return math.Exp(x)
}

// Pow returns x to the power of y.
func Pow(x, y float64) float64 {
	if y == 2 {
		return x * x
	}
	if size := math.Abs(x); isOrdinary(size) && (x > 0 || y == math.Trunc(y)) {
		log := logPair(size)
		if exponent := sum(log.hi, log.lo).times(pair{hi: y}); math.Abs(exponent.hi) < maxExponent {
			if x < 0 && y/2 != math.Trunc(y/2) {
				return -expPair(exponent)
			}
			return expPair(exponent)
		}
	}
	return math.Pow(x, y)
}

// Mod returns the remainder of x by y, with the sign of x.
func Mod(x, y float64) float64 {
	size, divisor := math.Abs(x), math.Abs(y)
	quotient := math.Trunc(size / divisor)
	rest := math.FMA(-quotient, divisor, size)
	if quotient >= 1<<fractionBits || !(rest >= 0) { // the quotient was rounded up, or is no number
		return math.Mod(x, y)
	}
	return math.Copysign(rest, x)
}

// Round is math.Round without branches.
func Round(x float64) float64 { return math.Trunc(x + math.Copysign(0.5-0x1p-54, x)) }
