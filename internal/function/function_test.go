package function

import (
	"testing"
	"time"

	"tidemark/internal/types"
)

// The functions themselves are tested as SQL, in package expr.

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
