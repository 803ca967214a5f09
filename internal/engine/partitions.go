package engine

import (
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/ddl/schedule"
)

// setUpScheduler has partitions follow a clock, which is the system's if nil.
func (e *Engine) setUpScheduler(clock func() time.Time) {
	if clock == nil {
		clock = time.Now
	}
	e.partitions = schedule.New(schedule.Config{
		Node: e.node, Logger: e.logger, Poll: time.Second,
		Now: func() time.Time { return clock().In(e.globals().zone) },
		Interval: func() time.Duration {
			const longest = 1 << 32
			return time.Duration(min(e.node.Catalog().Setting(catalog.PartitionCheckInterval), longest)) * time.Second
		},
	})
}
