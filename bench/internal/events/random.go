package events

import (
	"math"
	"math/bits"
	"math/rand/v2"
)

// subject is a kind of thing whose traits follow from its number.
type subject uint64

const (
	ofRow subject = iota
	ofUser
	ofSite
	ofPage
	ofPhrase
	ofWord
)

// random is the stream of one thing. It costs little to start, so nothing about a thing is stored.
type random struct{ rand.PCG }

func newRandom(s subject, number int) (r random) {
	r.Seed(uint64(number)*0x9e3779b97f4a7c15, uint64(number)<<3|uint64(s))
	r.Uint64()
	return r
}

// below is uniform in [0, n).
func (r *random) below(n int) int {
	product, _ := bits.Mul64(r.Uint64(), uint64(n))
	return int(product)
}

func (r *random) chance(percent int) bool { return r.below(100) < percent }

func (r *random) fraction() float64 { return float64(r.Uint64()>>11) / (1 << 53) }

// popular is in [0, n), and gives k about as often as 1/(k+1): Zipf's law.
func (r *random) popular(n int) int {
	return min(n-1, int(math.Exp(r.fraction()*math.Log(float64(n+1))))-1)
}

// skewed is in [0, n), with a flatter head and a fuller tail than popular.
func (r *random) skewed(n int) int {
	f := r.fraction()
	return int(f * f * f * float64(n))
}

func (r *random) pick(choices []string) string { return choices[r.popular(len(choices))] }
