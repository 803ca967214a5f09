package access

import (
	"fmt"
	"testing"
	"time"
)

// guess fails as fast as the throttle lets it for a minute, and returns how many tries were heard.
func guess(throttle *Throttle, start time.Time, attempt func(n int) (name, address string)) (heard int) {
	for now := start; now.Sub(start) < time.Minute; now = now.Add(time.Millisecond) {
		name, address := attempt(heard)
		if _, ok := throttle.Turn(name, address, now); ok {
			throttle.Failed(name, address, now)
			heard++
		}
	}
	return heard
}

func TestGuessesAreSpacedOutAndHarmNoOtherAddress(t *testing.T) {
	const perMinute, whileDoubling = int(time.Minute / longestPause), 8
	for kind, c := range map[string]struct {
		free    int
		attempt func(n int) (name, address string)
	}{
		"one name":        {freeFailures, func(int) (string, string) { return "u", "192.0.2.1" }},
		"many names":      {freeNames, func(n int) (string, string) { return fmt.Sprint(n), "192.0.2.1" }},
		"an IPv6 network": {freeFailures, func(n int) (string, string) { return "u", fmt.Sprintf("2001:db8::%x", n) }},
	} {
		var throttle Throttle
		start := time.Now()
		if heard := guess(&throttle, start, c.attempt); heard < perMinute || heard > c.free+whileDoubling+perMinute {
			t.Errorf("%s: %d tries were heard in a minute", kind, heard)
		}
		end := start.Add(time.Minute)
		if wait, ok := throttle.Turn("u", "192.0.2.2", end); wait != 0 || !ok {
			t.Errorf("%s: another address waits %s", kind, wait)
		}
		name, address := c.attempt(0)
		if wait, ok := throttle.Turn(name, address, end.Add(memorySpan)); wait != 0 || !ok {
			t.Errorf("%s: the failures are not forgotten", kind)
		}
	}
}

func TestOneWrongPasswordDoesNotSlowItsNeighbours(t *testing.T) {
	var throttle Throttle
	start := time.Now()
	guess(&throttle, start, func(int) (string, string) { return "u", "192.0.2.1" })
	if wait, ok := throttle.Turn("v", "192.0.2.1", start.Add(time.Minute)); wait != 0 || !ok {
		t.Errorf("another name waits %s", wait)
	}
	throttle.Succeeded("u", "192.0.2.1")
	if wait, ok := throttle.Turn("u", "192.0.2.1", start.Add(time.Minute)); wait != 0 || !ok {
		t.Errorf("after a success the name waits %s", wait)
	}
}

func TestTheThrottleIsBounded(t *testing.T) {
	var throttle Throttle
	for n := range 2 * maxSuspects {
		throttle.Failed("u", fmt.Sprintf("2001:db8:%x::1", n), time.Now())
	}
	if len(throttle.suspects) > maxSuspects {
		t.Errorf("it holds %d suspects", len(throttle.suspects))
	}
}
