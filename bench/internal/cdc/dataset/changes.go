package dataset

import (
	"errors"
	"fmt"
	"path/filepath"
)

// The mix of a batch, in percent.
const (
	newPercent    = 10 // of all events: the first event of a new key
	latePercent   = 10 // of all events: older than the stored row, so they must lose
	deletePercent = 2  // of the events on existing keys, late ones included
	repeatPercent = 3  // of those too: on purpose a key that the batch already has
)

// recencyPower skews updates: 56% go to the newest tenth of the orders, and 32%
// to the newest hundredth.
const recencyPower = 4

type event struct {
	number  int
	version int64
	deleted bool
	late    bool
}

// stream draws events and applies them to the model.
type stream struct {
	*model
	random random
}

// writeChanges writes every round's batch, and the answers.
func (s *shop) writeChanges(dir string) error {
	events := stream{model: newModel(s), random: newRandom(s.Seed, forEvents, 0)}
	rounds := make([]Round, s.Rounds)
	var batch []event
	var text []byte
	for i := range rounds {
		batch, text = batch[:0], text[:0]
		for range s.Events {
			e := events.next(batch)
			if secondOf(e.version) >= maxDays*daySeconds {
				return errors.New("too many events for so few keys: the dates would pass the year 2100")
			}
			events.apply(e)
			batch = append(batch, e)
			text = s.appendEvent(text, e)
		}
		rounds[i] = events.answers(events.lookups(batch))
		rounds[i].BatchFile = fmt.Sprintf("batch-%04d.csv", i+1)
		if err := writeFile(filepath.Join(dir, rounds[i].BatchFile), text); err != nil {
			return err
		}
	}
	return writeRounds(dir, rounds)
}

func (s *shop) appendEvent(dst []byte, e event) []byte {
	dst = s.appendOrder(dst, s.order(e.number, e.version))
	if e.deleted {
		return append(dst, ",1\n"...)
	}
	return append(dst, ",0\n"...)
}

// next draws the event that follows those of the batch so far.
func (s *stream) next(batch []event) event {
	now := s.createdAt(s.orders)
	millisecond := lateSlots + s.random.below(lateSlots)
	roll := s.random.below(100)
	if roll < newPercent {
		return event{number: s.orders, version: versionAt(now, millisecond)}
	}

	e := event{number: s.existing(batch), deleted: s.random.chance(deletePercent)}
	stored := s.state(e.number)
	changedAt := secondOf(stored.version)
	// A key's n-th late event takes millisecond n, which keeps its versions distinct.
	if e.late = roll < newPercent+latePercent && stored.lateEvents < lateSlots; e.late {
		e.version = versionAt(max(0, changedAt-s.random.below(3600)), int(stored.lateEvents))
	} else {
		e.version = versionAt(max(now, changedAt+1), millisecond)
	}
	return e
}

func (s *stream) existing(batch []event) int {
	switch {
	case len(batch) > 0 && s.random.chance(repeatPercent):
		return batch[s.random.below(len(batch))].number
	case s.Uniform:
		return s.random.below(s.orders)
	default:
		return s.orders - 1 - s.random.skewed(s.orders, recencyPower)
	}
}

// lookups picks half the keys from the batch and half from the whole table.
// The first two are the batch's last delete and last late event.
func (s *stream) lookups(batch []event) []int {
	numbers := make([]int, LookupsPerRound)
	for i := range numbers {
		if i < LookupsPerRound/2 {
			numbers[i] = batch[s.random.below(len(batch))].number
		} else {
			numbers[i] = s.random.below(s.orders)
		}
	}
	for _, e := range batch {
		if e.late {
			numbers[1] = e.number
		} else if e.deleted {
			numbers[0] = e.number
		}
	}
	return numbers
}
