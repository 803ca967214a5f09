package dataset

import (
	"slices"
	"strconv"
	"strings"

	"tidemark/bench/internal/answer"
)

// recentDays is the width of the group-by's window, which ends at the newest order.
const recentDays = 60

// model is the table as it must be: the keys that changed, and running totals
// from which the aggregates are read.
type model struct {
	*shop
	orders  int // keys created so far
	changed map[int]keyState
	byDay   []dayTotals
	joined  [len(regions)]totals
}

type keyState struct {
	version    int64
	deleted    bool
	lateEvents uint16
}

type dayTotals [len(statuses)][len(channels)]totals

type totals struct {
	rows, quantity, amount int
}

func (t *totals) add(other totals) {
	t.rows += other.rows
	t.quantity += other.quantity
	t.amount += other.amount
}

func newModel(s *shop) *model {
	m := &model{shop: s, orders: s.Keys, changed: map[int]keyState{}}
	for number := range s.Keys {
		m.count(s.order(number, s.baseVersion(number)), +1)
	}
	return m
}

// state is what the table holds for an order that has been created.
func (m *model) state(number int) keyState {
	if state, ok := m.changed[number]; ok {
		return state
	}
	return keyState{version: m.baseVersion(number)}
}

func (m *model) apply(e event) {
	var state keyState
	if e.number == m.orders {
		m.orders++
		state.deleted = true // there is no row to take out of the totals
	} else {
		state = m.state(e.number)
	}
	if e.version < state.version {
		state.lateEvents++
	} else {
		if !state.deleted {
			m.count(m.order(e.number, state.version), -1)
		}
		if !e.deleted {
			m.count(m.order(e.number, e.version), +1)
		}
		state.version, state.deleted = e.version, e.deleted
	}
	m.changed[e.number] = state
}

// count adds a row to the totals, or with sign -1 takes it out.
func (m *model) count(o order, sign int) {
	for len(m.byDay) <= o.day {
		m.byDay = append(m.byDay, dayTotals{})
	}
	row := totals{rows: sign, quantity: sign * o.quantity, amount: sign * o.amount}
	m.byDay[o.day][o.status][o.channel].add(row)
	m.joined[m.customer(o.customer).region].add(row)
}

// answers gives a round's answers, with lookups of the given orders.
func (m *model) answers(lookups []int) Round {
	since := max(0, len(m.byDay)-recentDays)
	round := Round{RecentSince: m.date(since), Recent: m.recentRows(since), Joined: m.joinedRows()}
	for _, number := range lookups {
		state := m.state(number)
		o := m.order(number, state.version)
		lookup := Lookup{Key: string(m.appendKey(nil, o.id))}
		if !state.deleted {
			lookup.Row = answer.Rows{strings.Split(string(m.appendOrder(nil, o)), ",")}
		}
		round.Lookups = append(round.Lookups, lookup)
	}
	return round
}

// recentRows has, by status and channel: the count, total amount and mean quantity.
func (m *model) recentRows(since int) answer.Rows {
	var rows answer.Rows
	for status, statusName := range statuses {
		for channel, channelName := range channels {
			var sum totals
			for day := since; day < len(m.byDay); day++ {
				sum.add(m.byDay[day][status][channel])
			}
			if sum.rows > 0 {
				mean := strconv.FormatFloat(float64(sum.quantity)/float64(sum.rows), 'f', 12, 64)
				rows = append(rows, append(sum.cells(statusName, channelName), mean))
			}
		}
	}
	slices.SortFunc(rows, slices.Compare)
	return rows
}

// joinedRows has, by the customer's region: the count and total amount.
func (m *model) joinedRows() answer.Rows {
	var rows answer.Rows
	for region, sum := range m.joined {
		if sum.rows > 0 {
			rows = append(rows, sum.cells(regions[region]))
		}
	}
	slices.SortFunc(rows, slices.Compare)
	return rows
}

func (t *totals) cells(group ...string) []string {
	return append(group, strconv.Itoa(t.rows), string(appendCents(nil, t.amount)))
}
