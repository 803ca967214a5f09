package function

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"tidemark/internal/types"
)

// The functions themselves are tested as SQL, in package expr.

func TestReciprocalsDivideExactly(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 100000 {
		divisor := max(r.Int64()>>r.IntN(63), 1)
		multiple := r.Int64() / divisor * divisor
		for _, dividend := range []int64{0, math.MaxInt64, multiple, max(multiple-1, 0)} {
			if got := reciprocalOf(divisor).divide(dividend); got != dividend/divisor {
				t.Fatalf("%d / %d gives %d", dividend, divisor, got)
			}
		}
	}
}

func TestRememberedOffsetsFollowClockChanges(t *testing.T) {
	for _, name := range []string{"UTC", "-09:30", "Europe/Lisbon", "Australia/Lord_Howe", "Pacific/Apia"} {
		location, err := types.LoadZone(name)
		if err != nil {
			t.Fatal(err)
		}
		z := zone{location: location}
		for _, year := range []int{2011, 2099, 1970} {
			start := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
			for at := start; at < start+400*types.SecondsPerDay; at += 1800 {
				if z.unix(at) != types.UnixSeconds(at, location) || z.local(at) != types.LocalSeconds(at, location) {
					t.Fatalf("%s is wrong at %d", name, at)
				}
			}
		}
	}
}
