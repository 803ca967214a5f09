package suite

import (
	"fmt"
	"log"
	"strings"
	"time"

	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
)

const (
	clusterBuckets  = 12
	clusterReplicas = 3
)

var joinStrategies = []string{"BUCKET_SHUFFLE", "BROADCAST", "PARTITIONED"}

// loadSpread makes a table that is colocated with all those whose keys begin with the same type.
func (t Table) loadSpread(dir string, replicas int) []engine.Statement {
	group := strings.Map(func(r rune) rune {
		if r < 'A' || r > 'Z' {
			return -1
		}
		return r
	}, t.Columns[0].Type)
	return append(t.create(engine.Tidemark, fmt.Sprintf(
		`DUPLICATE KEY(%s) DISTRIBUTED BY HASH(%s) BUCKETS %d PROPERTIES ("replication_num" = "%d", "colocate_with" = "by_%s")`,
		t.order(), t.Key[0], clusterBuckets, replicas, group)), t.loadTidemark(dir)...)
}

// compareWithCluster checks the answers of a cluster under each join strategy, and compares its processor time with that
// of a lone node that has the same tables.
func (w *Workload) compareWithCluster(lone *engine.Engine) (figures []report.Figure, err error) {
	if _, err := w.data.load(lone, func(t Table) []engine.Statement { return t.loadSpread(w.data.Dir, 1) }); err != nil {
		return nil, err
	}
	err = lone.WithCluster(int(w.nodes), func(nodes []*engine.Engine) error {
		_, err := w.data.load(nodes[0], func(t Table) []engine.Statement { return t.loadSpread(w.data.Dir, min(len(nodes), clusterReplicas)) })
		if err != nil {
			return err
		}
		if err := runOnEach(nodes, "SET min_rows_to_distribute = 0"); err != nil {
			return err
		}
		for _, text := range w.statements {
			if err := show(nodes[0], text); err != nil {
				return err
			}
		}
		if w.explain || w.analyze {
			return w.showPlans(nodes[0])
		}
		figures, err = w.measureCluster(lone, nodes)
		return err
	})
	return figures, err
}

func (w *Workload) measureCluster(lone *engine.Engine, nodes []*engine.Engine) ([]report.Figure, error) {
	for _, node := range nodes { // each gathers statistics as it first plans
		for _, e := range []*engine.Engine{lone, node} {
			if _, err := w.runEach(e); err != nil {
				return nil, err
			}
		}
	}
	// The two take turns, so that a busy machine slows both.
	var alone, together float64
	shares := make([]float64, len(nodes))
	for _, number := range w.chosen {
		one, err := w.processorTime([]*engine.Engine{lone}, []int{number}, w.runs)
		if err != nil {
			return nil, err
		}
		each, err := w.processorTime(nodes, []int{number}, w.runs)
		if err != nil {
			return nil, err
		}
		log.Printf("Q%-2d %6.1f ms of CPU on one node, and %6.1f on %d", number, 1000*one[0], 1000*sum(each), len(nodes))
		alone, together = alone+one[0], together+sum(each)
		for i := range each {
			shares[i] += each[i]
		}
	}
	figures := []report.Figure{
		{Name: "one node: CPU, s", Value: alone},
		{Name: fmt.Sprintf("%d nodes: CPU, s", len(nodes)), Value: together},
		{Name: "**the cluster's CPU / one node's**", Value: together / alone},
	}
	for i, share := range shares {
		figures = append(figures, report.Figure{Name: fmt.Sprintf("node %d's share, %%", i+1), Value: 100 * share / together})
	}
	err := w.profiles.around(nodes[0], w.profiles.warm, true, func() error {
		_, err := w.processorTime(nodes, w.chosen, 1)
		return err
	})
	if err != nil {
		return nil, err
	}
	forced, err := w.forceStrategies(nodes)
	return append(figures, forced...), err
}

func (w *Workload) forceStrategies(nodes []*engine.Engine) (figures []report.Figure, err error) {
	for _, strategy := range joinStrategies {
		if err := runOnEach(nodes, "SET preferred_join_strategy = "+strategy); err != nil {
			return nil, err
		}
		each, err := w.processorTime(nodes, w.chosen, 1)
		if err != nil {
			return nil, fmt.Errorf("under %s: %w", strategy, err)
		}
		figures = append(figures, report.Figure{Name: strategy + " wherever legal: CPU, s", Value: sum(each)})
	}
	return figures, nil
}

// processorTime returns the seconds that each node takes for one round of some queries, which go to the nodes in turn.
func (w *Workload) processorTime(nodes []*engine.Engine, numbers []int, rounds uint) ([]float64, error) {
	before, err := processorTimes(nodes)
	if err != nil {
		return nil, err
	}
	for round := range int(rounds) {
		for _, number := range numbers {
			if _, err := w.run(nodes[(round+number)%len(nodes)], number); err != nil {
				return nil, err
			}
		}
	}
	after, err := processorTimes(nodes)
	seconds := make([]float64, len(after))
	for i := range after {
		seconds[i] = (after[i] - before[i]).Seconds() / float64(rounds)
	}
	return seconds, err
}

func processorTimes(nodes []*engine.Engine) (times []time.Duration, err error) {
	for _, node := range nodes {
		used, err := node.CPUTime()
		if err != nil {
			return nil, err
		}
		times = append(times, used)
	}
	return times, nil
}

func runOnEach(nodes []*engine.Engine, statement string) error {
	for _, node := range nodes {
		if _, err := node.Run(engine.SQL(statement)...); err != nil {
			return err
		}
	}
	return nil
}
