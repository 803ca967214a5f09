package tenure

import (
	"slices"
	"sync"
	"testing"
)

func TestConcurrentTicketsAreReported(t *testing.T) {
	const number, writers = Number(7), 8
	roll, kept := NewRoll(number), make([]Ticket, writers)
	var writing sync.WaitGroup
	for at := range kept {
		writing.Go(func() {
			for range 100 {
				roll.Close(roll.Issue())
				if _, logged := roll.Due(); logged != nil {
					logged()
				}
			}
			if kept[at] = roll.Issue(); kept[at].Tenure() != roll.Tenure() {
				t.Errorf("the ticket %d is not of the tenure %d", kept[at], roll.Tenure())
			}
		})
	}
	writing.Wait()
	roll.Close(roll.Issue())
	slices.Sort(kept)
	report, logged := roll.Due()
	if !slices.Equal(report.Open, kept) {
		t.Errorf("the open tickets are %v, want %v", report.Open, kept)
	}
	logged()
	if report, _ := roll.Due(); report != nil {
		t.Errorf("nothing has closed, but %+v is due", *report)
	}
}
