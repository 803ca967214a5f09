package access

import (
	"hash/maphash"
	"net/netip"
	"sync"
	"time"
)

const (
	// So many failures of one name from one address, and so many failed names from one address, cost nothing.
	freeFailures, freeNames = 5, 50
	// Beyond them the pause between tries doubles from firstPause to longestPause.
	firstPause, longestPause = 100 * time.Millisecond, 2 * time.Second
	// A try whose turn is further off than longestWait is refused unheard, so that few can be waiting.
	longestWait = 2 * longestPause
	// Failures are forgotten after so long without another.
	memorySpan = 5 * time.Minute

	maxSuspects = 1 << 14
	// A full table forgets the stalest of so many suspects.
	evictionSample = 8
	// networkBits is the part of an IPv6 address that one client cannot choose.
	networkBits = 64
)

// Throttle spaces out the logins of clients that keep failing. A right password waits like a wrong one, or the wait
// would tell them apart. No address affects another. The zero value is ready, and is safe for concurrent use.
type Throttle struct {
	mu       sync.Mutex
	suspects map[suspect]*failures
}

// suspect is a name that is tried from an address or, with a zero name, the address as a whole.
type suspect struct {
	address netip.Addr
	name    uint64
}

type failures struct {
	count int
	// last is when one was counted, and turn when the latest try was or will be heard.
	last, turn time.Time
}

var nameSeed = maphash.MakeSeed()

func suspectsOf(name, address string) (named, whole suspect) {
	whole.address, _ = netip.ParseAddr(address) // all that are no addresses count as one
	if whole.address.Is6() {
		whole.address = netip.PrefixFrom(whole.address, networkBits).Masked().Addr()
	}
	return suspect{whole.address, maphash.String(nameSeed, name) | 1}, whole
}

// Turn returns how long a login must wait before it is checked. It is not ok if it must be refused at once.
func (t *Throttle) Turn(name, address string, now time.Time) (wait time.Duration, ok bool) {
	named, whole := suspectsOf(name, address)
	t.mu.Lock()
	defer t.mu.Unlock()
	ofName, ofAddress := t.recall(named, now), t.recall(whole, now)
	if wait = max(ofName.wait(freeFailures, now), ofAddress.wait(freeNames, now)); wait > longestWait {
		return 0, false
	}
	ofName.turn, ofAddress.turn = now.Add(wait), now.Add(wait)
	return wait, true
}

func (f *failures) wait(free int, now time.Time) time.Duration {
	if f.count < free {
		return 0
	}
	const enoughDoublings = 10
	pause := min(firstPause<<min(f.count-free, enoughDoublings), longestPause)
	return max(f.turn.Add(pause).Sub(now), 0)
}

// recall returns a blank that is not in the table if the suspect has no recent failure.
func (t *Throttle) recall(who suspect, now time.Time) *failures {
	if known := t.suspects[who]; known != nil && now.Sub(known.last) < memorySpan {
		return known
	}
	return &failures{turn: now}
}

// Failed counts a refused login.
func (t *Throttle) Failed(name, address string, now time.Time) {
	named, whole := suspectsOf(name, address)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.count(named, now) == 1 {
		t.count(whole, now)
	}
}

func (t *Throttle) count(who suspect, now time.Time) int {
	if t.suspects == nil {
		t.suspects = map[suspect]*failures{}
	}
	if t.suspects[who] == nil && len(t.suspects) >= maxSuspects {
		t.evict()
	}
	f := t.recall(who, now)
	f.count++
	f.last, t.suspects[who] = now, f
	return f.count
}

func (t *Throttle) evict() {
	var stalest suspect
	seen := 0
	for who, f := range t.suspects {
		if seen == 0 || f.last.Before(t.suspects[stalest].last) {
			stalest = who
		}
		if seen++; seen == evictionSample {
			break
		}
	}
	delete(t.suspects, stalest)
}

// Succeeded forgives the failures of a name from an address.
func (t *Throttle) Succeeded(name, address string) {
	named, _ := suspectsOf(name, address)
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.suspects, named)
}
