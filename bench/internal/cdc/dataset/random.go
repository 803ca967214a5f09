package dataset

import "math/bits"

// random is a SplitMix64 stream. It costs nothing to start, so each row has its own.
type random uint64

// purpose keeps the streams of one subject apart.
type purpose uint64

const (
	forCustomer purpose = iota
	forKeyBlock
	forOrder
	forVersion
	forNote
	forFileOrder
	forEvents
)

func newRandom(seed uint64, p purpose, subject int) random {
	return random(scramble(scramble(seed<<3|uint64(p)) + uint64(subject)))
}

func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (r *random) next() uint64 {
	*r += 0x9e3779b97f4a7c15
	return scramble(uint64(*r))
}

// below is uniform in [0, n).
func (r *random) below(n int) int {
	return scale(r.next(), n)
}

// skewed is in [0, n) and favours small values: it raises a uniform fraction to
// the given power.
func (r *random) skewed(n, power int) int {
	uniform := r.next()
	fraction := uniform
	for range power - 1 {
		fraction, _ = bits.Mul64(fraction, uniform)
	}
	return scale(fraction, n)
}

func (r *random) chance(percent int) bool {
	return r.below(100) < percent
}

// scale multiplies n by fraction / 2^64.
func scale(fraction uint64, n int) int {
	product, _ := bits.Mul64(fraction, uint64(n))
	return int(product)
}

// permute maps [0, n) onto itself at random, without a table. A Feistel network
// permutes the next even power of two, and is repeated until it lands below n.
func permute(position, n int, key uint64) int {
	half := (bits.Len(uint(n)) + 1) / 2
	mask := uint64(1)<<half - 1
	x := uint64(position)
	for {
		left, right := x>>half, x&mask
		for round := range uint64(4) {
			left, right = right, left^scramble(key+right<<2+round)&mask
		}
		if x = left<<half | right; x < uint64(n) {
			return int(x)
		}
	}
}
