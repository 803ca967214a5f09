package engine

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"tidemark/internal/catalog"
	"tidemark/internal/load"
	"tidemark/internal/sql"
)

// metrics counts by the statement and the load, and reads all else when it is asked. No label holds a user's text.
type metrics struct {
	registry                     *prometheus.Registry
	queries, writes, others      timings
	loads                        timings
	writtenRows                  prometheus.Counter
	loaded, rejected, unselected prometheus.Counter
	refusedLogins                prometheus.Counter
}

type timings struct {
	seconds prometheus.Observer
	errors  prometheus.Counter
}

func (t timings) observe(took time.Duration, err error) {
	if t.seconds.Observe(took.Seconds()); err != nil {
		t.errors.Inc()
	}
}

// Metrics returns the engine's registry, to which its servers may add.
func (e *Engine) Metrics() *prometheus.Registry { return e.metrics.registry }

func newMetrics() *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	factory := promauto.With(m.registry)
	counter := func(name, help string, labels prometheus.Labels) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Namespace: MetricPrefix, Name: name, Help: help, ConstLabels: labels})
	}
	timed := func(what string, labels prometheus.Labels) timings {
		return timings{
			seconds: factory.NewHistogram(prometheus.HistogramOpts{
				Namespace: MetricPrefix, Name: what + "_seconds", Help: "How long each " + what + " took, failed ones included.",
				ConstLabels: labels, Buckets: prometheus.ExponentialBuckets(25e-6, 4, 13),
			}),
			errors: counter(what+"_errors_total", "How many of "+what+"_seconds failed.", labels),
		}
	}
	statements := func(kind string) timings { return timed("statement", prometheus.Labels{"kind": kind}) }
	rows := func(outcome string) prometheus.Counter {
		return counter("load_rows_total", "Rows that loads and jobs have read.", prometheus.Labels{"outcome": outcome})
	}
	m.queries, m.writes, m.others, m.loads = statements("query"), statements("write"), statements("other"), timed("load", nil)
	m.loaded, m.rejected, m.unselected = rows("loaded"), rows("rejected"), rows("unselected")
	m.writtenRows = counter("affected_rows_total", "Rows that statements have affected.", nil)
	m.refusedLogins = counter("refused_logins_total", "Logins refused on either port.", nil)
	return m
}

// MetricPrefix starts the name of each of Tidemark's own metrics.
const MetricPrefix = "tidemark"

func (m *metrics) countStatement(statement sql.Statement, took time.Duration, result Result, err error) {
	switch statement.(type) {
	case *sql.Select, *sql.Outfile:
		m.queries.observe(took, err)
	case *sql.Insert, *sql.Update, *sql.Delete, *sql.Merge, *sql.LoadData:
		if m.writes.observe(took, err); err == nil {
			m.writtenRows.Add(float64(result.AffectedRows))
		}
	default:
		m.others.observe(took, err)
	}
}

func (m *metrics) countRows(counts load.Counts, err error) {
	if m.rejected.Add(float64(counts.Rejected)); err == nil {
		m.loaded.Add(float64(counts.Loaded))
		m.unselected.Add(float64(counts.Unselected))
	}
}

// readings is a collector of what the engine knows anyway.
type readings struct{ *Engine }

