package txn

import (
	"maps"
	"math"
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// Counter gives out the values of one table's AUTO_INCREMENT column. It reserves them in the log in
// blocks, so that none repeats after a crash, which skips those left over. It is safe for concurrent use.
type Counter struct {
	node         *Node
	table        catalog.ID
	column       string
	start, limit int64
	// follows has it move past each value that is given.
	follows bool

	mu sync.Mutex
	// The values after last and up to reserved are free. Those after began were used since the start.
	began, last, reserved int64
	leased                bool
}

// counterLease asks for the next count values of a table's counter that are greater than after.
type counterLease struct {
	table        catalog.ID
	after, count int64
}

const (
	// A block is as large as all that were used since the start, so that leases grow rare, and
	// a restart wastes little. It is a small share of what the column's type has left.
	smallestBlock = 1024
	blockShare    = 1024
)

// Counter returns the counter of a table that has an AUTO_INCREMENT column.
func (w *Writer) Counter(table *catalog.Table) *Counter { return w.tx.node.counter(table) }

func (n *Node) counter(table *catalog.Table) *Counter {
	counter, known := n.counters.Load(table.ID)
	if !known {
		column := &table.Schema.Columns[table.Schema.Counted()]
		first, last := column.CounterRange()
		counter, _ = n.counters.LoadOrStore(table.ID, &Counter{
			node: n, table: table.ID, column: column.Name, start: first, limit: last, follows: table.Dialect == sql.MySQL,
			last: first - 1, reserved: first - 1,
		})
	}
	if known && n.front != nil { // another node may have altered the column
		n.recount(table.ID, table.Schema)
	}
	return counter.(*Counter)
}

// recount tells a table's counter of its column's present name and range.
func (n *Node) recount(table catalog.ID, schema *catalog.Schema) {
	if known, used := n.counters.Load(table); used && schema.Counted() >= 0 {
		c, column := known.(*Counter), &schema.Columns[schema.Counted()]
		c.mu.Lock()
		defer c.mu.Unlock()
		_, c.limit = column.CounterRange()
		c.column = column.Name
	}
}

// Take returns the first of n consecutive values.
func (c *Counter) Take(n int) (int64, error) {
	for {
		first, err := c.takeNext(n)
		given := c.node.givenValues(c.table)
		if err != nil || !given.meets(valueSpan{first, first + int64(n-1)}) {
			return first, err
		}
		if err := c.Pass(given.Last); err != nil {
			return 0, err
		}
	}
}

func (c *Counter) takeNext(n int) (first int64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	after := c.last
	if fits := after <= c.limit-int64(n); fits && c.node.front != nil {
		after, err = c.reserveExactly(after, int64(n))
	} else if fits && c.reserved-int64(n) < after {
		err = c.reserve(c.reserved, int64(n))
		after = c.last
	}
	if err != nil {
		return 0, err
	}
	if c.limit-int64(n) < after {
		return 0, sqlerr.New(sqlerr.Overflow, "AUTO_INCREMENT column '%s' has run out of values", c.column)
	}
	c.last = max(c.last, after+int64(n))
	return after + 1, nil
}

// Pass makes all later values greater than the given one.
func (c *Counter) Pass(value int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.node.front != nil && value > c.last {
		if _, err := c.reserveExactly(value, 0); err != nil {
			return err
		}
	} else if c.node.front == nil && value > c.reserved {
		if err := c.reserve(value, 0); err != nil {
			return err
		}
	}
	c.last = max(c.last, value)
	return nil
}

// reserveExactly is for a cluster, where a block would not learn of the values that other nodes are given. It returns
// the value before those that it has reserved, and gives up mu meanwhile, so that statements share the log's sync.
func (c *Counter) reserveExactly(after, count int64) (int64, error) {
	c.mu.Unlock()
	defer c.mu.Lock()
	result, err := c.node.propose(&entry{kind: counterEntry, counter: counterLease{table: c.table, after: after, count: count}})
	if err != nil {
		return 0, harmless(err)
	}
	return result.granted.after, nil
}

func (c *Counter) reserve(after, needed int64) error {
	block := int64(smallestBlock)
	if c.leased {
		block = max(block, after-max(c.began, 0))
	}
	block = min(block, max(0, c.limit-max(after, 0))/blockShare)
	lease := counterLease{table: c.table, after: after, count: needed + block}
	result, err := c.node.propose(&entry{kind: counterEntry, counter: lease})
	if err != nil {
		return err
	}
	granted := result.granted
	if granted.after != c.reserved {
		c.last = granted.after
	}
	if !c.leased {
		c.began, c.leased = c.last, true
	}
	c.reserved = granted.after + granted.count
	return nil
}

// lease grants what it can of a request.
func (s *machineState) lease(request counterLease) counterLease {
	if reserved, used := s.Counters[request.table]; used {
		request.after = max(request.after, reserved)
	}
	request.count = min(request.count, math.MaxInt64-max(request.after, 0))
	if s.Counters == nil {
		s.Counters = make(map[catalog.ID]int64)
	}
	s.Counters[request.table] = request.after + request.count
	return request
}

func tableIDs(of *catalog.Catalog) map[catalog.ID]bool {
	ids := make(map[catalog.ID]bool)
	for _, database := range of.Databases {
		for table := range database.AllTables() {
			ids[table.ID] = true
		}
	}
	return ids
}

// forgetCounters forgets those of tables that cannot come back.
func (s *machineState) forgetCounters() {
	if len(s.Counters)+len(s.Given) > 0 {
		exists := tableIDs(s.Catalog)
		for _, entry := range s.Catalog.Binned() {
			for table := range entry.Tables() {
				exists[table.ID] = true
			}
		}
		maps.DeleteFunc(s.Counters, func(table catalog.ID, _ int64) bool { return !exists[table] })
		maps.DeleteFunc(s.Given, func(table catalog.ID, _ valueSpan) bool { return !exists[table] })
	}
}

// forgetDropped forgets the counters and locks of dropped tables.
func (n *Node) forgetDropped() {
	current := n.Catalog()
	exists := tableIDs(current)
	for _, byTable := range []*sync.Map{&n.counters, &n.locks} {
		byTable.Range(func(key, _ any) bool {
			if table := key.(catalog.ID); table <= current.LastID && !exists[table] {
				byTable.Delete(table)
			}
			return true
		})
	}
}
