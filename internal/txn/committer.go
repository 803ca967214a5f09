package txn

import "sync"

// committer puts all waiting transactions into one log entry, so that they share its sync. Nobody
// waits for company: those who arrive during one entry's sync make up the next.
type committer struct {
	propose func(*entry) (*outcome, error)

	mu sync.Mutex
	// forming is the group that newcomers join, and last the one that it follows.
	forming, last *commitGroup
}

type commitGroup struct {
	records []commitRecord
	done    chan struct{}
	outcome *outcome
	err     error
}

// commit returns the version of the record's entry and why the machine refused the record, if it
// did. After an error it is unknown whether the record is in the log.
func (c *committer) commit(record commitRecord) (version uint64, refusal, err error) {
	c.mu.Lock()
	group, previous := c.forming, c.last
	if group == nil {
		group = &commitGroup{done: make(chan struct{})}
		c.forming = group
	}
	place := len(group.records)
	group.records = append(group.records, record)
	c.mu.Unlock()

	if place == 0 {
		c.lead(group, previous)
	}
	if <-group.done; group.err != nil {
		return 0, nil, group.err
	}
	return group.outcome.version, group.outcome.refusals[place], nil
}

// lead is the duty of a group's first member.
func (c *committer) lead(group, previous *commitGroup) {
	defer close(group.done)
	if previous != nil {
		<-previous.done
	}
	c.mu.Lock()
	c.forming, c.last = nil, group
	c.mu.Unlock()
	group.outcome, group.err = c.propose(&entry{kind: commitEntry, commits: group.records})
}
