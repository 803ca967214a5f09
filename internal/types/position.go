package types

import (
	"bytes"
	"math"
)

// Position places a number among the 128-bit integers, so that it compares with each of them
// without loss.
type Position struct {
	Floor  Int128
	Exact  bool // the number is Floor
	Beyond int  // -1 or 1 if it is below or above them all
}

// LocateDecimal places v * 10^digits.
func LocateDecimal(v Int128, digits int) Position {
	floor, ok := Rescale(v, digits, Down)
	if !ok {
		return Position{Beyond: v.Sign()}
	}
	ceiling, _ := Rescale(v, digits, Up)
	return Position{Floor: floor, Exact: floor == ceiling}
}

// LocateFloat places f. NaN is above everything.
func LocateFloat(f float64) Position {
	floor, ok := Int128FromFloat(math.Floor(f))
	if !ok {
		return Position{Beyond: CompareFloats(f, 0)}
	}
	return Position{Floor: floor, Exact: f == math.Floor(f)}
}

// LocateText places the number in text, times 10^scale, and reports whether there is one.
func LocateText(text []byte, scale int) (Position, bool) {
	n, ok := splitNumeral(text)
	if !ok {
		f, special := parseSpecialFloat(trimSpace(text))
		return LocateFloat(f), special
	}
	significant := len(bytes.TrimRight(n.whole, "0"))
	if decimals := len(bytes.TrimRight(n.fraction, "0")); decimals > 0 {
		significant = len(n.whole) + decimals
	}
	kept := len(n.whole) + n.exponent + scale
	p := Position{Exact: significant <= max(kept, 0)}
	sign, carry := 1, uint64(0)
	if n.negative {
		sign = -1
		if !p.Exact {
			carry = 1
		}
	}
	if p.Floor, ok = n.leading(kept, carry); !ok {
		return Position{Beyond: sign}, true
	}
	return p, true
}
