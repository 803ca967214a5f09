package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// simKind is the key model of a simulation's table.
type simKind struct {
	model              string
	onRead, bySequence bool
}

var simKinds = []simKind{
	{model: "DUPLICATE"}, {model: "AGGREGATE"}, {model: "UNIQUE"}, {model: "UNIQUE", bySequence: true},
	{model: "UNIQUE", onRead: true}, {model: "UNIQUE", onRead: true, bySequence: true},
}

func (k simKind) unique() bool { return k.model == "UNIQUE" }

// merged returns the aggregation that a value column has in an Aggregate table.
func (k simKind) merged(aggregation string) string {
	if k.model == "AGGREGATE" {
		return " " + aggregation
	}
	return ""
}

// simKey is (id, part, sub). The last changes its type, and holds numbers that read the same in each.
type simKey struct{ id, part, sub int }

const (
	simColumns = "id, part, sub, tag, n, ver"
	// simSpare is the default of the column that comes and goes.
	simSpare = 7
)

type simRow struct {
	simKey
	tag           string // or NULL
	n, ver, spare int
	dead          bool
}

// simModel is all that a simulation's clients can see. Its table t is a list to which rows are applied one at a time.
type simModel struct {
	simKind
	rows []simRow
	// objects has the tables, partitions, columns, indexes and views that exist, as catalogObjects names them.
	objects map[string]bool
	// journal and copied are the rows of the tables of those names.
	journal, copied []string
	// parked has what the commit of each pre-committed load would do, and visible the labels that were committed.
	parked  map[string]func(*simModel)
	visible map[string]bool
}

// after returns the model as a change would leave it.
func (m simModel) after(change func(*simModel)) simModel {
	m.rows, m.journal = slices.Clone(m.rows), slices.Clone(m.journal)
	m.objects, m.parked, m.visible = maps.Clone(m.objects), maps.Clone(m.parked), maps.Clone(m.visible)
	if change != nil {
		change(&m)
	}
	return m
}

func (m *simModel) find(key simKey) int {
	return slices.IndexFunc(m.rows, func(r simRow) bool { return r.simKey == key })
}

func (m *simModel) live(key simKey) (_ simRow, found bool) {
	if at := m.find(key); at >= 0 && !m.rows[at].dead {
		return m.rows[at], true
	}
	return simRow{}, false
}

func (m *simModel) put(rows ...simRow) {
	for _, r := range rows {
		switch at := m.find(r.simKey); {
		case at < 0 || m.model == "DUPLICATE":
			m.rows = append(m.rows, r)
		case m.model == "AGGREGATE":
			stored := &m.rows[at]
			if stored.n, stored.ver, stored.spare = stored.n+r.n, max(stored.ver, r.ver), max(stored.spare, r.spare); r.tag != "NULL" {
				stored.tag = r.tag
			}
		case !m.bySequence || r.ver >= m.rows[at].ver:
			m.rows[at] = r
		}
	}
}

// putOnto writes rows, or what onLive makes of those whose keys are live.
func (m *simModel) putOnto(rows []simRow, onLive func(stored *simRow, incoming simRow)) {
	for _, r := range rows {
		if stored, live := m.live(r.simKey); live {
			onLive(&stored, r)
			r = stored
		}
		m.put(r)
	}
}

func (m *simModel) update(matches func(simRow) bool, change func(*simRow)) {
	for i, r := range m.rows {
		if !r.dead && matches(r) {
			change(&m.rows[i])
		}
	}
}

// erase leaves no tombstones.
func (m *simModel) erase(matches func(simRow) bool) { m.rows = slices.DeleteFunc(m.rows, matches) }

func (m *simModel) shown() []simRow {
	return slices.DeleteFunc(slices.Clone(m.rows), func(r simRow) bool { return r.dead || !m.objects[fmt.Sprint("partition p", r.part)] })
}

func sortedLines(lines []string) string {
	return strings.Join(slices.Sorted(slices.Values(lines)), "\n")
}

// simQuery is a query, and its answer by the model.
type simQuery struct{ sql, want string }

// listing is a query of t without aggregates. Line gives "" for a row that it leaves out.
func (m *simModel) listing(sql string, line func(simRow) string) simQuery {
	var lines []string
	for _, r := range m.shown() {
		if text := line(r); text != "" {
			lines = append(lines, text)
		}
	}
	return simQuery{sql, sortedLines(lines)}
}

// where lists the rows of t that meet a condition.
func (m *simModel) where(condition string, matches func(simRow) bool) simQuery {
	columns, spare := simColumns, m.objects["column spare"]
	if spare {
		columns += ", spare"
	}
	return m.listing("SELECT "+columns+" FROM t WHERE "+condition, func(r simRow) string {
		if !matches(r) {
			return ""
		}
		line := fmt.Sprintf("%d|%d|%d|%s|%d|%d", r.id, r.part, r.sub, r.tag, r.n, r.ver)
		if spare {
			line += fmt.Sprint("|", r.spare)
		}
		return line
	})
}

// totals is a query that groups t.
func (m *simModel) totals(keys string, group func(simRow) string) simQuery {
	sums, latest := map[string]int{}, map[string]int{}
	for _, r := range m.shown() {
		sums[group(r)], latest[group(r)] = sums[group(r)]+r.n, max(latest[group(r)], r.ver)
	}
	var lines []string
	for key, sum := range sums {
		lines = append(lines, fmt.Sprintf("%s|%d|%d", key, sum, latest[key]))
	}
	return simQuery{fmt.Sprintf("SELECT %[1]s, sum(n) AS total, max(ver) AS latest FROM t GROUP BY %[1]s", keys), sortedLines(lines)}
}

// served returns, by the name of each view, a query that it serves.
func (m *simModel) served() map[string]simQuery {
	return map[string]simQuery{
		"by_part": m.listing("SELECT part, sub, id, n FROM t WHERE part >= 0", func(r simRow) string {
			return fmt.Sprintf("%d|%d|%d|%d", r.part, r.sub, r.id, r.n)
		}),
		"by_id":  m.totals("id", func(r simRow) string { return fmt.Sprint(r.id) }),
		"by_sub": m.totals("part, sub", func(r simRow) string { return fmt.Sprint(r.part, "|", r.sub) }),
	}
}

// contents returns queries for all rows of all tables.
func (m *simModel) contents() (queries []simQuery) {
	if m.objects["table t"] {
		queries = append(queries, m.where("true", func(simRow) bool { return true }))
	}
	if m.objects["table journal"] {
		queries = append(queries, simQuery{"SELECT * FROM journal", sortedLines(m.journal)})
	}
	if m.objects["table copied"] {
		queries = append(queries, simQuery{"SELECT * FROM copied", sortedLines(m.copied)})
	}
	return queries
}

// outline lists what catalogObjects does.
func (m *simModel) outline() string {
	var lines []string
	for name, exists := range m.objects {
		if exists && (m.objects["table t"] || strings.HasPrefix(name, "table ")) {
			lines = append(lines, name)
		}
	}
	for label := range m.parked {
		lines = append(lines, "pre-committed "+label)
	}
	for label := range m.visible {
		lines = append(lines, "visible "+label)
	}
	return sortedLines(lines)
}