func (e *Engine) registerReadings() {
	e.metrics.registry.MustRegister(readings{e}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
}

// Describe names no metric in advance, since jobs come and go.
func (readings) Describe(chan<- *prometheus.Desc) {}

func (r readings) Collect(into chan<- prometheus.Metric) {
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	send := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		into <- prometheus.MustNewConstMetric(prometheus.NewDesc(MetricPrefix+"_"+name, help, nil, labels), kind, value)
	}
	send(gauge, "memory_budget_bytes", "What the cache, loads and queries may use together.", float64(r.budget.Limit()), nil)
	send(gauge, "memory_reserved_bytes", "What loads, queries and unflushed rows hold.", float64(r.budget.Reserved()), nil)
	send(gauge, "cache_bytes", "What the page cache holds.", float64(max(r.budget.Used()-r.budget.Reserved(), 0)), nil)

	a := r.node.Activity()
	send(counter, "cache_hits_total", "Pages found in the cache, from a sample.", float64(a.CacheHits), nil)
	send(counter, "cache_misses_total", "Pages not found in the cache, from a sample.", float64(a.CacheMisses), nil)
	send(counter, "commits_total", "Transactions committed.", float64(a.Commits), nil)
	send(counter, "commit_syncs_total", "Syncs of the log, each for a group of commits.", float64(a.Syncs), nil)
	send(counter, "compactions_total", "Compactions that have ended.", float64(a.Compactions), nil)
	send(counter, "compaction_errors_total", "Compactions that have failed.", float64(a.FailedCompactions), nil)
	send(counter, "compaction_seconds_total", "Time that compactions have taken.", a.CompactionTime.Seconds(), nil)
	send(gauge, "tablets", "Buckets of all partitions.", float64(a.Tablets), nil)
	send(gauge, "failed_tablets", "Tablets that refuse reads and writes, or cannot flush.", float64(a.FailedTablets), nil)
	full := 0.0
	if a.DiskFull {
		full = 1
	}
	send(gauge, "disk_full", "1 while writes are refused for want of disk space.", full, nil)
	send(gauge, "tablet_rowsets_max", "The most rowsets in one tablet, which grows if compaction is behind.", float64(a.MostRowsets), nil)
	send(gauge, "unflushed_bytes", "Memory of committed rows that are not yet in segment files.", float64(a.Unflushed), nil)

	for id, finding := range r.server.Watcher.Findings() {
		table := prometheus.Labels{"table_id": strconv.FormatUint(uint64(id), 10)}
		send(counter, "reconcile_errors_total", "Reconciliations of a table that have failed.", float64(finding.Failures), table)
		if !finding.At.IsZero() {
			send(gauge, "reconcile_mismatches", "Keys that differed from a table's history when it was last reconciled.", float64(finding.Mismatches), table)
			send(gauge, "reconcile_timestamp_seconds", "When a table was last reconciled.", float64(finding.At.Unix()), table)
		}
	}

	log := r.node.Log()
	_, notMaster := log.MasterTerm()
	if log.Clustered() {
		members := r.node.Catalog().Members
		alive, truth := len(log.Living(members)), map[bool]float64{true: 1}
		send(gauge, "cluster_is_master", "1 on the master.", truth[notMaster == nil], nil)
		send(gauge, "cluster_has_master", "0 while this node reaches no master, and so refuses statements.", truth[log.CheckMaster() == nil], nil)
		send(gauge, "cluster_nodes", "Members, as the master last told of them.", float64(alive), prometheus.Labels{"state": "alive"})
		send(gauge, "cluster_nodes", "Members, as the master last told of them.", float64(len(members)-alive), prometheus.Labels{"state": "dead"})
		send(gauge, "cluster_applied_version", "The last entry of the log that this node has applied.", float64(log.Applied()), nil)
	}
	if notMaster != nil { // only the master runs jobs
		return
	}

	jobs := map[catalog.JobState]int{catalog.JobNeedsSchedule: 0, catalog.JobRunning: 0, catalog.JobPaused: 0}
	for _, job := range r.node.Jobs() {
		if job.State.Ended() {
			continue
		}
		jobs[job.State]++
		var lag int64
		for _, messages := range r.jobs.Lag(job) {
			lag += messages
		}
		send(gauge, "job_lag_messages", "Messages that a job has yet to load, as of its latest fetch.", float64(lag),
			prometheus.Labels{"job_id": strconv.FormatUint(job.ID, 10)})
	}
	for state, count := range jobs {
		send(gauge, "jobs", "Routine Load jobs.", float64(count), prometheus.Labels{"state": string(state)})
	}
}
