package cdc

import (
	"fmt"
	"time"

	"tidemark/bench/internal/report"
)

type step int

const (
	ingestStep step = iota
	lookupStep
	groupByStep
	joinStep
	stepCount
)

var stepNames = [stepCount]string{"ingest", "point lookups", "filtered group-by", "join"}

// driftRounds is how many rounds at each end of a long run are compared.
const driftRounds = 20

type roundTimes [stepCount]time.Duration

func (r roundTimes) whole() time.Duration {
	var total time.Duration
	for _, elapsed := range r {
		total += elapsed
	}
	return total
}

func (r roundTimes) String() string {
	text := fmt.Sprintf("%.1f ms", milliseconds(r.whole()))
	for s, elapsed := range r {
		text += fmt.Sprintf(", %s %.1f", stepNames[s], milliseconds(elapsed))
	}
	return text
}

func meanOf(rounds []roundTimes) roundTimes {
	var mean roundTimes
	for s := range mean {
		for _, round := range rounds {
			mean[s] += round[s]
		}
		mean[s] /= time.Duration(len(rounds))
	}
	return mean
}

// measurements are one engine's raw results.
type measurements struct {
	events          int // in a batch
	load            time.Duration
	rounds          []roundTimes
	loadMemoryBytes int64
	memoryBytes     int64
	diskBytes       int64
}

func (m measurements) figures() []report.Figure {
	var figures []report.Figure
	add := func(name string, value float64) {
		figures = append(figures, report.Figure{Name: name, Value: value})
	}

	mean := meanOf(m.rounds)
	for s, elapsed := range mean {
		add(stepNames[s]+", ms", milliseconds(elapsed))
	}
	add("**whole round, ms**", milliseconds(mean.whole()))
	var slowest time.Duration
	for _, round := range m.rounds {
		slowest = max(slowest, round.whole())
	}
	add("slowest round, ms", milliseconds(slowest))
	if len(m.rounds) >= 2*driftRounds {
		first := milliseconds(meanOf(m.rounds[:driftRounds]).whole())
		last := milliseconds(meanOf(m.rounds[len(m.rounds)-driftRounds:]).whole())
		add(fmt.Sprintf("first %d rounds, ms", driftRounds), first)
		add(fmt.Sprintf("last %d rounds, ms", driftRounds), last)
		add("last / first", last/first)
	}
	add("ingest per event, ns", float64(mean[ingestStep])/float64(m.events))
	add("initial load and compaction, s", m.load.Seconds())
	add("peak memory after the load, MiB", mebibytes(m.loadMemoryBytes))
	add("peak memory, MiB", mebibytes(m.memoryBytes))
	add("on disk at the end, MiB", mebibytes(m.diskBytes))
	return figures
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
func mebibytes(bytes int64) float64        { return float64(bytes) / (1 << 20) }
