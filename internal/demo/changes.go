package demo

import (
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	orderCount    = 250_000
	customerCount = 1000
	// A late change arrives after as many as this many newer ones.
	greatestDelay = 200_000
)

// Both lists are sorted, as the queries' answers are.
var (
	statuses = []string{"CANCELLED", "CREATED", "PAID", "SHIPPED"}
	regions  = []string{"Africa", "Americas", "Asia", "Europe"}

	firstEvent = time.Date(2026, 8, 1, 0, 0, 0, 0, time.UTC)
)

// change is one event of an order. The zero value is an order not seen yet.
type change struct {
	second, status, cents int
	live                  bool // false for a delete
}

// changeStream generates changes, and works out on its own what the table must hold.
type changeStream struct {
	random *rand.Rand
	newest []change // by order

	sent, overtaken, deletes int
}

func newChangeStream() *changeStream {
	return &changeStream{random: rand.New(rand.NewPCG(2026, 8)), newest: make([]change, orderCount)}
}

const changeColumns = "order_id,customer_id,update_time,status,amount,__DORIS_DELETE_SIGN__"

// next returns count changes as CSV, in the order of changeColumns.
func (s *changeStream) next(count int) []byte {
	var csv []byte
	for range count {
		csv = s.appendChange(csv, s.random.IntN(orderCount))
	}
	return csv
}

func (s *changeStream) appendChange(csv []byte, order int) []byte {
	event := change{
		second: greatestDelay + s.sent,
		status: s.random.IntN(len(statuses)),
		cents:  100 + s.random.IntN(50_000),
		live:   s.random.IntN(50) > 0,
	}
	if s.random.IntN(5) == 0 {
		event.second -= s.random.IntN(greatestDelay)
	}
	s.sent++
	if event.second >= s.newest[order].second {
		s.newest[order] = event
	} else {
		s.overtaken++
	}
	deleteSign := 0
	if !event.live {
		deleteSign = 1
		s.deletes++
	}
	return fmt.Appendf(csv, "%d,%d,%s,%s,%s,%d\n",
		order, customerOf(order), event.time(), statuses[event.status], money(event.cents), deleteSign)
}

func (c change) time() string {
	return firstEvent.Add(time.Duration(c.second) * time.Second).Format(time.DateTime)
}

func customerOf(order int) int { return order % customerCount }

func regionOf(customer int) int { return customer % len(regions) }

func money(cents int) string { return fmt.Sprintf("%d.%02d", cents/100, cents%100) }

func customersCSV() []byte {
	var csv []byte
	for customer := range customerCount {
		csv = fmt.Appendf(csv, "%d,%s\n", customer, regions[regionOf(customer)])
	}
	return csv
}

// totals returns a row for each name: the name, and the count and amount of its live orders.
func (s *changeStream) totals(names []string, groupOf func(order int) int) []string {
	counts, cents := make([]int, len(names)), make([]int, len(names))
	for order, state := range s.newest {
		if state.live {
			counts[groupOf(order)]++
			cents[groupOf(order)] += state.cents
		}
	}
	rows := make([]string, len(names))
	for i, name := range names {
		rows[i] = fmt.Sprintf("%s\t%d\t%s", name, counts[i], money(cents[i]))
	}
	return rows
}

// state returns the row of an order, or none if it is deleted.
func (s *changeStream) state(order int) []string {
	state := s.newest[order]
	if !state.live {
		return nil
	}
	return []string{fmt.Sprintf("%s\t%s\t%s", state.time(), statuses[state.status], money(state.cents))}
}
