package txn

import (
	"sort"
	"time"
)

// timeline remembers roughly when versions were committed: recent ones to the second, older ones
// ever more coarsely. It errs only toward taking a version for younger than it is.
type timeline []mark

// mark says that all versions up to Version were committed by Time, in Unix microseconds.
type mark struct {
	Version uint64
	Time    int64
}

const (
	maxMarks = 2048
	// markSpacing keeps the gap between marks to about this fraction of their age.
	markSpacing = 32
)

// with returns the timeline after a commit. The last mark is always the latest commit.
func (t timeline) with(version uint64, at time.Time) timeline {
	next := mark{Version: version, Time: at.UnixMicro()}
	if n := len(t); n > 0 {
		next.Time = max(next.Time, t[n-1].Time) // the clock may have been set back
		if n > 1 && next.Time-t[n-2].Time < time.Second.Microseconds() {
			t = t[:n-1]
		}
	}
	if len(t) >= maxMarks {
		kept := t[:1]
		for _, m := range t[1:] {
			if m.Time-kept[len(kept)-1].Time >= (next.Time-m.Time)/markSpacing {
				kept = append(kept, m)
			}
		}
		t = kept
	}
	return append(t, next)
}

// versionAt returns a version that was committed no later than the time, or 0.
func (t timeline) versionAt(at time.Time) uint64 {
	after := sort.Search(len(t), func(i int) bool { return t[i].Time > at.UnixMicro() })
	if after == 0 {
		return 0
	}
	return t[after-1].Version
}
